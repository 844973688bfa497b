"""The devices of a subnet from one reading to the next, and their reports.

A listing forgets: a port that is down names no peer, its adapter vanishes, and a host that boots has a factory
description for a while. What was known stays, so that a fault keeps its place and a device its name.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.catalogue import CATALOGUE, Role
from collector.model.lateness import FORGET_SILENT_AFTER_S
from collector.model.samples import MAX_DEVICE_ALIASES, Column, Declaration, Endpoint, Port, Report
from collector.parsing.infiniband import Values
from collector.sources.common.assembler import split_into_reports
from collector.topology.names import plain_name
from collector.topology.roles import infer_roles, role_from_names
from collector.topology.subnet import NodeName, Subnet, SubnetNode, SubnetPort, name_from_description, name_nodes

NO_ROW = -1
_BOOT_S = 600.0  # how long a new adapter may take to get its host's name


class SubnetInventory:
    """Ports are the rows of one matrix, in which those of a device lie together."""

    def __init__(self, template: Declaration, descriptions: Mapping[str, str] | None = None) -> None:
        """`descriptions`, by GUID, replace the nodes' own."""
        self.interval_s = template.interval_s
        self.declarations: list[Declaration] = []
        self.update_due_at = np.inf  # even if the listing stays as it is
        self._template, self._descriptions = template, descriptions or {}
        self._known = Subnet()
        self._names: dict[str, NodeName] = {}
        self._seen_at: dict[str, float] = {}
        self._left_out_until: dict[str, float] = {}
        self._ever_listed: set[SubnetPort] = set()
        self._rows: dict[SubnetPort, int] = {}
        self._bounds = [0]
        self._adapter_peers: Ints = np.empty(0, np.intp)  # by row: for an adapter's port, its peer's row

    def update(self, subnet: Subnet, listed: Collection[SubnetPort], now: float) -> None:
        """The subnet's ports that the source has not `listed` are only peers."""
        for guid, node in subnet.nodes.items():
            self._remember(guid, node, now)
        self._ever_listed.update(listed)
        self._name_newcomers(subnet)
        self._forget(now)
        self._lay_out()

    def rows_of(self, ends: Iterable[SubnetPort]) -> Ints:
        return np.array([self._rows.get(end, NO_ROW) for end in ends], np.intp)

    def port_of(self, end: SubnetPort) -> tuple[str, Port] | None:
        """Its device's name, and the port as it is declared."""
        if (row := self._rows.get(end)) is None:
            return None
        at = bisect_right(self._bounds, row) - 1
        return self.declarations[at].device, self.declarations[at].ports[row - self._bounds[at]]

    def reports_of(self, subnet: Subnet, values: Mapping[SubnetPort, Values], time: float) -> list[Report]:
        """For a source that lists every port of the subnet, and has `values` for those that it could read."""
        ends = [end for end, _ in subnet.ports()]
        self.update(subnet, ends, time)
        rows, ports = self.rows_of(ends), [values.get(end, {}) for end in ends]
        names = {column.name for each in self.declarations[:1] for column in each.columns}.union(*ports)
        columns = tuple(Column(name) for name in CATALOGUE if name in names)
        table = Report.from_values(Declaration("", (Port(""),) * len(ends), columns), time, ports)
        assert table.present is not None
        return self.reports(columns, rows, table.values, table.present, np.full(len(ends), time))

    def reports(
        self, columns: tuple[Column, ...], rows: Ints, values: Cells, present: Bools, times: Floats
    ) -> list[Report]:
        """One for each device that has a value. `rows` are those of all the ports that the source now lists."""
        if not self.declarations:
            return []
        shape, taken = (len(self._rows), len(columns)), (rows != NO_ROW) & present.any(axis=1)
        cells, is_read, read_at = np.zeros(shape, np.uint64), np.zeros(shape, bool), np.full(shape[0], np.nan)
        cells[rows[taken]], is_read[rows[taken]], read_at[rows[taken]] = values[taken], present[taken], times[taken]
        if Column("oper_up") in columns:
            # A link is down at both ends, also where the adapter can no longer be asked.
            state, gone = columns.index(Column("oper_up")), self._vanished(rows)
            peers = self._adapter_peers[gone]
            is_down = is_read[peers, state] & (cells[peers, state] == 0)
            is_read[gone[is_down], state], read_at[gone[is_down]] = True, read_at[peers[is_down]]
        for number, each in enumerate(self.declarations):
            if (each.columns, each.interval_s) != (columns, self.interval_s):
                self.declarations[number] = replace(each, columns=columns, interval_s=self.interval_s)
        return split_into_reports(self.declarations, cells, is_read, read_at[:, None])

    def _vanished(self, rows: Ints) -> Ints:
        """Adapters' ports. A host that has lost all of its several links is left silent, as it is probably down."""
        is_listed, sizes = np.zeros(len(self._rows), bool), np.diff(self._bounds)
        is_listed[rows[rows != NO_ROW]] = True
        may_be_up = np.logical_or.reduceat(is_listed, self._bounds[:-1]) | (sizes == 1)
        return np.flatnonzero(~is_listed & np.repeat(may_be_up, sizes) & (self._adapter_peers != NO_ROW))

    def _remember(self, guid: str, node: SubnetNode, now: float) -> None:
        known, description = self._known.node(guid), self._descriptions.get(guid, node.description)
        if node.is_switch and not known.is_switch:
            known.is_switch = True
            self._names.pop(guid, None)
        if description != known.description:
            if name_from_description(description, known.is_switch):
                known.description = description
                self._names.pop(guid, None)
                self._left_out_until.pop(guid, None)
            elif not known.description:
                known.description = description
                if self.declarations and not known.is_switch and guid not in self._seen_at:
                    self._left_out_until[guid] = now + _BOOT_S
        known.port_count, self._seen_at[guid] = max(known.port_count, node.port_count), now
        for number, port in node.ports.items():
            was = known.ports.setdefault(number, port)
            was.label, was.guid, was.peer = port.label or was.label, port.guid or was.guid, port.peer or was.peer
            if port.module_serial in ("", was.module_serial):
                was.module_make = port.module_make.filled_from(was.module_make)
            else:
                was.module_serial, was.module_make = port.module_serial, port.module_make

    def _name_newcomers(self, subnet: Subnet) -> None:
        """A node keeps its name when a namesake turns up, and gives it up to one that has replaced it."""
        if not (newcomers := subnet.nodes.keys() - self._names.keys()):
            return
        names = name_nodes({guid: self._known.nodes[guid] for guid in subnet.nodes})
        taken = {(plain_name(names[guid].device), names[guid].adapter) for guid in newcomers}
        for guid in self._names.keys() - subnet.nodes.keys():
            if (plain_name(self._names[guid].device), self._names[guid].adapter) in taken:
                self._drop(guid)
        self._names |= {guid: names[guid] for guid in newcomers}

    def _forget(self, now: float) -> None:
        nodes = self._known.nodes
        for end, port in self._known.ports():
            if (peer := port.peer) and (peer.guid not in nodes or nodes[peer.guid].ports[peer.number].peer != end):
                port.peer = None  # its peer is on another cable now
        for guid, seen_at in list(self._seen_at.items()):
            is_gone = now - seen_at > FORGET_SILENT_AFTER_S
            if is_gone and not any(port.peer for port in nodes[guid].ports.values()):
                self._drop(guid)
        self._left_out_until = {guid: until for guid, until in self._left_out_until.items() if until > now}
        self.update_due_at = min(self._left_out_until.values(), default=np.inf)

    def _drop(self, guid: str) -> None:
        self._ever_listed -= {SubnetPort(guid, number) for number in self._known.nodes.pop(guid).ports}
        del self._names[guid], self._seen_at[guid]

    def _lay_out(self) -> None:
        nodes = self._known.nodes
        endpoints = self._known.endpoints(self._names)
        inside = {guid for guid, node in nodes.items() if node.is_aggregation_node}
        devices: dict[str, dict[str, SubnetPort]] = defaultdict(dict)
        for end, port in self._known.ports():
            is_cable = end.guid not in inside and not (port.peer and port.peer.guid in inside)
            if is_cable and end in self._ever_listed and end.guid not in self._left_out_until:
                devices[plain_name(endpoints[end].device)].setdefault(endpoints[end].port, end)
        roles, before = self._roles(endpoints), {each.device: each for each in self.declarations}
        self.declarations, self._rows, self._bounds = [], {}, [0]
        for ports in devices.values():
            ends = sorted(ports.values(), key=lambda end: (self._names[end.guid].adapter.zfill(16), end.number))
            device = endpoints[ends[0]].device
            earlier = before.get(device) or replace(self._template, device=device)
            declaration = replace(
                earlier,
                ports=tuple(self._port(end, endpoints) for end in ends),
                role=roles.get(device),
                aliases=tuple(sorted({end.guid for end in ends} - {device}))[:MAX_DEVICE_ALIASES],
            )
            self.declarations.append(earlier if declaration == earlier else declaration)
            self._rows |= {end: row for row, end in enumerate(ends, len(self._rows))}
            self._bounds.append(len(self._rows))
        peers = (None if nodes[guid].is_switch else nodes[guid].ports[number].peer for guid, number in self._rows)
        self._adapter_peers = np.array([self._rows.get(peer, NO_ROW) if peer else NO_ROW for peer in peers], np.intp)

    def _port(self, end: SubnetPort, endpoints: Mapping[SubnetPort, Endpoint]) -> Port:
        port, name = self._known.port(end), endpoints[end].port
        neighbor = endpoints[port.peer] if port.peer else None
        other_names = tuple(each for each in self._known.other_names(end) if each != name)
        return Port(name, neighbor, port.module_serial, aliases=other_names).with_make(port.module_make)

    def _roles(self, endpoints: Mapping[SubnetPort, Endpoint]) -> dict[str, Role]:
        nodes, neighbors = self._known.nodes, defaultdict(list)
        for end, port in self._known.ports():
            if port.peer:
                neighbors[endpoints[end].device].append(endpoints[port.peer].device)
        known: dict[str, Role] = {}
        switches = set()
        for guid, node in nodes.items():
            device = self._names[guid].device
            if node.is_switch:
                switches.add(device)
                if (named := role_from_names(device, ())) and named is not Role.HOST:
                    known[device] = named
            elif node.is_aggregation_node:
                neighbors.pop(device, None)
            else:
                known[device] = Role.HOST
        return infer_roles(neighbors, known, switches)
