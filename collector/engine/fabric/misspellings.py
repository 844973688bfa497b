"""Names that the plan has wrong. The fabric reads the plan as it was meant, so a typo hides no fault and adds none."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.table import Node, PortTable
from collector.engine.tuning import ROLE_CODES
from collector.model.arrays import Bools, Floats, Ints
from collector.model.catalogue import Role
from collector.model.samples import Endpoint
from collector.model.updates import SIGNAL
from collector.topology.graph import Topology
from collector.topology.identity import full_name
from collector.topology.likeness import (
    are_one_key_apart,
    differ_only_in_style,
    is_nic_name,
    likeness_keys,
    port_numbers,
    shape,
)
from collector.topology.names import device_key, natural_order, port_key

_BY_NEIGHBOURS, _BY_STYLE, _BY_ONE_KEY = range(3)  # grounds for a device's name, the best first
_NUMBERINGS: tuple[Callable[[str], Hashable], ...] = (port_numbers, lambda port: port_numbers(port)[-1:])


class Misspelling(NamedTuple):
    """Of a device's name, or else of some of its ports' names."""

    written: str
    meant: str
    ports: dict[str, str]  # of the cables concerned: each port as written, and as meant

    @property
    def is_of_ports(self) -> bool:
        return self.written == self.meant


def as_meant(plan: Topology, misspellings: Sequence[Misspelling]) -> Topology:
    """None of them may depend on another."""
    devices, moved = dict(plan.devices), dict[Endpoint, Endpoint]()
    for written, meant, ports in misspellings:
        device = devices.pop(written)
        labels = {ports.get(port, port): label for port, label in device.cable_labels.items()}
        kept = devices.get(meant, replace(device, name=meant, cable_labels={}))
        devices[meant] = replace(kept, role=kept.role or device.role, cable_labels=kept.cable_labels | labels)
        moved |= {Endpoint(written, port): Endpoint(meant, right) for port, right in ports.items()}
    links = [
        replace(link, a=moved.get(link.a, link.a), b=moved.get(link.b, link.b))
        if link.a in moved or link.b in moved
        else link
        for link in plan.links
    ]
    return Topology(devices, links)


def is_disproved(table: PortTable, misspelling: Misspelling) -> bool:
    """The name has turned out to be a real one, or the cables to lead elsewhere."""
    written, meant, ports = misspelling
    node, namesake = table.node(meant), table.node(written)
    if node is None:
        return True
    rows = _rows_of(table, node, list(ports.values()))
    if misspelling.is_of_ports:
        as_written = _rows_of(table, node, list(ports))
        is_real = bool((table.position[as_written[as_written != NONE]] != NONE).any()) or not node.declaration
    else:
        is_real = namesake is not None and (namesake.declaration is not None or _is_seen(table, namesake))
    rows = rows[rows != NONE]
    return is_real or _is_contradicted(table, node, rows, table.planned[rows])


def misspelt_devices(table: PortTable, thorough: bool) -> list[Misspelling]:
    """Planned devices that nothing knows, whose cables belong to a device at ports that the plan leaves free."""
    is_known = _known(table)
    rows = np.flatnonzero(table.planned != NONE)
    rows = rows[~is_known[table.owner[rows]]]
    rows = rows if thorough else rows[table.observed[table.planned[rows]] != NONE]
    if not len(rows):
        return []
    search = _DeviceSearch(table, is_known, thorough)
    guesses = [guess for index in np.unique(table.owner[rows]).tolist() for guess in search.guesses(table.nodes[index])]
    return [guess.misspelling for guess in _unrivalled(guesses)]


def misspelt_ports(table: PortTable) -> list[Misspelling]:
    """Planned ports that their device does not have, where it has others that are in no plan."""
    is_declared, is_planned = table.position != NONE, table.planned != NONE
    unknown = np.flatnonzero(is_planned & ~is_declared)
    owners = np.intersect1d(table.owner[unknown], table.owner[is_declared & ~is_planned])
    nodes = [node for index in owners.tolist() if len((node := table.nodes[index]).entries) == 1]
    if found := [each for node in nodes for each in _of_another_pattern(table, node)]:
        return found
    entries = (entry for node in table.nodes.values() for entry in node.entries) if nodes else ()
    uses = Counter(port for entry in entries for port in entry.ports)
    return [each for node in nodes for each in _with_a_wrong_number(table, node, uses)]


class _Guess(NamedTuple):
    grounds: int
    misspelling: Misspelling


class _DeviceSearch:
    def __init__(self, table: PortTable, is_known: Bools, by_name: bool) -> None:
        self._table, self._alike, self._shapes = table, dict[str, list[Node]](), Counter[str]()
        if by_name:
            self._shapes.update(shape(node.name) for node in table.nodes.values())
            has_room = ~table.monitored
            has_room[table.owner[(table.position != NONE) & (table.planned == NONE)]] = True
            for index in np.flatnonzero(is_known & has_room).tolist():
                for key in likeness_keys(table.nodes[index].name):
                    self._alike.setdefault(key, []).append(table.nodes[index])

    def guesses(self, phantom: Node) -> Iterator[_Guess]:
        table = self._table
        if len(phantom.entries) != 1:
            return
        (entry,) = phantom.entries
        written, far = entry.device.name, table.planned[entry.rows]
        seen = table.observed[far]
        witnesses = Counter(table.owner[seen[seen != NONE]].tolist())
        alike = (node for key in (likeness_keys(written) if self._alike else ()) for node in self._alike.get(key, ()))
        for node in dict.fromkeys([*(table.nodes[index] for index in witnesses), *alike]):
            rows = self._free_rows(node, entry.ports)
            if rows is None or node.index in table.owner[far] or _is_contradicted(table, node, rows, far):
                continue
            if (grounds := self._grounds(written, node, rows, witnesses[node.index])) is not None:
                meant = node.planned.name if node.planned else node.name
                yield _Guess(grounds, Misspelling(written, meant, {port: port for port in entry.ports}))

    def _free_rows(self, node: Node, ports: list[str]) -> Ints | None:
        """None if the plan already gives the device one of these ports."""
        table = self._table
        if (first := table.row(node.name, ports[0])) is not None and table.planned[first] != NONE:
            return None  # the usual case, so it is made quick
        rows = _rows_of(table, node, ports)
        return None if (table.planned[rows[rows != NONE]] != NONE).any() else rows

    def _grounds(self, written: str, node: Node, rows: Ints, witnesses: int) -> int | None:
        name = full_name(node.declaration) if node.declaration else node.name
        in_style, by_one_key = differ_only_in_style(written, name), are_one_key_apart(written, name)
        # One cable to a stranger is a miswire.
        if witnesses and (in_style or by_one_key or (witnesses > 1 and not node.planned)):
            return _BY_NEIGHBOURS
        if device_key(written) == device_key(name):
            return None  # a namesake in another domain, as in `dc1` and `dc2`
        if in_style:
            return _BY_STYLE
        # `gpu005` is one key from `gpu006`, and may be a host that has no agent, or has not been delivered.
        is_odd = bool(node.planned) or self._shapes[shape(written)] == 1
        is_in_use = (rows != NONE) & (_has_been_up(self._table, rows) != 0)
        return _BY_ONE_KEY if by_one_key and is_odd and is_in_use.mean() > 0.5 else None


def _unrivalled(guesses: list[_Guess]) -> list[_Guess]:
    """Those with better grounds than any other for the same name, or for the same port."""

    def stakes(guess: _Guess) -> list[Hashable]:
        written, meant, ports = guess.misspelling
        return [written, *((meant, port_key(port)) for port in ports)]

    grounds: dict[Hashable, list[int]] = {}
    for guess in guesses:
        for stake in stakes(guess):
            grounds.setdefault(stake, []).append(guess.grounds)
    return [
        guess
        for guess in guesses
        if all(sum(other <= guess.grounds for other in grounds[stake]) == 1 for stake in stakes(guess))
    ]


def _with_a_wrong_number(table: PortTable, node: Node, uses: Counter[str]) -> Iterator[Misspelling]:
    """A name that the plan has only here, for a live port whose name it gives other devices.

    A missing adapter is not like that: its name is a usual one, and that of a spare port is not.
    """
    (entry,), declared = node.entries, node.declared_rows
    free = declared[(table.planned[declared] == NONE) & (_has_been_up(table, declared) == 1)].tolist()
    usual = [row for row in free if uses[table.port_names[row]]]
    for row, port in zip(entry.rows.tolist(), entry.ports, strict=True):
        if table.position[row] == NONE and uses[port] == 1:
            alike = [each for each in usual if are_one_key_apart(port, table.port_names[each])]
            if len(alike) == 1 and not _is_contradicted(table, node, np.array(alike), table.planned[[row]]):
                yield Misspelling(entry.device.name, entry.device.name, {port: table.port_names[alike[0]]})
                return


def _of_another_pattern(table: PortTable, node: Node) -> Iterator[Misspelling]:
    (entry,), declared = node.entries, node.declared_rows
    is_host = table.role[node.index] == ROLE_CODES[Role.HOST]
    in_use = set(table.scheme[declared].tolist())
    unknown = {
        row: port
        for row, port in zip(entry.rows.tolist(), entry.ports, strict=True)
        if table.position[row] == NONE and table.scheme[row] not in in_use and not (is_host and is_nic_name(port))
    }
    free = declared[table.planned[declared] == NONE]
    # By their numbers first, or a swapped pair of cables would pass for right.
    for pairs in (*_by_numbers(table, unknown, free), _by_neighbours(table, unknown, free)):
        rows, far = np.array(list(pairs.values()), np.intp), table.planned[list(pairs)]
        if pairs and not _is_contradicted(table, node, rows, far):
            in_order = sorted(pairs, key=lambda row: natural_order(unknown[row]))
            name = entry.device.name
            yield Misspelling(name, name, {unknown[row]: table.port_names[pairs[row]] for row in in_order})
            return


def _by_numbers(table: PortTable, unknown: dict[int, str], free: Ints) -> Iterator[dict[int, int]]:
    """Where just one pattern of free ports has a port for each of these numbers."""
    for number in _NUMBERINGS if unknown else ():
        wanted, found = {number(port): row for row, port in unknown.items()}, []
        for scheme in np.unique(table.scheme[free]):
            rows = free[table.scheme[free] == scheme].tolist()
            offered = {number(table.port_names[row]): row for row in rows}
            if len(wanted) == len(unknown) and len(offered) == len(rows) and wanted.keys() <= offered.keys():
                found.append({row: offered[key] for key, row in wanted.items()})
        if len(found) == 1:
            yield found[0]


def _by_neighbours(table: PortTable, unknown: dict[int, str], free: Ints) -> dict[int, int]:
    seen = {row: int(table.observed[table.planned[row]]) for row in unknown}
    return {row: port for row, port in seen.items() if port in free}


def _is_contradicted(table: PortTable, node: Node, rows: Ints, far: Ints) -> bool:
    """More of the cables from `rows` of the node to `far` speak against it than for it. A row may be NONE."""
    is_row = rows != NONE
    from_far, from_near = table.observed[far], np.where(is_row, table.observed[rows], NONE)
    near_up, far_up = np.where(is_row, _has_been_up(table, rows), np.nan), _has_been_up(table, far)
    # The far end's name may be misspelt too.
    sees_another = (from_near != NONE) & table.monitored[table.owner[far]]
    votes = np.select(
        [from_far != NONE, sees_another, np.isnan(near_up) | np.isnan(far_up)],
        [np.where(table.owner[from_far] == node.index, 1, -1), -1, 0],
        np.where(near_up == far_up, 1, -1),
    )
    return bool(votes.sum() < 0)


def _has_been_up(table: PortTable, rows: Ints) -> Floats:
    """1, 0 or NaN. Unlike its present state, this does not change when a link fails."""
    return np.asarray(np.fmax(table.signals[SIGNAL["was_up"], rows], table.signals[SIGNAL["oper_up"], rows]))


def _known(table: PortTable) -> Bools:
    """By device: it reports, or a neighbour has seen it."""
    is_known = table.monitored.copy()
    is_known[table.owner[table.seen[table.seen != NONE]]] = True
    return is_known


def _is_seen(table: PortTable, node: Node) -> bool:
    return bool(np.isin(node.rows, table.seen).any())


def _rows_of(table: PortTable, node: Node, ports: list[str]) -> Ints:
    found = (table.row(node.name, port) for port in ports)
    return np.array([NONE if row is None else row for row in found], np.intp)
