"""Starting, stopping and looking after a collector."""

import asyncio
import re
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager

import httpx
import pyarrow.parquet as pq
import pytest

from collector.alerting.ledger import NotSaved
from collector.service.worker import MOST_QUEUED_PORTS
from collector.store.events import Event
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Clock, Collector
from tests.support import FABRICWATCH, eventually, fabricwatch, free_port, running

ANY_PORTS = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
HEADER = "device,port,peer_device,peer_port\n"


@contextmanager
def serving(directory, *arguments):
    with running(
        [*FABRICWATCH, "serve", *ANY_PORTS, *arguments], cwd=directory, stderr=subprocess.PIPE, text=True
    ) as process:
        started = next(line for line in process.stderr if "HTTP on" in line)
        process.url, process.grpc_address = re.search(r"HTTP on (\S+), gRPC on (\S+)", started).groups()
        yield process


def refusal(*arguments):
    result = fabricwatch("serve", *ANY_PORTS, *arguments)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    return result.stderr


@pytest.mark.slow
def test_serve_needs_no_config_reloads_on_sighup_and_stops_cleanly_on_sigterm(tmp_path):
    (tmp_path / "plan.csv").write_text(HEADER + "leaf01,swp1,spine01,swp1\n")
    with serving(tmp_path, "--topology", "plan.csv") as process:
        assert httpx.get(f"{process.url}/readyz", trust_env=False).json()["status"] == "ready"
        process.send_signal(signal.SIGHUP)
        assert "reloaded the config" in process.stderr.readline()
        assert "topology: 2 devices, 1 links" in process.stderr.readline()
        process.terminate()
        assert process.wait(30) == 0
        assert process.stderr.read().split(maxsplit=1)[1] == "INFO stopping\n"
    left = sorted(path.name for path in (tmp_path / "fabricwatch-data").iterdir())
    assert left == ["alerts.db", "clock.json", "history", "lock", "ports.db"]


@pytest.mark.slow
def test_a_second_daemon_cannot_share_a_port_or_the_data_dir(tmp_path):
    with Collector(tmp_path / "first") as first:
        other = ["--data-dir", tmp_path / "second"]
        assert "another collector is using" in refusal("--data-dir", tmp_path / "first")
        assert "cannot listen for gRPC" in refusal(*other, "--grpc", first.grpc_address)
        assert "cannot listen for HTTP" in refusal(*other, "--http", first.url.removeprefix("http://"))
        assert first.http.get("/readyz").json()["status"] == "ready"


@pytest.mark.slow
def test_listening_beyond_loopback_takes_credentials_or_a_flag(tmp_path):
    assert "--insecure" in refusal("--data-dir", tmp_path, "--grpc", "0.0.0.0:0")


@pytest.mark.slow
def test_a_store_from_a_newer_release_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "alerts.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / "alerts.db").read_bytes()
    assert "format 99, from a newer release" in refusal("--data-dir", tmp_path)
    assert (tmp_path / "alerts.db").read_bytes() == before


@pytest.mark.slow
def test_alerts_survive_a_restart_with_their_ids_and_then_resolve(tmp_path):
    clock = Clock()
    with Collector(tmp_path, clock=clock) as collector:
        simulation = collector.simulate()
        for name in ("stuck_nic", "dirty_connector"):
            simulation.inject(name, after_s=40)
        collector.play(simulation, 120)
        ids = {alert["id"] for alert in collector.alerts()}
    with Collector(tmp_path, clock=clock) as collector:
        collector.play(simulation, 400)
        assert len(ids) == 2 and {alert["id"] for alert in collector.alerts(state="firing")} == ids
        simulation.clear()
        collector.play(simulation, 950)
        assert {alert["id"]: alert["state"] for alert in collector.alerts()} == dict.fromkeys(ids, "resolved")


def test_replayed_samples_from_before_a_fault_do_not_resolve_its_alert(tmp_path):
    clock, backlog = Clock(), []
    with Collector(tmp_path, clock=clock) as collector:
        simulation = collector.simulate()
        simulation.inject("link_down", after_s=100)
        for _ in range(16):
            backlog.append(simulation.step())
            collector.feed(backlog[-1], simulation.now)
        (alert,) = collector.alerts()
    with Collector(tmp_path, clock=clock) as collector:
        for reports in backlog:
            collector.feed(reports)
            assert [(each["id"], each["state"]) for each in collector.alerts()] == [(alert["id"], "firing")]


