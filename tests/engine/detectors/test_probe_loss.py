import numpy as np
import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import at, warm

pytestmark = pytest.mark.slow

PEERS = ("gpu0 mlx5_0", "gpu1 mlx5_0", "gpu3 mlx5_0")
BAD = "gpu2 mlx5_0"


def probing(**options):
    return warm(extra={"probes_sent": 3, "probes_lost": 0, "rtt_us": 20}, **options)


def drop(rig, share, port=BAD):
    """Each pair of which `port` is one loses that share, as seen from both ends."""
    for each in (BAD, *PEERS):
        rig.set(each, probes_lost=share * (3 if each == port else 1))


@pytest.mark.parametrize("interval", [1, 10, 300])
@pytest.mark.parametrize(("share", "severity"), [(1, "critical"), (0.1, "warning")])
def test_a_silent_drop_is_one_alert_at_the_port_and_not_at_its_peers(interval, share, severity):
    rig = probing(interval=interval)
    drop(rig, share)
    assert rig.run(max(100, 8 * interval)).seen == [f"probe_loss {BAD}"]
    assert rig.only.severity == severity
    assert sorted(map(str, rig.only.affected)) == list(PEERS)
    assert rig.only.evidence["lost_share"] == pytest.approx(share, rel=0.2)
    assert "leaf0 swp3" in rig.only.action


def test_a_trickle_and_a_short_burst_are_no_fault():
    rig = probing()
    drop(rig, 1)
    rig.run(30).heal()
    rig.run(200)
    drop(rig, 0.005)
    assert rig.run(900).seen == []


def test_it_resolves_and_leaves_no_blame_on_a_peer_that_goes_on_losing_a_few():
    rig = probing()
    drop(rig, 1)
    rig.run(300).heal()
    rig.set(PEERS[0], probes_lost=0.015)
    assert rig.run(600).seen == [f"probe_loss {BAD}"]
    assert rig.only.resolved_at


def test_its_peers_are_not_blamed_when_the_bad_ports_agent_stops():
    rig = probing()
    drop(rig, 1)
    rig.run(300).heal()
    rig.silent.add("gpu2")
    assert rig.run(600).seen == [f"probe_loss {BAD}", "device_silent gpu2"]
    assert not any(alert.resolved_at for alert in rig.alerts.values())


def test_a_worse_port_does_not_resolve_the_alert_of_one_that_still_loses():
    rig = probing()
    drop(rig, 0.1)
    rig.run(200).set("gpu1 mlx5_1", probes_lost=3)
    assert rig.run(900).seen == [f"probe_loss {BAD}", "probe_loss gpu1 mlx5_1"]
    assert not any(alert.resolved_at for alert in rig.alerts.values())


def test_ports_that_lose_alike_are_one_alert_that_names_their_switch():
    rig = probing()
    for port in (BAD, *PEERS):
        rig.set(port, probes_lost=0.5)
    assert "leaf0, to which they are all cabled" in rig.run(200).only.action
    assert "3 more ports" in rig.only.summary


def test_random_loss_on_a_shared_path_stays_one_alert():
    rig, random = probing(), np.random.default_rng(1)
    for _ in range(120):
        for port in (BAD, *PEERS):
            rig.bump(port, probes_lost=random.binomial(30, 0.04))
        rig.run(10)
    assert (rig.only.kind, rig.only.resolved_at) == ("probe_loss", None)


def test_it_explains_the_delay_at_its_port():
    rig = probing()
    drop(rig, 0.5)
    rig.set(BAD, rtt_us=900)
    assert rig.run(300).seen == [f"probe_loss {BAD}"]


@pytest.mark.parametrize("port", [BAD, "leaf0 swp3", "leaf0 swp11"])
def test_a_bad_link_on_its_cable_or_between_switches_explains_it(port):
    rig = probing()
    drop(rig, 0.2)
    rig.ber(port, 3e-4, crc_errors=50, fec_uncorrectable_codewords=50)
    assert rig.run(1200).seen == [f"bad_link {port}"]


def test_a_storm_explains_it():
    rig = probing()
    drop(rig, 0.5)
    rig.storm("gpu1 mlx5_1")
    assert rig.run(300).seen == ["pause_storm gpu1 mlx5_1"]


def test_a_dead_switch_explains_it():
    rig = probing()
    drop(rig, 0.5)
    rig.silent.add("spine0")
    for port in ("leaf0 swp11", "leaf0 swp12", "leaf1 swp11", "leaf1 swp12"):
        rig.set(port, oper_up=0)
    assert rig.run(300).seen == ["device_down spine0"]


def test_a_bad_link_at_another_host_does_not_hide_it():
    rig = probing()
    drop(rig, 0.2)
    rig.ber("gpu0 mlx5_1", 3e-4, crc_errors=50, fec_uncorrectable_codewords=50)
    assert rig.run(300).seen == ["bad_link gpu0 mlx5_1", f"probe_loss {BAD}"]


