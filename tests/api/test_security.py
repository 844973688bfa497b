import asyncio
import socket
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import grpc
import httpx
import pytest
import trustme

from collector.api.security import MAX_BODY_BYTES, check_exposure
from collector.model.errors import InputError
from collector.model.samples import Column, Declaration, Port, Report
from collector.service.config import Config
from collector.wire.client import StreamingClient
from tests.harness import Collector
from tests.support import fabricwatch

SILENCE = {"device": "leaf1", "duration": "1h"}
AUTHORITY, STRANGER = trustme.CA(), trustme.CA()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def token_files(directory, *kinds):
    for kind in kinds:
        (directory / kind).write_text(f"{kind}-s3cret\n")
    return {"http": {f"{kind}_token_file": directory / kind for kind in kinds}}


def server_tls(directory):
    issued = AUTHORITY.issue_cert("127.0.0.1")
    for name, pem in (("cert", issued.cert_chain_pems[0]), ("key", issued.private_key_pem), ("ca", AUTHORITY.cert_pem)):
        pem.write_to_path(directory / name)
    return {"cert": directory / "cert", "key": directory / "key"}


@pytest.mark.slow
def test_every_documented_route_needs_its_token(tmp_path):
    with Collector(tmp_path, token_files(tmp_path, "read", "write")) as collector:
        http = collector.http
        for path, operations in http.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                replies = [
                    http.request(method, path, headers=each) for each in ({}, bearer("x"), bearer("read-s3cret"))
                ]
                anonymous, wrong, reader = (reply.status_code for reply in replies)
                assert not any("s3cret" in reply.text for reply in replies)
                if path in ("/healthz", "/readyz"):
                    assert anonymous == 200
                    continue
                assert (anonymous, wrong, replies[0].headers["WWW-Authenticate"]) == (401, 401, "Bearer"), path
                only_reads = method == "get" or path == "/api/v1/impact/log"
                assert reader not in (401, 403) if only_reads else reader == 403, path
                assert operation["security"], path
        assert http.post("/api/v1/silences", json=SILENCE, headers=bearer("write-s3cret")).status_code == 201
        assert len(http.get("/api/v1/silences", headers=bearer("write-s3cret")).json()["silences"]) == 1


@pytest.mark.parametrize(("kind", "read_status", "write_status"), [("write", 200, 401), ("read", 401, 401)])
def test_one_token_alone_never_leaves_writes_open(tmp_path, kind, read_status, write_status):
    with Collector(tmp_path, token_files(tmp_path, kind)) as collector:
        assert collector.http.get("/api/v1/alerts").status_code == read_status
        assert collector.http.post("/api/v1/silences", json=SILENCE).status_code == write_status


def test_readyz_tells_details_only_to_a_reader(tmp_path):
    with Collector(tmp_path, token_files(tmp_path, "read")) as collector:
        collector.service.runtime.health.report("slurm", "a detail")
        assert "a detail" not in collector.http.get("/readyz").text
        assert "a detail" in collector.http.get("/readyz", headers=bearer("read-s3cret")).text


def test_another_site_can_neither_write_nor_borrow_the_loopback_address(tmp_path):
    with Collector(tmp_path, {"http": {"external_url": "https://watch.example"}}) as collector:

        def write(headers):
            return collector.http.post("/api/v1/silences", json=SILENCE, headers=headers).status_code

        for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
            assert write({"Origin": origin}) == 403
        assert write({"Sec-Fetch-Site": "same-site"}) == 403
        assert collector.http.get("/api/v1/alerts", headers={"Host": "other.example"}).status_code == 403
        listed = collector.http.get("/api/v1/silences", headers={"Origin": "https://other.example"})
        assert listed.json()["silences"] == []
        assert "access-control-allow-origin" not in listed.headers
        assert write({"Origin": collector.url}) == write({"Origin": "https://watch.example"}) == 201


def test_an_oversized_unsized_or_deeply_nested_body_is_refused(tmp_path):
    with Collector(tmp_path) as collector:
        with socket.create_connection(("127.0.0.1", httpx.URL(collector.url).port), 30) as connection:
            head = f"PUT /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BODY_BYTES + 1}\r\n\r\n"
            connection.sendall(head.encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
        as_json = {"Content-Type": "application/json"}
        assert collector.http.put("/api/v1/jobs", content=iter([b"{}"]), headers=as_json).status_code == 411
        assert collector.http.put("/api/v1/jobs", content=b"[" * 100_000, headers=as_json).status_code == 400


@pytest.mark.slow
@pytest.mark.parametrize("connection", ["keep-alive", "close"])
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [MAX_BODY_BYTES + 1, 4 * MAX_BODY_BYTES])
def test_a_client_that_sends_all_of_an_oversized_body_is_told_the_limit(tmp_path, connection, chunked, size):
    with (
        Collector(tmp_path) as collector,
        closing(HTTPConnection(collector.url.partition("//")[2], timeout=30)) as plain,
    ):
        body, headers = b" " * size, {"Connection": connection}
        reply = collector.http.put("/api/v1/jobs", content=iter([body]) if chunked else body, headers=headers)
        assert reply.status_code == 413 and "8 MiB" in reply.text
        plain.request("PUT", "/api/v1/jobs", iter([body]) if chunked else body, headers)
        assert b"8 MiB" in plain.getresponse().read()


