"""Plans, neighbour reports and agents that call one thing by different names, in every order of arrival."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric
from collector.model.samples import Declaration, Endpoint, Port
from collector.topology.graph import Device, Link, Topology
from tests.rig import at

GUID, ADAPTER_A, ADAPTER_B = "0x0002c90300a1b2c3", "0x0002c903000000a0", "0x0002c903000000b0"


def plan(*cables, **aliases):
    links = [Link(at(a), at(b), 400) for a, b in cables]
    names = dict.fromkeys(end.device for link in links for end in (link.a, link.b))
    return Topology({name: Device(name, aliases=aliases.get(name, ())) for name in names}, links)


def agent(name, *ports, aliases=()):
    return Declaration(name, ports, (), aliases=aliases)


def apply(fabric, step):
    if isinstance(step, Topology):
        fabric.set_plan(step)
    else:
        fabric.declare(step)


def in_every_order(*steps):
    for order in permutations(steps):
        for refreshes in (False, True):
            fabric = Fabric()
            for step in order:
                apply(fabric, step)
                if refreshes:
                    fabric.refresh(thorough=False)
            fabric.refresh(thorough=True)
            yield fabric


def cables(fabric, peers):
    rows = np.flatnonzero(peers != NONE)
    return {" - ".join(sorted(str(fabric.endpoint(end)) for end in (row, peers[row]))) for row in rows}


def devices(fabric):
    return {node.name: len(node.ports) for node in fabric.nodes.values()}


def test_a_switch_known_by_guid_and_number_is_shown_by_name_and_cage():
    for fabric in in_every_order(
        plan(("gpu1 mlx5_0", f"{GUID} 3")),
        agent("gpu1", Port("mlx5_0", at("0002:C903:00A1:B2C3 3"))),
        agent("leaf1", Port("2/1", aliases=("3",)), aliases=("2c90300a1b2c3",)),
    ):
        assert devices(fabric) == {"gpu1": 1, "leaf1": 1}
        assert cables(fabric, fabric.planned) == cables(fabric, fabric.observed) == {"gpu1 mlx5_0 - leaf1 2/1"}
        assert fabric.row(GUID, "3") == fabric.row("LEAF1", "2/1") is not None
        assert fabric.planned_gbps[fabric.row("leaf1", "2/1")] == 400
        assert fabric.names().find(GUID) is fabric.node("leaf1")


@pytest.mark.parametrize("agents", [[], [agent(GUID, Port("3"))]])
def test_the_plan_can_supply_the_alias(agents):
    for fabric in in_every_order(
        plan(("gpu1 mlx5_0", "leaf1 3"), leaf1=(GUID,)), agent("gpu1", Port("mlx5_0", at(f"{GUID} 3"))), *agents
    ):
        assert len(fabric.nodes) == 2 and fabric.node(GUID) is fabric.node("leaf1")
        assert cables(fabric, fabric.planned) == cables(fabric, fabric.observed) != set()


def test_lldp_may_use_a_switchs_port_alias_and_a_hosts_netdev():
    for fabric in in_every_order(
        agent("gpu1", Port("mlx5_0", at("leaf1 etp2"), aliases=("ens1f0",))),
        agent("leaf1", Port("Ethernet8", at("gpu1 ens1f0"), aliases=("etp2",))),
    ):
        assert devices(fabric) == {"gpu1": 1, "leaf1": 1}
        assert cables(fabric, fabric.observed) == {"gpu1 mlx5_0 - leaf1 Ethernet8"}


def test_adapters_that_the_plan_lists_by_guid_join_their_host():
    ports = Port("mlx5_0", aliases=(f"{ADAPTER_A}/1",)), Port("mlx5_1", aliases=("2c903000000b0/1",))
    for fabric in in_every_order(
        plan((f"{ADAPTER_A} 1", "leaf1 1"), (f"{ADAPTER_B} 1", "leaf2 1")),
        agent("gpu1", *ports, aliases=(ADAPTER_A, ADAPTER_B)),
    ):
        assert cables(fabric, fabric.planned) == {"gpu1 mlx5_0 - leaf1 1", "gpu1 mlx5_1 - leaf2 1"}
        assert devices(fabric) == {"gpu1": 2, "leaf1": 1, "leaf2": 1}


def test_a_ports_name_outranks_anothers_alias():
    for fabric in in_every_order(
        plan(("leaf1 Ethernet1", "gpu1 eth0"), ("leaf1 etp2", "gpu2 eth0")),
        agent("leaf1", Port("Ethernet0", aliases=("Ethernet1",)), Port("Ethernet1", aliases=("etp2",))),
    ):
        assert cables(fabric, fabric.planned) == {"gpu1 eth0 - leaf1 Ethernet1", "gpu2 eth0 - leaf1 etp2"}


def test_an_alias_takes_nothing_from_a_device_that_reports():
    for fabric in in_every_order(
        plan(("leaf1 swp1", "spine1 swp1")),
        agent("spine1", Port("swp1", at("leaf1 swp1"))),
        agent("leaf1", Port("swp1")),
        agent("thief", Port("swp1"), aliases=("leaf1",)),
    ):
        assert cables(fabric, fabric.planned) == cables(fabric, fabric.observed) == {"leaf1 swp1 - spine1 swp1"}
        assert fabric.node("LEAF1").name == "leaf1" and not fabric.node("thief").planned


def test_a_guid_stays_with_the_first_device_until_that_gives_it_up():
    fabric = Fabric()
    fabric.set_plan(plan((f"{GUID} 1", "leaf1 1")))
    for name, aliases, holder in (("gpu1", (GUID,), "gpu1"), ("gpu2", (GUID,), "gpu1"), ("gpu1", (), "gpu2")):
        fabric.declare(agent(name, Port("1"), aliases=aliases))
        fabric.refresh(thorough=True)
        assert fabric.node(GUID).name == holder
        assert cables(fabric, fabric.planned) == {f"{holder} 1 - leaf1 1"}


def test_a_short_name_with_a_known_domain_leaves_its_namesake_alone():
    for fabric in in_every_order(
        plan(("gpu1.west.example eth0", "leaf1 swp1")),
        agent("leaf1", Port("swp1", at("gpu1.west.example eth0"))),
        agent("gpu1", Port("eth0"), aliases=("gpu1.east.example",)),
    ):
        expected = {"gpu1.west.example eth0 - leaf1 swp1"}
        assert cables(fabric, fabric.planned) == cables(fabric, fabric.observed) == expected


names = st.sampled_from(["a", "a.east", "a.west", "b", GUID, ADAPTER_A])
port_names = st.sampled_from(["1", "2", "eth0"])
ends = st.builds(Endpoint, names, port_names)
ports = st.builds(
    lambda name, neighbor, aliases: Port(name, neighbor, aliases=tuple(aliases)),
    port_names,
    st.none() | ends,
    st.lists(port_names, max_size=2),
)
agents = st.builds(
    lambda name, ports, aliases: agent(name, *ports, aliases=tuple(aliases)),
    names,
    st.lists(ports, max_size=3, unique_by=lambda port: port.name),
    st.lists(names, max_size=2),
)
plans = st.builds(
    lambda ends, aliases: plan(*zip(map(str, ends[::2]), map(str, ends[1::2]), strict=False), b=tuple(aliases)),
    st.lists(ends, max_size=8, unique=True),
    st.lists(names, max_size=1),
)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.tuples(agents | plans | names, st.booleans()), max_size=8))
def test_no_tangle_of_names_loses_a_cable_or_a_reporting_device(steps):
    fabric, planned, reporting = Fabric(), 0, {}
    for step, refreshes in steps:
        if isinstance(step, str):
            if reporting.pop(step, None):
                fabric.retire(fabric.node(step))
        else:
            apply(fabric, step)
            planned = len(step.links) if isinstance(step, Topology) else planned
            reporting |= {step.device: step} if isinstance(step, Declaration) else {}
        if refreshes:
            fabric.refresh(thorough=True)
        rows = np.flatnonzero(fabric.planned != NONE)
        assert len(rows) == 2 * planned and (fabric.planned[fabric.planned[rows]] == rows).all()
        assert all(fabric.node(name).declaration is each for name, each in reporting.items())
        assert all(row in fabric.node_of(row).ports.values() for row in [*rows, *fabric.seen[fabric.seen != NONE]])
