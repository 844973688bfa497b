"""A streaming gRPC call through libcurl, whose responses are read many at a time.

Python's gRPC takes about 100 µs to hand over a message, and some switches send a message for each leaf. libcurl does
TLS and HTTP/2; what gRPC adds to them is a prefix before each message, and a status in the trailers.
"""

import asyncio
import io
import struct
import zlib
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, closing
from urllib.parse import unquote

import pycurl
from grpc import StatusCode

from collector.sources.gnmi.dialing import Tls, dial_options, trust_by_common_name
from collector.sources.gnmi.transfer import Options, Transfer

MAX_MESSAGE_BYTES = 16 << 20
_READ_BYTES = 128 << 10  # in one turn of the loop, so that a flood leaves time for other targets
_TRICKLE_BYTES = 48 << 10  # less than fills a socket's buffer, so that a fast sender is never held up
_LONG_MESSAGE_BYTES = 16 << 10
_PREFIX = struct.Struct(">BI")  # whether the message is compressed, and its length
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_HEADERS = ("content-type: application/grpc", "te: trailers", "grpc-accept-encoding: identity", "accept:", "expect:")
_STATUSES = {str(code.value[0]): code for code in StatusCode}
_HTTP_STATUSES = {
    "400": StatusCode.INTERNAL,
    "401": StatusCode.UNAUTHENTICATED,
    "403": StatusCode.PERMISSION_DENIED,
    "404": StatusCode.UNIMPLEMENTED,
} | dict.fromkeys(("429", "502", "503", "504"), StatusCode.UNAVAILABLE)


class CallError(Exception):
    def __init__(self, code: StatusCode, details: str) -> None:
        super().__init__(f"{code.name}: {details}")
        self.code, self.details = code, details


class _Distrusted(CallError):
    """The handshake failed on the target's certificate, so nothing was sent."""


async def stream_call(
    address: str,
    tls: Tls | None,
    method: str,
    metadata: Iterable[tuple[str, str]],
    request: bytes,
    gather_s: float = 0.0,
) -> AsyncGenerator[list[bytes], None]:
    """Sends one request on a new connection, and yields the responses. Raises `CallError` unless the status is OK.

    A read costs as much as a hundred messages, so a trickle is left to gather in the socket for `gather_s`.
    """
    options = dial_options(address, tls, method)
    options[pycurl.HTTPHEADER] = [*_HEADERS, *(f"{key}: {value}" for key, value in metadata)]
    while True:
        try:
            async with aclosing(_exchange(options, request, gather_s)) as responses:
                async for messages in responses:
                    yield messages
            return
        except _Distrusted:
            if not (tls and (trust := await trust_by_common_name(address, tls))):
                raise
            options, tls = options | trust, None  # there is no third try


async def _exchange(dialing: Options, request: bytes, gather_s: float) -> AsyncGenerator[list[bytes], None]:
    reply, unsent = _CallReply(), io.BytesIO(_PREFIX.pack(False, len(request)) + request)
    options: Options = {
        pycurl.POST: True,
        pycurl.USERAGENT: "fabricwatch",
        # The request's side stays open: a target may take its end for the end of the subscription.
        pycurl.READFUNCTION: lambda size: unsent.read(size) or pycurl.READFUNC_PAUSE,
        pycurl.HEADERFUNCTION: reply.note_header,
        pycurl.WRITEFUNCTION: reply.chunks.append,
        pycurl.BUFFERSIZE: _READ_BYTES,
    }
    with closing(Transfer(dialing | options)) as transfer:
        while not (transfer.ended or reply.has_status):
            await transfer.advance()
            arrived = reply.take_chunks()
            for messages in reply.messages():
                yield messages
                await asyncio.sleep(0)
            if 0 < arrived < _TRICKLE_BYTES and not reply.is_in_long_message:
                await asyncio.sleep(gather_s)
        if transfer.distrusted:
            raise _Distrusted(StatusCode.UNAVAILABLE, transfer.failure)
        reply.check_end(transfer.failure)


class _CallReply:
    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self._headers: dict[str, str] = {}  # and trailers; a refusal may come with the headers alone
        self._http_status = ""
        self._held = bytearray()
        self._needed = _PREFIX.size  # bytes held, before there is anything to look at

    @property
    def has_status(self) -> bool:
        return "grpc-status" in self._headers

    @property
    def is_in_long_message(self) -> bool:
        return self._needed > _LONG_MESSAGE_BYTES

    def note_header(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        if text.startswith("HTTP/"):
            self._http_status = text.partition(" ")[2][:3]
        name, _, value = text.partition(":")
        if name.lower() in ("content-type", "grpc-status", "grpc-message"):
            self._headers[name.lower()] = value.strip()

    def take_chunks(self) -> int:
        """Returns how many bytes have arrived since the last call."""
        arrived = b"".join(self.chunks)
        self.chunks.clear()
        if arrived:
            self._check_is_grpc()
        self._held += arrived
        return len(arrived)

    def messages(self) -> Iterator[list[bytes]]:
        """Those that are whole. A compressed one ends its list, so that only one is inflated at a time."""
        if len(self._held) < self._needed:
            return
        held, start = bytes(self._held), 0
        messages: list[bytes] = []
        size, prefix_size, read_prefix = len(held), _PREFIX.size, _PREFIX.unpack_from
        while (end := (body := start + prefix_size)) <= size:
            compressed, length = read_prefix(held, start)
            if length > MAX_MESSAGE_BYTES:
                raise _too_large()
            if (end := body + length) > size:
                break
            start = end
            if compressed:
                yield [*messages, _inflate(held[body:end])]
                messages = []
            else:
                messages.append(held[body:end])
        self._held, self._needed = bytearray(held[start:]), end - start
        if messages:
            yield messages

    def check_end(self, failure: str) -> None:
        if not self.has_status:
            if not failure:
                self._check_is_grpc()
            raise CallError(StatusCode.UNAVAILABLE, failure or "the stream ended without a status")
        code = _STATUSES.get(self._headers["grpc-status"], StatusCode.UNKNOWN)
        if code is not StatusCode.OK:
            raise CallError(code, unquote(self._headers.get("grpc-message", "")))
        if self._held:
            raise CallError(StatusCode.INTERNAL, "the stream ended within a message")

    def _check_is_grpc(self) -> None:
        if self._http_status != "200" or not self._headers.get("content-type", "").startswith("application/grpc"):
            code = _HTTP_STATUSES.get(self._http_status, StatusCode.UNKNOWN)
            raise CallError(code, f"the answer is HTTP {self._http_status}, and not gRPC")


def _inflate(message: bytes) -> bytes:
    """Some servers compress whatever the client accepts."""
    try:
        inflated = zlib.decompressobj(_ZLIB_OR_GZIP).decompress(message, MAX_MESSAGE_BYTES + 1)
    except zlib.error:
        raise CallError(StatusCode.INTERNAL, "a message is compressed with neither gzip nor deflate") from None
    if len(inflated) > MAX_MESSAGE_BYTES:
        raise _too_large()
    return inflated


def _too_large() -> CallError:
    return CallError(StatusCode.RESOURCE_EXHAUSTED, f"a message is larger than {MAX_MESSAGE_BYTES >> 20} MiB")
