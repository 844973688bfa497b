from dataclasses import replace

import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import PAUSE_TIME, Rig, at, warm

FRAMES = ("pfc_rx_frames_p3", "pfc_tx_frames_p3")
COUNTERS = {
    "pause time": {},
    "frames only": {"without": PAUSE_TIME},
    "wait ticks": {"without": PAUSE_TIME + FRAMES, "extra": {"xmit_wait_ticks": 0}},
    "learned links": {"plan": False, "neighbors": True},
}


@pytest.mark.slow
@pytest.mark.parametrize("counters", COUNTERS)
@pytest.mark.parametrize(("share", "cause", "within_s"), [(1.0, "stuck_receiver", 20), (0.6, "slow_receiver", 30)])
def test_a_storm_is_one_alert_at_its_root_with_its_victims(counters, share, cause, within_s):
    rig = warm(**COUNTERS[counters])
    rig.storm("gpu1 mlx5_0", share)
    assert rig.run(within_s).seen == ["pause_storm gpu1 mlx5_0"]
    assert {at("leaf0 swp2"), at("gpu0 mlx5_0"), at("spine0 swp1"), at("leaf1 swp11")} <= set(rig.only.affected)
    rig.run(200).heal()
    assert rig.run(150).only.state == "firing"
    assert (rig.run(100).only.cause, rig.only.state) == (cause, "resolved")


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


@pytest.mark.parametrize(
    ("in_turn", "alerts"), [(0.05, []), (0.15, ["pause_storm gpu1 mlx5_0"]), (0.4, ["pause_storm gpu1 mlx5_0"])]
)
def test_many_frames_that_make_the_switch_pause_in_turn_are_a_storm(in_turn, alerts):
    rig = warm(**COUNTERS["frames only"])
    rig.pause("gpu1 mlx5_0", 0.6, load=0.35)
    rig.pause("leaf0 swp1", in_turn, load=0.35)
    assert rig.run(100).seen == alerts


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


def hosts_alone(**options):
    rig = Rig(**options)
    rig.silent = {device for device in rig.topology.devices if not device.startswith("gpu")}
    return rig.run(50)


@pytest.mark.parametrize("share", [1.0, 0.7])
def test_with_hosts_alone_a_storm_in_the_switches_is_one_alert_at_the_leaf_that_pauses_most(share):
    rig = hosts_alone()
    for port in range(1, 5):
        rig.pause(f"leaf1 swp{port}", share)
        rig.pause(f"leaf0 swp{port}", share * (port > 2))
    alert = rig.run(60).only
    assert (alert.kind, alert.device, alert.cause) == ("pause_storm", "leaf1", "unknown")
    assert {at("gpu0 mlx5_1"), at("gpu3 mlx5_0")} <= set(alert.affected)
    for end in rig.peers:
        rig.pause(str(end), 0)
    assert rig.run(220).only.state == "resolved"


@pytest.mark.parametrize("cabling", [{}, {"plan": False, "neighbors": True}])
def test_with_hosts_alone_a_stuck_nic_explains_the_pauses_on_other_leaves(cabling):
    rig = hosts_alone(**cabling)
    rig.storm("gpu1 mlx5_0")
    for port in range(1, 5):
        rig.pause(f"leaf1 swp{port}", 1.0)
    assert rig.run(60).seen == ["pause_storm gpu1 mlx5_0"]
    assert at("gpu3 mlx5_1") in rig.only.affected


@pytest.mark.parametrize(("received", "share"), [(0.98, 0.6), (0.6, 0.4)])
def test_with_hosts_alone_incast_and_moderate_pauses_are_no_storm(received, share):
    rig = hosts_alone()
    for port in (1, 3, 4):
        rig.pause(f"leaf0 swp{port}", share)
    rig.load("leaf0 swp2", received)
    assert rig.run(80).seen == []


def test_short_samples_that_each_catch_a_burst_are_no_storm():
    rig = Rig(interval=2).run(6)
    for share in (1.0, 1.0, *[0.3] * 14):
        rig.pause("gpu1 mlx5_0" if share < 1 else "gpu2 mlx5_0", share)
        rig.run(2).heal()
        rig.run(6)
    assert rig.seen == []


def test_a_host_that_is_seldom_sampled_is_judged_by_its_switch():
    rig = warm()
    (report,) = [each for each in rig.reports() if each.declaration.device == "gpu1"]
    rig.engine.step([replace(report, declaration=replace(report.declaration, interval_s=600))], rig.now)
    rig.silent = {"gpu1"}
    rig.storm("gpu1 mlx5_0")
    assert rig.run(30).seen == ["pause_storm gpu1 mlx5_0"]


def test_on_infiniband_a_silent_leaf_in_a_storm_s_path_is_no_second_root():
    rig = warm(**COUNTERS["wait ticks"])
    rig.silent = {"leaf1"}
    rig.run(40).storm("gpu1 mlx5_0")
    for port in range(1, 5):
        rig.pause(f"leaf1 swp{port}", 1.0)
    assert rig.run(80).seen == ["device_silent leaf1", "pause_storm gpu1 mlx5_0"]


@pytest.mark.parametrize(("share", "severities"), [(0.1, []), (0.3, ["warning"]), (0.6, ["critical"])])
def test_a_slow_receiver_is_graded_by_how_much_it_pauses(share, severities):
    rig = Rig(interval=30).run(60)
    rig.pause("gpu1 mlx5_0", share)
    assert [each.severity for each in rig.run(120).alerts.values()] == severities


