"""Who may read and write over HTTP, and from which pages."""

import hmac
import math
from urllib.parse import urlsplit

from fastapi import Security
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from collector.model.address import is_loopback, split_address
from collector.model.errors import InputError
from collector.parsing.secrets import read_secret
from collector.service.config import Config, HttpSettings

MAX_BODY_BYTES = 8 << 20
_TOO_LARGE = 413, f"the body is over the limit of {MAX_BODY_BYTES >> 20} MiB"
_READS = ("GET", "HEAD", "OPTIONS")
_QUESTIONS = ("/api/v1/impact/log",)  # too long for a URL, so they are posted; they change nothing
# The page's own files, the runbooks and the probes hold nothing of the fabric.
_GUARDED = ("/api/", "/metrics", "/demo/")
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Referrer-Policy": "same-origin"}
# Only for the OpenAPI document. The Guard does the refusing, so that no route can forget to.
BEARER = Security(HTTPBearer(auto_error=False, description="The read or the write token, where the config sets one"))


def check_exposure(config: Config) -> None:
    if config.insecure:
        return
    grpc, http = config.grpc, config.http
    has_grpc = not (config.cluster and config.cluster.role == "diagnoser")
    if has_grpc and not is_loopback(split_address(grpc.listen)[0]) and not (grpc.tls and grpc.tls.client_ca):
        raise InputError(
            f"gRPC on {grpc.listen} would take reports from anyone: set grpc.tls.client_ca, or pass --insecure"
        )
    if not is_loopback(split_address(http.listen)[0]) and not http.read_token_file:
        raise InputError(f"HTTP on {http.listen} would answer anyone: set http.read_token_file, or pass --insecure")


class Tokens:
    def __init__(self, settings: HttpSettings) -> None:
        self.read = read_secret(settings.read_token_file) if settings.read_token_file else None
        self.write = read_secret(settings.write_token_file) if settings.write_token_file else None

    def replace(self, other: "Tokens") -> None:
        self.read, self.write = other.read, other.write

    def refusal(self, headers: Headers, writes: bool) -> tuple[int, str] | None:
        scheme, _, given = headers.get("authorization", "").partition(" ")

        def holds(token: str | None) -> bool:
            return (
                bool(token)
                and scheme.lower() == "bearer"
                and hmac.compare_digest(given.strip().encode(), str(token).encode())
            )

        if holds(self.write) or not (self.read or (writes and self.write)):
            return None
        if not holds(self.read):
            return 401, f"this needs the {'write' if writes else 'read'} token, as `Authorization: Bearer TOKEN`"
        return (403, "the read token cannot change anything") if writes else None


class Guard:
    def __init__(self, app: ASGIApp, settings: HttpSettings, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens
        self._external = urlsplit(settings.external_url)
        self._on_loopback = is_loopback(split_address(settings.listen)[0])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope):
            await _refuse(*refusal, RequestBody(receive), send_with_headers)
        elif "transfer-encoding" in Headers(scope=scope):
            body = RequestBody(receive)
            refusal = _TOO_LARGE if await body.discard(MAX_BODY_BYTES) else (411, "a body needs a Content-Length")
            await _refuse(*refusal, body, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers, writes = Headers(scope=scope), scope["method"] not in _READS
        host = headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # With no token, loopback is the only protection, and a page could point its own host name at it.
        if self._on_loopback and not self._tokens.read and not is_loopback(name) and name != self._external.hostname:
            return 403, "this collector answers only to its loopback names; set http.external_url to add one"
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower().partition("://")[2] not in (
            host,
            self._external.netloc.lower() or host,
        )
        if writes and (foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin")):
            return 403, "cross-site writes are refused"
        writes &= scope["path"] not in _QUESTIONS
        if (writes or scope["path"].startswith(_GUARDED)) and (refusal := self._tokens.refusal(headers, writes)):
            return refusal
        return _TOO_LARGE if int(headers.get("content-length", "0")) > MAX_BODY_BYTES else None


class RequestBody:
    def __init__(self, receive: Receive) -> None:
        self._receive, self._size, self._has_more = receive, 0, True

    async def discard(self, most_bytes: float = math.inf) -> bool:
        """Up to its end, or until it proves longer than `most_bytes`. Returns whether it did."""
        while self._has_more and self._size <= most_bytes:
            message = await self._receive()
            self._size, self._has_more = self._size + len(message.get("body", b"")), message.get("more_body", False)
        return self._size > most_bytes


async def _refuse(status: int, detail: str, body: RequestBody, send: Send) -> None:
    """The reply goes at once, but is ended only after the request. Closing a connection that has unread data resets
    it, and the client would see that in place of the reason. The server's time limit ends a body that never does.
    """
    reply = JSONResponse({"detail": detail}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
    await send({"type": "http.response.start", "status": status, "headers": reply.raw_headers})
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    await body.discard()
    await send({"type": "http.response.body"})
