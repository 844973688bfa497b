import pytest

from tests.rig import Rig, warm


@pytest.mark.parametrize(
    ("loads", "alerts"),
    [
        ((0.3, 0.98, 0.2, 0.2), ["uplink_imbalance leaf0 swp12"]),
        ((0.5, 0.5, 0.0, 0.5), ["uplink_imbalance leaf0 swp13"]),
        ((0.5, 0.0, 0.0, 0.0), []),  # one flow has to go somewhere
        ((0.7, 0.5, 0.6, 0.4), []),
    ],
)
def test_a_hot_or_a_lone_idle_uplink_is_one_alert_and_no_congestion(loads, alerts):
    rig = warm()
    for port, load in enumerate(loads, 11):
        rig.load(f"leaf0 swp{port}", load, marked=0.3 * (load > 0.9))
    rig.load("leaf0 swp1", 0.4)
    assert rig.run(300).seen == alerts


def test_the_hot_link_stays_a_symptom_through_a_break_in_the_imbalance():
    rig = warm()
    rig.load("leaf0 swp12", 0.98, marked=0.3)
    rig.run(200).pause("spine1 swp1", 0.12)
    rig.run(40).pause("spine1 swp1", 0)
    assert rig.run(200).seen == ["uplink_imbalance leaf0 swp12"]


@pytest.mark.parametrize(
    ("load", "others", "alerts"),
    [
        (0.75, 0.35, 1),
        (0.75, 0.5, 0),  # not far above the others
        (0.55, 0.2, 0),  # far from full
        (0.015, 0.5, 1),
        (0.05, 0.5, 0),  # lightly used, but in use
        (0.0, 0.2, 0),  # the others have little to share
    ],
)
def test_an_uplink_stands_out_if_it_is_near_full_or_idle_beside_busy_ones(load, others, alerts):
    rig = Rig(interval=60).run(120)
    rig.load("leaf0 swp11", load)
    for port in (12, 13, 14):
        rig.load(f"leaf0 swp{port}", others)
    assert len(rig.run(180).seen) == alerts


def test_an_imbalance_must_last_to_fire_and_stay_away_to_resolve():
    rig = Rig(interval=20).run(60)
    rig.load("leaf0 swp12", 0.98)
    assert rig.run(60).seen == []
    assert rig.run(60).seen == ["uplink_imbalance leaf0 swp12"]
    rig.heal()
    assert rig.run(200).only.state == "firing"
    assert rig.run(100).only.state == "resolved"


def load_uplinks(rig, loads, marked=0.0001, pace=1.0):
    for port, load in enumerate(loads, 11):
        rig.load(f"leaf0 swp{port}", load, marked=marked if load == max(loads) else 0.0001)
    for port in range(1, 5):
        rig.load(f"leaf0 swp{port}", 0.4 * pace)


@pytest.mark.parametrize("loads", [(0.75, 0.01, 0.01, 0.01), (0.85, 0.4, 0.4, 0.5), (0.4, 0.4, 0.4, 0)])
@pytest.mark.parametrize("idle_s", [0, 240])
def test_hashing_that_has_been_uneven_since_the_job_began_is_no_fault(loads, idle_s):
    rig = Rig(interval=60).run(idle_s)
    load_uplinks(rig, (0, 0, 0, 0), pace=0)
    load_uplinks(rig.run(idle_s), loads, marked=0.2)
    assert rig.run(360).seen == []


def test_an_uplink_whose_queue_never_lets_up_needs_no_change():
    rig = Rig(interval=60)
    load_uplinks(rig, (0.99, 0.3, 0.3, 0.3), marked=0.2)
    assert rig.run(300).seen == ["uplink_imbalance leaf0 swp11"]


@pytest.mark.parametrize(("pace", "alerts"), [(0.6, ["uplink_imbalance leaf0 swp11"]), (1, [])])
def test_flows_that_collide_on_a_link_far_from_full_are_a_fault_if_the_hosts_slow(pace, alerts):
    rig = Rig(interval=60).run(180)
    load_uplinks(rig, (0.48, 0.24, 0.24, 0.1), marked=0.06, pace=pace)
    assert rig.run(240).seen == alerts


@pytest.mark.slow
def test_a_lasting_imbalance_keeps_firing_and_resolves_when_the_usual_unevenness_is_back():
    rig, usual = Rig(interval=60), (0.7, 0.35, 0.35, 0.35)
    load_uplinks(rig, usual)
    load_uplinks(rig.run(300), (0.95, 0.25, 0.25, 0.1))
    assert rig.run(2400).only.state == "firing"
    load_uplinks(rig, usual)
    assert rig.run(600).only.state == "resolved"
