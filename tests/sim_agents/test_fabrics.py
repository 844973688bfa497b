from collections import Counter

import pytest

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.topology.designs import plan_fabric
from sim_agents.fabrics import EXAMPLES, build_fabric


@pytest.mark.parametrize("name", [*EXAMPLES.split(", "), "three-tier-128-8to1", "two-site-128", "rail-2048-4to1"])
def test_no_port_has_two_cables(name):
    topology = build_fabric(name).topology
    ends = [end for link in topology.links for end in (link.a, link.b)]
    assert len(set(ends)) == len(ends)
    assert {end.device for end in ends} == set(topology.devices)


@pytest.mark.parametrize(
    ("name", "plan"),
    [("rail-512", ("rail", 512)), ("fat-tree-512", ("fat-tree", 512)), ("rail-512-8to1", ("rail", 512, 72, 8, 2))],
)
def test_a_built_fabric_has_the_planned_size(name, plan):
    topology, planned = build_fabric(name).topology, plan_fabric(*plan)
    roles = Counter(device.role for device in topology.devices.values())
    assert (roles[Role.LEAF], roles[Role.SPINE], len(topology.links)) == (planned.leaves, planned.spines, planned.links)


@pytest.mark.parametrize(("design", "gpus"), [("fat-tree", 4096), ("rail", 16384)])
def test_a_large_fabric_has_the_planned_three_tiers(design, gpus):
    topology, planned = build_fabric(f"{design}-{gpus}").topology, plan_fabric(design, gpus)
    roles = Counter(device.role for device in topology.devices.values())
    assert (roles[Role.LEAF], roles[Role.SPINE], roles[Role.CORE]) == (planned.leaves, planned.spines, planned.cores)
    cables = Counter(end.device for link in topology.links for end in (link.a, link.b))
    assert set(cables.values()) == {8, 64}


def test_an_nvl72_gpu_has_nine_times_the_bandwidth_inside_its_rack():
    gbps = Counter()
    for link in build_fabric("nvl72-144").topology.links:
        gbps[link.domain] += link.speed_gbps * (link.a.device == "gpu001")
    assert gbps[Domain.SCALE_UP] == 9 * gbps[Domain.SCALE_OUT] > 0


def test_only_the_links_between_sites_are_long():
    links = build_fabric("two-site-512").topology.links
    assert {(link.domain, link.length_m > 1000) for link in links} == {("scale_out", False), ("scale_across", True)}


@pytest.mark.parametrize(("name", "reason"), [("torus", "examples: small"), ("rail-500", "128, 256, 512")])
def test_an_unknown_fabric_is_refused_with_the_choices(name, reason):
    with pytest.raises(InputError, match=reason):
        build_fabric(name)
