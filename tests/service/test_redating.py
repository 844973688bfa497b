"""A whole daemon, on a machine whose clock is set wrong between its runs."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from collector.engine.ports.devices import Checkpoint
from collector.model.alert import rfc3339, unix_seconds
from collector.model.jobs import Job
from collector.model.samples import Endpoint, Port
from collector.model.updates import Finding, Update
from collector.service.redating import no_later_than, redated_checkpoint
from collector.service.steady_clock import DaemonClock, SystemClocks
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Clock, Collector

pytestmark = pytest.mark.slow

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400
LEAVES = [f"leaf{number}" for number in range(1, 6)]
CONFIG = {"retention_days": 30, "repairs": {"soak_s": 300, "settle_s": 60}}


class Site:
    def __init__(self, folder, monkeypatch):
        self.folder, self.clock, self.boot = folder, Clock(), 0
        self.error_s, self.booted_at, self.serials = 0, self.clock.now - 500, dict.fromkeys(LEAVES, "A")
        monkeypatch.setattr("collector.service.steady_clock.this_machine", self._machine)

    def _machine(self):
        return SystemClocks(self.clock, lambda: self.clock.now - self.error_s - self.booted_at, str(self.boot))

    @contextmanager
    def running(self, error_s=0, reboots=False):
        self.clock.now, self.error_s = self.clock.now + error_s - self.error_s, error_s
        if reboots:
            self.boot, self.booted_at = self.boot + 1, self.clock.now - error_s - 20
        self.collector = Collector(self.folder, CONFIG, clock=self.clock)
        self.collector.daemon._clock = None  # so that it keeps its own
        with self.collector:
            self.side = self.collector.service.fabric_side
            yield
            self.collector.run(self.collector.service.port_side.checkpoint(everything=True))

    def sample(self, seconds, *faulty):
        for _ in range(seconds // 30):
            now, reports = self.clock.now + 30, []
            for name, serial in self.serials.items():
                ports = (Port("swp1", module_serial=f"SN-{name}-{serial}"),)
                device = replace(plain_device(name, interval_s=30), ports=ports)
                report = plain_report(device, now - self.error_s, 1e-4 if name in faulty else 1e-9)
                reports.append(replace(report, clock_offset=self.error_s))
            self.collector.feed(reports, now)
            self.collector.run(lambda: self.side.clock.adjust(self.collector.service.runtime.health))
        self.collector.run(self.side.repairs.review())

    def tidy(self):
        for work in (self.side.expire, self.collector.service.port_side.forget_departed, self.side.repairs.review):
            self.collector.run(work())
        self.collector.run(self.side._history_keeper.save())
        self.collector.run(self.side.history.forget_departed)

    def repair(self, device):
        self.collector.run(self.side.repairs.record(Endpoint(device, "swp1"), "reseated"))

    def silence(self, device, duration):
        body = {"device": device, "duration": duration}
        return self.collector.http.post("/api/v1/silences", json=body).raise_for_status().json()["id"]

    def silences(self):
        return self.collector.http.get("/api/v1/silences").json()["silences"]

    def states(self):
        return sorted((each["device"], each["kind"], each["state"]) for each in self.collector.alerts())

    def stored(self):
        times = ("id", "started_at", "detected_at", "resolved_at")
        return {
            "alerts": [[each[name] for name in times] for each in self.collector.alerts()],
            "repairs": self.side.repairs.of(),
            "job": self.side.ledger.store.records("job"),
            "silences": self.silences(),
            "devices": sorted(self.collector.service.port_side.stage.devices.reporters),
        }


@pytest.fixture
def site(tmp_path, monkeypatch):
    return Site(tmp_path, monkeypatch)


@pytest.mark.parametrize("reboots", [False, True])
@pytest.mark.parametrize("error_s", [-YEAR, -HOUR, -100, DAY + HOUR, YEAR])
def test_a_start_with_a_wrong_clock_leaves_all_that_was_stored_as_it_was(site, error_s, reboots):
    with site.running():
        began = site.clock.now + 30
        site.sample(120, "leaf1", "leaf2")
        site.repair("leaf3")
        site.collector.run(site.side.jobs.put([Job("train", "", "", ("leaf1",), site.clock.now)]))
        site.sample(600, "leaf2")
        site.collector.run(site.side.jobs.put([]))
        site.repair("leaf4")
        site.silence("leaf5", "30d")
        before, ended = site.stored(), site.clock.now
        assert [each.status for each in before["repairs"]] == ["verified", "soaking"]
        assert site.states() == [("leaf1", "bad_link", "resolved"), ("leaf2", "bad_link", "firing")]
    with site.running(error_s, reboots):
        site.tidy()
    with site.running(0, reboots):
        site.tidy()
        assert site.stored() == before
        assert site.side.history.watched_s(began, ended, LEAVES).tolist() == [ended - began] * 5


@pytest.mark.parametrize("reboots", [False, True])
@pytest.mark.parametrize("error_s", [-YEAR, -HOUR, 100, HOUR, YEAR])
def test_what_a_wrong_clock_stamped_leaves_the_collector_neither_deaf_nor_stuck(site, error_s, reboots):
    with site.running():
        site.sample(120)
    with site.running(error_s, reboots):
        site.sample(120, "leaf1", "leaf2")
        site.repair("leaf1")
        site.sample(600, "leaf2")
        site.repair("leaf3")
        site.serials["leaf4"] = "B"
        site.sample(30, "leaf2")
        assert site.states() == [("leaf1", "bad_link", "resolved"), ("leaf2", "bad_link", "firing")]
    with site.running(0, reboots):
        returned = site.clock.now
        site.sample(60, "leaf2")
        assert site.states() == [("leaf1", "bad_link", "resolved"), ("leaf2", "bad_link", "firing")]
        site.serials["leaf4"] = "C"
        site.sample(750, "leaf1", "leaf5")

        firing = [each[:2] for each in site.states() if each[2] == "firing"]
        assert firing == [("leaf1", "bad_link"), ("leaf5", "bad_link")]
        assert all(
            unix_seconds(each["resolved_at"] or each["detected_at"]) <= site.clock.now
            for each in site.collector.alerts()
        )
        assert [each.status for each in site.side.repairs.of(["leaf3"])] == ["verified"]
        assert site.side.repairs.of(["leaf4"])[-1].fitted == "SN-leaf4-C"
        assert site.side.history.watched_s(returned + 30, site.clock.now, LEAVES).tolist() == [780] * 5


def test_an_alert_that_ends_while_the_clock_is_behind_gets_its_true_times(site):
    with site.running():
        site.sample(120, "leaf1")
        [before] = site.collector.alerts()
    with site.running(-YEAR):
        site.sample(600)
        [behind] = site.collector.alerts(state="resolved")
    with site.running():
        [after] = site.collector.alerts()
        assert after["started_at"] == before["started_at"]
        assert unix_seconds(after["resolved_at"]) == pytest.approx(unix_seconds(behind["resolved_at"]) + YEAR, abs=1)


def test_silences_made_under_a_clock_that_was_ahead_keep_their_meaning(site):
    window = {"device": "leaf3", "starts_at": rfc3339(site.clock.now + DAY), "duration": "1h"}
    with site.running(HOUR):
        site.silence("leaf1", "10m")
        site.collector.http.delete(f"/api/v1/silences/{site.silence('leaf2', '1d')}").raise_for_status()
        site.collector.http.post("/api/v1/silences", json=window).raise_for_status()
    with site.running():
        starts = {each["device"]: (each["starts_at"], unix_seconds(each["ends_at"])) for each in site.silences()}
        now = site.clock.now
        assert starts == {"leaf1": (rfc3339(now), now + 600), "leaf3": (window["starts_at"], now + DAY + HOUR)}


def test_what_has_been_kept_for_long_enough_is_still_deleted(site):
    with site.running():
        site.sample(120, "leaf1")
        site.sample(600)
        site.clock.now += 31 * DAY
        site.tidy()
        assert site.states() == [] and site.stored()["devices"] == []


def test_a_checkpoint_from_the_future_has_its_times_moved_and_nothing_else():
    times = ("kept.down_at", "kept.flaps_at.3", "kept.error_run.since", "kept.learned.flaps.return_at.0")
    others = ("kept.module", "kept.learned.log_ber", "kept.learned.flaps.gap_s", "kept.planned")
    stored = Checkpoint(plain_device("leaf1"), 5000.0, times + others, np.full((8, 1), 4900.0), 7.0)
    moved = redated_checkpoint(stored, DaemonClock(lambda: 1000.0))
    assert (moved.time, moved.clock_offset) == (1000, -3993)
    assert moved.values.ravel().tolist() == [900] * 4 + [4900] * 4
    assert redated_checkpoint(stored, DaemonClock(lambda: 6000.0)) is stored


def test_the_updates_of_a_shard_that_is_ahead_are_brought_to_the_present():
    finding = Finding("bad_link", "leaf1", 0, YEAR + 940.0, YEAR + 999.0, True, {})
    ahead = Update(
        "shard", YEAR + 1000.0, YEAR + 0.0, [plain_device("leaf1")], np.array([YEAR + 999.0]), findings=[finding]
    )
    update = no_later_than(ahead, 1000.0)
    assert (update.now, update.listening_since, update.times.tolist()) == (1000, 0, [999])
    assert (update.findings[0].since, update.findings[0].seen_at) == (940, 999)
    assert no_later_than(update, 1500.0) is update
