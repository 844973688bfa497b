"""Shards and diagnosers in this process, on a real broker, with a clock that the test moves."""

import signal
from contextlib import ExitStack
from dataclasses import replace

import pytest

from collector.alerting.ledger import NotSaved
from sim_agents.simulation import Simulation
from tests.daemon.processes import plain_device, plain_report
from tests.harness import Clock, Collector
from tests.support import eventually
from tests.webhook import Webhook

pytestmark = pytest.mark.needs("nats-server")


class Site:
    """The hosts report to one shard and the switches to another."""

    def __init__(self, nats):
        self.nats, self.clock = nats, Clock()
        self.members, self._stacks = {}, {}
        self.simulation = Simulation("small", start=self.clock.now, nuisances=False)
        self.muted = set()

    def start(self, name, role="diagnoser", **config):
        config["cluster"] = self.nats.settings(role, name, lease_s=5)
        self._stacks[name] = stack = ExitStack()
        member = Collector(self.nats.folder / name, config, clock=self.clock)
        self.members[name] = stack.enter_context(member)
        return member

    def stop(self, *names):
        for name in names:
            del self.members[name]
            self._stacks.pop(name).close()

    def active(self):
        def find():
            return next(
                each
                for each in self.members.values()
                if each.service.fabric_side and each.service.fabric_side.ledger.writable
            )

        return eventually(find)

    def play(self, seconds, diagnosed=True):
        for _ in range(round(seconds / self.simulation.interval_s)):
            reports = [each for each in self.simulation.step() if each.declaration.device not in self.muted]
            shards = {name: each for name, each in self.members.items() if each.service.port_side}
            self.clock.now = self.simulation.now
            for name, shard in shards.items():
                own = [each for each in reports if each.declaration.device.startswith("gpu") == (name == "hosts")]
                shard.in_engine(lambda shard=shard, own=own: shard.daemon.role.step(own, self.clock.now))
            if diagnosed:
                eventually(lambda shards=shards: self._has_heard(shards))

    def _has_heard(self, shards):
        active = self.active()
        active.feed()
        sources = active.service.fabric_side.diagnoser.stage.timeline.sources
        return all(sources[name].now == self.clock.now for name in shards)

    def alerts(self, *fields, **query):
        self.active().feed()
        return sorted(tuple(each[name] for name in fields) for each in self.active().alerts(**query))

    def expect(self, alerts, *fields, **query):
        """Keep time moving until the alerts are these."""
        for _ in range(20):
            if self.alerts(*fields, **query) != alerts:
                self.play(10)
        assert self.alerts(*fields, **query) == alerts


@pytest.fixture
def site(nats):
    site = Site(nats)
    try:
        site.start("first")
        site.active()
        for name in ("hosts", "switches"):
            site.start(name, "shard")
        site.play(40)
        yield site
    finally:
        site.stop(*reversed(list(site.members)))


def test_a_lost_shard_is_one_alert_and_its_alerts_stay_open_as_stale(site):
    site.simulation.inject("dirty_connector", "gpu002", "mlx5_1")
    site.expect([("bad_link", "gpu002", False)], "kind", "device", "stale")
    site.stop("hosts")
    site.play(400)
    firing = [("bad_link", "gpu002", "firing", True), ("shard_lost", "hosts", "firing", False)]
    assert site.alerts("kind", "device", "state", "stale") == firing
    site.start("hosts", "shard")
    site.expect([("bad_link", "firing", False), ("shard_lost", "resolved", False)], "kind", "state", "stale")


def test_a_fault_that_comes_and_goes_while_the_broker_is_away_is_still_raised(site):
    shard = site.members["hosts"]
    site.nats.stop("nats-1", how=signal.SIGTERM)
    eventually(lambda: site.members["first"].http.get("/readyz").json()["status"] == "standby")
    site.simulation.inject("stuck_nic", "gpu003", "mlx5_1", for_s=60)
    site.play(150, diagnosed=False)
    assert "broker" in shard.http.get("/readyz").json()["problems"]
    with pytest.raises(NotSaved, match="the broker has not taken"):
        shard.run(shard.daemon.role.make_durable())
    site.nats.start("nats-1")
    site.expect([("pause_storm", "gpu003", "mlx5_1")], "kind", "device", "port")
    assert "fabricwatch_shard_dropped_updates_total 0.0" in shard.http.get("/metrics").text


def test_a_fault_that_comes_and_goes_between_two_diagnosers_is_still_raised(site):
    site.stop("first")
    site.simulation.inject("stuck_nic", "gpu003", "mlx5_1", for_s=60)
    site.play(150, diagnosed=False)
    site.start("second")
    site.expect([("pause_storm", "gpu003", "mlx5_1")], "kind", "device", "port")


