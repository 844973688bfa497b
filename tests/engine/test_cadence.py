"""A fault is one alert, and the same one, whether samples come every second or every ten minutes."""

import pytest

from tests.rig import Rig

KINDS = ("congestion", "uplink_imbalance", "ecn_ineffective", "latency", "retransmissions")
BRIEF = {kind: {"lasting_s": 30} for kind in KINDS}


def incast(rig):
    rig.load("leaf0 swp2", 0.98, marked=0.4)
    rig.pause("leaf0 swp1", 0.4)


def polarized_hash(rig):
    rig.load("leaf1 swp12", 0.98, marked=0.3)


def slow_receiver(rig):
    rig.storm("gpu1 mlx5_0", 0.6)


def deadlock(rig):
    for port in ("leaf0 swp13", "spine0 swp1", "leaf1 swp11", "spine1 swp3"):
        rig.pause(port, 1.0)


def drops(rig):
    rig.set("leaf1 swp1", lossless_discards=5)


def delay(rig):
    rig.set("gpu3 mlx5_1", rtt_us=80)


@pytest.mark.parametrize("interval", [1, 600])
@pytest.mark.parametrize(
    ("faults", "alerts"),
    [
        ((incast, drops, delay), ["congestion leaf0 swp2", "latency gpu3 mlx5_1", "lossless_drops leaf1 swp1"]),
        ((polarized_hash,), ["uplink_imbalance leaf1 swp12"]),
        ((slow_receiver,), ["pause_storm gpu1 mlx5_0"]),
        ((deadlock,), ["pfc_deadlock leaf0 swp13"]),
    ],
)
def test_faults_of_traffic(interval, faults, alerts):
    rig = Rig(interval=interval, detectors=BRIEF, extra={"rtt_us": 5, "lossless_discards": 0, "ack_timeouts": 0})
    rig.run(5 * interval)
    for fault in faults:
        fault(rig)
    assert sorted(rig.run(max(65, 8 * interval)).seen) == alerts


def timeouts(rig):
    rig.set("gpu3 mlx5_1", ack_timeouts=5)


@pytest.mark.parametrize(
    ("fault", "interval", "samples"),
    [(polarized_hash, 600, 2), (incast, 600, 3), (timeouts, 600, 5), (drops, 600, 4), (drops, 5, 7)],
)
def test_what_may_be_a_symptom_waits_for_its_cause_in_samples_and_in_seconds(fault, interval, samples):
    rig = Rig(interval=interval, extra={"lossless_discards": 0, "ack_timeouts": 0}).run(3 * interval)
    fault(rig)
    assert rig.run((samples - 1) * interval).seen == []
    assert len(rig.run(interval).seen) == 1


def test_the_average_does_not_delay_a_receiver_that_is_barely_slow():
    rig = Rig().run(30)
    rig.pause("gpu1 mlx5_0", 0.155)
    assert rig.run(30).seen == ["pause_storm gpu1 mlx5_0"]
