import pytest

from collector.model.catalogue import Domain
from tests.rig import Rig, two_tiers, warm, with_links


def test_a_lasting_rise_is_one_alert_for_the_cable_and_one_slow_probe_is_none():
    rig = warm(extra={"rtt_us": 5})
    rig.set("leaf0 swp2", rtt_us=900)
    rig.run(10).heal()
    rig.both("leaf0 swp11", rtt_us=60)
    assert rig.run(200).seen == ["latency leaf0 swp11"]


def test_jitter_alone_is_enough():
    rig = warm(extra={"rtt_us": 5})
    for step in range(20):
        rig.set("leaf0 swp11", rtt_us=5 + 40 * (step % 2))
        rig.run(10)
    assert rig.only.evidence["jitter_us"] == 40


@pytest.mark.parametrize(("rtt_us", "alerts"), [(850, 0), (1000, 1)])
def test_long_links_have_their_own_defaults(rtt_us, alerts):
    rig = warm(topology=with_links(two_tiers(), domain=Domain.SCALE_ACROSS), extra={"rtt_us": 800})
    rig.set("leaf0 swp11", rtt_us=rtt_us)
    assert len(rig.run(200).seen) == alerts


def test_a_long_link_that_is_slow_from_the_start_is_held_against_its_length():
    rig = Rig(topology=with_links(two_tiers(), domain=Domain.SCALE_ACROSS, length_m=80_000), extra={"rtt_us": 800})
    rig.set("leaf0 swp11", rtt_us=2000)
    assert rig.run(200).seen == ["latency leaf0 swp11"]


def test_the_delay_of_a_storm_is_its_symptom_also_as_it_ends():
    rig = warm(extra={"rtt_us": 5})
    rig.storm("gpu1 mlx5_0")
    for end in rig.peers:
        rig.set(str(end), rtt_us=300)
    rig.run(400).heal()
    assert rig.run(400).seen == ["pause_storm gpu1 mlx5_0"]


def test_congestion_explains_the_delay_behind_it_and_hides_none_elsewhere():
    rig = warm(extra={"rtt_us": 5})
    for port in range(11, 15):
        rig.load(f"leaf0 swp{port}", 0.98, marked=0.3)
    for host in range(4):
        rig.set(f"gpu{host} mlx5_0", rtt_us=200)
    rig.set("gpu2 mlx5_1", rtt_us=200)
    assert rig.run(80).seen == ["latency gpu2 mlx5_1"]
    assert rig.run(160).seen == ["latency gpu2 mlx5_1", "congestion leaf0 swp11"]


def test_without_marks_a_full_uplink_on_a_pausing_switch_is_a_queue():
    rig = warm(interval=20, extra={"rtt_us": 5}, detectors={"ecn_ineffective": {"enabled": False}})
    rig.pause("leaf0 swp1", 0.3)
    for port in range(11, 15):
        rig.load(f"leaf0 swp{port}", 0.98, marked=0)
    rig.set("leaf0 swp11", rtt_us=200)
    assert rig.run(240).seen == ["congestion leaf0 swp11"]


def test_at_long_intervals_the_jitter_of_a_storm_does_not_outlive_its_alert():
    rig = warm(interval=300, extra={"rtt_us": 5})
    rig.storm("gpu1 mlx5_0")
    for step in range(8):
        rig.set("leaf0 swp11", rtt_us=100 + 200 * (step % 2))
        rig.run(300)
    rig.heal()
    assert rig.run(1800).seen == ["pause_storm gpu1 mlx5_0"]


@pytest.mark.parametrize(("usual_us", "rtt_us", "alerts"), [(5, 15, 0), (5, 25, 1), (100, 170, 0), (100, 230, 1)])
def test_a_rise_must_be_large_both_in_microseconds_and_beside_the_usual_round_trip(usual_us, rtt_us, alerts):
    rig = warm(interval=30, extra={"rtt_us": usual_us})
    rig.set("leaf0 swp11", rtt_us=rtt_us)
    assert len(rig.run(180).seen) == alerts


@pytest.mark.parametrize(("swing_us", "alerts"), [(30, 0), (70, 1)])
def test_a_longer_round_trip_is_allowed_more_jitter(swing_us, alerts):
    rig = warm(interval=30, extra={"rtt_us": 100})
    for step in range(12):
        rig.set("leaf0 swp11", rtt_us=100 + swing_us * (step % 2))
        rig.run(30)
    assert len(rig.seen) == alerts


@pytest.mark.parametrize(("marked", "quiet_s"), [(0, 50), (0.3, 160)])
def test_a_rise_must_last_a_minute_and_longer_behind_a_queue_that_may_yet_be_named(marked, quiet_s):
    rig = warm(extra={"rtt_us": 5})
    rig.load("leaf0 swp2", 0.5, marked=marked)
    rig.set("gpu1 mlx5_0", rtt_us=200)
    assert rig.run(quiet_s).seen == []
    assert rig.run(30).seen == ["latency gpu1 mlx5_0"]


def test_at_long_intervals_a_storm_explains_delay_that_showed_three_samples_before_it():
    rig = warm(interval=120, extra={"rtt_us": 5})
    rig.set("gpu3 mlx5_1", rtt_us=200)
    rig.run(360).storm("gpu1 mlx5_0")
    assert rig.run(1200).seen == ["pause_storm gpu1 mlx5_0"]


def test_slow_probes_in_two_networks_are_two_alerts():
    rig = warm(extra={"rtt_us": 5, "infiniband": 0})
    for host in range(4):
        for nic in range(2):
            rig.set(f"gpu{host} mlx5_{nic}", rtt_us=90, infiniband=host // 2)
    assert sorted(rig.run(300).seen) == ["latency gpu0 mlx5_0", "latency gpu2 mlx5_0"]


def test_a_slow_path_is_not_cured_by_the_loss_of_its_baseline():
    rig = warm(extra={"rtt_us": 5})
    rig.set("gpu0 mlx5_0", rtt_us=90)
    rig.run(200).engine.ports.devices.remove(["gpu0"])
    assert rig.run(600).only.state == "firing"
    rig.heal()
    assert rig.run(600).only.state == "resolved"
