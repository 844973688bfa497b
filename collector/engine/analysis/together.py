"""Which links or devices failed together, and so have one cause."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from collector.engine.analysis.fault import connected, grouped
from collector.engine.analysis.link_faults import ends
from collector.engine.analysis.modules import same_module
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, Node
from collector.engine.fabric.scene import Scene
from collector.model.wording import some_of
from collector.topology.names import natural_order

_Item = TypeVar("_Item")

SEVERAL = 3  # two faults at once can be chance
CLOCKS_APART_S = 30.0  # two devices see one event up to an interval apart, and their clocks add this much


def coinciding(items: Iterable[_Item], time_of: Callable[[_Item], float], within_s: float) -> list[list[_Item]]:
    """Groups in which each item comes within that long of the one before."""
    groups: list[list[_Item]] = []
    for item in sorted(items, key=time_of):
        if not groups or time_of(item) - time_of(groups[-1][-1]) > within_s:
            groups.append([])
        groups[-1].append(item)
    return groups


def neighbourhood(scene: Scene, device: int) -> list[Hashable]:
    """What a device shares with those that lose power when it does: its rack, or else a host's switches."""
    fabric, node = scene.fabric, scene.fabric.nodes[device]
    if node.rack:
        return [device, node.rack]
    return [device, *(fabric.neighbours(device) if fabric.role[device] == HOST else ())]


def common_neighbour(scene: Scene, rows: list[int]) -> str | None:
    """The device to which all of these ports are cabled."""
    peers = scene.fabric.peer[rows]
    is_one = (peers != NONE).all() and len(set(scene.fabric.owner[peers].tolist())) == 1
    return scene.fabric.node_of(peers[0]).name if is_one else None


def is_loose(scene: Scene, row: int) -> bool:
    """Its far end may be any port that reports: none is known, or only a name that its device does not use."""
    fabric, peer = scene.fabric, scene.peer(row)
    return peer == NONE or bool(fabric.position[peer] == NONE and fabric.monitored[fabric.owner[peer]])


def links_of(scene: Scene, node: Node) -> int:
    """How many of a device's links are in use, by the word of either end."""
    rows, was_up, admin_up = node.rows, scene.last("was_up"), scene.last("admin_up")
    peers = scene.fabric.peer[rows]
    far_was_up, far_is_shut = (peers != NONE) & (was_up[peers] == 1), (peers != NONE) & (admin_up[peers] == 0)
    return int((((was_up[rows] == 1) | far_was_up) & (admin_up[rows] != 0) & ~far_is_shut).sum())


class Cables(NamedTuple):
    """Cables with one cause. `rows` has one end of each, those on `device` first."""

    rows: list[int]
    device: Node  # the one with the most of them
    on_device: int

    @property
    def is_one_cable_seen_twice(self) -> bool:
        return len(self.rows) == 2 and self.on_device == 1

    def port_names(self, scene: Scene, most: int = 8) -> str:
        return some_of([scene.fabric.port_names[row] for row in self.rows[: self.on_device]], most)


def by_cause(scene: Scene, moments: Mapping[int, tuple[float, ...]], alerted: Mapping[int, str]) -> list[Cables]:
    """`moments` has one end of each cable, with the times at which it failed. Cables that share an alert stay one."""
    ties: dict[int, list[Hashable]] = {
        row: [row, *(alerted[end] for end in ends(scene, [row]) if end in alerted)] for row in moments
    }
    for number, rows in enumerate(_sharing_something(scene, moments) if len(moments) > 1 else ()):
        for row in rows:
            ties[row].append(("shared", number))
    return [_centred(scene, rows) for rows in connected(moments, ties.__getitem__)]


def _sharing_something(scene: Scene, moments: Mapping[int, tuple[float, ...]]) -> Iterator[list[int]]:
    fabric = scene.fabric
    cable_of = {end: row for row in moments for end in ends(scene, [row])}

    def at_once(ports: list[int]) -> list[list[int]]:
        within_s = CLOCKS_APART_S + max(scene.interval(cable_of[port]) for port in ports)
        groups = [ports]
        for turn in range(len(moments[cable_of[ports[0]]])):
            times = {port: moments[cable_of[port]][turn] for port in ports}
            groups = [part for group in groups for part in coinciding(group, times.__getitem__, within_s)]
        return [group for group in groups if len(group) > 1]

    for ports in grouped(cable_of, lambda end: int(fabric.owner[end])):
        for group in at_once(ports) if len(ports) > 1 else ():
            is_all = len(group) >= links_of(scene, fabric.node_of(group[0]))
            if len(group) >= SEVERAL or is_all or same_module(fabric, *group) is not False:
                yield [cable_of[end] for end in group]
    if loose := [row for row in moments if is_loose(scene, row)]:
        for group in at_once(loose):
            if len(group) >= SEVERAL or _may_be_one_cable(scene, *group):
                yield group


def _may_be_one_cable(scene: Scene, one: int, other: int) -> bool:
    fabric, devices = scene.fabric, scene.fabric.owner[[one, other]]
    claims = ((scene.peer(one), devices[1]), (scene.peer(other), devices[0]))
    if any(peer != NONE and fabric.owner[peer] != device for peer, device in claims):
        return False
    return bool(devices[0] != devices[1] and (fabric.role[devices] != HOST).any())


def _centred(scene: Scene, rows: list[int]) -> Cables:
    fabric = scene.fabric
    if len(rows) == 1:
        return Cables(rows, fabric.node_of(rows[0]), 1)
    named = ends(scene, [row for row in rows if not is_loose(scene, row)]) + [
        row for row in rows if is_loose(scene, row)
    ]
    counts = Counter(fabric.owner[np.array(named)].tolist())
    centre = min(counts, key=lambda device: (-counts[device], fabric.nodes[device].name))
    turned = [
        scene.peer(row) if not is_loose(scene, row) and fabric.owner[scene.peer(row)] == centre else row for row in rows
    ]
    turned.sort(key=lambda row: (fabric.owner[row] != centre, natural_order(scene.name(row))))
    return Cables(turned, fabric.nodes[centre], int((fabric.owner[turned] == centre).sum()))
