"""Overload, a full disk and a broken detector each cost only what they must, and show."""

import resource

import psutil
import pytest

from collector.model.samples import Column, Declaration, Port, Report
from collector.service.worker import MOST_QUEUED_PORTS
from sim_agents.simulation import Simulation
from tests.daemon.processes import Agents, DaemonProcess, metric
from tests.support import eventually

pytestmark = pytest.mark.usefixtures("eager_agents")


def kinds(daemon):
    return sorted(alert["kind"] for alert in daemon.alerts())


@pytest.mark.slow
def test_overload_leaves_the_backlog_with_the_agents_and_counts_what_they_drop(tmp_path):
    ports, columns = tuple(Port(f"swp{n}") for n in range(2048)), tuple(Column(f"fec_bin_{n}") for n in range(16))
    devices = [Declaration(f"leaf{n}", ports, columns) for n in range(4)]
    blank = Report.from_values(devices[0], 0, [{column.name: 0 for column in columns}] * len(ports)).values
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock, backlog_s=200) as agents:

        def sample():
            daemon.set_clock(daemon.clock() + 10)
            agents.submit([Report(each, daemon.clock(), blank) for each in devices])

        for _ in range(3):
            sample()
            daemon.wait_for(agents)
        memory = psutil.Process(daemon.process.pid).memory_info
        before = memory().rss
        daemon.control("stall")
        for _ in range(200):  # 210 MB
            sample()
        eventually(lambda: daemon.control("queue")["waits"] >= len(devices))
        assert daemon.control("queue")["ports"] <= MOST_QUEUED_PORTS + len(ports) + 1
        assert memory().rss - before < 70e6
        assert daemon.http.get("/api/v1/alerts").is_success

        sample()
        daemon.control("resume")
        daemon.wait_for(agents)
        examined = metric(daemon.http, "port_samples_total") / len(ports)
        dropped = metric(daemon.http, "reports_dropped_total", reason="by_agent")
        assert dropped > 0 and examined + dropped == 204 * len(devices)
        assert "overloaded" in daemon.problems()["intake"]
        assert not daemon.alerts()


def test_on_a_full_disk_alerts_still_fire_and_nothing_is_confirmed(tmp_path):
    simulation, silence = Simulation("small", nuisances=False), {"device": "spine01", "duration": "1h"}
    config = {"recording": {"max_mb": 1}}
    with DaemonProcess(tmp_path, config) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        daemon.play(simulation, agents, 40)
        daemon.control("checkpoint")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        simulation.inject("stuck_nic")
        daemon.play(simulation, agents, 60)
        daemon.control("checkpoint")
        daemon.play(simulation, agents, 10)

        (alert,) = daemon.alerts()
        assert alert["kind"] == "pause_storm"
        assert daemon.problems().keys() == {"store", "checkpoints", "history", "recording"}
        assert metric(daemon.http, "component_up", component="store") == 0
        assert daemon.http.post("/api/v1/silences", json=silence).status_code == 503
        assert {client.acknowledged for client in agents.clients.values()} == {4}

        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        daemon.control("checkpoint")
        assert daemon.problems().keys() <= {"recording"}
        assert metric(daemon.http, "component_up", component="store") == 1
        daemon.kill()
        assert [each["id"] for each in daemon.start().alerts()] == [alert["id"]]


def test_sigterm_on_a_full_disk_is_still_a_clean_stop(tmp_path):
    config = {"recording": {"max_mb": 50}}
    with DaemonProcess(tmp_path, config) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        daemon.play(Simulation("small", nuisances=False), agents, 40)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        assert daemon.terminate() == 0


@pytest.mark.parametrize("method", ["watch", "diagnose"])
def test_a_detector_that_throws_stops_no_other(tmp_path, method):
    simulation = Simulation("small", nuisances=False)
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        daemon.control("break", kind="speed_mismatch", method=method)
        daemon.play(simulation, agents, 30)
        simulation.inject("stuck_nic")
        simulation.inject("dirty_connector")
        daemon.play(simulation, agents, 90)
        assert kinds(daemon) == ["bad_link", "pause_storm"]
        assert list(daemon.problems()) == ["detectors"] and "speed_mismatch" in daemon.problems()["detectors"]
        assert metric(daemon.http, "detector_failures_total", detector="speed_mismatch") > 0
        assert metric(daemon.http, "detector_failures_total", detector="bad_link") == 0
