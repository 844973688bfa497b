import asyncio
import gzip
import socket
import struct
from contextlib import aclosing, asynccontextmanager, closing
from datetime import datetime
from types import SimpleNamespace

import grpc
import h2.config
import h2.connection
import h2.events
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from collector.sources.gnmi.call import MAX_MESSAGE_BYTES, CallError, stream_call
from collector.sources.gnmi.dialing import Tls

pytestmark = pytest.mark.anyio
GRPC = [(":status", "200"), ("content-type", "application/grpc")]


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("grpc_proxy", "https_proxy", "http_proxy", "no_grpc_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)


async def echo(requests, context):
    yield await anext(requests)


@asynccontextmanager
async def grpc_server(handler=echo, certificate=None, host="127.0.0.1", **options):
    methods = {"Stream": grpc.stream_stream_rpc_method_handler(handler)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("test", methods)], **options)
    if certificate:
        pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
        port = server.add_secure_port(f"{host}:0", grpc.ssl_server_credentials([pair]))
    else:
        port = server.add_insecure_port(f"{host}:0")
    await server.start()
    try:
        yield f"{host}:{port}"
    finally:
        await server.stop(None)


@asynccontextmanager
async def tcp_server(serve):
    async def serve_and_close(reader, writer):
        try:
            await serve(reader, writer)
        finally:
            writer.close()

    async with await asyncio.start_server(serve_and_close, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


async def relay(reader, writer, address):
    async def pipe(source, sink):
        with closing(sink):
            while data := await source.read(65536):
                sink.write(data)

    far_reader, far_writer = await asyncio.open_connection(*address.split(":"))
    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)


def http2_server(headers, frames=(), trailers=None, hang_up=False):
    """For what a gRPC library would not send."""

    async def serve(reader, writer):
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        peer.initiate_connection()
        while data := await reader.read(65536):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.DataReceived):
                    peer.send_headers(event.stream_id, headers)
                    for frame in frames:
                        peer.send_data(event.stream_id, frame)
                    if trailers:
                        peer.send_headers(event.stream_id, trailers, end_stream=True)
                        peer.reset_stream(event.stream_id)
                    if hang_up:
                        writer.write(peer.data_to_send())
                        writer.write_eof()
                        await reader.read()
                        return
            writer.write(peer.data_to_send())

    return tcp_server(serve)


def framed(message, compressed=False):
    return struct.pack(">BI", compressed, len(message)) + message


def self_signed(subject, alternative=None, until=2999):
    """As old switches make them: a short key, and often a name in the subject alone."""
    key, name = rsa.generate_private_key(65537, 1024), x509.Name.from_rfc4514_string(subject)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2000, 1, 1), datetime(until, 1, 1))
    if alternative:
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(alternative)]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    return SimpleNamespace(private_key_pem=trustme.Blob(private), cert_chain_pems=[trustme.Blob(public)])


async def read(address, tls=None, metadata=(), request=b"hello"):
    async with asyncio.timeout(30):
        call = stream_call(address, tls, "/test/Stream", metadata, request)
        return [message async for messages in call for message in messages]


async def failure(address, tls=None):
    with pytest.raises(CallError) as error:
        await read(address, tls)
    return str(error.value)


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
async def test_messages_of_any_size_arrive_whole_and_in_order(compression):
    sent = [bytes([index % 256]) * size for index, size in enumerate([0, 1, MAX_MESSAGE_BYTES, *range(300), 70_000])]

    async def send(requests, context):
        for message in sent:
            yield message

    async with grpc_server(send, compression=compression) as address:
        assert await read(address) == sent


async def test_a_long_request_arrives_whole():
    async with grpc_server() as address:
        assert await read(address, request=b"path" * 100_000) == [b"path" * 100_000]


async def test_frames_may_end_anywhere_in_a_message():
    stream = framed(b"one") + framed(gzip.compress(b"two"), True) + framed(b"") + framed(b"three")
    async with http2_server(GRPC, [bytes([byte]) for byte in stream], [("grpc-status", "0")]) as address:
        assert await read(address) == [b"one", b"two", b"", b"three"]