@pytest.mark.parametrize(("interval", "samples"), [(10, 6), (60, 5)])
def test_loss_must_last_both_a_minute_and_several_samples(interval, samples):
    rig = probing(interval=interval)
    drop(rig, 1)
    assert rig.run((samples - 1) * interval).seen == []
    assert rig.run(interval).seen == [f"probe_loss {BAD}"]


@pytest.mark.parametrize(
    ("share", "severities"), [(0.01, []), (0.04, ["warning"]), (0.3, ["warning"]), (0.7, ["critical"])]
)
def test_loss_is_graded_by_its_share_of_the_probes(share, severities):
    rig = probing(interval=60)
    rig.set(BAD, probes_sent=30, probes_lost=30 * share)
    assert [each.severity for each in rig.run(360).alerts.values()] == severities


@pytest.mark.parametrize(("lost_per_s", "alerts"), [(0.05, 0), (0.1, 1)])
def test_a_high_share_of_few_probes_needs_enough_losses_within_a_few_minutes(lost_per_s, alerts):
    rig = probing()
    rig.set(BAD, probes_sent=1, probes_lost=lost_per_s)
    assert len(rig.run(320).seen) == alerts


@pytest.mark.parametrize(("apart_s", "alerts"), [(90, 1), (180, 0)])
def test_bursts_add_up_only_if_they_come_close_together(apart_s, alerts):
    rig = probing(interval=30)
    for _ in range(5):
        rig.bump(BAD, probes_lost=60)
        rig.run(apart_s)
    assert len(rig.seen) == alerts


@pytest.mark.parametrize(("lost_per_s", "is_named"), [(0.5, False), (0.8, True)])
def test_a_second_port_shares_the_blame_only_if_it_loses_nearly_as_many(lost_per_s, is_named):
    rig = probing(interval=60)
    rig.set(BAD, probes_lost=1)
    rig.set(PEERS[0], probes_lost=lost_per_s)
    assert ("1 more port about as many" in rig.run(360).only.summary) == is_named


@pytest.mark.parametrize(("times_worse", "alerts"), [(2, 1), (5, 2)])
def test_an_alert_stays_put_until_another_port_is_far_worse(times_worse, alerts):
    rig = probing(interval=60)
    rig.set(BAD, probes_lost=0.5)
    rig.run(360).set(PEERS[1], probes_lost=0.5 * times_worse)
    assert len(rig.run(600).seen) == alerts


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_a_loss_on_another_rail_is_a_fault_of_its_own(share):
    rig = probing()
    drop(rig, 1)
    for host in range(4):
        rig.set(f"gpu{host} mlx5_1", probes_lost=share * (3 if host == 1 else 1))
    assert sorted(rig.run(900).seen) == ["probe_loss gpu1 mlx5_1", f"probe_loss {BAD}"]
    for alert in rig.alerts.values():
        assert [each.port for each in alert.affected] == [alert.port] * 3 and alert.state == "firing"


def long_rail():
    links = [Link(at(f"gpu{host} mlx5_0"), at(f"leaf0 swp{host + 1}"), 400) for host in range(12)]
    devices = [Device("leaf0", Role.LEAF), *(Device(f"gpu{host}", Role.HOST) for host in range(12))]
    return Topology({each.name: each for each in devices}, links)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_second_loss_on_one_rail_that_no_peer_would_have_is_a_fault_of_its_own(share):
    rig = probing(topology=long_rail())
    for bad, lost in ((2, 3), (8, 3 * share)):
        for host in range(bad - 2, bad + 3):
            rig.set(f"gpu{host} mlx5_0", probes_lost=lost if host == bad else lost / 4)
    assert sorted(rig.run(600).seen) == [f"probe_loss {BAD}", "probe_loss gpu8 mlx5_0"]
    for alert in rig.alerts.values():
        assert [abs(int(each.device[3:]) - int(alert.device[3:])) <= 2 for each in alert.affected] == [True] * 4


def test_a_port_that_has_ceased_to_be_a_peer_is_not_blamed():
    rig = probing(topology=long_rail())
    for host in range(5):
        rig.set(f"gpu{host} mlx5_0", probes_lost=3 if host == 2 else 0.75)
    rig.run(300).set("gpu4 mlx5_0", probes_lost=0)
    rig.set("gpu5 mlx5_0", probes_lost=0.75)
    assert rig.run(600).seen == [f"probe_loss {BAD}"]


def test_a_host_that_loses_on_every_rail_is_one_alert():
    rig = probing()
    for host, nic in np.ndindex(4, 2):
        rig.set(f"gpu{host} mlx5_{nic}", probes_lost=3 if host == 2 else 1)
    assert rig.run(300).seen == [f"probe_loss {BAD}"]


@pytest.mark.parametrize("seed", [0, 3, 5])
def test_random_loss_on_a_path_that_the_rails_share_stays_one_alert(seed):
    rig, random = probing(), np.random.default_rng(seed)
    for _ in range(60):
        for host, nic in np.ndindex(4, 2):
            rig.bump(f"gpu{host} mlx5_{nic}", probes_lost=random.binomial(30, 0.04))
        rig.run(10)
    assert (rig.only.kind, rig.only.resolved_at) == ("probe_loss", None)
