"""A link that has degraded does not pass for normal where its baseline is lost."""

from contextlib import ExitStack
from dataclasses import replace

import pytest

from collector.model.samples import Endpoint, Port
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Clock, Collector

pytestmark = pytest.mark.slow

SOUND, DEGRADED = 1e-9, 1e-6  # the second is healthy, unless the port is known to have had the first
NO_HISTORY = {"history": {"max_mb": 0}}


class Site:
    def __init__(self, directory, config, **port):
        self.directory, self.config, self.clock, self._stack = directory, config, Clock(), ExitStack()
        self.port = Port("mlx5_0", **port)
        self.start()

    def start(self):
        self.collector = self._stack.enter_context(Collector(self.directory, self.config, clock=self.clock))

    def stop(self):
        self._stack.close()

    def lose_ports_db(self):
        self.stop()
        for path in self.directory.glob("ports.db*"):
            path.unlink()
        self.start()

    def run(self, seconds, ber):
        declaration = replace(plain_device("gpu01"), ports=(self.port,))
        for _ in range(seconds // 60):
            times = [self.clock.now + step for step in range(10, 70, 10)]
            self.collector.feed([plain_report(declaration, time, ber) for time in times], times[-1])
            if recall := getattr(self.collector.daemon.role, "recall", None):
                self.collector.run(recall.recall())
        return self

    @property
    def seen(self):
        return [(each["kind"], each["port"], each["state"], each["stale"]) for each in self.collector.alerts()]


@pytest.fixture
def site_with(tmp_path):
    with ExitStack() as stack:

        def make(config=None, **port):
            site = Site(tmp_path, config, **port)
            stack.callback(site.stop)
            return site.run(120, SOUND)

        yield make


@pytest.mark.parametrize(("config", "ber_afterwards"), [(None, DEGRADED), (NO_HISTORY, 2e-7), (None, 2e-8)])
def test_an_alert_outlives_ports_db_until_its_link_is_truly_better(site_with, config, ber_afterwards):
    site = site_with(config).run(120, DEGRADED)
    site.lose_ports_db()
    assert site.run(420, ber_afterwards).seen == [("link_degrading", "mlx5_0", "firing", False)]
    assert site.run(420, SOUND).seen == [("link_degrading", "mlx5_0", "resolved", False)]


def test_a_link_that_degrades_while_ports_db_is_lost_is_held_against_its_history(site_with):
    site = site_with()
    site.lose_ports_db()
    assert site.run(180, DEGRADED).seen == [("link_degrading", "mlx5_0", "firing", False)]
    assert site.collector.alerts()[0]["evidence"]["baseline_ber"] == pytest.approx(SOUND, rel=0.02)
    [cable] = site.collector.http.get("/api/v1/report", params={"min_watched": "60s"}).json()["cables"]
    assert cable["verdict"] not in ("pass", "unknown")
    assert site.collector.http.get("/api/v1/check", params={"node": "gpu01"}).json()["verified"] is False


@pytest.mark.parametrize(
    ("before", "after", "config"),
    [
        ({"module_serial": "SN1"}, {"module_serial": "SN1"}, None),
        ({}, {"aliases": ("mlx5_0",)}, None),
        ({"neighbor": Endpoint("leaf01", "swp1")}, {"neighbor": Endpoint("leaf01", "swp1")}, NO_HISTORY),
    ],
)
def test_a_renamed_port_is_held_against_its_past(site_with, before, after, config):
    site = site_with(config, **before).run(0 if config is None else 120, DEGRADED)
    site.port = Port("rdma0", **after)
    assert site.run(180, DEGRADED).seen[0] == ("link_degrading", "rdma0", "firing", False)


def test_a_new_module_is_not_held_against_the_past_of_the_old_one(site_with):
    site = site_with(module_serial="SN1")
    site.port = site.port._replace(module_serial="SN2")
    site.run(120, DEGRADED).lose_ports_db()
    assert site.run(180, DEGRADED).seen == []


def test_a_retired_device_starts_afresh(site_with):
    site = site_with()
    assert site.collector.http.delete("/api/v1/devices/gpu01").status_code == 204
    assert site.run(240, DEGRADED).seen == []
