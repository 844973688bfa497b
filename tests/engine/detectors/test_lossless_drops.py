import pytest

from tests.rig import PAUSE_TIME, Rig, warm

COUNTED = {"extra": {"lossless_discards": 0}}
FRAMES = ("pfc_rx_frames_p3", "pfc_tx_frames_p3")


@pytest.mark.parametrize("counter", ["lossless_discards", "rx_discards_p3"])
def test_discards_that_are_counted_as_lossless_are_critical(counter):
    rig = warm(extra={counter: 0})
    rig.pause("leaf0 swp1", 0.001)
    rig.set("leaf0 swp1", **{counter: 1})
    assert rig.run(30).seen == []  # a cause may yet be named
    assert rig.run(20).seen == ["lossless_drops leaf0 swp1"]
    assert rig.only.severity == "critical"
    rig.heal()
    assert rig.run(400).only.state == "resolved"


def test_discards_all_over_a_switch_are_one_alert():
    rig = warm(**COUNTED)
    for port in range(1, 5):
        rig.set(f"leaf0 swp{port}", lossless_discards=3)
    assert rig.run(60).seen == ["lossless_drops leaf0"]


@pytest.mark.parametrize(
    ("pausing", "severities"), [(0, []), (0.001, ["warning"]), (0.003, ["warning"]), (0.015, ["critical"])]
)
def test_a_leap_in_a_total_counts_as_far_as_pauses_come_with_it(pausing, severities):
    rig = warm()
    rig.pause("leaf0 swp1", pausing)
    rig.set("leaf0 swp1", rx_discards=200)
    assert [each.severity for each in rig.run(60).alerts.values()] == severities


def test_control_packets_and_steady_denies_are_no_fault_when_a_port_pauses():
    rig = Rig()
    rig.set("leaf0 swp2", rx_discards=400)
    rig.pause("leaf0 swp2", 0.001)
    rig.run(50).set("leaf0 swp1", rx_discards=2)
    rig.set("leaf0 swp2", rx_discards=900)
    for port in (1, 2):
        rig.pause(f"leaf0 swp{port}", 0.02)
    assert rig.run(100).seen == []


def test_discards_of_a_priority_that_never_pauses_are_no_fault():
    rig = warm(extra={"rx_discards_p0": 0, "pfc_tx_frames_p0": 0})
    rig.pause("leaf0 swp1", 0.02)
    rig.set("leaf0 swp1", rx_discards=30, rx_discards_p0=30)
    assert rig.run(60).seen == []


def test_a_stray_discard_every_two_minutes_never_adds_up():
    rig = warm(interval=120, **COUNTED)
    for _ in range(15):
        rig.bump("leaf0 swp1", lossless_discards=1)
        rig.run(120)
    assert rig.seen == []


@pytest.mark.parametrize(("packets", "alerts"), [(50, []), (105, ["lossless_drops leaf0 swp1"])])
def test_one_burst_is_enough_if_it_is_large(packets, alerts):
    rig = warm(**COUNTED)
    rig.bump("leaf0 swp1", lossless_discards=packets)
    assert rig.run(60).seen == alerts


def test_on_infiniband_the_remedy_is_not_about_pfc():
    rig = warm(without=PAUSE_TIME + FRAMES, extra={"xmit_wait_ticks": 0, "tx_discards": 0})
    rig.set("leaf0 swp11", xmit_wait_ticks=1e6, tx_discards=50)
    assert "spine0 swp1" in rig.run(60).only.action
    assert "PFC" not in rig.only.action


@pytest.mark.parametrize(("packets", "apart_s", "alerts"), [(8, 200, 1), (8, 400, 0), (3, 40, 0)])
def test_two_small_bursts_add_up_if_they_are_close_together_and_more_than_strays(packets, apart_s, alerts):
    rig = Rig(interval=40, **COUNTED).run(80)
    rig.bump("leaf0 swp1", lossless_discards=packets)
    rig.run(apart_s).bump("leaf0 swp1", lossless_discards=packets)
    assert len(rig.run(160).seen) == alerts


@pytest.mark.parametrize(("usual_per_s", "per_s", "alerts"), [(0, 3, 0), (0, 8, 1), (20, 120, 0), (20, 300, 1)])
def test_a_total_must_leap_above_both_control_traffic_and_its_usual_rate(usual_per_s, per_s, alerts):
    rig = Rig(interval=30)
    rig.set("leaf0 swp1", rx_discards=usual_per_s)
    rig.run(90).pause("leaf0 swp1", 0.02)
    rig.set("leaf0 swp1", rx_discards=per_s)
    assert len(rig.run(150).seen) == alerts


@pytest.mark.parametrize(("denying_s", "alerts"), [(120, 1), (480, 0)])
def test_the_denies_of_a_new_acl_take_minutes_to_become_usual(denying_s, alerts):
    rig = Rig(interval=60).run(180)
    rig.set("leaf0 swp1", rx_discards=100)
    rig.run(denying_s).pause("leaf0 swp1", 0.02)
    rig.set("leaf0 swp1", rx_discards=300)
    assert len(rig.run(300).seen) == alerts
