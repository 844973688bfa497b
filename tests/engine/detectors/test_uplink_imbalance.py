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
