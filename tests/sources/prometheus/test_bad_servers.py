"""A loopback server of our own, for what a real one cannot be made to do on cue."""

import asyncio
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest
import trustme

from collector.cli.main import main
from collector.engine import Engine
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.sources.common.polling import PolledSource
from collector.sources.prometheus import api, reader
from collector.sources.prometheus.poller import PrometheusPoller
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.recordings.replay import replay
from tests.sources.prometheus.servers import T0, poll, ports_of, reports, steps

METRIC = "node_infiniband_symbol_error_total"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.headers = self.headers
        self.reply(json.dumps({"status": "success", "data": [METRIC]}))

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        end = float(form["time"][0])
        start = end - int(re.fullmatch(r"\{.*\}\[([0-9]+)ms\]", form["query"][0])[1]) / 1000
        chosen = re.search(r'instance=~("[^"]*")', form["query"][0])
        self.server.spans.append(round(end - start))
        series = [
            {"metric": {"__name__": METRIC, "instance": host, "device": "mlx5_0", "port": "1"}, "values": values}
            for host, samples in self.server.samples.items()
            if (not chosen or re.fullmatch(json.loads(chosen[1]), host))
            and (values := [[time, str(value)] for time, value in samples if start <= time <= end])
        ]
        body = json.dumps({"status": "success", "data": {"resultType": "matrix", "result": series}})
        (self.server.behaviours.pop(0) if self.server.behaviours else Handler.reply)(self, body)

    def reply(self, body, status=200, length=None, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.ended = f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.samples, server.behaviours = {"gpu01": [(T0 + 30 * turn, turn) for turn in range(40)]}, []
        server.spans = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.ended.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    async def note(seconds):
        waited.append(seconds)

    monkeypatch.setattr(api, "sleep", note)
    return (waited := [])


def partial_reply(flag='"warnings": ["a store is down"]', lacking="gpu01"):
    def reply(handler, body):
        whole = json.loads(body)
        whole["data"]["result"] = [each for each in whole["data"]["result"] if each["metric"]["instance"] != lacking]
        handler.reply(json.dumps(whole | json.loads(f"{{{flag}}}")))

    return reply


def poller_of(server, **settings):
    return PrometheusPoller(PrometheusSettings(url=server.url, **settings), "prometheus_1")


def counts(found, device="gpu01"):
    return [ports_of(each)["mlx5_0"]["symbol_errors"] for each in found if each.declaration.device == device]


FAILURES = {
    "no whole reply within": lambda handler, body: handler.server.ended.wait(),
    "cut short": lambda handler, body: handler.reply(body[: len(body) // 2], length=len(body)),
    "cut short or damaged": lambda handler, body: handler.reply(body[: len(body) // 2]),
    "damaged": lambda handler, body: handler.reply(body.replace('"20"', "null")),
    "not that of a Prometheus API": lambda handler, body: handler.reply("<html>Sign in</html>"),
    "give the URL": lambda handler, body: handler.reply('{"status": "success", "data": []}'),
    "wants other credentials": lambda handler, body: handler.reply("", 401),
    "HTTP 500: disk on fire$": lambda handler, body: handler.reply('{"error": "disk on \\u001bfire"}', 500),
    "HTTP 502$": lambda handler, body: handler.reply("Authorization: Bearer secret", 502),
}


@pytest.mark.parametrize("message", FAILURES)
def test_a_poll_that_fails_halfway_says_why_and_loses_nothing(server, message):
    poller = poller_of(server, timeout_s=2 if "within" in message else 60, look_back_s=1200)
    server.behaviours = [Handler.reply, FAILURES[message]]
    with pytest.raises(InputError, match=message):
        poll(poller, T0 + 1190)
    assert counts(poll(poller, T0 + 1200)) == list(range(40))


def test_a_reply_past_our_own_limit_is_asked_for_in_parts(server, monkeypatch):
    monkeypatch.setattr(api, "MOST_REPLY_BYTES", 300)
    assert counts(reports(server.url, until=T0 + 1200)) == list(range(40))


def test_windows_shrink_to_bound_memory_and_lose_nothing(server, monkeypatch):
    monkeypatch.setattr(reader, "WINDOW_SAMPLES", 30)
    server.samples["gpu01"] = [(T0 + turn, turn) for turn in range(900)]
    assert counts(reports(server.url, until=T0 + 900)) == list(range(900))
    assert server.spans[0] == 600 and max(server.spans[2:]) == 60


def test_replies_that_are_always_too_large_end_in_a_message(server, monkeypatch):
    monkeypatch.setattr(api, "MOST_REPLY_BYTES", 1000)
    server.behaviours = [lambda handler, body: handler.reply(" " * 2000)] * 20
    with pytest.raises(InputError, match=f"even a second of {METRIC} is too much .*over the limit"):
        reports(server.url)


def test_a_sample_that_lands_late_is_neither_lost_nor_doubled(server):
    slow = [(T0 + 5 + 30 * turn, turn) for turn in range(8)]
    poller, found = poller_of(server), []
    for now in range(T0 + 100, T0 + 300, 30):
        server.samples["gpu02"] = [sample for sample in slow if sample[0] < now - 50]
        found += poll(poller, now)
    assert (counts(found, "gpu01"), counts(found, "gpu02")) == (list(range(10)), list(range(8)))


def test_a_stall_of_all_samples_is_made_up_for(server):
    poller, samples = poller_of(server), server.samples["gpu01"]
    server.samples["gpu01"] = samples[:5]
    found = [each for now in range(T0 + 150, T0 + 1200, 150) for each in poll(poller, now)]
    server.samples["gpu01"] = samples
    assert counts(found + poll(poller, T0 + 1200)) == list(range(40))


@pytest.mark.parametrize("mark", ["NaN", "+Inf", "-Inf"])
def test_the_mark_of_a_stale_series_is_no_sample_and_nor_is_infinity(server, mark):
    server.samples["gpu01"] = [(T0, 1), (T0 + 30, 2), (T0 + 60, mark)]
    assert counts(reports(server.url, until=T0 + 70)) == [1, 2]


@pytest.mark.parametrize("flag", ['"warnings": ["a store is down"]', '"isPartial": true'])
def test_a_partial_reply_is_asked_for_again(server, caplog, flag):
    server.behaviours = [partial_reply(flag)] * 2
    assert counts(reports(server.url, until=T0 + 1200)) == list(range(40))
    assert not server.behaviours and not caplog.text


def test_a_harmless_warning_is_no_lack(server):
    server.behaviours = [partial_reply('"warnings": ["No StoreAPIs matched for this query"]', lacking="nobody")] * 2
    assert counts(reports(server.url, until=T0 + 1200)) == list(range(40))
    assert len(server.spans) == 2


def test_a_lasting_lack_is_in_the_result_and_silences_nobody(server, caplog):
    server.samples = dict.fromkeys(("gpu01", "gpu02"), tuple((T0 + 30 * turn, 0) for turn in range(40)))
    server.behaviours = [Handler.reply, *[partial_reply()] * 3]
    past = steps(server.url, until=T0 + 1190)
    assert replay(past, Engine()) == []
    assert past.survey().unread == ((T0 + 599, T0 + 1190, "the server lacked some samples (a store is down)"),)
    assert caplog.text.count("a store is down") == 1


def test_a_lasting_lack_is_in_readyz_until_the_samples_have_been_made_up_for(server):
    server.samples["gpu02"] = server.samples["gpu01"]
    found, health = [], ComponentHealth()

    async def submit(report):
        found.append(report)

    source = PolledSource("p", poller_of(server), submit, health, lambda: now)
    now = T0 + 100
    asyncio.run(source.poll())
    server.behaviours, now = [partial_reply()] * 99, T0 + 400
    asyncio.run(source.poll())
    assert "a store is down" in health.problems["p"] and len(counts(found, "gpu02")) == 14
    server.behaviours, now = [], T0 + 700
    asyncio.run(source.poll())
    assert health.problems["p"] is None and counts(found) == list(range(24))


def test_a_host_that_is_minutes_behind_is_read_from_its_own_last_sample(server):
    poller, found, samples = poller_of(server), [], server.samples["gpu01"]
    for now in range(T0 + 300, T0 + 900, 30):
        server.samples["gpu02"] = [sample for sample in samples if sample[0] < now - 180]
        server.samples["gpu03"] = [sample for sample in samples if T0 + 360 <= sample[0] < now - 180]
        found += poll(poller, now)
    assert (counts(found, "gpu02"), counts(found, "gpu03")) == (list(range(23)), list(range(12, 23)))
    assert max(server.spans[-2:]) < 200


@pytest.mark.parametrize(("headers", "expected"), [({}, [0.5, 1, 2]), ({"Retry-After": "7"}, [7, 14, 28])])
def test_a_busy_server_is_waited_for(server, waits, headers, expected):
    server.behaviours = [lambda handler, body: handler.reply("too many outstanding requests", 429, **headers)] * 3
    assert counts(reports(server.url, until=T0 + 1200)) == list(range(40))
    assert waits == expected


def test_a_server_that_stays_busy_ends_in_a_message(server, waits):
    server.behaviours = [lambda handler, body: handler.reply("", 429)] * 99
    with pytest.raises(InputError, match=r"HTTP 429.*stays busy"):
        reports(server.url)
    assert 60 < sum(waits) <= 120


def test_a_long_past_outlasts_a_short_failure(server):
    server.behaviours = [Handler.reply, *[lambda handler, body: handler.reply("", 502)] * 3]
    assert counts(reports(server.url, until=T0 + 1200)) == list(range(40))


def test_amazons_refusal_names_the_proxy_that_signs(server):
    refusal = '{"message": "Missing Authentication Token"}', 403
    headers = {"x-amzn-ErrorType": "MissingAuthenticationTokenException"}
    server.behaviours = [lambda handler, body: handler.reply(*refusal, **headers)]
    with pytest.raises(InputError, match="aws-sigv4-proxy"):
        reports(server.url)


def test_flags_carry_the_authority_the_token_and_the_tenant(server, tmp_path, capsys):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server.socket, url = context.wrap_socket(server.socket, server_side=True), server.url.replace("http", "https")
    (tmp_path / "token").write_text("secret\n")
    flags = ["--token-file", str(tmp_path / "token"), "--tenant", "east", "--since", str(T0), "--until", str(T0 + 99)]
    assert main(["analyze", "--prometheus", url, *flags]) == 2
    assert "certificate" in capsys.readouterr().err
    assert main(["analyze", "--prometheus", url, *flags, "--tls-ca", str(tmp_path / "ca.pem")]) == 0
    assert (server.headers["Authorization"], server.headers["X-Scope-OrgID"]) == ("Bearer secret", "east")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "either recordings, or --prometheus"),
        ("a.csv --prometheus URL", "either recordings, or --prometheus"),
        ("a.csv --since 1d", "--since is only for --prometheus"),
        ("--prometheus URL --map a=b", "--map is only for recordings"),
        ("--prometheus URL --since 1h --until 2h", "--since must be before --until"),
        ("--prometheus URL --since yesterday", "is not a time"),
        ("--prometheus URL --step 1h", "--step must be from 1 to 600 s"),
        ("--prometheus URL --label east", "NAME=VALUE"),
        ("--prometheus URL --label a}=b", "should match pattern"),
        ("--prometheus 127.0.0.1", "url must be of the form"),
    ],
)
def test_wrong_flags_get_a_message(server, capsys, words, message):
    assert main(["analyze", *words.replace("URL", server.url).split()]) == 2
    assert message in capsys.readouterr().err
