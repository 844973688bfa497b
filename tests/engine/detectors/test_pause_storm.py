import pytest

from tests.rig import PAUSE_TIME, at, warm

FRAMES = ("pfc_rx_frames_p3", "pfc_tx_frames_p3")
COUNTERS = {
    "pause time": {},
    "frames only": {"without": PAUSE_TIME},
    "wait ticks": {"without": PAUSE_TIME + FRAMES, "extra": {"xmit_wait_ticks": 0}},
    "learned links": {"plan": False, "neighbors": True},
}


@pytest.mark.parametrize("counters", COUNTERS)
@pytest.mark.parametrize(("share", "cause", "within_s"), [(1.0, "stuck_receiver", 20), (0.6, "slow_receiver", 30)])
def test_a_storm_is_one_alert_at_its_root_with_its_victims(counters, share, cause, within_s):
    rig = warm(**COUNTERS[counters])
    rig.storm("gpu1 mlx5_0", share)
    assert rig.run(within_s).seen == ["pause_storm gpu1 mlx5_0"]
    assert {at("leaf0 swp2"), at("gpu0 mlx5_0"), at("spine0 swp1"), at("leaf1 swp11")} <= set(rig.only.affected)
    rig.run(200).heal()
    assert (rig.run(300).only.cause, rig.only.state) == (cause, "resolved")


def test_a_root_with_no_agent_is_named_from_its_switch_s_counters():
    rig = warm()
    rig.engine.excuse("gpu1")
    rig.silent = {"gpu1"}
    rig.storm("gpu1 mlx5_0")
    assert rig.run(40).seen == ["pause_storm gpu1 mlx5_0"]


@pytest.mark.parametrize("share", [1.0, 0.6])
def test_a_storm_can_start_at_a_switch_port(share):
    rig = warm()
    rig.storm("spine0 swp1", share)
    assert rig.run(100).seen == ["pause_storm spine0 swp1"]


def test_two_storms_at_once_are_two_alerts():
    rig = warm()
    rig.storm("gpu1 mlx5_0")
    rig.pause("gpu3 mlx5_1", 1.0)
    assert sorted(rig.run(100).seen) == ["pause_storm gpu1 mlx5_0", "pause_storm gpu3 mlx5_1"]


def test_a_storm_that_a_watchdog_keeps_breaking_is_one_alert_and_so_are_its_drops():
    rig = warm()
    for _ in range(5):
        rig.storm("gpu1 mlx5_0")
        rig.run(20).heal()
        rig.bump("leaf0 swp2", rx_discards=5000)
        rig.run(80)
    assert rig.seen == ["pause_storm gpu1 mlx5_0"]
    assert (rig.only.state, rig.only.cause) == ("firing", "stuck_receiver")


@pytest.mark.parametrize("counters", ["pause time", "frames only"])
def test_many_frames_with_traffic_flowing_are_no_storm(counters):
    rig = warm(**COUNTERS[counters])
    rig.set("gpu1 mlx5_0", pfc_tx_frames_p3=50_000, pfc_tx_pause_us_p3=5000)
    rig.set("leaf0 swp2", pfc_rx_frames_p3=50_000, pfc_rx_pause_us_p3=5000)
    assert rig.run(300).seen == []


def test_many_frames_that_make_the_switch_pause_in_turn_are_a_storm():
    rig = warm(**COUNTERS["frames only"])
    rig.pause("gpu1 mlx5_0", 0.6, load=0.35)
    rig.pause("leaf0 swp1", 0.4, load=0.35)
    assert rig.run(100).seen == ["pause_storm gpu1 mlx5_0"]


def test_one_sample_of_pauses_is_no_storm():
    rig = warm()
    rig.storm("gpu1 mlx5_0", 0.7)
    rig.run(10).heal()
    assert rig.run(100).seen == []


def test_with_no_topology_it_is_still_one_alert_and_says_that_the_root_is_not_confirmed():
    rig = warm(plan=False)
    rig.storm("gpu1 mlx5_0")
    assert rig.run(100).seen == ["pause_storm gpu1 mlx5_0"]
    assert "not confirmed" in rig.only.summary and at("leaf0 swp2") in rig.only.affected


def test_an_unconfirmed_root_is_revised_within_the_incident_when_the_plan_arrives():
    rig = warm(plan=False)
    rig.engine.diagnoser.retire("gpu1", rig.now)
    rig.silent = {"gpu1"}
    rig.storm("gpu1 mlx5_0")
    guess = rig.run(60).only
    assert (guess.device, guess.port, guess.evidence["root_confirmed"]) == ("leaf0", "swp2", False)
    rig.engine.set_topology(rig.topology)
    assert rig.run(60).seen == ["pause_storm leaf0 swp2", "pause_storm gpu1 mlx5_0"]
    assert (rig.alerts[guess.id].superseded_by, rig.last.incident_id) == (rig.last.id, guess.id)
