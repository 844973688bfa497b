"""The fabric as the diagnosis knows it: every device and port that is reported, planned or seen as a neighbour."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from collector.engine.fabric.cabling import NONE, Claim, resolve_peers
from collector.engine.tuning import DOMAIN_CODES, ROLE_CODES
from collector.model.arrays import Ints
from collector.model.catalogue import Role
from collector.model.samples import DEFAULT_INTERVAL_S, Declaration, Endpoint, Port
from collector.model.slots import Slots, grown
from collector.model.updates import SIGNALS
from collector.topology.graph import Device, Topology
from collector.topology.identity import answers_to, full_name
from collector.topology.names import (
    NameIndex,
    canonical_guid,
    longest_spelling,
    port_aliases,
    port_key,
    port_keys,
    same_device,
)
from collector.topology.roles import infer_roles, role_from_names

HOST, LEAF, SPINE, CORE = (ROLE_CODES[role] for role in (Role.HOST, Role.LEAF, Role.SPINE, Role.CORE))
ROLES = list(ROLE_CODES)


def device_place(index: int) -> int:
    """A place is a port's row, or for a whole device a negative number. This maps an index to one, and back."""
    return -2 - int(index)


@dataclass(slots=True, eq=False)
class _PlanEntry:
    """A device of the plan. It keeps the plan's names, so that its cables can move when a name gets a new meaning."""

    device: Device
    ports: list[str] = field(default_factory=list)
    rows: Ints = field(default_factory=lambda: np.empty(0, np.intp))


@dataclass(slots=True, eq=False)
class Node:
    index: int
    name: str
    declaration: Declaration | None = None  # None: no agent reports it
    planned: Device | None = None
    is_shard: bool = False  # not part of the fabric, but a place for an alert
    ports: dict[str, int] = field(default_factory=dict)  # by port_key
    declared_rows: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    port_aliases: dict[str, int] = field(default_factory=dict)  # by port_key
    entries: tuple[_PlanEntry, ...] = ()  # several where the plan lists a host's adapters by GUID

    @property
    def aliases(self) -> list[str]:
        planned = [name for entry in self.entries for name in (entry.device.name, *entry.device.aliases)]
        declared = self.declaration.aliases if self.declaration else ()
        return [name for name in (*declared, *planned) if name != self.name]

    @property
    def rack(self) -> str | None:
        return (self.planned and self.planned.rack) or (self.declaration and self.declaration.rack) or None

    @property
    def rows(self) -> Ints:
        return np.fromiter(self.ports.values(), np.intp, len(self.ports))


