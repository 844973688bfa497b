"""Clocks that step, in real processes."""

import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from collector.model.alert import rfc3339, unix_seconds
from tests.alerting.notify.test_alertmanager import Alertmanager
from tests.daemon.fleet import BAD_BER, QUICK, Fleet, config_paging, pages, reporting
from tests.daemon.processes import Agents, DaemonProcess, metric, plain_device, plain_report
from tests.daemon.served import Served
from tests.support import eventually
from tests.webhook import Webhook

pytestmark = pytest.mark.usefixtures("eager_agents")
HOUR, DAY = 3600, 86_400
LEAVES = [plain_device(f"leaf{number}", interval_s=1) for number in range(1, 5)]


class SystemClock:
    """As the processes with this `environment` see it, through libfaketime."""

    def __init__(self, folder, error_s=0):
        self._path = folder / "faketime"
        self.set_error(error_s)
        self.environment = {
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME_TIMESTAMP_FILE": str(self._path),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # or it turns each timed wait of a thread into a busy one
        }

    def set_error(self, seconds):
        (draft := self._path.with_suffix(".new")).write_text(f"{seconds:+d}\n")
        draft.replace(self._path)


def error_of(served):
    return unix_seconds(served.get("/api/v1/map")["time"]) - time.time()


def states(served):
    return {each["device"]: each["state"] for each in served.alerts()}


@pytest.mark.needs("faketime")
@pytest.mark.parametrize(("step_s", "way"), [(-HOUR, "back"), (HOUR, "forward")])
def test_a_step_of_the_collectors_clock_neither_loses_nor_makes_up_a_page(tmp_path, step_s, way):
    clock = SystemClock(tmp_path)
    with (
        Webhook() as hook,
        Served(tmp_path, config_paging(hook) | {"data_dir": "data"}, clock.environment) as served,
        Fleet(LEAVES, served.grpc_address) as fleet,
    ):
        fleet.faulty = {"leaf1"}
        eventually(lambda: pages(hook))
        served.http.post("/api/v1/silences", json={"device": "leaf3", "duration": "10m"}).raise_for_status()
        assert "clock" not in served.problems()

        clock.set_error(step_s)
        eventually(lambda: f"set {way}" in served.problems()["clock"])
        saved = (tmp_path / "data" / "clock.json").read_text()
        fleet.faulty = {"leaf2", "leaf3"}
        eventually(lambda: len(pages(hook)) >= 3 and "leaf3" in states(served))
        eventually(lambda: (tmp_path / "data" / "clock.json").read_text() != saved)  # by a periodic job

        assert sorted(pages(hook)) == [
            ("firing", "bad_link", "leaf1"),
            ("firing", "bad_link", "leaf2"),
            ("resolved", "bad_link", "leaf1"),
        ]
        assert states(served) == {"leaf1": "resolved", "leaf2": "firing", "leaf3": "firing"}
        assert reporting(served) == fleet.names


@pytest.mark.needs("faketime")
@pytest.mark.parametrize("step_s", [-HOUR, HOUR])
def test_a_step_of_the_collectors_clock_across_a_restart_loses_no_alert(tmp_path, step_s):
    clock, config = SystemClock(tmp_path), {"detectors": QUICK, "data_dir": "data"}
    with ExitStack() as stack:
        with Served(tmp_path, config, clock.environment) as before:
            fleet = stack.enter_context(Fleet(LEAVES, before.grpc_address))
            fleet.faulty = {"leaf1"}
            eventually(before.alerts)
        clock.set_error(step_s)
        fleet.faulty = {"leaf1", "leaf2"}
        after = Served(tmp_path, config, clock.environment)
        after.arguments += ["--grpc", before.grpc_address]
        with after:
            eventually(lambda: states(after) == {"leaf1": "firing", "leaf2": "firing"})
            fleet.faulty = {"leaf1"}
            eventually(lambda: states(after) == {"leaf1": "firing", "leaf2": "resolved"})
            assert reporting(after) == fleet.names and len(after.alerts()) == 2
            assert "clock" not in after.problems() and error_of(after) == pytest.approx(step_s, abs=5)


