"""The collector dies, or is away for minutes."""

import random
import resource
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress

import httpx
import pytest

from collector.engine import Engine
from sim_agents.simulation import Simulation
from tests.daemon.processes import Agents, DaemonProcess, metric, plain_device, plain_report
from tests.support import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("eager_agents")]


def place_of(alert):
    return alert["kind"], alert["device"], alert["port"]


def is_alert_of(fault, alert):
    return alert["kind"] in fault.truth.kinds and (alert["device"], alert["port"]) in fault.truth.places


class Operator:
    """Uses the API while the daemon may die at any moment, and notes what it confirmed."""

    def __init__(self, daemon):
        self._daemon, self._attempts = daemon, 0
        self.alerts, self.acknowledged, self.silences = {}, {}, set()

    def work(self):
        self._attempts += 1
        note, http = f"attempt {self._attempts}", self._daemon.http
        for alert in self._daemon.alerts():
            self.alerts[alert["id"]] = alert
            if alert["state"] == "firing" and alert["id"] not in self.acknowledged:
                reply = http.post(f"/api/v1/alerts/{alert['id']}/acknowledge", json={"note": note})
                if reply.is_success:
                    self.acknowledged[alert["id"]] = note
        silence = {"device": "elsewhere", "duration": "30d", "comment": note}
        self.silences.add(http.post("/api/v1/silences", json=silence).raise_for_status().json()["id"])

    def check(self):
        alerts = {alert["id"]: alert for alert in self._daemon.alerts()}
        assert {key: place_of(alerts[key]) for key in self.alerts} == {
            key: place_of(a) for key, a in self.alerts.items()
        }
        assert {key: alerts[key]["acknowledgement_note"] for key in self.acknowledged} == self.acknowledged
        silences = self._daemon.http.get("/api/v1/silences").json()["silences"]
        assert self.silences <= {each["id"] for each in silences}
        assert len({each["comment"] for each in silences}) == len(silences)


def test_fifty_kills_lose_nothing_and_double_nothing(tmp_path):
    chance, simulation = random.Random(1), Simulation("small", nuisances=False, seed=1)
    degraded = simulation.inject("worse_after_flap", after_s=400)
    simulation.inject("dirty_connector", after_s=100)
    simulation.inject("link_down", after_s=250, for_s=200)
    simulation.inject("stuck_nic", after_s=700, for_s=150)
    simulation.inject("silent_agent", after_s=1300, for_s=120)
    unharmed, expected = Engine(), {}

    with DaemonProcess(tmp_path, checkpoint_s=0.02) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        operator = Operator(daemon)

        def live_one_interval():
            reports = simulation.step()
            expected.update({alert.id: alert.to_json() for alert in unharmed.step(reports, simulation.now)})
            daemon.set_clock(simulation.now)
            agents.submit(reports)
            daemon.wait_for(agents)
            operator.work()

        for kill in range(50):
            daemon.wait_for(agents)
            operator.check()
            live_one_interval()
            killer = threading.Timer(chance.uniform(0, 0.25), daemon.process.kill)
            killer.start()
            with suppress(httpx.TransportError):
                for _ in range(5):
                    live_one_interval()
            killer.join()
            daemon.process.join()
            if kill % 10 == 0:  # and again, while it opens its store
                daemon.start(wait=False).process.join(chance.uniform(0, 0.1))
                daemon.kill()
            daemon.start()

        daemon.wait_for(agents)
        # Each restart began the quiet time anew that an alert needs to resolve.
        end = max(simulation.start + 1500, simulation.now) + 320
        while simulation.now < end:
            live_one_interval()
        operator.check()
        alerts = daemon.alerts()

    def outcomes(alerts):
        """By cable, since a link that is down may be named at either end."""
        cables = (
            frozenset({(each["device"], each["port"]), (each["peer_device"], each["peer_port"])}) for each in alerts
        )
        return Counter((each["kind"], each["state"], cable) for each, cable in zip(alerts, cables, strict=True))

    assert outcomes(alerts) == outcomes(expected.values())
    assert len(alerts) >= 5 and len(operator.acknowledged) >= 5 and len(operator.silences) >= 50
    # Only the baseline from before the fault, dozens of lives ago, shows this link to be worse than it was.
    (worse,) = [alert for alert in alerts if is_alert_of(degraded, alert)]
    assert (worse["state"], worse["evidence"]["sign"]) == ("firing", "change")
    assert worse["evidence"]["pre_fec_ber"] > 10 * worse["evidence"]["baseline_ber"]
    for name in ("alerts.db", "ports.db"):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def go_away_for_five_minutes(daemon, agents, simulation):
    daemon.play(simulation, agents, 60)
    daemon.control("checkpoint")
    daemon.kill()
    agents.disconnect()
    faults = [simulation.inject(name, after_s=60, for_s=120) for name in ("stuck_nic", "dirty_connector")]
    for _ in range(30):
        agents.submit(simulation.step())
    daemon.set_clock(simulation.now)
    daemon.start()
    return faults


