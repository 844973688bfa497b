"""A restart changes no alert, whatever was saved when, and whoever reconnects first."""

import pytest

from collector.engine import Engine
from collector.engine.fabric import timeline
from sim_agents.simulation import Simulation
from tests.restarts import MortalCollector, live_with_kills, outcomes
from tests.rig import Rig

pytestmark = pytest.mark.slow


class Site:
    def __init__(self, **options):
        self.rig = Rig(**options)
        self.collector = MortalCollector(self.rig.topology, self.rig.detectors)
        self.run(120).collector.checkpoint()

    def run(self, seconds, kill_every_sample=False):
        for _ in range(round(seconds / self.rig.interval)):
            self.collector.take(self.rig.reports(), self.rig.now)
            if kill_every_sample:
                self.restart()
        return self

    def away(self, seconds):
        for _ in range(round(seconds / self.rig.interval)):
            for report in self.rig.reports():
                self.collector.backlogs[report.declaration.device].append(report)

    def restart(self):
        self.collector.restart(self.rig.now)
        return self

    @property
    def seen(self):
        return [f"{each.kind} {each.device} {each.state}" for each in self.collector.alerts]


def test_a_replay_that_lacks_the_root_of_a_storm_blames_no_victim():
    site = Site()
    site.rig.storm("gpu1 mlx5_1")
    site.run(100).rig.heal()
    site.run(20).collector.checkpoint([each for each in site.collector.backlogs if each != "gpu2"])
    assert site.restart().run(30).seen == ["pause_storm gpu1 firing"]


def test_a_restored_cause_still_explains_its_symptoms():
    site = Site(extra={"rtt_us": 8.0})
    site.rig.storm("gpu1 mlx5_1")
    site.run(60).rig.heal()
    site.rig.set("gpu2 mlx5_0", rtt_us=500.0)  # the queues have yet to drain
    site.run(10).collector.checkpoint()
    assert site.restart().run(100).seen == ["pause_storm gpu1 firing"]


def test_a_fading_fault_does_not_reword_a_restored_alert():
    site = Site()
    site.rig.storm("gpu1 mlx5_1")
    site.run(60).rig.heal()
    site.rig.pause("gpu1 mlx5_1", 0.3)
    site.run(10).collector.checkpoint()
    assert [each.cause for each in site.restart().run(100).collector.alerts] == ["stuck_receiver"]


def test_a_fault_in_a_backlog_that_nobody_had_diagnosed_is_no_replay():
    site = Site()
    held = []
    for ber in [1e-4] * 6 + [1e-9] * 6:
        site.rig.ber("gpu1 mlx5_0", ber)
        reports = site.rig.reports()
        held += [each for each in reports if each.declaration.device == "gpu1"]
        site.collector.take([each for each in reports if each.declaration.device != "gpu1"], site.rig.now)
    site.collector.checkpoint()
    site.collector.backlogs["gpu1"] += held
    assert "bad_link gpu1 firing" in site.restart().seen


def test_a_clock_that_was_set_back_hides_no_fault():
    site = Site()
    site.collector.backlogs.clear()
    site.rig.now -= 3600
    site.restart().rig.ber("gpu1 mlx5_0", 1e-4)
    assert site.run(60).seen == ["bad_link gpu1 firing"]


def test_a_silence_that_spans_restarts_is_found_when_the_device_returns():
    site = Site()
    site.rig.silent, last_heard = {"gpu1"}, site.rig.now
    site.run(120, kill_every_sample=True).rig.heal()
    assert site.run(60).seen == ["device_silent gpu1 resolved"]
    assert site.collector.alerts[0].started_at == last_heard
    assert site.restart().run(60).seen == ["device_silent gpu1 resolved"]


def test_a_silence_while_the_collector_was_away_is_found():
    site = Site()
    site.rig.silent = {"gpu1"}
    site.away(120)
    site.rig.heal()
    site.away(120)
    assert site.restart().seen == ["device_silent gpu1 resolved"]


def test_samples_that_a_device_could_not_keep_for_us_are_no_silence():
    site = Site()
    site.away(300)
    del site.collector.backlogs["gpu1"][:-1]
    assert site.restart().run(60).seen == []


def test_devices_that_return_after_a_restart_keep_the_one_alert_that_they_had():
    site = Site(detectors={"device_silent": {"together": 3}})
    site.rig.silent = {"gpu0", "gpu1", "gpu2"}
    site.run(100).restart()
    for device in ("gpu1", "gpu2", "gpu0"):
        site.rig.silent.remove(device)
        site.run(10)
    assert site.run(60).seen == ["device_silent gpu0 resolved"]


@pytest.mark.parametrize("seed", [0, 8])
def test_kills_at_random_moments_of_a_storm_change_no_alert(seed):
    simulation, unharmed = Simulation("small", nuisances=False, seed=1), Engine()
    simulation.inject("stuck_nic", after_s=100, for_s=150)
    steps = [(simulation.step(), simulation.now) for _ in range(75)]
    expected = {alert.id: alert for reports, now in steps for alert in unharmed.step(reports, now)}
    assert outcomes(live_with_kills(steps, seed, calm_steps=36)) == outcomes(expected.values())


def test_a_link_that_stays_down_is_not_given_time_to_train_at_every_restart():
    site = Site()
    site.rig.both("leaf0 swp1", oper_up=0)
    for _ in range(6):
        site.run(10).collector.checkpoint()
        site.restart()
    assert site.seen == ["link_down gpu0 firing"]


