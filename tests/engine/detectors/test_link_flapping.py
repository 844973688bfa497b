from dataclasses import replace

import pytest

from tests.engine.test_restart import Site
from tests.rig import Rig, at, warm


def flap(rig, times, apart_s, **rises):
    for _ in range(times):
        rig.bump("leaf0 swp1", both=True, **(rises or {"link_downs": 1}))
        rig.run(apart_s)


def test_three_flaps_shorter_than_a_sample_are_one_alert_that_resolves_by_itself():
    rig = warm()
    flap(rig, 2, 200)
    assert rig.seen == []
    flap(rig, 3, 280)
    assert rig.seen == ["link_flapping gpu0 mlx5_0"]
    assert rig.only.state == "firing"
    assert rig.run(320).only.state == "resolved"


def test_a_stray_zero_as_the_first_reading_is_no_flapping():
    rig = Rig().run(10)
    rig.bump("leaf0 swp1", link_downs=40)
    assert rig.run(100).seen == []


def test_flaps_more_than_a_day_s_window_apart_are_no_fault():
    rig = warm(interval=60, detectors={"link_flapping": {"return_window_s": 1800}})
    flap(rig, 4, 1020)
    assert rig.seen == []


@pytest.mark.parametrize(("flaps", "alerts"), [(2, 0), (3, 1)])
def test_two_transitions_are_one_flap(flaps, alerts):
    rig = warm(without=["link_downs"], extra={"link_transitions": 0})
    flap(rig, 2 * flaps, 20, link_transitions=1)
    assert len(rig.seen) == alerts


def test_with_no_counter_the_state_shows_the_flaps():
    rig = warm(without=["link_downs"])
    for _ in range(3):
        rig.both("leaf0 swp1", oper_up=0)
        rig.run(10).heal()
        rig.run(40)
    assert rig.seen == ["link_flapping gpu0 mlx5_0"]


def test_an_operator_who_bounces_a_port_raises_nothing_at_either_end():
    rig = warm()
    for _ in range(4):
        rig.both("leaf0 swp1", oper_up=0)
        rig.set("leaf0 swp1", admin_up=0)
        flap(rig, 1, 20)
        rig.heal()
        rig.run(80)
    assert rig.seen == []


@pytest.mark.parametrize("interval", [60, 120, 600])
def test_a_flap_every_six_minutes_is_one_lasting_warning(interval):
    rig, states = warm(interval=interval), set()
    for step in range(4800 // interval):
        rig.bump("leaf0 swp1", both=True, link_downs=(step + 1) * interval // 360 - step * interval // 360)
        states |= {(each.state, each.severity) for each in rig.run(interval).alerts.values()}
    assert (rig.seen, states) == (["link_flapping gpu0 mlx5_0"], {("firing", "warning")})
    assert rig.run(3600).only.state == "resolved" and rig.only.evidence["recent_flaps"] == 13


def test_flaps_hours_apart_are_one_alert_across_restarts_and_lulls():
    site, states = Site(interval=600), []
    site.run(1200)
    for quiet_s in (3600, 3600, 10_800, 54_000, 600):
        site.rig.bump("leaf0 swp1", both=True, link_downs=1)
        site.run(600).collector.checkpoint()
        states += [each.state for each in site.restart().run(quiet_s - 600).collector.alerts]
    assert states == ["firing", "resolved", "firing"]


def test_a_burst_that_comes_again_within_the_day_is_the_same_alert_and_stays_as_a_warning():
    rig = warm(interval=60)
    for _ in range(2):
        flap(rig, 3, 60)
        rig.run(1800)
    assert (rig.only.state, rig.only.severity) == ("firing", "warning")


def test_a_link_that_flaps_slowly_and_then_dies_is_critical_at_once_and_then_down():
    rig = warm(interval=30)
    flap(rig, 3, 360)
    rig.both("leaf0 swp1", oper_up=0)
    assert rig.run(90).only.severity == "critical"
    assert rig.run(450).seen == ["link_flapping gpu0 mlx5_0", "link_down gpu0 mlx5_0"]


def test_slow_flaps_do_not_hide_a_fault_that_began_between_them():
    rig = warm(interval=60, extra={"rtt_us": 2.0})
    flap(rig, 3, 900)
    rig.set("gpu0 mlx5_0", rtt_us=200.0)
    flap(rig.run(600), 1, 180)
    assert [(each.kind, each.state) for each in rig.alerts.values()] == [
        ("link_flapping", "firing"),
        ("latency", "firing"),
    ]


@pytest.mark.parametrize("has_agent", [False, True])
def test_a_host_that_restarts_now_and_then_has_no_flapping_cable(has_agent):
    rig = Rig(interval=60)
    rig.silent = set() if has_agent else {"gpu0"}
    for _ in range(4):
        rig.run(900)
        for leaf in ("leaf0", "leaf1"):
            rig.bump(f"{leaf} swp1", link_downs=1)
    assert rig.run(180).seen == []


def test_both_ends_are_one_alert_with_no_topology_whichever_counts_a_flap_first():
    rig, ends = warm(plan=False), ["leaf0 swp1", "gpu0 mlx5_0"]
    for _ in range(6):
        ends.reverse()
        for end in ends:
            rig.bump(end, link_downs=1)
            rig.run(10)
        rig.run(80)
    assert {end for place in rig.only.faulty for end in place.ends} == set(map(at, ends))


def test_ports_of_one_switch_that_flap_together_are_one_alert():
    rig = warm()
    for _ in range(3):
        for port in (1, 2, 3):
            rig.bump(f"spine0 swp{port}", both=True, link_downs=1)
        rig.run(60)
    assert (rig.seen, len(rig.only.faulty)) == (["link_flapping spine0 swp1"], 3)


@pytest.mark.parametrize(("flaps", "apart_h", "alerts"), [(2, 10, 0), (3, 10, 1), (3, 14, 0)])
def test_lone_flaps_are_a_fault_once_three_come_within_a_day(flaps, apart_h, alerts):
    rig = Rig(interval=600).run(1200)
    for _ in range(flaps):
        rig.now += apart_h * 3600
        flap(rig.run(600), 1, 1200)
    assert len(rig.seen) == alerts


def test_a_link_that_flaps_in_every_sample_is_named_though_its_neighbours_always_report_earlier():
    rig = Rig(interval=600)
    rig.silent = {device for device in rig.topology.devices if not device.startswith("gpu")}
    alerts = []
    for _ in range(8):
        rig.bump("gpu0 mlx5_0", link_downs=1)
        reports = [
            each if each.declaration.device == "gpu0" else replace(each, time=each.time - 100) for each in rig.reports()
        ]
        alerts += rig.engine.step(reports, rig.now)
    assert {(alert.kind, alert.device) for alert in alerts} == {("link_flapping", "gpu0")}
