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


def lossy(drops, resending, per_s=4000, counter="rx_discards"):
    """From the first sample on, and with no pause."""
    rig = Rig(interval=30, extra={"packet_seq_errors": 0, counter: 0})
    for port in drops:
        rig.set(port, **{counter: per_s})
    for port in resending:
        rig.set(port, packet_seq_errors=per_s / 10)
    return rig


@pytest.mark.parametrize(
    ("port", "counter", "resending"),
    [
        ("leaf0 swp1", "rx_discards", "gpu0 mlx5_0"),
        ("leaf0 swp1", "rx_discards_p3", "gpu0 mlx5_0"),
        ("leaf0 swp1", "tx_discards", "gpu2 mlx5_0"),
        ("spine0 swp1", "rx_discards_p0", "gpu2 mlx5_0"),
        ("gpu0 mlx5_0", "rx_discards", "gpu2 mlx5_0"),
    ],
)
def test_a_port_that_was_lossy_from_its_first_load_is_named_since_nics_send_again(port, counter, resending):
    rig = lossy([port], [resending], counter=counter).run(240)
    assert (rig.seen, rig.only.severity) == ([f"lossless_drops {port}"], "critical")
    assert "PFC is on" in rig.only.action


def test_a_fabric_that_is_lossy_everywhere_is_one_alert():
    ports = [f"leaf{leaf} swp{port}" for leaf in (0, 1) for port in range(1, 5)]
    rig = lossy(ports, [f"gpu{host} mlx5_{nic}" for host in range(4) for nic in (0, 1)]).run(240)
    assert (rig.only.kind, rig.only.evidence["ports"]) == ("lossless_drops", 8)


@pytest.mark.parametrize(("per_s", "resending"), [(20_000, []), (100, ["gpu2 mlx5_0"])])
def test_discards_that_no_nic_misses_or_too_few_to_blame_for_a_far_one_are_no_fault(per_s, resending):
    assert lossy(["leaf0 swp1"], resending, per_s).run(240).seen == []


def test_denies_that_no_nic_missed_are_not_blamed_for_a_later_loss():
    rig = lossy(["leaf0 swp1"], []).run(240)
    rig.set("gpu0 mlx5_0", packet_seq_errors=400)
    assert rig.run(210).seen == ["retransmissions gpu0 mlx5_0"]


@pytest.mark.parametrize(
    ("per_s", "without", "severities"), [(20_000, (), ["warning"]), (2000, (), []), (20_000, PAUSE_TIME + FRAMES, [])]
)
def test_with_no_nic_to_ask_it_takes_a_port_with_pfc_that_discards_in_bulk(per_s, without, severities):
    rig = Rig(interval=30, without=without)
    rig.set("leaf0 swp1", rx_discards=per_s)
    assert [each.severity for each in rig.run(240).alerts.values()] == severities


def test_a_nic_that_ignores_pauses_is_named_as_the_one_to_mend():
    rig = Rig(interval=30).run(90)
    rig.load("gpu0 mlx5_0", 0.9)
    rig.set("leaf0 swp1", pfc_tx_pause_us_p3=1e6, rx_discards=5000)
    assert rig.run(180).seen == ["lossless_drops leaf0 swp1"]
    assert rig.only.action == "Turn on PFC for the RoCE priority at gpu0 mlx5_0."