async def test_the_request_stays_open_until_the_reader_leaves():
    events = asyncio.Queue()

    async def serve(requests, context):
        context.add_done_callback(lambda _: events.put_nowait("ended"))
        await anext(requests)
        more = asyncio.ensure_future(anext(requests, None))
        for _ in range(20):
            yield b"closed" if more.done() else b"open"
        await more

    async with grpc_server(serve) as address, asyncio.timeout(30):
        async with aclosing(stream_call(address, None, "/test/Stream", (), b"")) as call:
            seen = []
            while len(seen) < 20:
                seen += await anext(call)
            assert set(seen) == {b"open"} and events.empty()
        assert await events.get() == "ended"


@pytest.mark.parametrize("messages", [0, 3])
async def test_the_status_is_read_with_or_without_messages_before_it(messages):
    async def refuse(requests, context):
        for _ in range(messages):
            yield b"value"
        await context.abort(grpc.StatusCode.NOT_FOUND, "no path: /é 100%\nat all")

    received = []
    async with grpc_server(refuse) as address:
        with pytest.raises(CallError) as error:
            async for batch in stream_call(address, None, "/test/Stream", (), b""):
                received += batch
    assert (str(error.value), len(received)) == ("NOT_FOUND: no path: /é 100%\nat all", messages)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((GRPC, [struct.pack(">BI", 0, MAX_MESSAGE_BYTES + 1)]), "RESOURCE_EXHAUSTED: a message is larger than 16 MiB"),
        ((GRPC, [framed(b"plain", True)]), "INTERNAL: a message is compressed with neither"),
        ((GRPC, [framed(b"whole")[:-1]], [("grpc-status", "0")]), "INTERNAL: the stream ended within a message"),
        ((GRPC, [], [("other", "0")]), "UNAVAILABLE: the stream ended without a status"),
        ((GRPC, [], [("grpc-status", "99")]), "UNKNOWN"),
        ((GRPC, [framed(b"whole")], None, True), "UNAVAILABLE"),
        (([(":status", "503")], [b"<html>"]), "UNAVAILABLE: the answer is HTTP 503, and not gRPC"),
        (([(":status", "200"), ("content-type", "text/html")], [b"<html>"]), "UNKNOWN: the answer is HTTP 200"),
    ],
)
async def test_a_bad_reply_is_named_without_waiting_for_more(reply, reason):
    async with http2_server(*reply) as address:
        assert (await failure(address)).startswith(reason)


async def test_the_limit_holds_for_a_message_once_inflated():
    message = framed(gzip.compress(bytes(MAX_MESSAGE_BYTES + 1)), True)
    async with http2_server(GRPC, [message[:9000], message[9000:]]) as address:
        assert "larger than 16 MiB" in await failure(address)


async def test_a_closed_port_is_unavailable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        reason = await failure(f"127.0.0.1:{port}", Tls(server_name="leaf1.test"))
    assert reason.startswith("UNAVAILABLE: Failed to connect") and f"127.0.0.1:{port}" in reason
    assert " ms" not in reason  # the log repeats a reason only if it changes


@pytest.mark.parametrize("password", ["a: b;", '"\\%41,', ";"])
async def test_metadata_arrives_as_given(password):
    async def tell(requests, context):
        yield dict(context.invocation_metadata())["password"].encode()

    async with grpc_server(tell) as address:
        assert await read(address, metadata=[("password", password)]) == [password.encode()]


async def test_a_certificate_must_come_from_the_authority_and_hold_the_name(tmp_path, monkeypatch):
    authority = trustme.CA()
    ca = authority.cert_pem.bytes()
    async with grpc_server(certificate=authority.issue_cert("leaf1.test", "192.0.2.1", "2001:db8::1")) as address:
        for name in ("leaf1.test", "LEAF1.test", "192.0.2.1", "2001:db8::1"):
            assert await read(address, Tls(ca, server_name=name)) == [b"hello"]
        assert "127.0.0.1" in await failure(address, Tls(ca))
        assert "leaf2.test" in await failure(address, Tls(ca, server_name="leaf2.test"))
        for other in (None, trustme.CA().cert_pem.bytes()):
            assert "issuer" in await failure(address, Tls(other, server_name="leaf1.test"))
        assert (await failure(address)).startswith("UNAVAILABLE")
        authority.cert_pem.write_to_path(tmp_path / "roots.pem")
        monkeypatch.setenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", str(tmp_path / "roots.pem"))
        assert await read(address, Tls(server_name="leaf1.test")) == [b"hello"]


