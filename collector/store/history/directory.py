"""The numbers under which history knows devices and ports, and the module that each port had last."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Ints
from collector.model.modules import is_swap, serials_of
from collector.model.samples import MAX_PORTS_PER_DEVICE, Declaration
from collector.model.slots import Slots, grown
from collector.store.history.notes import NotedFacts, NoteTaker

# A device that keeps inventing ports goes unrecorded, until it has been forgotten and starts afresh.
_MOST_PORT_NAMES = 4 * MAX_PORTS_PER_DEVICE


class PortListing(NamedTuple):
    """It never changes, so any thread may hold one."""

    number: int
    name: str
    ports: tuple[str, ...] = ()  # all that it has had, oldest first
    serials: tuple[str, ...] = ()  # kept while a cage is empty
    noted: NotedFacts = NotedFacts()


class SerialChange(NamedTuple):
    port: int
    removed: str
    fitted: str


@dataclass(slots=True)
class DirectoryEntry:
    listing: PortListing
    rows: Ints = field(default_factory=lambda: np.empty(0, np.int32))  # of the listing's ports
    declaration: Declaration | None = None
    notes: NoteTaker = field(default_factory=NoteTaker)
    declared_rows: Ints = field(default_factory=lambda: np.empty(0, np.int32))


class Directory:
    def __init__(self, stored: list[PortListing]) -> None:
        self.entries: dict[str, DirectoryEntry] = {}
        self.unsaved: dict[int, PortListing | None] = {}  # None: forgotten
        self.device = np.zeros(0, np.int32)  # by row
        self.port = np.zeros(0, np.int32)
        self.size = max((each.number for each in stored), default=-1) + 1
        self._free = sorted(set(range(self.size)) - {each.number for each in stored})
        self._rows = Slots()
        for listing in stored:
            entry = self.entries[listing.name] = DirectoryEntry(listing)
            self._give_rows(entry)

    def add(self, name: str) -> DirectoryEntry:
        number = self._free.pop() if self._free else self.size
        self.size = max(self.size, number + 1)
        entry = self.entries[name] = DirectoryEntry(PortListing(number, name))
        self.unsaved[number] = entry.listing
        return entry

    def declare(self, entry: DirectoryEntry, declaration: Declaration) -> list[SerialChange] | None:
        """Returns the modules that were replaced; None if the device has had too many ports."""
        known = entry.listing
        positions = {name: position for position, name in enumerate(known.ports)}
        declared = [positions.setdefault(port.name, len(positions)) for port in declaration.ports]
        if len(positions) > _MOST_PORT_NAMES:
            return None
        serials, swaps = [*known.serials, *[""] * (len(positions) - len(known.ports))], []
        for position, serial in zip(declared, serials_of(declaration.ports), strict=True):
            if is_swap(serials[position], serial):
                swaps.append(SerialChange(position, serials[position], serial))
            serials[position] = serial or serials[position]
        entry.listing = known._replace(ports=tuple(positions), serials=tuple(serials))
        if entry.listing != known:
            self.unsaved[known.number] = entry.listing
            self._give_rows(entry)
        entry.declaration, entry.declared_rows = declaration, entry.rows[declared]
        return swaps

    def forget(self, entry: DirectoryEntry) -> None:
        del self.entries[entry.listing.name]
        self._rows.give_back(entry.rows)
        self._free.append(entry.listing.number)
        self.unsaved[entry.listing.number] = None

    def _give_rows(self, entry: DirectoryEntry) -> None:
        added = self._rows.take(len(entry.listing.ports) - len(entry.rows))
        entry.rows = np.concatenate([entry.rows, added]).astype(np.int32)
        self.device, self.port = grown(self.device, self._rows.capacity, 0), grown(self.port, self._rows.capacity, 0)
        self.device[entry.rows], self.port[entry.rows] = entry.listing.number, np.arange(len(entry.rows))
