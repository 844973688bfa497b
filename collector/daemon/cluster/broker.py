"""The connection to NATS, made again for as long as it takes."""

import asyncio
import logging
import random
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import cycle
from typing import NamedTuple
from urllib.parse import urlsplit

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error
from nats.js import JetStreamContext

from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.tasks import pause
from collector.parsing.certificates import connecting
from collector.parsing.documents import ClientTls
from collector.parsing.secrets import read_secret
from collector.service.config import ClusterSettings
from collector.wire.client import backoff_delays

log = logging.getLogger(__name__)

BROKER_ERRORS = (Error, OSError)  # a timeout is an OSError
REQUEST_S = 3.0
RETRY_S = 0.5

_Handler = Callable[[Msg], Awaitable[None]]


class Login(NamedTuple):
    servers: list[str]
    tls: ssl.SSLContext | None
    password: str | None


def read_login(settings: ClusterSettings) -> Login:
    """Checks the settings and reads their files, without a connection."""
    if bool(settings.user) != bool(settings.password_file):
        raise InputError("cluster.user and cluster.password_file go together: give both or neither")
    servers = [_url(server) for server in settings.servers]
    wants_tls = settings.tls or any(server.startswith("tls:") for server in servers)
    tls = connecting(settings.tls or ClientTls(), "cluster.tls.cert") if wants_tls else None
    return Login(servers, tls, read_secret(settings.password_file) if settings.password_file else None)


class Broker:
    """The library's own reconnection is off: it sends what it buffered meanwhile, and gives up on some errors."""

    def __init__(
        self, settings: ClusterSettings, health: ComponentHealth, handlers: Mapping[str, _Handler] | None = None
    ) -> None:
        """`handlers` are subscribed, by subject, on every connection."""
        self._settings, self._health, self._login = settings, health, read_login(settings)
        self._client = Client()
        self._last_error: Exception | None = None
        self._handlers = handlers or {}
        health.report("broker", None)

    @property
    def client(self) -> Client:
        if not self._client.is_connected:
            raise ConnectionError("not connected to the broker")
        return self._client

    @property
    def jetstream(self) -> JetStreamContext:
        return self.client.jetstream(timeout=REQUEST_S)

    async def run(self) -> None:
        delays = backoff_delays(0.2, 2)
        for server in cycle(random.sample(self._login.servers, len(self._login.servers))):
            client, self._last_error = Client(), None
            try:
                await self._connect(client, server)
                self._client, delays = client, backoff_delays(0.2, 2)
                self._health.report("broker", None)
                log.info("connected to the broker at %s", server)
                while client.is_connected:
                    await pause(0.1)
                self._health.report("broker", f"{server}: the connection was lost")
            except BROKER_ERRORS as error:
                self._health.report("broker", f"no server takes the connection: {describe(self._last_error or error)}")
            finally:
                # It raises all sorts of things for a connection that never came about.
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), 1)
            await pause(next(delays))

    async def _connect(self, client: Client, server: str) -> None:
        settings = self._settings
        with suppress(InputError, OSError):  # a file that is being renewed; the last good one may still serve
            self._login = await asyncio.to_thread(read_login, settings)
        async with asyncio.timeout(3 * REQUEST_S):
            await client.connect(
                server,
                error_cb=self._note,
                name=f"fabricwatch {settings.role} {settings.name}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=int(REQUEST_S),
                ping_interval=2,
                max_outstanding_pings=3,
                tls=self._login.tls,
                user=settings.user or None,
                password=self._login.password,
                inbox_prefix=f"fabricwatch.inbox.{settings.role}",
            )
            for subject, handler in self._handlers.items():
                await client.subscribe(subject, cb=handler)

    async def _note(self, error: Exception) -> None:
        if "permissions violation" in str(error) and str(error) != str(self._last_error):
            log.error("the broker refuses this user: %s", error)
        self._last_error = error


def describe(error: Exception) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__


def _url(server: str) -> str:
    with suppress(ValueError):
        url = urlsplit(server if "://" in server else f"nats://{server}")
        if url.scheme in ("nats", "tls") and url.hostname and url.path in ("", "/"):
            return f"{url.scheme}://{url.netloc}{'' if url.port else ':4222'}"
    raise InputError(f"cluster.servers: {server!r} is not of the form nats://HOST:PORT or tls://HOST:PORT")
