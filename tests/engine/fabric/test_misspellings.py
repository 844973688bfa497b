import re
from dataclasses import replace

import pytest

from collector.engine import Engine
from collector.model.samples import Endpoint
from collector.topology.graph import Device, Link, Topology
from tests.engine.detectors.test_miswired import plug
from tests.rig import Rig, at, two_tiers

with_and_without_lldp = pytest.mark.parametrize("lldp", [True, False])


def rewritten(pattern, replacement, topology=None):
    """The plan, with that change made to each `device port` in it."""
    topology = topology or two_tiers()
    ends = {end: at(re.sub(pattern, replacement, str(end))) for link in topology.links for end in (link.a, link.b)}
    devices = {new.device: replace(topology.devices[old.device], name=new.device) for old, new in ends.items()}
    return Topology(devices, [replace(link, a=ends[link.a], b=ends[link.b]) for link in topology.links])


def with_spare(fabric, host):
    links = [Link(at(f"{host} mlx5_{nic}"), at(f"leaf{nic} swp9"), 400) for nic in (0, 1)]
    return Topology(fabric.devices | {host: Device(host)}, [*fabric.links, *links])


def planned_as(plan, lldp, **options):
    rig = Rig(neighbors=lldp, plan=False, **options)
    rig.engine = Engine(rig.detectors, plan)
    return rig


SLIPS = [
    ("leaf1 ", "leaf01 ", "leaf01", "leaf1"),
    ("leaf1 swp2", "leaf01 swp2", "leaf01", "leaf1"),
    ("leaf1 ", "laef1 ", "laef1", "leaf1"),
    ("leaf1 ", "leaf11 ", "leaf11", "leaf1"),
    ("spine0 swp3", "spin0 swp3", "spin0", "spine0"),
    ("gpu2 ", "gpu-2 ", "gpu-2", "gpu2"),
    ("gpu2 mlx5_1", "gpy2 mlx5_1", "gpy2", "gpu2"),
    (r"^([a-z]+)(\d) ", r"\g<1>00\2 ", "gpu000", "gpu0"),
    ("leaf1 swp", "leaf1 Ethernet1/", "leaf1 Ethernet1/1", "leaf1 swp1"),
    ("swp", "port", "leaf0 port1", "leaf0 swp1"),
    ("leaf0 swp3", "leaf0 spw3", "leaf0 spw3", "leaf0 swp3"),
    ("gpu2 mlx5_1", "gpu2 mxl5_1", "gpu2 mxl5_1", "gpu2 mlx5_1"),
    ("gpu2 mlx5_1", "gpu2 mlx5_11", "gpu2 mlx5_11", "gpu2 mlx5_1"),
    ("leaf1 swp2", "leaf1 swp22", "leaf1 swp22", "leaf1 swp2"),
    ("mlx5_", "nic", "gpu0 nic0", "gpu0 mlx5_0"),
    ("leaf1 swp", "leaf01 port", "leaf01", "leaf1"),
]


@pytest.mark.slow
@with_and_without_lldp
@pytest.mark.parametrize(("pattern", "replacement", "written", "meant"), SLIPS)
def test_a_slip_in_the_plan_is_one_warning_that_ends_when_it_is_mended(lldp, pattern, replacement, written, meant):
    rig = planned_as(rewritten(pattern, replacement), lldp).run(150)
    alert = rig.only
    assert (alert.kind, alert.cause, alert.severity, alert.port) == ("miswired", "plan_error", "warning", None)
    assert alert.action.startswith(f"Correct the plan and reload it: change {written} to {meant}")
    assert not (alert.drain or {}).get("hosts")
    rig.engine.diagnoser.set_topology(two_tiers())
    assert rig.run(90).only.state == "resolved"


def test_the_warning_outlasts_a_reload_that_does_not_mend_it():
    plan = rewritten("leaf1 ", "leaf01 ")
    rig = planned_as(plan, lldp=True).run(60)
    rig.engine.diagnoser.set_topology(plan)
    assert rig.run(200).only.state == "firing"


