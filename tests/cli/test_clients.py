import json
import subprocess
import sys

import pytest

from collector.cli import alerts
from collector.cli.main import main
from tests.harness import Collector
from tests.support import free_port
from tests.toy_fabric import BAD, toy_fabric
from tests.webhook import Webhook


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with toy_fabric(tmp_path_factory.mktemp("data")) as fabric:
        fabric.set("gpu01", "eth0", BAD)
        fabric.set("leaf2", "up1", {"oper_up": 0})
        fabric.set("spine1", "down2", {"oper_up": 0})
        fabric.silent.add("gpu09")
        fabric.play(90)
        yield fabric.collector.url


@pytest.fixture
def run(capsys):
    return lambda *words: (main([str(word) for word in words]), *capsys.readouterr())


def test_alerts_follows_every_page(run, url, monkeypatch):
    monkeypatch.setattr(alerts, "_PAGE", 1)
    code, out, _ = run("alerts", "--http", url.removeprefix("http://"), "--json")
    assert code == 0
    assert sorted(each["kind"] for each in json.loads(out)["alerts"]) == ["bad_link", "device_silent", "link_down"]


def test_the_table_of_alerts_gives_place_and_advice(run, url):
    _, out, _ = run("alerts", "--http", url + "/", "--kind", "BAD_LINK")
    assert "gpu01 eth0" in out
    assert "Drain gpu01" in out
    assert "Cost: " in out
    assert "To undo: " in out
    assert "link_down" not in out


def test_report_comes_as_a_table_json_and_csv(run, url):
    table, document, sheet = (
        run("report", "--http", url, "--since", "3m", *form)[1] for form in ([], ["--json"], ["--csv"])
    )
    assert "2 fail, 1 unknown, 17 pass" in table
    assert "7 more are not shown" in table
    assert len(json.loads(document)["cables"]) == len(sheet.splitlines()) - 1 == 20


def test_a_refusal_or_an_absent_collector_is_a_message(run, url):
    for words, cause in [
        (("report", "--http", url, "--since", "yesterday"), "is not a time"),
        (("alerts", "--http", f"127.0.0.1:{free_port()}"), "no answer from a collector"),
        (("alerts", "--http", "host:port"), "HOST:PORT"),
    ]:
        code, out, error = run(*words)
        assert (code, out) == (2, "")
        assert cause in error


@pytest.mark.parametrize(("node", "code"), [("gpu02", 0), ("GPU01.cluster.example", 1), ("gpu09", 3), ("nobody", 3)])
def test_check_exits_by_the_state_of_the_node(run, url, node, code):
    assert run("check", node, "--http", url, "--timeout", 30)[0] == code


def test_check_is_unknown_whatever_goes_wrong_with_the_collector(run):
    assert run("check", "gpu01", "--http", f"127.0.0.1:{free_port()}")[0] == 3
    for status, reply in [(500, b"{}"), (200, b"<html>"), (200, b"[]"), (200, b'{"status": "unhealthy"}')]:
        with Webhook(status, reply) as server:
            assert run("check", "gpu01", "--http", server.url)[0] == 3
    with Webhook() as stuck:
        stuck.answering.clear()
        code, out, _ = run("check", "gpu01", "--http", stuck.url, "--timeout", 0.1, "--json")
        assert (code, json.loads(out)["status"]) == (3, "unknown")


def test_the_token_may_come_from_the_environment(run, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("s3cret")
    with Collector(tmp_path, {"http": {"read_token_file": tmp_path / "token"}}) as collector:
        assert run("alerts", "--http", collector.url)[0] == 2
        monkeypatch.setenv("FABRICWATCH_TOKEN", "s3cret\n")
        assert run("alerts", "--http", collector.url)[0] == 0


def test_check_loads_no_heavy_library(url):
    script = "import sys; from collector.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", script, "check", "gpu02", "--http", url], text=True)
    assert not {"numpy", "pydantic", "grpc", "httpx", "rich"} & set(out.split())


@pytest.mark.parametrize("command", [[], ["sim"], ["analyze"], ["agent"]])
def test_help_loads_no_heavy_library(command):
    out = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "collector", *command, "--help"], capture_output=True, text=True
    )
    loaded = set(out.stderr.split())
    assert (out.returncode, "argparse" in loaded) == (0, True)
    assert not {"numpy", "pandas", "pyarrow", "pydantic", "grpc", "fastapi", "rich"} & loaded
