"""A port's past from a real daemon, by its route and its command."""

import json
import subprocess
import sys

import pytest

from collector.cli.main import main
from collector.model.history import DAY_S
from collector.store.history.recorder import Recorder
from tests.daemon.processes import Agents, DaemonProcess
from tests.harness import Clock, Collector
from tests.rig import START, Rig, at
from tests.support import eventually

PORT = "leaf0 swp1"


def play(collector, rig, samples=1):
    for _ in range(samples):
        collector.feed(rig.reports(), rig.now)


def drop_twice(collector, rig):
    play(collector, rig, 3)
    for _ in range(2):
        rig.bump(PORT, both=True, link_downs=1)
        play(collector, rig, 2)


def past(collector, place=PORT, **period):
    reply = collector.http.get("/api/v1/ports/history", params={**at(place)._asdict(), **period})
    return reply.raise_for_status().json()


def counts(history, kind):
    return [event["count"] for event in history["events"] if event["kind"] == kind]


def problems(collector):
    return collector.http.get("/readyz").json()["problems"]


@pytest.fixture(scope="module")
def dropped(tmp_path_factory):
    rig = Rig(neighbors=True)
    rig.redeclare("leaf0 swp2", name="Ethernet1/2", neighbor=None)
    with Collector(tmp_path_factory.mktemp("data"), clock=Clock(START)) as collector:
        drop_twice(collector, rig)
        yield collector


def test_a_link_that_just_dropped_twice_shows_both_drops(dropped, capsys):
    assert main(["port", "leaf0", "swp1", "--http", dropped.url, "--json"]) == 0
    history = json.loads(capsys.readouterr().out)
    assert counts(history, "flap") == counts(history["peer"], "flap") == [1, 1]
    assert (history["peer"]["device"], history["peer"]["port"]) == ("gpu0", "mlx5_0")
    assert set(history["series"]["rx_power_dbm"]) == {1.0}
    assert main(["port", "leaf0", "swp1", "--http", dropped.url, "--since", "1m"]) == 0
    assert "leaf0 swp1: watched throughout; link dropped: 2." in capsys.readouterr().out


def test_a_period_selects_events(dropped):
    assert counts(past(dropped, since=START + 45), "flap") == [1]
    assert counts(past(dropped, since=START + 10, until=START + 25), "flap") == []


def test_any_spelling_finds_a_port(dropped):
    history = past(dropped, "LEAF0.example.org eth1/2")
    assert (history["device"], history["port"], history["watched_s"]) == ("leaf0", "Ethernet1/2", 60)


def test_a_time_before_the_first_sample_is_not_quiet(dropped, capsys):
    assert main(["port", "leaf0", "swp3", "--http", dropped.url, "--until", str(START)]) == 0
    assert "leaf0 swp3: not watched in this period." in capsys.readouterr().out
    assert counts(past(dropped, "leaf0 swp3"), "unwatched") == [DAY_S - 60]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["leaf0", "swp99"], "no such port"),
        (["nobody", "swp1"], "no such port"),
        (["leaf0", "swp1", "--since", "yesterday-ish"], "is not a time"),
        (["leaf0", "swp1", "--since", "1h", "--until", "2h"], "must be before"),
    ],
)
def test_a_wrong_question_is_an_error(dropped, capsys, words, message):
    assert main(["port", *words, "--http", dropped.url]) == 2
    assert message in capsys.readouterr().err


def test_a_port_that_its_device_stops_declaring_is_unwatched_and_a_retired_one_keeps_its_past(tmp_path):
    rig = Rig()
    with Collector(tmp_path, clock=Clock(START)) as collector:
        drop_twice(collector, rig)
        del rig.rates[at(PORT)]
        play(collector, rig, 6)
        assert counts(past(collector, since=START + 10), "unwatched") == [60]
        assert collector.http.delete("/api/v1/devices/leaf0").status_code == 204
        assert counts(past(collector, "Leaf0 SWP1"), "flap") == [1, 1]


@pytest.mark.slow
def test_a_restart_seals_yesterday_and_changes_no_answer_until_it_expires(tmp_path):
    rig, clock, period = Rig(neighbors=True), Clock(START), {"since": START, "until": START + 70}
    with Collector(tmp_path, clock=clock) as collector:
        drop_twice(collector, rig)
        before = past(collector, **period)
    clock.now += DAY_S
    with Collector(tmp_path, clock=clock) as collector:
        eventually(lambda: list(tmp_path.glob("history/*.*/events-*.parquet")))
        assert past(collector, **period) | {"peer": None} == before | {"peer": None}
        assert counts(past(collector, since=START + 10), "unwatched") == [DAY_S]
        assert "history" not in problems(collector)
    with Collector(tmp_path, {"retention_days": 0.1}, clock=clock) as collector:
        eventually(lambda: not list(tmp_path.glob("history/*.*/")))
        assert past(collector, **period)["watched_s"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_agents_that_resend_after_a_restart_leave_each_drop_once_and_no_gap(tmp_path, stop):
    rig = Rig()

    def sample(drops=0, heard=True):
        rig.bump(PORT, link_downs=drops)
        reports = rig.reports()
        daemon.set_clock(rig.now)
        agents.submit(reports)
        if heard:
            daemon.wait_for(agents)

    with DaemonProcess(tmp_path, checkpoint_s=0.2) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        for drops in (0, 0, 0, 1):
            sample(drops)
        getattr(daemon, stop)()
        sample(drops=1, heard=False)
        daemon.start().wait_for(agents)
        sample()
        history = past(daemon, since=START + 10)
        assert counts(history, "flap") == [1, 1]
        assert history["watched_s"] == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize("trouble", ["no folder", "damaged journal", "failing recorder"])
def test_trouble_with_history_shows_in_readyz_and_stops_no_alert(tmp_path, monkeypatch, trouble):
    if trouble == "no folder":
        (tmp_path / "history").touch()
    elif trouble == "damaged journal":
        (tmp_path / "history").mkdir()
        (tmp_path / "history/journal.db").write_bytes(b"junk" * 2000)
    else:
        monkeypatch.setattr(Recorder, "record", lambda *_: 1 / 0)
    rig = Rig()
    rig.ber(PORT, 1e-4)
    with Collector(tmp_path, clock=Clock(START)) as collector:
        play(collector, rig, 8)
        assert [alert["kind"] for alert in collector.alerts()] == ["bad_link"]
        assert list(problems(collector)) == ["history"]
        assert past(collector)["watched_s"] == (0 if trouble == "failing recorder" else 70)


def test_with_history_off_all_time_is_unwatched(tmp_path):
    with Collector(tmp_path, {"history": {"max_mb": 0}}, clock=Clock(START)) as collector:
        drop_twice(collector, Rig())
        assert past(collector)["watched_s"] == 0
        assert problems(collector) == {}


@pytest.mark.slow
def test_a_daemon_that_nobody_asks_loads_neither_pandas_nor_pyarrow(tmp_path):
    script = f"""
import sys
from tests.harness import Collector
with Collector({str(tmp_path)!r}) as collector:
    collector.play(collector.simulate(), 30)
print({{"pandas", "pyarrow"}} & sys.modules.keys())
"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )
