"""Fold each tier into a bounded number of tiles. A tile is one device, or a group that can be opened in turn."""

import math
from collections import Counter, defaultdict
from itertools import groupby, pairwise
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from collector.api.map.captions import Captions, section_of
from collector.api.map.snapshot import MappedDevice, Snapshot, Storm
from collector.model.arrays import Ints
from collector.model.document import Document
from collector.topology.names import natural_order

TIERS = ("core", "spine", "leaf", "host", "nvswitch", "other")
# What fits across a laptop's screen. Rails and racks stack their devices, and so hold more.
MOST_UNFOLDED = {"core": 12, "spine": 12, "leaf": 32, "host": 64, "nvswitch": 40, "other": 64}
MOST_GROUPS = 8
HEALTHS = ("ok", "unknown", "warning", "critical")  # a group shows the last of these that a member has
_NAMED_PER_HOP = 2


class DeviceRange(NamedTuple):
    """A run of a tier's devices, by the names of its first and last, which keep their meaning as others come and go."""

    tier: str
    first: str
    last: str

    @property
    def address(self) -> str:
        return ":".join(quote(part, safe="") for part in self)

    @classmethod
    def at(cls, address: str) -> "DeviceRange":
        return cls(*map(unquote, address.split(":")))


def draw_map(snapshot: Snapshot, opened: DeviceRange | None = None, sought: int | None = None) -> Document:
    """An opened group is shown with only the devices that it is cabled to. Groups are opened until `sought` shows."""
    devices = snapshot.devices
    health = {index: device.health.word for index, device in devices.items()}
    alert_of = {index: mark.alert_id for mark in snapshot.marks for index in (mark.device, mark.peer)}
    tiers: dict[str, list[int]] = {tier: [] for tier in TIERS}
    for index in sorted(devices, key=lambda index: _order(devices[index])):
        tiers[devices[index].tier].append(index)
    captions = {tier: Captions([devices[index] for index in order]) for tier, order in tiers.items()}
    inside = _members(opened, tiers[opened.tier], devices) if opened else None
    if sought is not None:
        inside = _smallest_group_of(sought, tiers[devices[sought].tier], devices)
    shown = devices.keys() if inside is None else _around(snapshot, inside)
    tiles: list[Document] = []
    tile_of = np.full(max(max(devices, default=0), snapshot.cables.max(initial=0)) + 1, -1)
    for tier, order in tiers.items():
        for members in _fold([index for index in order if index in shown], devices, MOST_UNFOLDED[tier]):
            tile_of[members] = len(tiles)
            worst = max(members, key=lambda index: HEALTHS.index(health[index]))
            group = DeviceRange(tier, devices[members[0]].name, devices[members[-1]].name)
            tiles.append(
                captions[tier].of([devices[index] for index in members])
                | {"tier": tier, "devices": len(members), "counts": Counter(health[index] for index in members)}
                | {"health": health[worst], "alert_id": alert_of.get(worst)}
                | {"group": group.address if len(members) > 1 else None}
                | {"in_focus": snapshot.focus is not None and snapshot.focus in map(alert_of.get, members)}
            )
    counts = Counter(health.values())
    return {
        "devices": len(devices),
        "links": len(snapshot.cables),
        "counts": {name: counts[name] for name in HEALTHS},
        "opened": captions[devices[inside[0]].tier].of([devices[index] for index in inside]) if inside else None,
        "sought": None if sought is None else int(tile_of[sought]),
        "focus": snapshot.focus,
        "tiles": tiles,
        "edges": _edges(snapshot, tile_of),
        "storms": [_storm(storm, devices, tile_of) for storm in snapshot.storms],
    }


def _order(device: MappedDevice) -> tuple[Any, ...]:
    return natural_order(section_of(device) or ""), section_of(device) or "", natural_order(device.name)


def _members(group: DeviceRange, order: list[int], devices: dict[int, MappedDevice]) -> list[int]:
    """None are left of a group whose first or last device has gone."""
    ends = [at for at, index in enumerate(order) if devices[index].name in (group.first, group.last)]
    return order[ends[0] : ends[-1] + 1] if len(ends) == len({group.first, group.last}) else []


def _smallest_group_of(sought: int, order: list[int], devices: dict[int, MappedDevice]) -> list[int] | None:
    """None if its tier is not folded."""
    inside = None
    while True:
        groups = _fold(inside or order, devices, MOST_UNFOLDED[devices[sought].tier])
        own = next(members for members in groups if sought in members)
        if len(own) == 1:
            return inside
        inside = own


def _around(snapshot: Snapshot, members: list[int]) -> set[int]:
    devices = snapshot.devices
    neighbors = np.unique(snapshot.cables[np.isin(snapshot.cables, members).any(axis=1)]).tolist()
    return {
        *members,
        *(each for each in neighbors if each in devices and devices[each].tier != devices[members[0]].tier),
    }


def _fold(order: list[int], devices: dict[int, MappedDevice], most_unfolded: int) -> list[list[int]]:
    """Groups keep rails and racks whole, unless there is only one to divide."""
    if len(order) <= most_unfolded:
        return [[index] for index in order]
    sections = [list(run) for _, run in groupby(order, lambda index: section_of(devices[index]))]
    units = sections if len(sections) > 1 else [[index] for index in order]
    bounds = [*range(0, len(units), math.ceil(len(units) / MOST_GROUPS)), len(units)]
    return [[index for unit in units[start:stop] for index in unit] for start, stop in pairwise(bounds)]


def _edges(snapshot: Snapshot, tile_of: Ints) -> list[Document]:
    ends, size = np.sort(tile_of[snapshot.cables], axis=1), int(tile_of.max()) + 1
    ends = ends[(ends[:, 0] >= 0) & (ends[:, 0] != ends[:, 1])]
    pairs, counts = np.unique(ends[:, 0] * size + ends[:, 1], return_counts=True)
    edges: dict[tuple[int, ...], Document] = {
        divmod(pair, size): {"tiles": divmod(pair, size), "links": count}
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True)
    }
    for mark in snapshot.marks:
        if mark.peer in snapshot.devices and (edge := edges.get(tuple(sorted(tile_of[[mark.device, mark.peer]])))):
            edge |= {"health": mark.health.word, "alert_id": mark.alert_id}
    return list(edges.values())


def _storm(storm: Storm, devices: dict[int, MappedDevice], tile_of: Ints) -> Document:
    steps: dict[tuple[int | None, str], list[str]] = defaultdict(list)
    arrows = set()
    for victim, (source, hops) in storm.reach.items():
        steps[hops, devices[victim].tier].append(devices[victim].name)
        if source is not None:
            arrows.add((int(tile_of[source]), int(tile_of[victim])))
    order = sorted(steps, key=lambda step: (step[0] or math.inf, TIERS.index(step[1])))
    return {
        "alert_id": storm.alert_id,
        "origin": storm.origin,
        "traced": storm.is_traced,
        "root": int(tile_of[storm.root]) if tile_of[storm.root] >= 0 else None,
        "victims": sorted(set(tile_of[list(storm.reach)].tolist()) - {-1}),
        "arrows": sorted(arrow for arrow in arrows if min(arrow) >= 0 and arrow[0] != arrow[1]),
        "steps": [
            {"hops": step[0], "tier": step[1], "devices": len(names), "names": names[:_NAMED_PER_HOP]}
            for step in order
            for names in [sorted(steps[step], key=natural_order)]
        ],
    }
