import re
import signal
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager

import httpx
import pytest

from collector.engine import Engine
from sim_agents.demo_routes import fault_router, offered_faults
from sim_agents.demo_run import HEAD_START_S, demo_config, demo_simulation
from sim_agents.simulation import DEFAULT_START, Simulation
from sim_agents.tour import LATER_FROM_S, MOST_FAULTS, Tour
from tests.harness import Collector
from tests.support import FABRICWATCH, eventually, fabricwatch, running


@contextmanager
def demo(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running([*FABRICWATCH, "demo", "--http", "127.0.0.1:0"], **pipes) as process:
        url = next(found[1] for line in process.stdout if (found := re.search(r"Web page +(\S+)", line)))
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as http:
            yield process, http


@pytest.mark.slow
def test_the_demo_shows_its_two_faults_at_their_ports_and_stops_cleanly(tmp_path, monkeypatch):
    with demo(tmp_path, monkeypatch) as (process, http):
        alerts = eventually(lambda: len(found := http.get("/api/v1/alerts").json()["alerts"]) >= 2 and found)
        faults = {each["fault"]: (each["device"], each["port"]) for each in http.get("/demo/faults").json()["active"]}
        assert sorted((alert["kind"], (alert["device"], alert["port"])) for alert in alerts) == [
            ("bad_link", faults["dirty_connector"]),
            ("pause_storm", faults["stuck_nic"]),
        ]
        assert http.get("/web/site.json").json()["demo"]
        process.send_signal(signal.SIGTERM)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_ctrl_c_during_the_head_start_stops_it_cleanly(tmp_path, monkeypatch):
    with demo(tmp_path, monkeypatch) as (process, _):
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("", 0)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_busy_port_is_a_clear_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = fabricwatch("demo", "--http", address)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot listen for HTTP on {address}" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_the_tour_raises_nothing_else_before_its_next_fault_and_a_repair_shows_soon(tmp_path):
    simulation, said = demo_simulation(DEFAULT_START), []
    engine = Engine(demo_config(tmp_path, "127.0.0.1:0").detectors, simulation.topology)
    tour, alerts = Tour(simulation, HEAD_START_S, said.append), {}

    def play_until(seconds):
        while simulation.now < DEFAULT_START + seconds:
            alerts.update({alert.id: alert for alert in engine.step(simulation.step(), simulation.now)})
            tour.advance()
        return [(alert.kind, alert.state) for alert in alerts.values()]

    assert play_until(30) == [("bad_link", "firing"), ("pause_storm", "firing")]
    assert play_until(LATER_FROM_S) == [("bad_link", "firing"), ("pause_storm", "resolved")]
    assert [line.split(" at ")[0] for line in said] == [
        "Injected dirty_connector",
        "Injected stuck_nic",
        "Repaired stuck_nic",
        "Injected link_down",
    ]
    tour.repair()
    assert play_until(LATER_FROM_S + 30) == [("bad_link", "resolved"), ("pause_storm", "resolved")]


@pytest.fixture
def faults(tmp_path):
    tour = Tour(Simulation("small"), 0, print)
    with Collector(tmp_path, routers=[fault_router(tour)]) as collector:
        yield collector.http


def test_faults_are_injected_listed_and_repaired_and_that_ends_the_tour(faults):
    assert faults.get("/demo/faults").json()["touring"]
    added = faults.post("/demo/faults", json={"fault": "link_down", "device": "leaf01", "port": "swp2"}).json()
    listing = faults.get("/demo/faults").json()
    assert (listing["active"][-1], added["location"], listing["touring"]) == (added, "leaf01 swp2", False)
    assert "bad_nvlink" not in [each["fault"] for each in listing["available"]]
    assert [faults.delete(f"/demo/faults/{added['id']}").status_code for _ in range(2)] == [204, 404]
    assert len(faults.get("/demo/faults").json()["active"]) == len(listing["active"]) - 1
    faults.delete("/demo/faults")
    assert faults.get("/demo/faults").json()["active"] == []


def test_a_wrong_fault_or_too_many_are_refused_with_the_reason(faults):
    assert "did you mean stuck_nic" in faults.post("/demo/faults", json={"fault": "stuck_nik"}).json()["detail"]
    replies = [faults.post("/demo/faults", json={"fault": "bad_module"}) for _ in range(MOST_FAULTS)]
    assert (replies[0].status_code, replies[-1].status_code) == (201, 400)


# Faults that cannot explain each other share a run, each with the seconds that it is given.
TOGETHER = [
    (
        140,
        "dirty_connector damaged_fiber failing_transmitter bad_module bad_lane shared_component burst_errors"
        " forwarded_crc worse_after_flap born_bad hot_module lost_codeword counter_clear",
    ),
    (
        540,
        "link_down link_flapping brief_flaps slow_link swapped_cables silent_agent rack_reboot operator_shutdown"
        " slow_decay",
    ),
    (180, "incast polarized_hash ecn_off cnp_ignored lossless_drops"),
    (180, "oversubscription cooling_failure"),
    (180, "mild_incast pfc_off_port born_lossy pauses_ignored"),
    (130, "adapter_vanished firmware_hang narrow_pcie small_mtu nvlink_error"),
    (80, "latency dead_switch"),
    (50, "stuck_nic watchdog_storm slow_nic"),
    (30, "stuck_switch_port"),
    (30, "deadlock"),
]


def test_every_fault_that_the_demo_offers_is_tried_below():
    offered = offered_faults(demo_simulation(DEFAULT_START))
    assert sorted(offered) == sorted(name for _, names in TOGETHER for name in names.split())


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "names"), TOGETHER, ids=[names.split()[0] for _, names in TOGETHER])
def test_each_fault_of_the_demo_is_one_alert_at_the_demo_s_own_settings(tmp_path, seconds, names):
    simulation, alerts = demo_simulation(DEFAULT_START), {}
    engine = Engine(demo_config(tmp_path, "127.0.0.1:0").detectors, simulation.topology)
    faults = [simulation.inject(name, after_s=HEAD_START_S) for name in names.split()]
    while simulation.now < DEFAULT_START + seconds:
        alerts |= {alert.id: alert for alert in engine.step(simulation.step(), simulation.now)}
    # A fault that grows graver is a new alert within the same incident.
    incidents = {alert.incident_id: alert for alert in alerts.values() if not alert.superseded_by}

    def name_of(alert):
        placed = (each for each in faults if (alert.device, alert.port) in each.truth.places)
        return next((each.name for each in placed if alert.kind in each.kinds), f"{alert.kind}: {alert.summary}")

    found, due = Counter(map(name_of, incidents.values())), Counter(each.name for each in faults if each.kinds)
    assert found == due
    assert {alert.incident_id for alert in alerts.values()} == set(incidents)