def test_a_bad_topology_file_leaves_the_old_graph_in_force(tmp_path):
    (plan := tmp_path / "plan.csv").write_text(HEADER + "leaf01,swp1,spine01,swp1\n")
    with Collector(tmp_path, {"topology": [plan]}) as collector:

        def reloaded():
            collector.run(collector.daemon.reload_topology())
            planned = sorted(
                node.name
                for node in collector.service.fabric_side.diagnoser.stage.fabric.nodes.values()
                if node.planned
            )
            return planned, collector.http.get("/readyz").json()["status"]

        plan.write_text("nonsense")
        assert reloaded() == (["leaf01", "spine01"], "degraded")
        plan.unlink()
        assert reloaded() == (["leaf01", "spine01"], "degraded")
        plan.write_text(HEADER + "leaf01,swp1,spine02,swp1\n")
        assert reloaded() == (["leaf01", "spine02"], "ready")


def test_a_retired_device_is_forgotten_for_good(tmp_path):
    clock, stays, leaves = Clock(), plain_device("leaf01"), plain_device("leaf02")

    def run(collector, devices):
        for _ in range(6):
            collector.feed([plain_report(each, clock.now + 10) for each in devices], clock.now + 10)

    with Collector(tmp_path, clock=clock) as collector:
        run(collector, [stays, leaves])
        collector.run(collector.service.port_side.checkpoint(everything=True))
        run(collector, [stays])
        assert [alert["device"] for alert in collector.alerts(state="firing")] == ["leaf02"]
        assert [collector.http.delete("/api/v1/devices/leaf02").status_code for _ in range(2)] == [204, 404]
    with Collector(tmp_path, clock=clock) as collector:
        run(collector, [stays])
        assert [alert["state"] for alert in collector.alerts()] == ["resolved"]
        assert list(collector.service.port_side.stage.devices.reporters) == ["leaf01"]


@pytest.mark.slow
def test_the_recording_keeps_the_latest_samples_under_its_cap(tmp_path):
    with Collector(tmp_path, {"recording": {"max_mb": 1}}) as collector:
        simulation = collector.simulate()
        collector.play(simulation, 1500)
    segments = sorted((tmp_path / "recording").iterdir())
    assert sum(each.stat().st_size for each in segments) <= 1 << 20
    assert segments[0].name != "segment-0000000001.parquet"
    assert max(pq.read_table(segments[-1])["time"].to_pylist()) == pytest.approx(simulation.now, abs=10)


def test_a_queue_that_fills_for_a_moment_at_every_interval_does_not_hide_a_silent_device(tmp_path):
    with Collector(tmp_path) as collector:
        worker, leaf = collector.service.runtime.worker, plain_device("leaf01")
        collector.feed([plain_report(plain_device("leaf02"), collector.clock())])
        for _ in range(5):
            collector.clock.now += 10
            report, full = plain_report(leaf, collector.clock()), threading.Event()

            async def burst(report=report, full=full):
                stall = asyncio.create_task(worker.call(full.wait))
                await asyncio.sleep(0)
                await worker.put(report, MOST_QUEUED_PORTS)
                waiting = asyncio.create_task(worker.put(report, 1))
                await asyncio.sleep(0)
                full.set()
                await asyncio.gather(stall, waiting)

            collector.run(burst())
            collector.feed()
        assert worker.waits >= 5 and [alert["device"] for alert in collector.alerts()] == ["leaf02"]


def test_a_round_that_fails_shows_for_longer_than_a_round(tmp_path):
    with Collector(tmp_path) as collector:
        collector.run(collector.service.runtime.worker.put("not a report", 1))
        eventually(lambda: collector.service.problems()["engine"])
        collector.advance(60)
        assert "engine" in collector.http.get("/readyz").json()["problems"]
        collector.advance(600)
        assert collector.http.get("/readyz").json()["status"] == "ready"


def test_events_that_the_journal_refused_are_kept_for_the_next_try(tmp_path):
    class Journal:
        is_up = False

        async def append(self, events):
            if not self.is_up:
                raise NotSaved("no quorum")
            return "stream", len(events)

    with Collector(tmp_path) as collector:
        ledger, journal = collector.service.fabric_side.ledger, Journal()
        ledger.journal = journal.append
        for events in ([Event("repair", "key", {"at": 1})], []):
            with pytest.raises(NotSaved):
                collector.run(ledger.commit(events))
        journal.is_up = True
        collector.run(ledger.commit())
        assert ledger.store.record("repair", "key") == {"at": 1}


def test_a_source_that_cannot_be_reached_shows_in_readyz_and_harms_no_other(tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    target = {"name": "leaf99", "address": nowhere, "plaintext": True}
    config = {"gnmi": {"targets": [target]}, "prometheus": f"http://{nowhere}", "ufm": f"http://{nowhere}"}
    with Collector(tmp_path, config) as collector:
        simulation = collector.simulate()
        simulation.inject("dirty_connector")
        collector.play(simulation, 60)
        ready = collector.http.get("/readyz").json()
        assert (ready["status"], sorted(ready["problems"])) == ("degraded", ["gnmi", "prometheus_1", "ufm_1"])
        assert [alert["kind"] for alert in collector.alerts()] == ["bad_link"]