@pytest.mark.parametrize("seed", [1, 2])
def test_faults_that_came_and_went_while_the_collector_was_away_are_found(tmp_path, seed):
    simulation = Simulation("small", nuisances=False, seed=seed)
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        faults = go_away_for_five_minutes(daemon, agents, simulation)
        # One by one, over the ten seconds of their backoff, each with its whole backlog.
        for turn, device in enumerate(random.Random(seed).sample(sorted(agents.clients), len(agents.clients))):
            daemon.set_clock(simulation.now + turn * 0.7)
            agents.connect(device)
            daemon.wait_for(agents)
        daemon.play(simulation, agents, 60)
        alerts = daemon.alerts()

    assert len(alerts) == 2
    storm, _ = (next(alert for alert in alerts if is_alert_of(fault, alert)) for fault in faults)
    assert storm["evidence"]["root_confirmed"] and storm["affected"]
    assert all(alert["detected_at"] < "2026-01-01T00:04" for alert in alerts)


def test_a_second_crash_during_the_replay_loses_no_fault(tmp_path):
    simulation = Simulation("small", nuisances=False, seed=1)
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        faults = go_away_for_five_minutes(daemon, agents, simulation)
        agents.connect(*(device for device in agents.clients if device != "spine01"))
        daemon.wait_for(agents)
        daemon.control("checkpoint")
        daemon.play(simulation, agents, 10)
        assert not daemon.alerts()  # it still waits for spine01
        daemon.kill()
        daemon.start()
        agents.connect()
        daemon.wait_for(agents)
        daemon.play(simulation, agents, 30)
        assert [sum(is_alert_of(fault, alert) for alert in daemon.alerts()) for fault in faults] == [1, 1]


def test_a_device_that_does_not_return_is_the_only_one_called_silent(tmp_path):
    simulation = Simulation("small", nuisances=False, seed=1)
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        faults = go_away_for_five_minutes(daemon, agents, simulation)
        agents.connect(*(device for device in agents.clients if device != "spine01"))
        daemon.wait_for(agents)
        daemon.play(simulation, agents, 60)
        assert [alert["device"] for alert in daemon.alerts(kind="device_silent")] == ["spine01"]
        assert [sum(is_alert_of(fault, alert) for alert in daemon.alerts()) for fault in faults] == [1, 1]


def test_two_thousand_agents_come_back_at_once(tmp_path):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    devices = [plain_device(f"gpu{number:04}", interval_s=60) for number in range(2000)]
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:

        def sample(minutes, bad=()):
            for _ in range(minutes):
                daemon.set_clock(daemon.clock() + 60)
                agents.submit([plain_report(each, daemon.clock(), 2e-4 if each in bad else 1e-9) for each in devices])

        agents.submit([plain_report(each, daemon.clock() - age) for each in devices for age in (120, 60, 0)])
        daemon.wait_for(agents)
        agents.disconnect()
        assert daemon.terminate() == 0
        sample(5, bad=devices[1234:1235])
        daemon.start()
        agents.connect()
        daemon.wait_for(agents)

        assert eventually(lambda: [place_of(each) for each in daemon.alerts()]) == [("bad_link", "gpu1234", "swp1")]
        assert not any(client.last_error or client.dropped for client in agents.clients.values())
        assert metric(daemon.http, "streams") == 2000