def test_a_new_diagnoser_misses_a_device_and_a_shard_that_it_never_heard_but_not_a_retired_device(site):
    site.muted = {"leaf02", "spine01"}
    site.play(10)
    assert site.active().http.delete("/api/v1/devices/spine01").status_code == 204
    # The purge stands for the updates' expiry, which comes long after a leader has recorded their shard.
    eventually(lambda: site.active().service.fabric_side.ledger.records("shard").get("hosts"))
    site.stop("hosts", "first")
    jetstream = site.members["switches"].daemon.role._backlog._broker.jetstream
    site.members["switches"].run(jetstream.purge_stream("fabricwatch_updates"))
    site.start("second")
    site.expect([("device_silent", "leaf02"), ("shard_lost", "hosts")], "kind", "device")
    reporters = site.members["switches"].service.port_side.stage.devices.reporters
    eventually(lambda: "spine01" not in reporters)
    assert "leaf02" in reporters


def test_a_notification_that_one_diagnoser_could_not_deliver_is_sent_by_the_next(site):
    with Webhook(status=503) as hook:
        site.stop("first")
        for name in ("first", "second"):
            site.start(name, notify={"webhooks": [{"url": hook.url}]})
            site.active()
        site.simulation.inject("dirty_connector", "gpu002", "mlx5_1")
        site.expect([("bad_link",)], "kind")
        eventually(lambda: hook.headers)
        site.stop("first")
        hook.status = 200
        eventually(lambda: hook.received)
        assert {(each["alert"]["id"], each["event"]) for each in hook.received} == {(*site.alerts("id")[0], "firing")}


def test_a_dead_switch_is_still_seen_to_be_dead_right_after_a_takeover(site):
    site.start("second")
    site.simulation.inject("dead_switch", "spine02")
    site.expect([("device_down", "spine02")], "kind", "device")
    site.play(40)
    before = site.alerts("id", "state", "stale")
    site.stop("first")
    site.play(10)
    assert site.alerts("id", "state", "stale") == before


def test_a_retired_shard_is_not_missed_by_the_standby_either(site):
    site.start("second")
    site.stop("hosts")
    site.expect([("shard_lost", "firing")], "kind", "state")
    assert site.active().http.delete("/api/v1/devices/hosts").status_code == 204
    site.stop("first")
    site.play(100)
    assert site.alerts("kind", "state") == [("shard_lost", "resolved")]


def test_a_device_that_was_forgotten_after_a_day_does_not_come_back_from_its_shard(site):
    shard, active = site.members["hosts"], site.active()
    timeline, report = active.service.fabric_side.diagnoser.stage.timeline, site.simulation.step()[0]
    shard.feed([replace(report, declaration=replace(report.declaration, device="gone"), time=report.time - 90_000)])
    eventually(lambda: timeline.knows("gone"))
    active.in_engine(lambda: active.service.fabric_side.diagnoser.retire("gone", site.clock.now))
    site.play(60)
    assert "gone" in shard.service.port_side.stage.devices.reporters
    assert not timeline.knows("gone")


def test_a_stranger_that_its_shard_dismisses_is_not_missed(site):
    shard, report = site.members["hosts"], site.simulation.step()[0]
    stranger = replace(report.declaration, device="stranger", ports=report.declaration.ports[:0])
    shard.feed([replace(report, declaration=stranger, values=report.values[:0], present=None)])
    timeline = site.active().service.fabric_side.diagnoser.stage.timeline
    eventually(lambda: timeline.knows("stranger"))
    shard.run(shard.service.port_side.forget(["stranger"]))
    eventually(lambda: not timeline.knows("stranger"))


def test_alerts_outlive_a_broker_that_loses_its_data(site):
    site.simulation.inject("dirty_connector", "gpu002", "mlx5_1")
    site.expect([("bad_link",)], "kind")
    before = site.alerts("id", "state")
    site.nats.stop("nats-1")
    eventually(lambda: not site.members["first"].service.fabric_side.ledger.writable)
    (site.nats.folder / "nats-1").rename(site.nats.folder / "lost")
    site.nats.start("nats-1")
    site.play(20)
    site.start("second")
    site.stop("first")
    site.play(20)
    assert site.alerts("id", "state") == before


def test_a_shard_that_takes_over_a_device_is_told_the_past_of_its_degraded_link(site):
    leaf, active = plain_device("leaf99"), site.active()

    def send(shard, ber, samples):
        for _ in range(samples):
            site.members[shard].feed([plain_report(leaf, site.clock.now, ber)])
            site.play(10)

    send("hosts", 1e-9, 12)
    send("switches", 1e-6, 4)
    active.run(active.daemon.role.recall.recall())
    send("switches", 1e-6, 8)
    [alert] = active.alerts(device="leaf99")
    assert alert["kind"] == "link_degrading" and alert["evidence"]["baseline_ber"] == pytest.approx(1e-9, rel=0.02)
