import pytest

from tests.rig import Rig, at, warm

COUNTERS = {"ack_timeouts": 0, "packet_seq_errors": 0}
NICS = [f"gpu{host} mlx5_0" for host in range(4)]


def lose(rig, nics=NICS):
    for rank, nic in enumerate(nics):
        rig.set(nic, packet_seq_errors=50 - rank)


def test_an_unseen_cause_is_one_alert_that_names_what_the_nics_share():
    rig = warm(extra=COUNTERS)
    lose(rig)
    assert rig.run(100).seen == []
    assert rig.run(30).seen == ["retransmissions gpu0 mlx5_0"]
    assert set(rig.only.affected) == set(map(at, NICS[1:])) and "leaf0" in rig.only.action
    assert rig.only.evidence["retransmits_per_s"] == 194
    rig.heal()
    assert rig.run(400).only.state == "resolved"


def cut(rig):
    rig.both("leaf1 swp11", oper_up=0)


CAUSES = {
    "pause_storm": lambda rig: rig.storm("gpu1 mlx5_1"),
    "lossless_drops": lambda rig: rig.set("spine0 swp1", lossless_discards=50),
    "bad_link": lambda rig: rig.set("spine0 swp1", fec_uncorrectable_codewords=50),
    "link_down": cut,
}


@pytest.mark.parametrize("kind", CAUSES)
def test_a_fault_explains_them_and_cites_them(kind):
    rig = warm(interval=30, extra=COUNTERS | {"lossless_discards": 0})
    CAUSES[kind](rig)
    lose(rig)
    assert rig.run(270).only.kind == kind
    assert rig.only.evidence["retransmitting_ports"] == 4


def test_a_link_that_died_long_ago_explains_none():
    rig = warm(interval=60, extra=COUNTERS)
    cut(rig)
    lose(rig.run(720))
    assert [each.split()[0] for each in rig.run(360).seen] == ["link_down", "retransmissions"]


def test_the_reordering_of_adaptive_routing_follows_the_load_and_is_no_fault():
    rig = Rig(interval=60, extra=COUNTERS)
    for load, errors in ((0, 0), (0.06, 30), (0.9, 900)):
        rig.set(NICS[0], tx_bytes=load * 50e9, rx_bytes=load * 50e9, packet_seq_errors=errors)
        rig.run(360)
    assert rig.seen == []


@pytest.mark.parametrize(("per_s", "alerts"), [(0.5, 0), (2, 1)])
def test_many_timeouts_are_a_fault_even_from_the_start(per_s, alerts):
    rig = Rig(interval=60, extra=COUNTERS)
    rig.set(NICS[0], ack_timeouts=per_s)
    assert len(rig.run(480).seen) == alerts


@pytest.mark.parametrize(("quiet_s", "alerts"), [(30, 1), (90, 0)])
def test_bursts_add_up_only_if_they_come_close_together(quiet_s, alerts):
    rig = warm(interval=15, extra=COUNTERS)
    for _ in range(5):
        rig.bump(NICS[0], ack_timeouts=500)
        rig.run(15 + quiet_s)
    assert len(rig.seen) == alerts


@pytest.mark.parametrize(
    ("interval", "lasting_s", "alerts"), [(30, 270, 1), (30, 420, 2), (600, 3600, 1), (600, 4800, 2)]
)
def test_a_dead_link_excuses_them_only_while_routes_converge(interval, lasting_s, alerts):
    rig = Rig(interval=interval, extra=COUNTERS).run(4 * interval)
    cut(rig)
    lose(rig)
    assert [each.split()[0] for each in rig.run(lasting_s).seen] == ["link_down", "retransmissions"][:alerts]


def test_flaps_that_are_too_few_for_an_alert_excuse_the_samples_around_them():
    rig = warm(interval=600, extra=COUNTERS)
    for _ in range(2):
        rig.bump("spine0 swp1", both=True, link_downs=1)
        for _ in range(3):
            rig.bump(NICS[0], ack_timeouts=5000)
            rig.run(600)
    assert rig.seen == []


@pytest.mark.parametrize(("timeouts_per_s", "alerts"), [(15, 1), (30, 2)])
def test_a_bad_link_explains_no_more_timeouts_than_it_could_cause(timeouts_per_s, alerts):
    rig = warm(interval=30, extra=COUNTERS)
    rig.set("spine0 swp1", fec_uncorrectable_codewords=2)
    rig.set(NICS[0], ack_timeouts=timeouts_per_s)
    assert [each.split()[0] for each in rig.run(600).seen] == ["bad_link", "retransmissions"][:alerts]


@pytest.mark.parametrize(("per_s", "alerts"), [(50, 0), (200, 1)])
def test_reordering_must_leap_far_above_its_usual_rate(per_s, alerts):
    rig = Rig(interval=60, extra=COUNTERS)
    rig.set(NICS[0], packet_seq_errors=10)
    rig.run(300).set(NICS[0], packet_seq_errors=per_s)
    assert len(rig.run(360).seen) == alerts


@pytest.mark.parametrize(("load", "samples", "alerts"), [(0.1, 5, 1), (0.1, 2, 0), (0.02, 5, 0)])
def test_the_usual_rate_is_known_only_after_a_few_samples_with_traffic(load, samples, alerts):
    rig = Rig(interval=60, extra=COUNTERS)
    rig.set(NICS[0], tx_bytes=load * 50e9, rx_bytes=load * 50e9)
    lose(rig.run(samples * 60), NICS[:1])
    assert len(rig.run(360).seen) == alerts


@pytest.mark.parametrize(("quiet_hours", "alerts"), [(1, 0), (3, 1)])
def test_reordering_that_was_usual_is_forgotten_over_hours(quiet_hours, alerts):
    rig = Rig(interval=600, extra=COUNTERS)
    lose(rig, NICS[:1])
    rig.run(3600).heal()
    lose(rig.run(quiet_hours * 3600), NICS[:1])
    assert len(rig.run(3600).seen) == alerts


@pytest.mark.parametrize("levels", [{"speed_gbps": 200}, {"module_temp_c": 85}])
def test_a_slow_or_hot_link_that_counts_no_error_explains_no_timeouts(levels):
    rig = warm(interval=30, extra=COUNTERS)
    rig.set("spine0 swp1", **levels)
    rig.set(NICS[0], ack_timeouts=5)
    assert rig.run(600).seen[1:] == ["retransmissions gpu0 mlx5_0"]


def test_each_return_of_a_link_that_flaps_slowly_explains_them():
    rig = warm(interval=120, extra=COUNTERS)
    for _ in range(5):
        rig.run(480).bump("leaf0 swp1", both=True, link_downs=1)
    lose(rig, NICS[:1])
    assert rig.run(720).seen == ["link_flapping gpu0 mlx5_0"]


def test_nics_of_two_networks_are_two_alerts():
    rig = warm(extra=COUNTERS | {"infiniband": 0})
    others = [f"gpu{host} mlx5_1" for host in range(4)]
    for nic in others:
        rig.set(nic, infiniband=1)
    lose(rig)
    lose(rig, others)
    assert sorted(rig.run(300).seen) == ["retransmissions gpu0 mlx5_0", "retransmissions gpu0 mlx5_1"]
    assert all({each.port for each in alert.affected} == {alert.port} for alert in rig.alerts.values())
