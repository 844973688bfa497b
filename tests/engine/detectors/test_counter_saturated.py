import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import Rig, at


@pytest.mark.parametrize(("width", "alerts"), [((8, True), 1), ((), 1), ((64, False), 0)])
def test_a_counter_that_rests_at_its_top_is_reported_unless_it_is_known_to_be_wider(width, alerts):
    rig = Rig()
    rig.widths["link_downs"] = width
    rig.bump("gpu0 mlx5_0", link_downs=255)
    assert rig.run(100).seen == ["counter_saturated gpu0 mlx5_0"] * alerts


@pytest.mark.parametrize("without", [(), ("fec_uncorrectable_codewords",)])
def test_a_saturated_counter_does_not_resolve_the_alert_that_it_raised(without):
    rig = Rig(without=without)
    rig.widths["crc_errors"] = (16, True)
    rig.set("leaf0 swp1", crc_errors=100)
    bad_link = rig.run(100).only
    rig.heal()
    rig.totals["leaf0", "swp1"]["crc_errors"] = 65_535
    rig.run(900)
    assert (rig.alerts[bad_link.id].state, rig.alerts[bad_link.id].stale) == ("firing", True)
    rig.totals["leaf0", "swp1"]["crc_errors"] = 0
    assert {alert.state for alert in rig.run(400).alerts.values()} == {"resolved"}


def test_saturated_counters_all_over_the_fabric_are_one_chore():
    rig = Rig()
    for host in range(4):
        rig.bump(f"gpu{host} mlx5_0", link_downs=255)
    assert rig.run(100).seen == ["counter_saturated gpu0 mlx5_0"]
    assert len(rig.only.affected) == 3


def test_a_few_saturated_counters_on_different_devices_are_each_named():
    rig = Rig()
    for host in range(3):
        rig.bump(f"gpu{host} mlx5_0", link_downs=255)
    assert len(rig.run(100).seen) == 3


@pytest.mark.parametrize(("stuck", "alerts"), [(7, 7), (8, 1)])
def test_many_saturated_counters_of_a_large_switch_are_one_chore_though_they_are_not_the_most(stuck, alerts):
    links = [Link(at(f"leaf0 swp{port}"), at(f"spine0 swp{port}"), 400) for port in range(20)]
    rig = Rig(topology=Topology({"leaf0": Device("leaf0", Role.LEAF), "spine0": Device("spine0", Role.SPINE)}, links))
    for port in range(stuck):
        rig.bump(f"leaf0 swp{port}", link_downs=255)
    assert len(rig.run(60).seen) == alerts


def test_the_alert_resolves_a_minute_after_the_counter_is_cleared():
    rig = Rig()
    rig.bump("gpu0 mlx5_0", link_downs=255)
    rig.run(60).totals["gpu0", "mlx5_0"]["link_downs"] = 0
    assert rig.run(50).only.state == "firing"
    assert rig.run(40).only.state == "resolved"
