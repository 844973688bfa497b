"""Run the FastAPI app inside the daemon's event loop."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import h11
import uvicorn
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from uvicorn.protocols.http.h11_impl import H11Protocol

from collector.model.address import join_address, split_address
from collector.model.errors import InputError
from collector.parsing.certificates import serving
from collector.service.config import HttpSettings

REQUEST_WITHIN_S = 30.0  # for a TLS handshake, and then for each whole request
_BACKLOG = 1024


class _HttpConnection(H11Protocol):
    """Uvicorn limits the wait between requests, but waits for ever for the first, or for the rest of one."""

    _cut_off: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._time_request(True)

    def handle_events(self) -> None:
        super().handle_events()
        self._time_request(self.conn.their_state in (h11.IDLE, h11.SEND_BODY))

    def connection_lost(self, exc: Exception | None) -> None:
        self._time_request(False)
        super().connection_lost(exc)

    def _time_request(self, is_awaited: bool) -> None:
        """The time does not start again with each byte, or a trickle would hold the connection."""
        if is_awaited and not self._cut_off:
            self._cut_off = self.loop.call_later(REQUEST_WITHIN_S, self._give_up)
        elif self._cut_off and not is_awaited:
            self._cut_off.cancel()
            self._cut_off = None

    def _give_up(self) -> None:
        if self.conn.their_state is h11.IDLE and self.transport.get_write_buffer_size():
            self._cut_off = None  # a slow client is still reading the last reply
            self._time_request(True)
        else:
            self.transport.abort()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        super().__init__(config)
        self._listener, self._tls = listener, tls

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon handles them

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn has no setting for the time that a handshake may take, so the listening is done here."""
        await super().startup([])
        # The first use imports anyio's backend, which is slow beside a busy engine. No request should wait for that.
        await run_in_threadpool(lambda: None)
        connection = partial(_HttpConnection, self.config, self.server_state, {})
        tls: dict[str, Any] = {"ssl": self._tls, "ssl_handshake_timeout": REQUEST_WITHIN_S} if self._tls else {}
        loop = asyncio.get_running_loop()
        self.servers.append(await loop.create_server(connection, sock=self._listener, backlog=_BACKLOG, **tls))


class HttpServer:
    def __init__(self, settings: HttpSettings) -> None:
        host, port = split_address(settings.listen)
        self._tls = serving(settings.tls, "http.tls") if settings.tls else None
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=_BACKLOG)
        except OSError as error:
            raise InputError(f"cannot listen for HTTP on {settings.listen}: {error.strerror}") from None
        # Accepted connections inherit it. Without it a reply's body waits some 40 ms for the ACK of its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"{'https' if settings.tls else 'http'}://{join_address(host, self._socket.getsockname()[1])}"
        self._task: asyncio.Task[None] | None = None

    def start(self, app: FastAPI) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = _Server(config, self._socket, self._tls)
        self._task = asyncio.create_task(self._server.serve([]))

    def present(self, tls: ssl.SSLContext | None) -> None:
        """Show this certificate to new connections. OpenSSL calls back in every handshake, with or without a name."""
        if self._tls and tls:
            self._tls.sni_callback = lambda connection, _name, _first: setattr(connection, "context", tls)

    async def stop(self) -> None:
        if self._task:
            self._server.should_exit = True
            await self._task
        self._socket.close()
