"""Where each leaf goes in a target's matrix. Worked out again only when leaves come or go, or a text changes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Cells, Floats
from collector.model.catalogue import CATALOGUE, LANES, Nature, bin_name, is_counter
from collector.model.errors import InputError
from collector.model.samples import MAKE_FIELDS, MAX_PORTS_PER_DEVICE, Column, Endpoint, Port
from collector.parsing.modules import read_make
from collector.parsing.names import cleaned_label, is_label
from collector.sources.gnmi.breakout import Subport, owned_lanes
from collector.sources.gnmi.profile import OWNERS, Bindings
from collector.sources.gnmi.rules import HISTOGRAM, LeafRule
from collector.sources.gnmi.tree import PathNode
from collector.topology.formats.sightings import MAC_ADDRESS
from collector.topology.names import natural_order

_OPTICS = ("rx_power", "tx_power", "module_temp")
_ROUND_TRIP = "rtt_us"  # measured for each traffic class
_VALUE, _STAMP = attrgetter("value"), attrgetter("stamp")


class _Leaf(NamedTuple):
    node: PathNode
    rule: LeafRule
    rank: int
    bound: Bindings


class LeafLayout:
    def __init__(self, leaves: Iterable[PathNode], ignore_ports: re.Pattern[str] | None) -> None:
        by_port = _by_port(leaves)
        sources = {
            port: named
            for port in sorted(by_port, key=natural_order)
            if port.strip() and is_label(port) and not (ignore_ports and ignore_ports.fullmatch(port))
            if (named := _sources(by_port[port]))
        }
        if len(sources) > MAX_PORTS_PER_DEVICE:
            raise InputError(f"the target has {len(sources)} ports; the limit is {MAX_PORTS_PER_DEVICE}")
        used = {name for named in sources.values() for name in named}
        names = [name for name in CATALOGUE if name in used]
        self.ports = tuple(_describe(port, by_port[port]) for port in sources)
        self.columns = tuple(Column(name) for name in names)
        self.is_state = np.array([CATALOGUE[name].nature is Nature.STATE for name in names], bool)
        self.is_gauge = np.array([CATALOGUE[name].nature is Nature.GAUGE for name in names], bool)
        cells = [
            (row * len(names) + index, name, named[name])
            for row, named in enumerate(sources.values())
            for index, name in enumerate(names)
            if name in named
        ]
        self._counters = _Gather([(cell, nodes) for cell, name, nodes in cells if is_counter(name)])
        reals = [(cell, name, nodes) for cell, name, nodes in cells if not is_counter(name)]
        self._reals = _Gather([(cell, nodes) for cell, name, nodes in reals if name != _ROUND_TRIP])
        self._round_trips = _Gather([(cell, nodes) for cell, name, nodes in reals if name == _ROUND_TRIP])

    def read(self) -> tuple[Cells, Floats]:
        """The values and their stamps. A cell that has no reading has the stamp 0."""
        shape = (len(self.ports), len(self.columns))
        values, stamps = np.zeros(shape, np.uint64), np.zeros(shape)
        self._counters.fill(values, stamps, np.add)
        self._reals.fill(values.view(np.float64), stamps, np.minimum)
        self._round_trips.fill(values.view(np.float64), stamps, np.maximum)
        return values, stamps


class _Gather:
    """Cells, each made of one leaf or several: queues add up, and the weakest lane stands for a module."""

    def __init__(self, cells: list[tuple[int, list[PathNode]]]) -> None:
        self._cells = np.array([cell for cell, _ in cells], np.intp)
        self._nodes = [node for _, nodes in cells for node in nodes]
        self._starts = np.cumsum([0, *(len(nodes) for _, nodes in cells)])[:-1]

    def fill(self, values: Cells | Floats, stamps: Floats, combine: np.ufunc) -> None:
        parts = np.fromiter(map(_VALUE, self._nodes), values.dtype, len(self._nodes))
        times = np.fromiter(map(_STAMP, self._nodes), float, len(self._nodes))
        values.put(self._cells, combine.reduceat(parts, self._starts))
        whole = np.minimum.reduceat(times, self._starts) > 0
        stamps.put(self._cells, np.maximum.reduceat(times, self._starts) * whole)


def _by_port(nodes: Iterable[PathNode]) -> dict[str, list[_Leaf]]:
    owned: dict[str, dict[str, list[_Leaf]]] = {owner: defaultdict(list) for owner in OWNERS}
    for node in nodes:
        pattern, bound = node.branch.matches[0]
        owner = next(owner for owner in OWNERS if owner in bound)
        if node.rule:
            owned[owner][bound[owner]].append(_Leaf(node, node.rule, pattern.rank, bound))
    ports = owned["port"]
    # One port's alias can be another's name, so the target's names are read all one way or all the other.
    aliases = {} if owned["alias"].keys() <= ports.keys() else {_text(ports[port], "alias"): port for port in ports}
    for alias, leaves in owned["alias"].items():
        ports[aliases.get(alias, alias)] += leaves
    for port, leaves in ports.items():
        lanes = _text(leaves, "module_lanes").split()
        module = owned["module"].get(_text(leaves, "module") or port, [])
        leaves += [leaf for leaf in module if not lanes or leaf.bound.get("lane", lanes[0]) in lanes]
    cages = defaultdict(list)
    for port in sorted(ports, key=natural_order):
        cages[_text(ports[port], "cage")].append(ports[port])
    for cage, members in cages.items():
        is_one_cage = cage and len(members) <= len(LANES)
        for sharing in [members] if is_one_cage else [[leaves] for leaves in members]:
            _share_module(sharing)
    return ports


def _share_module(ports: list[list[_Leaf]]) -> None:
    """Leave each port of a cage its own lanes. The module may be listed under all of them, or only the first."""
    subports = [
        Subport(*(_whole_number(leaves, name) for name in ("lanes", "subport", "module_lane_count")))
        for leaves in ports
    ]
    if len(ports) == 1 and not (subports[0].number or subports[0].module_lanes):
        return
    listed = [[leaf for leaf in leaves if leaf.rule.name.startswith(_OPTICS)] for leaves in ports]
    module = max(listed, key=len)
    numbers = {int(leaf.bound["lane"]) for leaf in module if "lane" in leaf.bound}
    first = 0 if 0 in numbers else 1
    shares = owned_lanes(subports, max(numbers, default=0) + 1 - first)
    for leaves, optics, share in zip(ports, listed, shares, strict=True):
        leaves[:] = [leaf for leaf in leaves if not leaf.rule.name.startswith(_OPTICS)]
        leaves += [
            leaf for leaf in optics or module if "lane" not in leaf.bound or int(leaf.bound["lane"]) - first in share
        ]


def _whole_number(leaves: list[_Leaf], name: str) -> int:
    text = _text(leaves, name).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 3 else 0


def _sources(leaves: list[_Leaf]) -> dict[str, list[PathNode]]:
    """The leaves behind each catalogue name of one port."""
    numbers = defaultdict(set)
    for leaf in leaves:
        if leaf.rule.name == HISTOGRAM or "{lane}" in leaf.rule.name:
            numbers[leaf.rank].add(int(leaf.bound["bin" if leaf.rule.name == HISTOGRAM else "lane"]))
    candidates = defaultdict(list)
    for leaf in leaves:
        if (name := _catalogue_name(leaf, sorted(numbers.get(leaf.rank, ())))) in CATALOGUE:
            candidates[name].append(leaf)
    named = {}
    for name, found in candidates.items():
        best = min(found, key=attrgetter("rank"))
        named[name] = [leaf.node for leaf in found if leaf.rule.sum] if best.rule.sum else [best.node]
        if name == _ROUND_TRIP:
            named[name] = [leaf.node for leaf in found if leaf.rank == best.rank]
    for power in ("rx_power_dbm", "tx_power_dbm"):
        if lanes := [nodes[0] for name, nodes in named.items() if name.startswith(f"{power}_lane")]:
            named[power] = lanes
    return named


def _catalogue_name(leaf: _Leaf, siblings: list[int]) -> str:
    if leaf.rule.name == HISTOGRAM:
        high = int(leaf.bound["bin"])
        return bin_name(max((other + 1 for other in siblings if other < high), default=0), high)
    if siblings:  # vendors count lanes from 0 or from 1, and a breakout port starts anywhere
        return leaf.rule.name.format(lane=siblings.index(int(leaf.bound["lane"])))
    return leaf.rule.name.format_map(leaf.bound)


def _text(leaves: list[_Leaf], name: str) -> str:
    found = [leaf for leaf in leaves if leaf.rule.name == name and leaf.node.value]
    return str(min(found, key=attrgetter("rank")).node.value) if found else ""


def _describe(port: str, leaves: list[_Leaf]) -> Port:
    serial = cleaned_label(_text(leaves, "module_serial"))
    alias = cleaned_label(_text(leaves, "alias"))
    aliases = (alias,) if alias and alias != port else ()
    make = read_make(*(_text(leaves, name) for name in MAKE_FIELDS))
    return Port(port, _neighbor(leaves), serial, _text(leaves, "description"), aliases=aliases).with_make(make)


def _neighbor(leaves: list[_Leaf]) -> Endpoint | None:
    """After a cable moves, the old neighbour lingers until its time to live ends: the latest one counts."""
    named = [leaf for leaf in leaves if leaf.rule.name == "neighbor_device" and leaf.node.value]
    if not named:
        return None
    latest = max(reversed(named), key=lambda leaf: leaf.node.stamp)
    own = [leaf for leaf in leaves if leaf.bound == latest.bound]
    port = _text(own, "neighbor_port")
    if not port or MAC_ADDRESS.fullmatch(port):  # lldpd on a host sends its MAC address, and the name as description
        port = _text(own, "neighbor_port_description") or port
    return Endpoint(cleaned_label(latest.node.value), cleaned_label(port)) if port else None