@pytest.mark.parametrize(("share", "quiet_s"), [(1.0, 4), (0.6, 22)])
def test_a_stall_is_named_within_seconds_and_a_slow_receiver_within_half_a_minute(share, quiet_s):
    rig = Rig(interval=2).run(6)
    rig.pause("gpu1 mlx5_0", share)
    assert rig.run(quiet_s).seen == []
    assert rig.run(6).seen == ["pause_storm gpu1 mlx5_0"]


@pytest.mark.parametrize(
    ("share", "load", "cause"),
    [(0.95, 0.005, "stuck_receiver"), (0.95, 0.03, "slow_receiver"), (0.8, 0.005, "slow_receiver")],
)
def test_a_receiver_is_stuck_if_it_nearly_always_pauses_and_next_to_nothing_arrives(share, load, cause):
    rig = Rig(interval=30).run(60)
    rig.pause("gpu1 mlx5_0", share, load=load)
    assert rig.run(120).only.cause == cause


@pytest.mark.parametrize(("share", "is_victim"), [(0.03, False), (0.08, True)])
def test_a_sender_that_is_barely_paused_is_no_victim(share, is_victim):
    rig = Rig(interval=30).run(60)
    rig.pause("gpu1 mlx5_0", 0.6)
    rig.pause("leaf0 swp1", share)
    assert (at("gpu0 mlx5_0") in rig.run(120).only.affected) == is_victim


@pytest.mark.parametrize(
    ("egress_load", "alerts"), [(0.7, ["pause_storm leaf0 swp1"]), (0.95, ["congestion leaf0 swp2"])]
)
def test_only_a_full_egress_excuses_a_switch_port_that_pauses(egress_load, alerts):
    rig = Rig(interval=60).run(120)
    rig.load("leaf0 swp2", egress_load)
    rig.pause("leaf0 swp1", 0.4)
    assert rig.run(240).seen == alerts


@pytest.mark.parametrize(("egress_paused", "own_storms"), [(0.96, []), (0.8, ["pause_storm leaf0 swp1"])])
def test_a_stalled_switch_port_is_a_root_too_unless_an_egress_is_paused_about_as_hard(egress_paused, own_storms):
    rig = Rig(interval=30).run(60)
    rig.pause("gpu1 mlx5_0", egress_paused)
    rig.pause("leaf0 swp1", 1.0)
    assert sorted(rig.run(120).seen) == ["pause_storm gpu1 mlx5_0", *own_storms]


def test_of_very_many_slow_switch_ports_the_worst_are_named():
    links = [Link(at(f"gpu{number} mlx5_0"), at(f"leaf{number} swp1"), 400) for number in range(24)]
    devices = {link.a.device: Device(link.a.device, Role.HOST) for link in links}
    devices |= {link.b.device: Device(link.b.device, Role.LEAF) for link in links}
    rig = Rig(interval=30, topology=Topology(devices, links)).run(60)
    for number, link in enumerate(links):
        rig.pause(str(link.b), 0.7 - 0.02 * number)
    seen = rig.run(120).seen
    assert {f"pause_storm {link.b}" for link in links[:12]} <= set(seen)
    assert "pause_storm leaf23 swp1" not in seen


@pytest.mark.parametrize(("quiet_s", "alerts"), [(5, ["pause_storm gpu1 mlx5_0"]), (20, [])])
def test_bursts_of_pauses_add_up_only_if_their_average_is_nearly_a_storm_s(quiet_s, alerts):
    rig = Rig(interval=5).run(10)
    for _ in range(7):
        rig.pause("gpu1 mlx5_0", 0.25)
        rig.run(5).pause("gpu1 mlx5_0", 0.01)  # a counter that stood still would look like one that is seldom refreshed
        rig.run(quiet_s)
    assert rig.seen == alerts


@pytest.mark.parametrize(
    ("share", "load_elsewhere", "severities"), [(0.4, 0.4, ["warning"]), (0.25, 0.4, []), (0.4, 0.9, [])]
)
def test_a_switch_port_that_an_unknown_peer_slows_is_a_storm_unless_one_is_full(share, load_elsewhere, severities):
    rig = Rig(plan=False)
    rig.silent = {"gpu1"}
    rig.run(120).pause("gpu1 mlx5_0", share)
    rig.load("leaf1 swp11", load_elsewhere)
    assert [alert.severity for alert in rig.run(100).alerts.values()] == severities


@pytest.mark.parametrize(("egress_load", "alerts"), [(0.75, []), (0.2, ["pause_storm spine0 swp1"])])
def test_a_switch_port_that_has_always_paused_is_back_pressure_if_an_egress_is_busy(egress_load, alerts):
    rig = Rig(interval=60)
    for port in (2, 3, 4):
        rig.load(f"spine0 swp{port}", egress_load)
    rig.pause("spine0 swp1", 0.25)
    assert rig.run(360).seen == alerts


def test_a_paused_egress_that_has_a_queue_excuses_harder_pauses_behind_it():
    rig = Rig(interval=60).run(180)
    rig.pause("spine0 swp1", 0.12, load=0.8)
    rig.pause("leaf0 swp1", 0.2)
    assert rig.run(240).seen == []


@pytest.mark.parametrize(("far_end_counts", "alerts"), [(0, []), (1e6, ["pause_storm leaf0 swp1"])])
def test_pauses_that_the_sender_ignores_are_no_storm(far_end_counts, alerts):
    rig = Rig(interval=30).run(90)
    rig.pause("leaf0 swp1", 1.0, load=0.8)
    rig.set("gpu0 mlx5_0", pfc_rx_pause_us_p3=far_end_counts, pfc_rx_frames_p3=far_end_counts / 40)
    assert rig.run(150).seen == alerts