@pytest.mark.needs("curl")
@pytest.mark.parametrize("header", ["Expect:", "Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_curl_is_told_the_limit_of_a_body(tmp_path, header):
    (body := tmp_path / "body").write_bytes(b" " * 3 * MAX_BODY_BYTES)
    with Collector(tmp_path / "data") as collector:
        command = ["curl", "-sS", "--noproxy", "*", "-w", "%{http_code}", "-H", header, "-T", body]
        result = subprocess.run([*command, f"{collector.url}/api/v1/jobs"], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (0, '{"detail":"the body is over the limit of 8 MiB"}413')


@pytest.mark.parametrize(
    ("open_to_all", "credentials"),
    [
        ({"http": {"listen": "0.0.0.0:9470"}}, {"read_token_file": "token"}),
        ({"grpc": {"listen": "[::]:9471"}}, {"tls": {"cert": "c", "key": "k", "client_ca": "ca"}}),
        ({"grpc": {"listen": "[::]:9471", "tls": {"cert": "c", "key": "k"}}}, {"listen": "[::1]:9471"}),
    ],
)
def test_listening_beyond_loopback_takes_credentials_or_a_flag(open_to_all, credentials):
    with pytest.raises(InputError, match="--insecure"):
        check_exposure(Config.model_validate(open_to_all))
    check_exposure(Config.model_validate(open_to_all | {"insecure": True}))
    check_exposure(Config.model_validate({key: each | credentials for key, each in open_to_all.items()}))


def test_https_serves_a_client_that_trusts_it_and_has_the_token(tmp_path):
    config = token_files(tmp_path, "read")
    config["http"]["tls"] = server_tls(tmp_path)
    with Collector(tmp_path, config) as collector:
        with pytest.raises(httpx.TransportError):
            httpx.get(collector.url.replace("https", "http") + "/healthz", trust_env=False)
        context = ssl.create_default_context(cafile=tmp_path / "ca")
        assert httpx.get(f"{collector.url}/healthz", verify=context, trust_env=False).status_code == 200
        token = ("--token-file", tmp_path / "read")
        assert "CERTIFICATE_VERIFY_FAILED" in fabricwatch("alerts", "--http", collector.url, *token).stderr
        trusting = ("alerts", "--http", collector.url.removeprefix("https://"), "--tls-ca", tmp_path / "ca")
        assert "--token-file" in fabricwatch(*trusting).stderr
        assert fabricwatch(*trusting, *token).stdout == "No alerts are firing.\n"


def credentials(name=None, issuer=AUTHORITY, trusted=AUTHORITY):
    issued = name and issuer.issue_cert(name)
    identity = (issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes()) if issued else ()
    return grpc.ssl_channel_credentials(trusted.cert_pem.bytes(), *identity)


def stream(collector, device, channel_credentials):
    """The status with which an agent for `device` is refused, or "taken"."""

    async def attempt():
        client = StreamingClient([collector.grpc_address], channel_credentials, collector.clock)
        declaration = Declaration(device, (Port("p1"),), (Column("oper_up"),))
        client.submit(Report.from_values(declaration, collector.clock.now, [{"oper_up": 1}]))
        task = asyncio.create_task(client.run())
        while not (client.last_error or device in collector.service.port_side.admission.registrations):
            await asyncio.wait([task], timeout=0.01)
        task.cancel()
        await asyncio.wait([task])
        return client.last_error.partition(":")[0] if client.last_error else "taken"

    return collector.run(attempt())


def test_grpc_tls_refuses_plain_text_and_agents_refuse_an_impostor(tmp_path):
    with Collector(tmp_path, {"grpc": {"tls": server_tls(tmp_path)}}) as collector:
        assert stream(collector, "gpu1", None) == "UNAVAILABLE"
        assert stream(collector, "gpu1", credentials(trusted=STRANGER)) == "UNAVAILABLE"
        assert stream(collector, "gpu1", credentials()) == "taken"


def test_mutual_tls_binds_an_agent_to_its_devices(tmp_path):
    settings = {"tls": server_tls(tmp_path) | {"client_ca": tmp_path / "ca"}, "identities": {"relay": ["leaf*"]}}
    with Collector(tmp_path, {"grpc": settings}) as collector:
        for device, given, outcome in [
            ("gpu1", credentials(), "UNAVAILABLE"),
            ("gpu1", credentials("gpu1", issuer=STRANGER), "UNAVAILABLE"),
            ("gpu1", credentials("gpu2"), "PERMISSION_DENIED"),
            ("gpu1", credentials("relay"), "PERMISSION_DENIED"),
            ("gpu1.west.example", credentials("gpu1.east.example"), "PERMISSION_DENIED"),
            ("gpu1", credentials("gpu1.east.example"), "taken"),
            ("leaf7", credentials("relay"), "taken"),
        ]:
            assert stream(collector, device, given) == outcome, device
        assert set(collector.service.port_side.admission.registrations) == {"gpu1", "leaf7"}
