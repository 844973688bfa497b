"""Run the FastAPI app inside the daemon's event loop."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from collector.model.address import join_address, split_address
from collector.model.errors import InputError
from collector.service.config import HttpSettings


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon handles them


class HttpServer:
    def __init__(self, settings: HttpSettings) -> None:
        host, port = split_address(settings.listen)
        self._tls = settings.tls
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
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
            ssl_certfile=self._tls.cert if self._tls else None,
            ssl_keyfile=self._tls.key if self._tls else None,
        )
        try:
            config.load()
        except (ssl.SSLError, OSError) as error:
            raise InputError(f"http.tls is not a readable PEM certificate and key: {error}") from None
        self._server = _Server(config)
        self._task = asyncio.create_task(self._server.serve([self._socket]))

    async def stop(self) -> None:
        if self._task:
            self._server.should_exit = True
            await self._task
        self._socket.close()
