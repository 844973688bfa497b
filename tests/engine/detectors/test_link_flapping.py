import pytest

from tests.rig import Rig, warm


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


def test_flaps_far_apart_are_no_fault():
    rig = warm()
    flap(rig, 4, 320)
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
