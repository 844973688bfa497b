import socket
import ssl
import time
from contextlib import suppress

import pytest
import trustme

from collector.model.address import split_address
from tests.harness import Collector

LIMIT_S = 1.0
WHOLE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
HALF_A_BODY = b"POST /api/v1/silences HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000\r\n\r\n{"


@pytest.fixture(params=["plain", "tls"])
def connect(request, tmp_path, monkeypatch):
    monkeypatch.setattr("collector.daemon.http_server.REQUEST_WITHIN_S", LIMIT_S)
    authority, trust, pem = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), tmp_path / "both.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(trust)
    has_tls = request.param == "tls"
    with Collector(tmp_path, {"http": {"tls": {"cert": pem, "key": pem}}} if has_tls else {}) as collector:

        def connect(handshake=True):
            plain = socket.create_connection(split_address(collector.url.partition("//")[2]), 20)
            return trust.wrap_socket(plain, server_hostname="127.0.0.1") if has_tls and handshake else plain

        yield connect


def test_a_request_that_is_never_finished_is_closed(connect, caplog):
    connections = [connect(handshake=False)]
    for sent in (b"", WHOLE[:30], HALF_A_BODY, WHOLE + WHOLE[:30], WHOLE + HALF_A_BODY):
        connections.append(connect())
        connections[-1].sendall(sent)
    for connection in connections:
        with connection, suppress(ConnectionError):  # a timeout is not among these
            while connection.recv(4096):
                pass
    assert not [record for record in caplog.records if record.exc_info]


def test_a_trickle_wins_no_time_and_a_busy_connection_is_kept(connect):
    with connect() as trickling, connect() as busy:
        trickling.sendall(HALF_A_BODY)
        with pytest.raises((ConnectionError, ssl.SSLEOFError)):
            for _ in range(100):
                trickling.sendall(b" ")
                time.sleep(LIMIT_S / 10)
                busy.sendall(WHOLE)
                assert b"ok" in busy.recv(4096) or b"ok" in busy.recv(4096)
        busy.sendall(WHOLE)
        assert busy.recv(4096).startswith(b"HTTP/1.1 200")
