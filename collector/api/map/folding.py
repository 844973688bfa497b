"""Fold each tier into a bounded number of tiles. A tile is one device, or a group that can be opened in turn."""

import math
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from collector.api.map.snapshot import Device, Document, Snapshot, Storm
from collector.model.arrays import Ints
from collector.topology.names import natural_order

TIERS = ("core", "spine", "leaf", "host", "nvswitch", "other")
# What fits across a laptop's screen. Rails and racks stack their devices, and so hold more.
MOST_UNFOLDED = {"core": 12, "spine": 12, "leaf": 32, "host": 64, "nvswitch": 40, "other": 64}
MOST_GROUPS = 8
HEALTHS = ("ok", "unknown", "warning", "critical")  # a group shows the last of these that a member has
_NAMED_PER_HOP = 2
_natural = lru_cache(maxsize=131_072)(natural_order)


class Group(NamedTuple):
    """A run of a tier's devices, by their positions in its order."""

    tier: str
    start: int
    stop: int


def draw_map(snapshot: Snapshot, opened: Group | None = None) -> Document:
    """An opened group is shown with only the devices that it is cabled to."""
    devices = snapshot.devices
    health = {index: device.health.word for index, device in devices.items()}
    alert_of = {index: mark.alert_id for mark in snapshot.marks for index in (mark.device, mark.peer)}
    tiers: dict[str, list[int]] = {tier: [] for tier in TIERS}
    for index in sorted(devices, key=lambda index: _order(devices[index])):
        tiers[devices[index].tier].append(index)
    shown = _around(snapshot, tiers, opened) if opened else devices.keys()
    tiles: list[Document] = []
    tile_of = np.full(max(max(devices, default=0), snapshot.cables.max(initial=0)) + 1, -1)
    for tier, order in tiers.items():
        position = {index: at for at, index in enumerate(order)}
        for members in _fold([index for index in order if index in shown], devices, MOST_UNFOLDED[tier]):
            tile_of[members] = len(tiles)
            worst = max(members, key=lambda index: HEALTHS.index(health[index]))
            counts = Counter(health[index] for index in members)
            group = f"{tier}:{position[members[0]]}:{position[members[-1]] + 1}"
            tiles.append(
                _caption([devices[index] for index in members])
                | {"tier": tier, "devices": len(members), "health": health[worst], "counts": counts}
                | {"alert_id": alert_of.get(worst), "group": group if len(members) > 1 else None}
            )
    counts = Counter(health.values())
    return {
        "devices": len(devices),
        "links": len(snapshot.cables),
        "counts": {name: counts[name] for name in HEALTHS},
        "tiles": tiles,
        "edges": _edges(snapshot, tile_of),
        "storms": [_storm(storm, devices, tile_of) for storm in snapshot.storms],
    }


def _section(device: Device) -> str | None:
    if device.rail is not None:
        return f"rail {device.rail}"
    return device.rack if device.tier not in ("core", "spine") else None


def _order(device: Device) -> tuple[Any, ...]:
    return _natural(_section(device) or ""), _section(device) or "", _natural(device.name)


def _around(snapshot: Snapshot, tiers: dict[str, list[int]], opened: Group) -> set[int]:
    members = tiers[opened.tier][opened.start : opened.stop]
    neighbors = np.unique(snapshot.cables[np.isin(snapshot.cables, members).any(axis=1)])
    return set(neighbors.tolist()).difference(tiers[opened.tier]).union(members)


def _fold(order: list[int], devices: dict[int, Device], most_unfolded: int) -> list[list[int]]:
    """Groups keep rails and racks whole, unless there is only one to divide."""
    if len(order) <= most_unfolded:
        return [[index] for index in order]
    sections = [list(run) for _, run in groupby(order, lambda index: _section(devices[index]))]
    units = sections if len(sections) > 1 else [[index] for index in order]
    bounds = [*range(0, len(units), math.ceil(len(units) / MOST_GROUPS)), len(units)]
    return [[index for unit in units[start:stop] for index in unit] for start, stop in pairwise(bounds)]


def _caption(members: list[Device]) -> Document:
    first, last = members[0], members[-1]
    if len(members) == 1:
        return {"label": first.name, "section": _section(first)}
    if _section(first) == _section(last):
        return {"label": f"{first.name} … {last.name}", "section": _section(first)}
    return {"label": f"{_section(first) or first.name} … {_section(last) or last.name}", "section": None}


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


def _storm(storm: Storm, devices: dict[int, Device], tile_of: Ints) -> Document:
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
        "root": int(tile_of[storm.root]) if tile_of[storm.root] >= 0 else None,
        "victims": sorted(set(tile_of[list(storm.reach)].tolist()) - {-1}),
        "arrows": sorted(arrow for arrow in arrows if min(arrow) >= 0 and arrow[0] != arrow[1]),
        "steps": [
            {"hops": step[0], "tier": step[1], "devices": len(names), "names": names[:_NAMED_PER_HOP]}
            for step in order
            for names in [sorted(steps[step], key=_natural)]
        ],
    }