class Fabric:
    """Ports are rows of the port arrays, and devices are indexes of the device arrays."""

    def __init__(self) -> None:
        self.version = 0  # rises when rows, peers or roles change
        self.nodes: dict[int, Node] = {}
        self._names: NameIndex[Node] = NameIndex()
        self._node_slots, self._port_slots = Slots(), Slots()
        self._changed = self._roles_due = False
        self._seen_as: list[Endpoint | None] = []  # by row: the neighbour, as it was reported
        self._renamed: set[int] = set()  # nodes to which a neighbour report may no longer lead
        self._serials: dict[int, str] = {}  # of modules that have been pulled, by row
        self.repairs: deque[tuple[Endpoint, str, str]] = deque(maxlen=10_000)  # the port, its old serial and its new
        self.role = np.zeros(0, np.int8)
        self.monitored = np.zeros(0, bool)
        self.interval = np.zeros(0)
        self.time = np.zeros(0)  # of the device's latest examined sample
        self.port_names: list[str] = []
        self.owner = np.zeros(0, np.int32)
        self.position = np.zeros(0, np.int32)  # in the device's declaration
        self.planned = np.zeros(0, np.int32)
        self.seen = np.zeros(0, np.int32)
        self.claim = np.zeros(0, np.int8)
        self.peer = np.zeros(0, np.int32)
        self.observed = np.zeros(0, np.int32)  # the peer by present neighbour reports alone
        self.domain = np.zeros(0, np.int8)
        self.planned_gbps = np.zeros(0, np.float32)
        self.length_m = np.zeros(0, np.float32)
        self.signals = np.zeros((len(SIGNALS), 0), np.float32)
        self.uplinks: Ints = np.zeros(0, np.intp)  # switch ports that lead to a higher tier

    def node(self, name: str) -> Node | None:
        return self._names.find(name)

    def names(self) -> NameIndex[Node]:
        """A copy for another thread, which may rely only on the `index` of a node that it finds."""
        return self._names.copy()

    def node_of(self, row: int) -> Node:
        return self.nodes[int(self.owner[row])]

    def row(self, device: str, port: str) -> int | None:
        node = self.node(device)
        return None if node is None else _find_row(node, device, port)

    def endpoint(self, row: Any) -> Endpoint:
        return Endpoint(self.node_of(row).name, self.port_names[row])

    def declared_port(self, row: int) -> Port | None:
        declaration = self.node_of(row).declaration
        return declaration.ports[self.position[row]] if declaration and self.position[row] != NONE else None

    def cables(self) -> Ints:
        """One end of each cable."""
        return np.flatnonzero(self.peer > np.arange(len(self.peer)))

    def with_peers(self, rows: Ints) -> Ints:
        peers = self.peer[rows]
        return np.union1d(rows, peers[peers != NONE])

    def set_plan(self, topology: Topology) -> None:
        self.planned[:], self.planned_gbps[:], self.length_m[:] = NONE, np.nan, np.nan
        for node in self.nodes.values():
            if node.entries:
                if node.aliases:
                    self._renamed.add(node.index)
                node.entries = ()
                self._index(node)
        homes: dict[str, Node] = {}
        entries: dict[str, _PlanEntry] = {}
        for name, device in topology.devices.items():
            homes[name] = node = self._names.exact(name) or self._unplanned_namesake(name, topology)
            entries[name] = _PlanEntry(device)
            node.entries = (entries[name],)
            self._index(node)
        links, rows = topology.links, {name: list[int]() for name in homes}
        ends = np.empty(2 * len(links), np.intp)
        for at, (name, port) in enumerate(end for link in links for end in (link.a, link.b)):
            ends[at] = row = self._row_for(homes[name], port)
            entries[name].ports.append(port)
            rows[name].append(row)
        for name, entry in entries.items():
            entry.rows = np.array(rows[name], np.intp)
        self.planned[ends] = ends.reshape(-1, 2)[:, ::-1].ravel()
        self.planned_gbps[ends] = np.repeat([link.speed_gbps or np.nan for link in links], 2)
        self.length_m[ends] = np.repeat([link.length_m or np.nan for link in links], 2)
        domains = np.repeat([DOMAIN_CODES[link.domain] for link in links], 2)
        self.domain[ends] = np.where(domains > 0, domains, self.domain[ends])
        for node in [node for node in self.nodes.values() if node.aliases or node.port_aliases]:
            self._gather(node)
        self._changed = self._roles_due = True

    def declare(self, declaration: Declaration) -> Node:
        """The device must have its settled name: two spellings that report would be two nodes."""
        node = self._names.exact(declaration.device)
        if node and (node.declaration is declaration or node.declaration == declaration):
            node.declaration = declaration
            return node
        earlier = node.declaration if node else None
        if not (node and (earlier or node.is_shard)):
            node = self._adopt(declaration)
        before = node.declared_rows
        if node.declaration:
            ports = zip(before.tolist(), node.declaration.ports, strict=True)
            self._serials |= {row: port.module_serial for row, port in ports if port.module_serial}
        self.position[before] = NONE
        rows = []
        for position, port in enumerate(declaration.ports):
            row = self._row_for(node, port.name)
            if self.position[row] != NONE:  # two ports of one device whose names only look alike
                row = self._row_for(node, port.name, key=" " + port.name)
            self.position[row], self.port_names[row] = position, port.name
            if port.module_serial and (removed := self._serials.pop(row, port.module_serial)) != port.module_serial:
                self.repairs.append((Endpoint(node.name, port.name), removed, port.module_serial))
            if port.domain:
                self.domain[row] = DOMAIN_CODES[port.domain]
            if port.neighbor:
                self._seen_as[row], self.claim[row] = port.neighbor, Claim.PRESENT
            elif self.claim[row]:
                self.claim[row] = Claim.REMEMBERED  # LLDP ages out just when a dead link needs its far end named
            rows.append(row)
        node.declaration, node.declared_rows = declaration, np.array(rows, np.intp)
        self._blank(before[self.position[before] == NONE])
        aliased = {key: rows[position] for key, position in port_aliases(declaration.ports).items()}
        ports_renamed, node.port_aliases = aliased != node.port_aliases, aliased
        if ports_renamed or not earlier or earlier.aliases != declaration.aliases:
            self._index(node)
            self._gather(node, with_its_own=bool(ports_renamed or earlier or node.aliases))
        for row, port in zip(rows, declaration.ports, strict=True):
            if port.neighbor:
                self._follow(row, port.neighbor)
        self.monitored[node.index], self.interval[node.index] = True, declaration.interval_s
        self.role[node.index] = ROLE_CODES[_stated_role(node)] or self.role[node.index]
        self._changed = self._roles_due = True
        return node

    def add_shard(self, name: str) -> None:
        (self._names.exact(name) or self._add_node(name)).is_shard = self._changed = True

    def retire(self, node: Node) -> None:
        self.position[node.declared_rows] = NONE
        self._blank(node.declared_rows)
        pointing_here = np.isin(self.seen, node.declared_rows) & (self.claim == Claim.REMEMBERED)
        self.seen[pointing_here], self.claim[pointing_here] = NONE, Claim.NONE
        node.declaration, node.declared_rows = None, np.empty(0, np.intp)
        self.monitored[node.index], self.time[node.index], node.is_shard = False, -np.inf, False
        node.port_aliases = {}
        self._index(node)
        self._move_plan(node)
        self._changed = self._roles_due = True

    def refresh(self, thorough: bool) -> None:
        """Bring what is derived up to date. Roles and clean-up walk every device, so they wait for `thorough`."""
        thorough = thorough and self._roles_due
        if not (self._changed or thorough):
            return
        if thorough or self._renamed:
            self._follow_again()
            self._sweep()
        self.observed, self.peer = resolve_peers(self.planned, self.seen, self.claim, self.owner, self.position != NONE)
        if thorough:
            self._infer_roles()
        rows = np.flatnonzero(self.peer != NONE)
        near, far = self.role[self.owner[rows]], self.role[self.owner[self.peer[rows]]]
        self.uplinks = rows[(near >= LEAF) & (far > near) & (far <= CORE)]
        self._changed, self._roles_due = False, self._roles_due and not thorough
        self.version += 1

    def _unplanned_namesake(self, name: str, topology: Topology) -> Node:
        known = self._names.named(name)
        return known if known and not (known.entries or known.name in topology.devices) else self._add_node(name)

    def _adopt(self, declaration: Declaration) -> Node:
        """A device that was planned or seen under another spelling takes the name that its agent gives."""
        name, node = declaration.device, self._names.named(full_name(declaration))
        namesake = self._names.exact(name)
        if node is None or node.declaration or node.is_shard:
            node = self._add_node(name)
        elif node.name != name:
            self._names.remove(node.name)
            node.name = name
        self._names.add(name, node, full_name=full_name(declaration))
        if namesake and namesake is not node:
            self._renamed.add(namesake.index)
            node.declaration = replace(declaration, ports=())  # so that it counts as reporting
            self._move_plan(namesake)
        return node

    def _index(self, node: Node) -> None:
        node.planned = node.entries[0].device if node.entries else None
        if self._names.exact(node.name) is node:
            aliases = node.aliases
            full = full_name(node.declaration) if node.declaration else longest_spelling(node.name, aliases)
            self._names.add(node.name, node, aliases, full)

    def _gather(self, node: Node, with_its_own: bool = True) -> None:
        """The node has new names. Whatever was planned or seen under one of them goes where that name now leads.

        Only its name can take something from a device that reports; its aliases draw in placeholders alone.
        """
        if self._names.exact(node.name) is not node:
            return  # a placeholder that has just been merged
        others = self._names.candidates(node.name)
        others += [each for name in node.aliases for each in self._names.candidates(name) if not each.declaration]
        others = [each for each in dict.fromkeys(others) if each is not node and not each.is_shard]
        # Entries that match by name move first, as they outrank those that match by alias.
        others.sort(key=lambda each: not same_device(each.name, node.name))
        for each in [node, *others] if with_its_own else others:
            self._renamed.add(each.index)
            self._move_plan(each)
            if not (each.declaration or each.entries or each.is_shard) and self._names.exact(each.name) is each:
                self._names.remove(each.name)  # a placeholder, which `refresh` drops

    def _move_plan(self, node: Node) -> None:
        for entry in node.entries:
            node.entries = tuple(each for each in node.entries if each is not entry)
            home = self._home_of(entry.device, node)
            entries = (*home.entries, entry)
            home.entries = tuple(sorted(entries, key=lambda each: not same_device(each.device.name, home.name)))
            self._move_cables(entry, home)
            self._index(node)
            self._index(home)

    def _home_of(self, device: Device, present: Node) -> Node:
        """The reporting device that a plan entry names, else one that shares an alias with it, else a placeholder."""
        named = self._names.exact(device.name) or self._names.named(device.name)
        if named and named.declaration and named.name == device.name:
            return named
        reporting = [
            node
            for name in (device.name, *device.aliases)
            for node in self._names.candidates(name)
            if node.declaration and answers_to(node.declaration, name, device.name)
        ]
        reporting.sort(key=lambda node: not same_device(node.name, device.name))
        for node in reporting:
            # A device that the plan names cannot be a second named one too, but its adapters can be listed apart.
            is_adapter = canonical_guid(device.name)
            if is_adapter or all(canonical_guid(entry.device.name) for entry in node.entries):
                return node
        if not present.declaration and self._names.exact(present.name) is present:
            return present
        return self._names.exact(device.name) or self._add_node(device.name)

    def _move_cables(self, entry: _PlanEntry, home: Node) -> None:
        old, device = entry.rows, entry.device.name
        far, speeds, lengths = self.planned[old], self.planned_gbps[old], self.length_m[old]
        self.planned[old], self.planned_gbps[old], self.length_m[old] = NONE, np.nan, np.nan
        moved: dict[int, int] = {}
        # Where the plan has one port under two names, its own name gets it, and the alias stays a port apart.
        by_name_first = sorted(
            zip(old.tolist(), entry.ports, strict=True), key=lambda end: port_key(end[1]) in home.port_aliases
        )
        for before, port in by_name_first:
            row = self._row_named(home, device, port)
            if self.planned[row] != NONE:
                row = self._row_for(home, port, key=f" {device} {port}")
            moved[before] = self.planned[row] = row
        new = entry.rows = np.array([moved[row] for row in old.tolist()], np.intp)
        far = np.array([moved.get(row, row) for row in far.tolist()], np.int32)  # a cable may return to its device
        self.planned[new], self.planned[far] = far, new
        self.planned_gbps[new], self.length_m[new] = speeds, lengths
        self.domain[new] = np.where(self.domain[new] > 0, self.domain[new], self.domain[old])

    def _follow(self, row: int, neighbor: Endpoint) -> None:
        far = self._row_named(self.node(neighbor.device) or self._add_node(neighbor.device), *neighbor)
        self.seen[row] = far

    def _follow_again(self) -> None:
        if self._renamed:
            rows = np.flatnonzero(self.seen != NONE)
            for row in rows[np.isin(self.owner[self.seen[rows]], list(self._renamed))].tolist():
                if neighbor := self._seen_as[row]:
                    self._follow(row, neighbor)
            self._renamed.clear()

    def _row_named(self, node: Node, device: str, port: str) -> int:
        row = _find_row(node, device, port)
        return self._row_for(node, port) if row is None else row

    def _add_node(self, name: str) -> Node:
        index, size = int(self._node_slots.take(1)[0]), self._node_slots.capacity
        self.role, self.monitored = grown(self.role, size, 0), grown(self.monitored, size, False)
        self.interval, self.time = grown(self.interval, size, DEFAULT_INTERVAL_S), grown(self.time, size, -np.inf)
        node = self.nodes[index] = Node(index, name)
        self._names.add(name, node)
        return node

    def _row_for(self, node: Node, name: str, key: str | None = None) -> int:
        key = key or port_key(name)
        if (row := node.ports.get(key)) is None:
            row = node.ports[key] = int(self._port_slots.take(1)[0])
            if row >= len(self.owner):
                self._grow(self._port_slots.capacity)
            self.owner[row], self.port_names[row] = node.index, name
        return row

    def _grow(self, size: int) -> None:
        for name in ("owner", "position", "planned", "seen", "peer", "observed"):
            setattr(self, name, grown(getattr(self, name), size, NONE))
        self.claim, self.domain = grown(self.claim, size, 0), grown(self.domain, size, 0)
        self.planned_gbps, self.length_m = grown(self.planned_gbps, size, np.nan), grown(self.length_m, size, np.nan)
        self.signals = grown(self.signals, size, np.nan, axis=1)
        self._seen_as += [None] * (size - len(self._seen_as))
        self.port_names += [""] * (size - len(self.port_names))

    def _blank(self, rows: Ints) -> None:
        for row in rows.tolist() if self._serials else ():
            self._serials.pop(row, None)
        self.signals[:, rows], self.seen[rows], self.claim[rows] = np.nan, NONE, Claim.NONE

    def _sweep(self) -> None:
        """Drop the ports and devices that nothing mentions any more."""
        unused = (self.owner != NONE) & (self.position == NONE) & (self.planned == NONE)
        unused[self.seen[self.seen != NONE]] = False
        rows = np.flatnonzero(unused)
        for index in np.unique(self.owner[rows]).tolist():
            self.nodes[index].ports = {key: row for key, row in self.nodes[index].ports.items() if not unused[row]}
        self.owner[rows], self.domain[rows] = NONE, 0
        self._port_slots.give_back(rows)
        for node in [
            node
            for node in self.nodes.values()
            if not (node.ports or node.declaration or node.planned or node.is_shard)
        ]:
            del self.nodes[node.index]
            if self._names.exact(node.name) is node:
                self._names.remove(node.name)
            self._node_slots.give_back(np.array([node.index]))
            self.role[node.index], self.interval[node.index] = 0, DEFAULT_INTERVAL_S

    def _infer_roles(self) -> None:
        roles = {
            node.name: role for node in self.nodes.values() if (role := _stated_role(node) or self._evident_role(node))
        }
        if any(node.ports and node.name not in roles for node in self.nodes.values()):
            neighbors = {node.name: [each.name for each in self._neighbors(node)] for node in self.nodes.values()}
            switches = {node.name for node in self.nodes.values() if _reports(node, "ecn_marked_packets")}
            roles = infer_roles(neighbors, roles, switches)
        for node in self.nodes.values():
            self.role[node.index] = ROLE_CODES[roles.get(node.name)]

    def _evident_role(self, node: Node) -> Role | None:
        if _reports(node, "cnp_sent") or _reports(node, "cnp_handled"):
            return Role.HOST
        return role_from_names(node.name, (self.port_names[row] for row in node.ports.values()))

    def _neighbors(self, node: Node) -> Iterator[Node]:
        peers = self.peer[node.rows]
        return (self.nodes[index] for index in self.owner[peers[peers != NONE]].tolist())


def _find_row(node: Node, device: str, port: str) -> int | None:
    for key in port_keys(device, port) if node.port_aliases else ():
        if key in node.port_aliases:
            return node.port_aliases[key]
    return node.ports.get(" " + port, node.ports.get(port_key(port)))


def _stated_role(node: Node) -> Role | None:
    return (node.declaration.role if node.declaration else None) or (node.planned.role if node.planned else None)


def _reports(node: Node, name: str) -> bool:
    return node.declaration is not None and any(column.name == name for column in node.declaration.columns)
