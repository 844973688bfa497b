"""One part that serves several ports is one alert."""

import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import Rig, at

BY_LANE = [f"Ethernet{8 * each}" for each in range(6)]


def leaf(names, serials=(), **options):
    links = [Link(at(f"gpu{host} eth0"), at(f"leaf0 {name}"), 400) for host, name in enumerate(names)]
    devices = {f"gpu{host}": Device(f"gpu{host}", Role.HOST, "r2") for host in range(len(names))}
    rig = Rig(topology=Topology(devices | {"leaf0": Device("leaf0", Role.LEAF, "r1")}, links), **options)
    for name, serial in zip(names, serials, strict=False):
        rig.redeclare(f"leaf0 {name}", module_serial=serial)
    return rig.run(5 * rig.interval)


@pytest.mark.parametrize(
    ("names", "alerts"),
    [
        (BY_LANE, 1),
        (["Ethernet1/1", "Ethernet1/5", "Ethernet2/1"], 1),
        (["Ethernet1/1", "Ethernet2/1", "Ethernet3/1"], 1),
        (["swp1s0", "swp1s1", "swp2s0"], 1),
        (["Ethernet0", "Ethernet16", "Ethernet8"], 2),
        (["Ethernet0", "Ethernet16"], 2),
        (["swp1", "swp5", "swp6", "swp7", "swp8"], 2),
    ],
)
def test_two_neighbours_that_fail_together_share_a_part_under_any_names(names, alerts):
    rig = leaf(names)
    for name in names[:2]:
        rig.ber(f"leaf0 {name}", 1e-4)
    assert len(rig.run(40).seen) == alerts


def test_neighbours_that_begin_a_slow_sample_apart_began_together():
    rig = leaf(BY_LANE, interval=300)
    rig.ber("leaf0 Ethernet0", 1e-4)
    rig.run(300).ber("leaf0 Ethernet8", 1e-4)
    assert rig.run(1200).only.cause == "shared_component"


@pytest.mark.parametrize(("serial", "alerts"), [("MT22", 1), ("N/A", 2)])
def test_a_serial_ties_ports_however_they_are_named_and_whenever_they_fail(serial, alerts):
    rig = leaf(["a", "b", "c"], [serial, "MT99", serial])
    rig.ber("leaf0 a", 1e-4)
    rig.run(200).ber("leaf0 c", 1e-4)
    assert len(rig.run(60).seen) == alerts
    if alerts == 1:
        assert (rig.only.cause, rig.only.evidence["part"]) == (
            "shared_component",
            "the module in leaf0 a (serial MT22, rack r1)",
        )


def test_a_serial_on_more_ports_than_a_module_has_is_a_placeholder():
    rig = leaf(list("abcdefghi"), ["123456"] * 9)
    rig.ber("leaf0 a", 1e-4)
    rig.ber("leaf0 c", 1e-4)
    assert len(rig.run(40).seen) == 2


def test_a_twin_that_is_only_degrading_joins_the_alert():
    rig = leaf(BY_LANE, ["MT22", "MT22"])
    rig.ber("leaf0 Ethernet0", 1e-4)
    rig.ber("leaf0 Ethernet8", 2e-6)
    assert rig.run(200).seen == ["bad_link leaf0 Ethernet0"]
    assert rig.only.affected == (at("leaf0 Ethernet8"),)


@pytest.mark.parametrize(
    ("serials", "second_dbm", "alerts"),
    [(["MT22", "MT22"], -6, 1), ([], -3, 1), ([], -3.5, 1), ([], -6, 2), (["MT22", "MT23"], -3, 2)],
)
def test_a_laser_that_feeds_two_hosts_is_one_fault(serials, second_dbm, alerts):
    rig = leaf(BY_LANE, serials)
    for host, dbm in enumerate((-3, second_dbm)):
        rig.set(f"leaf0 {BY_LANE[host]}", tx_power_dbm=dbm)
        rig.ber(f"gpu{host} eth0", 1e-4, rx_power_dbm=dbm - 1)
    assert [alert.cause for alert in rig.run(40).alerts.values()] == ["failing_transmitter"] * alerts


def test_a_group_stays_one_alert_while_its_members_fade_and_return():
    rig = leaf(BY_LANE)
    for bad in ((0, 8, 16, 24), (0, 24), (24,), (8, 24)):
        rig.heal()
        for lane in bad:
            rig.ber(f"leaf0 Ethernet{lane}", 1e-4)
        rig.run(100)
    assert (rig.only.cause, rig.only.state) == ("shared_component", "firing")


def test_a_group_is_forgotten_with_its_alert():
    rig = leaf(BY_LANE, interval=30)
    for lane in (0, 8):
        rig.ber(f"leaf0 Ethernet{lane}", 1e-4)
    rig.run(120).heal()
    rig.run(1200).ber("leaf0 Ethernet8", 1e-4)
    assert rig.run(120).last.cause == "module_or_seating"


@pytest.mark.parametrize("serials", [["MT22", "MT22"], []])
def test_a_hot_module_with_two_ports_is_no_fault_of_the_cooling(serials):
    rig = leaf(BY_LANE[:4], serials)
    for name in BY_LANE[:2]:
        rig.set(f"leaf0 {name}", module_temp_c=76)
    assert (rig.run(40).only.cause, rig.only.affected) == ("module", (at("leaf0 Ethernet8"),))


def test_the_remedy_names_the_far_module_by_its_own_serial_and_rack():
    rig = leaf(BY_LANE, ["GOOD1"])
    rig.redeclare("gpu0 eth0", module_serial="WEAK2")
    rig.run(40).set("gpu0 eth0", tx_power_dbm=-3)
    rig.ber("leaf0 Ethernet0", 1e-4, rx_power_dbm=-4)
    assert "Replace the module in gpu0 eth0 (serial WEAK2, rack r2)." in rig.run(40).only.action
    ends = [rig.only.evidence[name] for name in ("module_serial", "rack", "peer_module_serial", "peer_rack")]
    assert ends == ["GOOD1", "r1", "WEAK2", "r2"]


def test_a_cable_with_one_serial_at_both_ends_has_no_connector_to_clean():
    rig = leaf(BY_LANE, ["AOC7"])
    rig.redeclare("gpu0 eth0", module_serial="AOC7")
    rig.run(40).ber("leaf0 Ethernet0", 1e-4, rx_power_dbm=-4)
    assert rig.run(40).only.action.startswith("Replace the cable between leaf0 Ethernet0 and gpu0 eth0 (serial AOC7)")


@pytest.mark.parametrize(("apart_s", "alerts"), [(40, 1), (120, 2)])
def test_neighbours_that_go_bad_minutes_apart_share_no_part(apart_s, alerts):
    rig = leaf(BY_LANE)
    rig.ber("leaf0 Ethernet0", 1e-4)
    rig.run(apart_s).ber("leaf0 Ethernet8", 1e-4)
    assert len(rig.run(60).seen) == alerts


def test_a_cable_that_could_belong_to_a_group_at_either_end_joins_only_the_larger():
    rig = Rig()
    for port in ("leaf0 swp1", "leaf0 swp2", "leaf0 swp3", "leaf1 swp1"):
        rig.ber(port, 1e-4)
    assert rig.run(200).seen == ["bad_link leaf0 swp1", "bad_link leaf1 swp1"]
    assert [alert.cause for alert in rig.alerts.values()] == ["shared_component", "module_or_seating"]