def test_neighbours_show_the_meant_switch_though_it_does_not_report_and_its_name_is_unlike():
    rig = planned_as(rewritten("leaf1 ", "tor-b "), lldp=True)
    rig.silent = {"leaf0", "leaf1", "spine0", "spine1"}
    assert "change tor-b to leaf1." in rig.run(60).only.action


def test_neighbours_show_the_meant_ports_where_their_numbers_differ():
    rig = planned_as(rewritten(r"leaf1 swp(\d+)", lambda port: f"leaf1 Ethernet{8 * int(port[1])}"), lldp=True)
    assert "change leaf1 Ethernet8 to leaf1 swp1, " in rig.run(60).only.action


@pytest.mark.parametrize("slip", [("leaf1 ", "leaf01 "), ("leaf1 swp", "leaf1 port")])
def test_a_true_swap_on_the_misspelt_switch_is_told_too(slip):
    rig = planned_as(rewritten(*slip), lldp=True)
    plug(rig, "gpu0 mlx5_1", "leaf1 swp2")
    plug(rig, "gpu1 mlx5_1", "leaf1 swp1")
    assert sorted(rig.run(90).seen) == ["miswired gpu0 mlx5_1", "miswired leaf1"]


@with_and_without_lldp
def test_the_death_of_the_misspelt_switch_is_told_under_its_real_name(lldp):
    rig = planned_as(rewritten("leaf1 ", "leaf01 "), lldp).run(90)
    rig.silent = {"leaf1"}
    for end in [end for end in rig.peers if end.device == "leaf1"]:
        rig.both(str(end), oper_up=0, rx_bytes=0, tx_bytes=0)
    assert rig.run(120).seen == ["miswired leaf1", "device_down leaf1"]


@with_and_without_lldp
def test_an_absent_host_is_not_taken_for_an_unplanned_one_with_a_like_name(lldp):
    fabric = rewritten("gpu3 ", "gpu03 ")
    rig = planned_as(fabric, lldp, topology=with_spare(fabric, "gpu3"))
    rig.silent = {"gpu03"}
    for leaf in ("leaf0", "leaf1"):
        rig.set(f"{leaf} swp4", oper_up=0, rx_bytes=0, tx_bytes=0)
        rig.redeclare(f"{leaf} swp4", neighbor=None)
    rig.run(150)
    assert {alert.kind for alert in rig.alerts.values()} == {"link_down"}
    assert all("gpu03" in alert.summary for alert in rig.alerts.values())


def test_a_host_without_an_agent_is_not_taken_for_the_next_of_its_series():
    fabric = two_tiers()
    rig = planned_as(fabric, False, topology=with_spare(fabric, "gpu4"))
    rig.silent = {"gpu3"}
    assert rig.run(150).seen == []


def test_a_name_that_turns_out_to_be_real_is_no_slip():
    fabric = two_tiers()
    real = Link(at("gpu01 mlx5_7"), at("leaf0 swp9"), 400)
    plan = Topology(fabric.devices | {"gpu01": Device("gpu01")}, [*fabric.links, real])
    rig = planned_as(plan, False, topology=plan)
    rig.silent = {"gpu01"}
    rig.ports[at("gpu1 mlx5_7")] = rig.ports[real.a]
    for rates in (rig.rates, rig._healthy):
        rates[at("gpu1 mlx5_7")] = dict(rates[real.a])
    rig.run(10).silent = set()
    assert rig.run(150).seen == []
    graph = rig.engine.diagnoser.stage.fabric
    assert graph.endpoint(graph.peer[graph.row("leaf0", "swp9")]) == real.a


def test_one_cable_to_a_stranger_is_a_miswire():
    rig = Rig(neighbors=True)
    rig.silent = {"gpu3"}
    rig.redeclare("leaf0 swp4", neighbor=Endpoint("laptop", "mlx5_0"))
    rig.redeclare("leaf1 swp4", neighbor=None)
    assert rig.run(60).seen == ["miswired leaf0 swp4"]
