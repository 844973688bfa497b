"""The devices and ports of a fabric, and the arrays in which they have their rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from collector.engine.fabric.cabling import NONE, naming_scheme
from collector.engine.fabric.setting_changes import SettingChanges
from collector.engine.fabric.setting_columns import SettingColumn
from collector.model.arrays import Bools, Floats, Ints
from collector.model.device_settings import SETTINGS, SettingScope
from collector.model.facts import DeviceFacts, SettingValues
from collector.model.samples import DEFAULT_INTERVAL_S, Declaration, Endpoint
from collector.model.slots import Slots, grown
from collector.model.updates import SIGNALS
from collector.topology.graph import Device
from collector.topology.names import NameIndex, port_key, port_keys


def device_place(index: int) -> int:
    """A place is a port's row, or for a whole device a negative number. This maps an index to one, and back."""
    return -2 - int(index)


@dataclass(slots=True, eq=False)
class PlanEntry:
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
    entries: tuple[PlanEntry, ...] = ()  # several where the plan lists a host's adapters by GUID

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


class PortTable:
    """Ports are rows of the port arrays, and devices are indexes of the device arrays."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self.by_name: NameIndex[Node] = NameIndex()
        self._node_slots, self._port_slots = Slots(), Slots()
        self.seen_as: list[Endpoint | None] = []  # by row: the neighbour, as it was reported
        self.role = np.zeros(0, np.int8)
        self.monitored = np.zeros(0, bool)
        self.interval = np.zeros(0)
        self.time = np.zeros(0)  # of the device's latest examined sample
        self.port_names: list[str] = []
        self.scheme = np.zeros(0, np.uint32)  # of the port's name
        self.owner = np.zeros(0, np.int32)
        self.position = np.zeros(0, np.int32)  # in the device's declaration
        self.planned = np.zeros(0, np.int32)
        self.seen = np.zeros(0, np.int32)
        self.claim = np.zeros(0, np.int8)
        self.peer = np.zeros(0, np.int32)
        self.observed = np.zeros(0, np.int32)  # the peer by present neighbour reports alone
        self.domain = np.zeros(0, np.int8)
        self.planned_gbps = np.zeros(0, np.float32)
        self.discovered = np.zeros(0, bool)  # its planned speed is only what it once ran at
        self.length_m = np.zeros(0, np.float32)
        self.signals = np.zeros((len(SIGNALS), 0), np.float32)
        self.facts: dict[int, DeviceFacts] = {}  # by device, for those that state any
        self.reads_log = np.zeros(0, bool)  # by device
        self.settings: dict[str, SettingColumn] = {}  # only those that some device has stated
        self.facts_version = self.settings_version = 0  # the first rises with a log's events too
        self.setting_changes = SettingChanges()

    def node(self, name: str) -> Node | None:
        return self.by_name.find(name)

    def node_of(self, row: int) -> Node:
        return self.nodes[int(self.owner[row])]

    def row(self, device: str, port: str) -> int | None:
        node = self.node(device)
        return None if node is None else _find_row(node, device, port)

    def endpoint(self, row: Any) -> Endpoint:
        return Endpoint(self.node_of(row).name, self.port_names[row])

    def row_named(self, node: Node, device: str, port: str) -> int:
        row = _find_row(node, device, port)
        return self.row_for(node, port) if row is None else row

    def add_node(self, name: str) -> Node:
        index, size, known = int(self._node_slots.take(1)[0]), self._node_slots.capacity, len(self.time)
        self.role, self.monitored = grown(self.role, size, 0), grown(self.monitored, size, False)
        self.interval, self.time = grown(self.interval, size, DEFAULT_INTERVAL_S), grown(self.time, size, -np.inf)
        self.reads_log = grown(self.reads_log, size, False)
        if size > known:
            self._grow_settings()
        node = self.nodes[index] = Node(index, name)
        self.by_name.add(name, node)
        return node

    def set_facts(self, node: Node, facts: DeviceFacts | None) -> None:
        if facts is (before := self.facts.get(node.index)):
            return
        self.facts_version += 1
        self.reads_log[node.index] = facts is not None and facts.events is not None
        if facts is None:
            del self.facts[node.index]
        else:
            self.facts[node.index] = facts
        if not (before and facts and before.settings == facts.settings):
            earlier, stated = (each.settings if each else {} for each in (before, facts))
            self._set_settings(node, earlier, stated)
            self.setting_changes.note(node.index, earlier, stated, float(self.time[node.index]))

    def _set_settings(self, node: Node, before: SettingValues, settings: SettingValues) -> None:
        self.settings_version += 1
        for name in {name for _, name in before}:
            self.settings[name].codes[node.declared_rows if _is_of_ports(name) else node.index] = 0
        rows = {port: _find_row(node, node.name, port) for port in {port for port, _ in settings} if port}
        for (port, name), text in settings.items():
            if (column := self.settings.get(name)) is None:
                column = self.settings[name] = self.setting_column(name)
            if not column.is_of_ports:
                column.set(node.index, text)
            elif (row := rows[port] if port else node.declared_rows) is not None:
                column.set(row, text)

    def setting_column(self, name: str) -> SettingColumn:
        """By port, or by device for a setting of a whole device. Its values count however old they are."""
        return self.settings.get(name) or SettingColumn(name, len(self.owner if _is_of_ports(name) else self.time))

    def setting(self, name: str) -> Floats:
        """By port, which has its device's settings too: the number, or one that stands for the text; else NaN."""
        column = self.setting_column(name)
        return column.numbers if column.is_of_ports else np.append(column.numbers, np.nan)[self.owner]

    def setting_is(self, name: str, *texts: str) -> Bools:
        """By port."""
        column = self.setting_column(name)
        return column.is_any(*texts) if column.is_of_ports else np.append(column.is_any(*texts), False)[self.owner]

    def setting_text(self, place: int, name: str) -> str:
        """Empty where it is not known."""
        if (column := self.settings.get(name)) is None or place == NONE or (column.is_of_ports and place < NONE):
            return ""
        return column.text(place if column.is_of_ports else self.device_at(place))

    def device_at(self, place: int) -> int:
        return device_place(place) if place < NONE else int(self.owner[place])

    def row_for(self, node: Node, name: str, key: str | None = None) -> int:
        key = key or port_key(name)
        if (row := node.ports.get(key)) is None:
            row = node.ports[key] = int(self._port_slots.take(1)[0])
            if row >= len(self.owner):
                self._grow(self._port_slots.capacity)
            self.owner[row], self.port_names[row] = node.index, name
            self.scheme[row] = naming_scheme(name)
        return row

    def _grow(self, size: int) -> None:
        for name in ("owner", "position", "planned", "seen", "peer", "observed"):
            setattr(self, name, grown(getattr(self, name), size, NONE))
        self.claim, self.domain = grown(self.claim, size, 0), grown(self.domain, size, 0)
        self.planned_gbps, self.length_m = grown(self.planned_gbps, size, np.nan), grown(self.length_m, size, np.nan)
        self.scheme, self.discovered = grown(self.scheme, size, 0), grown(self.discovered, size, False)
        self.signals = grown(self.signals, size, np.nan, axis=1)
        self._grow_settings()
        self.seen_as += [None] * (size - len(self.seen_as))
        self.port_names += [""] * (size - len(self.port_names))

    def _grow_settings(self) -> None:
        for column in self.settings.values():
            column.codes = grown(column.codes, len(self.owner if column.is_of_ports else self.time), 0)

    def sweep(self) -> None:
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
            if self.by_name.exact(node.name) is node:
                self.by_name.remove(node.name)
            self._node_slots.give_back(np.array([node.index]))
            self.role[node.index], self.interval[node.index] = 0, DEFAULT_INTERVAL_S


def _is_of_ports(name: str) -> bool:
    return SETTINGS[name].scope is SettingScope.PORT


def _find_row(node: Node, device: str, port: str) -> int | None:
    for key in port_keys(device, port) if node.port_aliases else ():
        if key in node.port_aliases:
            return node.port_aliases[key]
    return node.ports.get(" " + port, node.ports.get(port_key(port)))