@pytest.mark.needs("faketime")
def test_one_start_a_year_ahead_takes_nothing_away(tmp_path):
    config, began = {"detectors": QUICK, "data_dir": "data"}, time.time()
    two_days_ago = SystemClock(tmp_path, -2 * DAY).environment
    with Served(tmp_path, config, two_days_ago) as served, Fleet(LEAVES, served.grpc_address) as fleet:
        fleet.faulty = {"leaf1"}
        eventually(served.alerts)
        repair = {"device": "leaf2", "port": "swp1", "action": "reseated"}
        served.http.post("/api/v1/repairs", json=repair).raise_for_status()
        served.http.post("/api/v1/silences", json={"device": "leaf3", "duration": "30d"}).raise_for_status()
        silences, [alert] = served.get("/api/v1/silences"), served.alerts()

    with Served(tmp_path, config) as served:  # it ends that day's records, so that the next start seals them
        assert served.get("/api/v1/silences") == silences

    # What `faketime -f +365d` sets. It shifts the monotonic and boot clocks too.
    with Served(
        tmp_path, config, {"LD_PRELOAD": two_days_ago["LD_PRELOAD"].replace("MT", ""), "FAKETIME": "+365d"}
    ) as served:
        assert error_of(served) == pytest.approx(365 * DAY, abs=5)
        eventually(lambda: list((tmp_path / "data" / "history").glob("*/events-*")))

    with Served(tmp_path, config) as served, Fleet(LEAVES, served.grpc_address) as fleet:
        assert error_of(served) == pytest.approx(0, abs=5)
        assert served.get("/api/v1/silences") == silences and len(served.get("/api/v1/repairs")["repairs"]) == 1
        then = {"since": rfc3339(began - 2 * DAY), "until": rfc3339(began - DAY)}
        assert max(served.get("/api/v1/ports/history", device="leaf1", port="swp1", **then)["series"]["pre_fec_ber"])
        window = {"device": "leaf4", "starts_at": rfc3339(began + HOUR), "ends_at": rfc3339(began + 2 * HOUR)}
        served.http.post("/api/v1/silences", json=window).raise_for_status()
        fleet.faulty = {"leaf4"}
        eventually(lambda: states(served) == {"leaf1": "resolved", "leaf4": "firing"})
        assert [each["started_at"] for each in served.alerts(device="leaf1")] == [alert["started_at"]]


@pytest.mark.needs("faketime")
def test_a_running_daemon_follows_a_clock_that_is_set_right_and_misses_no_page(tmp_path):
    clock = SystemClock(tmp_path, 365 * DAY)
    with (
        Webhook() as hook,
        Served(tmp_path, {"detectors": QUICK, "data_dir": "data"}, clock.environment) as served,
        Fleet(LEAVES, served.grpc_address) as fleet,
    ):
        served.reload(config_paging(hook) | {"data_dir": "data"})
        fleet.faulty = {"leaf1"}
        eventually(lambda: pages(hook))
        clock.set_error(0)
        eventually(lambda: served.log.count("HTTP on") == 2, 180)
        assert error_of(served) == pytest.approx(0, abs=5) and "clock" not in served.problems()

        fleet.faulty = {"leaf2"}
        eventually(lambda: len(pages(hook)) >= 3)
        assert sorted(pages(hook)) == [
            ("firing", "bad_link", "leaf1"),
            ("firing", "bad_link", "leaf2"),
            ("resolved", "bad_link", "leaf1"),
        ]
        assert all(abs(unix_seconds(each["started_at"]) - time.time()) < 300 for each in served.alerts())
        assert reporting(served) == fleet.names


@pytest.mark.needs("faketime", "prometheus-alertmanager")
@pytest.mark.parametrize("error_s", [-HOUR, HOUR])
def test_alertmanager_pages_and_resolves_though_the_collectors_clock_is_wrong(tmp_path, error_s):
    with Webhook() as pager, Alertmanager(tmp_path, pager).up() as manager:
        config = {"detectors": QUICK, "data_dir": "data", "notify": {"alertmanagers": [{"url": manager.url}]}}
        with (
            Served(tmp_path, config, SystemClock(tmp_path, error_s).environment) as served,
            Fleet(LEAVES, served.grpc_address) as fleet,
        ):
            fleet.faulty = {"leaf1"}
            eventually(lambda: pager.received and manager.labels("device") == ["leaf1"])
            fleet.faulty = set()
            eventually(lambda: pager.received[-1]["status"] == "resolved")


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize("step_s", [-HOUR, -100, HOUR])
def test_a_fault_from_before_an_agents_clock_stepped_in_an_outage_is_found_at_its_true_time(tmp_path, step_s, crashes):
    device, error = plain_device("leaf1"), {"s": 40}

    def sample(count, ber=1e-9):
        for _ in range(count):
            daemon.set_clock(daemon.clock() + 10)
            agents.submit([plain_report(device, daemon.clock() + error["s"], ber)])

    with (
        DaemonProcess(tmp_path) as daemon,
        Agents([daemon.grpc_address], lambda: daemon.clock() + error["s"]) as agents,
    ):
        for _ in range(6):
            sample(1)
            daemon.wait_for(agents)
            daemon.control("checkpoint")
        agents.disconnect()
        if crashes:
            daemon.kill()
        sample(3)
        began_at = daemon.clock()
        sample(6, BAD_BER)
        sample(3)
        error["s"] += step_s
        sample(15)
        if crashes:
            daemon.start()
        agents.connect()
        daemon.wait_for(agents)
        sample(1)
        daemon.wait_for(agents)

        [alert] = daemon.alerts(kind="bad_link")
        assert unix_seconds(alert["started_at"]) == pytest.approx(began_at, abs=10)
        assert metric(daemon.http, "reports_dropped_total") == 0
        assert metric(daemon.http, "device_clock_offset_seconds") == pytest.approx(-error["s"], abs=1)