async def test_a_switchs_own_certificate_serves_as_the_authority():
    certificate = trustme.CA().issue_cert("127.0.0.1")
    async with grpc_server(certificate=certificate) as address:
        assert await read(address, Tls(certificate.cert_chain_pems[0].bytes())) == [b"hello"]


@pytest.mark.parametrize(
    ("made", "server_name", "accepted"),
    [
        (("CN=leaf1",), "LEAF1", True),
        (("CN=leaf1",), "leaf1:6030", True),
        (("O=Ünï,CN=my switch\\, rack 1,C=US",), "my switch, rack 1", True),
        (("CN=127.0.0.1",), "", True),
        (("CN=*.mgmt.test",), "leaf1.mgmt.test", True),
        (("CN=other", "*.mgmt.test"), "*.mgmt.test", True),
        (("CN=leaf1",), "leaf2", False),
        (("CN=leaf1",), "", False),
        (("CN=*.0.0.1",), "", False),
        (("CN=other,O=x\\, CN = leaf1",), "leaf1", False),
        (('CN=other,O=x\\"\\, CN = leaf1',), "leaf1", False),
        (("CN=leaf1", "other"), "leaf1", False),
        (("CN=leaf1", None, 2001), "leaf1", False),
    ],
)
async def test_the_common_name_counts_where_a_certificate_has_no_other(made, server_name, accepted):
    certificate = self_signed(*made)
    tls = Tls(certificate.cert_chain_pems[0].bytes(), server_name=server_name)
    async with grpc_server(certificate=certificate) as address:
        if accepted:
            assert await read(address, tls) == [b"hello"]
        else:
            assert (await failure(address, tls)).startswith("UNAVAILABLE: SSL")
        lookalike = self_signed(*made).cert_chain_pems[0].bytes()
        assert (await failure(address, tls._replace(ca=lookalike))).startswith("UNAVAILABLE: SSL")


async def test_a_common_name_that_was_checked_admits_no_other_certificate_of_its_authority():
    named, other = self_signed("CN=leaf1"), self_signed("CN=leaf2")
    tls = Tls(named.cert_chain_pems[0].bytes() + other.cert_chain_pems[0].bytes(), server_name="leaf1")
    async with grpc_server(certificate=named) as first, grpc_server(certificate=other) as second:
        turns = [first, first, second]  # the refused handshake, the look at the certificate, and the call
        async with tcp_server(lambda reader, writer: relay(reader, writer, turns.pop(0))) as address:
            assert (await failure(address, tls)).startswith("UNAVAILABLE: SSL")
    assert not turns


@pytest.mark.parametrize("server_name", ["", "leaf1.test"])
async def test_ipv6(server_name):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 on loopback")
    authority = trustme.CA()
    async with grpc_server(certificate=authority.issue_cert(server_name or "::1"), host="[::1]") as address:
        assert await read(address, Tls(authority.cert_pem.bytes(), server_name=server_name)) == [b"hello"]


@pytest.mark.parametrize("secure", [False, True])
async def test_it_follows_the_proxy_variables_of_grpc_and_no_others(secure, monkeypatch):
    tunnels, authority = [], trustme.CA()
    tls = Tls(authority.cert_pem.bytes(), server_name="leaf1.test") if secure else None

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await relay(reader, writer, address)

    certificate = authority.issue_cert("leaf1.test") if secure else None
    async with grpc_server(certificate=certificate) as address, tcp_server(tunnel) as proxy:
        for name, value, count in [
            ("ALL_PROXY", f"http://{proxy}", 0),
            ("HTTPS_PROXY", f"http://{proxy}", 0),
            ("https_proxy", f"http://{proxy}", 1),
            ("no_proxy", "other.test,127.0.0.0/8", 1),
        ]:
            monkeypatch.setenv(name, value)
            assert await read(address, tls, [("password", "secret")]) == [b"hello"]
            assert len(tunnels) == count, name
    assert tunnels[0].startswith(f"CONNECT {address} ") and "secret" not in tunnels[0]