@pytest.mark.parametrize("resends", [True, False])
def test_a_short_fault_at_one_port_is_timed_through_a_restart(resends):
    site = Site(extra={"rtt_us": 8.0})
    site.rig.set("gpu2 mlx5_0", rtt_us=500.0)
    began_at = site.rig.now
    site.run(40).collector.checkpoint()
    if not resends:
        site.collector.backlogs.clear()
    site.restart().run(10).collector.checkpoint()
    site.restart().run(20).rig.heal()
    assert site.run(400).seen == ["latency gpu2 resolved"]
    assert (site.collector.alerts[0].started_at, site.collector.alerts[0].detected_at) == (began_at, began_at + 60)


def test_a_streak_that_a_sample_ends_after_a_restart_does_not_add_to_the_next():
    site = Site(extra={"rtt_us": 8.0})
    for _ in range(3):
        site.rig.set("gpu2 mlx5_0", rtt_us=500.0)
        site.run(40).collector.checkpoint()
        site.collector.backlogs.clear()
        site.restart().rig.heal()
        site.run(70)
    assert site.seen == []


def test_retransmissions_that_go_on_through_a_restart_are_not_learned_as_usual():
    site = Site(extra={"packet_seq_errors": 0})
    site.rig.set("gpu2 mlx5_0", packet_seq_errors=50)
    site.run(200).collector.checkpoint()
    assert site.restart().run(600).seen == ["retransmissions gpu2 firing"]


def lived(kind, seconds, kills_at=()):
    """Each kill comes just after a checkpoint of every device, and they return in three rounds."""
    simulation, collector = Simulation("small", nuisances=False, seed=1), MortalCollector()
    simulation.inject(kind, after_s=80, for_s=seconds)
    for time in range(10, seconds + 140, 10):
        collector.take(simulation.step(), simulation.now)
        collector.checkpoint()
        if time - 80 in kills_at:
            devices = sorted(collector.backlogs)
            collector.restart(simulation.now, [devices[turn::3] for turn in range(3)])
    return [(each.id, each.kind, each.device, each.port, each.state, each.started_at) for each in collector.alerts]


@pytest.mark.parametrize(("kind", "seconds"), [("incast", 150), ("polarized_hash", 150), ("latency", 80)])
def test_a_short_fault_that_spans_restarts_has_the_alert_that_it_would_have_had(kind, seconds):
    expected = lived(kind, seconds)
    assert len(expected) == 1 and lived(kind, seconds, kills_at=(40, 70, seconds)) == expected


def test_a_replay_in_which_a_lasting_fault_has_yet_to_ripen_does_not_end_its_alert():
    site = Site(detectors={"congestion": {"hold_s": 60}})
    site.rig.load("leaf0 swp1", 1, marked=0.5)
    site.run(400).collector.checkpoint()
    assert site.restart().run(20).seen == ["congestion leaf0 firing"]
    assert {(each.state, each.clearing) for each in site.collector.published} == {("firing", False)}


@pytest.mark.parametrize("resends", [True, False])
def test_errors_that_a_link_forwarded_before_it_was_mended_raise_nothing_after_a_restart(resends):
    site = Site()
    for _ in range(3):
        site.rig.set("leaf0 swp1", crc_errors=50, fec_uncorrectable_codewords=50)
        site.rig.set("gpu1 mlx5_0", crc_errors=50)
        site.run(40).rig.heal()
        site.run(400)
    site.rig.redeclare("leaf0 swp1", module_serial="OLD1")
    site.run(10).rig.redeclare("leaf0 swp1", module_serial="NEW1")
    site.run(300).collector.checkpoint()
    if not resends:
        site.collector.backlogs.clear()
    assert {each.device for each in site.restart().run(120).collector.alerts} == {"leaf0"}


def after_a_gap(site, seconds=120):
    """As with gNMI, nothing of the time in which the collector was away is sent afterwards."""
    site.collector.checkpoint()
    site.away(seconds)
    site.collector.backlogs.clear()
    return site.restart()


@pytest.mark.parametrize("ends", ["set", "both"])
def test_the_collectors_own_absence_gives_no_link_time_to_train(ends):
    site = after_a_gap(Site()).run(10)
    getattr(site.rig, ends)("leaf0 swp1", oper_up=0)
    assert [each.kind for each in site.run(30).collector.alerts] == ["link_down"]


def test_a_link_that_is_down_when_the_collector_returns_has_time_to_train():
    site = after_a_gap(Site())
    site.rig.both("leaf0 swp1", oper_up=0)
    assert site.run(50).seen == []
    assert site.run(30).seen == ["link_down gpu0 firing"]


def test_drops_while_the_collector_was_away_may_be_those_of_a_restart():
    site = Site()
    site.rig.both("leaf0 swp1", link_downs=0.05)
    after_a_gap(site).rig.heal()
    assert site.run(60).seen == []


def test_a_device_that_stays_silent_after_the_collector_returns_may_have_restarted():
    site = after_a_gap(Site(detectors={"device_silent": {"enabled": False}}))
    site.rig.silent = {"leaf0"}
    site.run(60).rig.heal()
    site.run(10).rig.both("leaf0 swp1", oper_up=0)
    assert site.run(30).seen == []


def test_a_large_fabric_holds_all_that_is_resent_until_its_last_device_is_back(monkeypatch):
    simulation, collector = Simulation("small", nuisances=False, seed=1), MortalCollector()
    simulation.inject("incast", after_s=60, for_s=150)
    for _ in range(17):
        collector.take(reports := simulation.step(), simulation.now)
    collector.checkpoint()
    # What 500,000 ports have: room for four samples of each.
    monkeypatch.setattr(timeline, "_HELD_PORT_SAMPLES", 4 * sum(len(each.values) for each in reports))
    collector.restart(simulation.now, [[each] for each in sorted(collector.backlogs, key="leaf02".__eq__)])
    for _ in range(3):
        collector.take(simulation.step(), simulation.now)
    assert [(each.kind, each.device) for each in collector.alerts] == [("congestion", "leaf02")]
