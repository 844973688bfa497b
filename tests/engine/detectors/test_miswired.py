from dataclasses import replace

import pytest

from collector.model.samples import Endpoint
from tests.rig import Rig, at, two_tiers


def plug(rig, one, other):
    rig.redeclare(one, neighbor=at(other))
    rig.redeclare(other, neighbor=at(one))


def test_two_swapped_cables_are_one_alert_that_says_what_to_swap_and_ends_with_the_repair():
    topology = two_tiers()
    topology.devices.update({f"leaf{rail}": replace(topology.devices[f"leaf{rail}"], rail=rail) for rail in (0, 1)})
    rig = Rig(topology=topology, neighbors=True)
    plug(rig, "gpu0 mlx5_0", "leaf1 swp1")
    plug(rig, "gpu0 mlx5_1", "leaf0 swp1")
    assert rig.run(60).seen == ["miswired gpu0 mlx5_0"]
    assert rig.only.action == "Swap the cables at gpu0 ports mlx5_0 and mlx5_1."
    assert "wrong rail" in rig.only.summary
    plug(rig, "gpu0 mlx5_0", "leaf0 swp1")
    plug(rig, "gpu0 mlx5_1", "leaf1 swp1")
    assert rig.run(40).only.state == "firing"
    assert rig.run(60).only.state == "resolved"


def test_other_spellings_of_the_planned_peer_are_not_miswiring():
    rig = Rig(neighbors=True)
    rig.redeclare("leaf0 swp1", neighbor=Endpoint("GPU0.east.example", "mlx5_0"))
    rig.redeclare("leaf0 swp2", neighbor=Endpoint("gpu1", "ens1f0np0"))
    rig.redeclare("gpu2 mlx5_0", neighbor=Endpoint("leaf0", "SWP3"))
    assert rig.run(60).seen == []


def test_without_a_plan_nothing_is_miswired():
    rig = Rig(neighbors=True, plan=False)
    plug(rig, "gpu0 mlx5_0", "leaf1 swp1")
    plug(rig, "gpu0 mlx5_1", "leaf0 swp1")
    assert rig.run(60).seen == []


@pytest.mark.parametrize("seen", ["swp9", "swp2s1"])
def test_another_port_of_the_planned_switch_is_miswiring_though_the_switch_does_not_report(seen):
    rig = Rig(neighbors=True)
    rig.silent = {"leaf0", "leaf1", "spine0", "spine1"}
    rig.redeclare("gpu1 mlx5_0", neighbor=Endpoint("leaf0", seen))
    assert rig.run(60).seen == ["miswired gpu1 mlx5_0"]


@pytest.mark.parametrize(("cables", "names_every_move"), [(4, True), (8, False)])
def test_the_remedy_spells_out_the_moves_of_a_small_tangle_but_not_all_of_a_large_one(cables, names_every_move):
    rig = Rig(neighbors=True)
    links = rig.topology.links[:cables]
    for link, following in zip(links, [*links[1:], links[0]], strict=True):
        plug(rig, str(link.a), str(following.b))
    action = rig.run(60).only.action
    assert action.startswith("Move the cable from ")
    assert all(f" to {link.b}" in action for link in links) == names_every_move
    assert ("more, which are among the affected" not in action) == names_every_move
