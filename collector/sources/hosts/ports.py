"""Merges the readings of a host's sources into reports, under a declaration that changes as seldom as it can."""

from dataclasses import dataclass, field, replace

from collector.model.catalogue import CATALOGUE
from collector.model.samples import MAX_PORTS_PER_DEVICE, Column, Declaration, Port, Report
from collector.parsing.names import cleaned_label
from collector.sources.hosts.reading import Reading
from collector.topology.names import natural_order

# A NIC that fell off its bus stays declared this long, as unknown.
FORGET_AFTER_S = 3600.0
_OF_UNKNOWN_WIDTH = {name: Column(name) for name in CATALOGUE}


@dataclass(slots=True)
class _Known:
    port: Port
    seen: float
    # The best source of each name so far, with its column. No other stands in when it fails: their totals differ.
    givers: dict[str, tuple[int, Column]] = field(default_factory=dict)


class HostPorts:
    def __init__(self, identity: Declaration) -> None:
        """`identity` has no ports or columns yet."""
        self._declaration = identity
        self._known: dict[str, _Known] = {}

    def report(self, readings: list[tuple[int, Reading]], time: float) -> Report:
        values: dict[str, dict[str, float]] = {}
        for rank, reading in sorted(readings, key=lambda pair: pair[0]):
            name = cleaned_label(reading.port)
            known = self._known.setdefault(name, _Known(Port(name, domain=reading.domain), time))
            known.seen = time
            values.setdefault(name, {}).update(_take(known, rank, reading))
        self._known = {name: known for name, known in self._known.items() if time - known.seen < FORGET_AFTER_S}
        ports = [self._known[name] for name in sorted(self._known, key=natural_order)[:MAX_PORTS_PER_DEVICE]]
        declaration = replace(self._declaration, ports=tuple(known.port for known in ports), columns=_columns(ports))
        if declaration != self._declaration:
            self._declaration = declaration
        return Report.from_values(self._declaration, time, [values.get(known.port.name, {}) for known in ports])


def _take(known: _Known, rank: int, reading: Reading) -> dict[str, float]:
    if reading.module_serial:  # a pulled module keeps its serial, so that putting it back is no replacement
        known.port = known.port._replace(module_serial=cleaned_label(reading.module_serial))
    if reading.neighbor:
        known.port = known.port._replace(neighbor=reading.neighbor if all(reading.neighbor) else None)
    taken = {}
    for name, value in reading.values.items():
        if rank <= known.givers.get(name, (rank,))[0]:
            column = reading.columns.get(name) or _OF_UNKNOWN_WIDTH[name]
            known.givers[name] = rank, column
            # Stuck at a top that no width can express, as a count of words is: better unknown than idle.
            if column.saturates or name not in reading.saturated:
                taken[name] = value
    return taken


def _columns(ports: list[_Known]) -> tuple[Column, ...]:
    """A column has one width for all ports. One that sticks counts, as a wider counter only passes through its top."""
    declared: dict[str, Column] = {}
    for column in {column for known in ports for _, column in known.givers.values()}:
        other = declared.setdefault(column.name, column)
        if other != column and not other.saturates:
            declared[column.name] = column if column.saturates else Column(column.name)
    return tuple(declared[name] for name in CATALOGUE if name in declared)
