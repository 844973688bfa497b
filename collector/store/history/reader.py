"""The records that one query asks for, from the sealed days, the journal and memory, a bounded number at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.allowance import check_allowance
from collector.model.history import TABLES, Records, day_of, joined
from collector.store.history import journal, parquet
from collector.store.history.days import SET_ASIDE, SealedDay, count_parts, part_name, part_of, sealed_serials
from collector.store.history.frames import LOST, SOURCES, PortNames, WantedRows, read_journal, without_watching
from collector.store.history.recorder import IDLE_AFTER_S
from collector.store.history.view import View

_ROWS_PER_FRAME = 250_000
_DEVICES_PER_FRAME = 256


@dataclass
class HistoryReader:
    view: View
    since: float
    until: float
    devices: list[str] | None
    ports: list[str] | None
    on_damage: Callable[[Path, str], None]
    _damaged: set[int] = field(default_factory=set)  # the numbers of devices with unreadable rows in the journal
    _lost: set[str] = field(default_factory=set)
    _lost_parts: set[tuple[int, int]] = field(default_factory=set)

    def frames(self, table: str) -> Iterator[pd.DataFrame]:
        """At least one. `table` is one of SOURCES."""
        for frame in chain(self._sealed(table), self._unsealed(table)):
            check_allowance()
            yield frame[(frame["until"] > self.since) & (frame["time"] <= self.until)]

    def _is_wanted(self, day: int) -> bool:
        return bool(day_of(self.since) <= day <= day_of(self.until + IDLE_AFTER_S))

    def has_lost(self, device: str) -> bool:
        """Whether damage has taken records of the period from it, in the frames that have been read."""
        return device in self._lost or any(part_of(device, parts) == part for part, parts in self._lost_parts)

    @property
    def lacks_a_journal(self) -> bool:
        """Then any time without records may be one that it had."""
        return self.view.journal is None or (self.view.directory / (SET_ASIDE + journal.NAME)).exists()

    def _sealed(self, table: str) -> Iterator[pd.DataFrame]:
        read: list[pa.Table] = []
        for day in self.view.sealed:
            if not self._is_wanted(day.day) or (table == "traffic" and not day.has_traffic()):
                continue
            for part, parts, devices in self._parts(day):
                check_allowance()
                read += self._read_part(day, table, part, parts, devices)
                if sum(map(len, read)) >= _ROWS_PER_FRAME:
                    yield pa.concat_tables(read).to_pandas(use_threads=False)
                    read = []
        if any(map(len, read)):
            yield pa.concat_tables(read).to_pandas(use_threads=False)

    def _parts(self, day: SealedDay) -> list[tuple[int, int, list[str] | None]]:
        try:
            parts = count_parts(day)
        except OSError:
            parts = 1  # reading it fails too, and tells
        if self.devices is None:
            return [(part, parts, None) for part in range(parts)]
        members = defaultdict(list)
        for device in sorted(self.devices):
            members[part_of(device, parts)].append(device)
        return [(part, parts, devices) for part, devices in members.items()]

    def _read_part(
        self, day: SealedDay, table: str, part: int, parts: int, devices: list[str] | None
    ) -> list[pa.Table]:
        """Nothing unless its events and levels are both whole: levels alone would read as a clean time."""
        found, is_in_period = {}, day.day <= day_of(self.until)
        for name in dict.fromkeys(("events", "roll_ups", table)):
            path = day.path / part_name(name, part, parts)
            try:
                found[name] = parquet.read(path, name, devices if name in (table, "events") else [], self.ports)
            except parquet.UNREADABLE as error:
                self.on_damage(path, str(error))
                self._lost_parts |= {(part, parts)} if is_in_period else set()
                return []
        is_lost = pc.equal(found["events"]["kind"], LOST)
        self._lost.update(found["events"].filter(is_lost)["device"].to_pylist() if is_in_period else ())
        return [found[table].filter(pc.invert(is_lost)) if table == "events" else found[table]]

    def _unsealed(self, table: str) -> Iterator[pd.DataFrame]:
        names = PortNames(self.view.listings)
        nothing = {source: joined(TABLES[source], []) for source in TABLES}
        # All events are read before any record is used, since damage to one row takes its device's watching.
        events = [] if table == "traffic" else self._saved_events
        for records in chain(events if table == "events" else self._saved(table), [self.view.unsaved]):
            frame = names.frame(table, without_watching(nothing | records, self._damaged))
            yield frame if self.ports is None else frame[frame["port"].isin(self.ports)]

    @cached_property
    def _saved_events(self) -> list[dict[str, Records]]:
        return list(self._saved("events"))

    def _saved(self, table: str) -> Iterator[dict[str, Records]]:
        if (db := self.view.journal) is None:
            return
        numbers, damaged = [each.number for each in self.view.listings], self._damaged
        sealed, problem = sealed_serials(self.view.sealed), "some of its rows are damaged"
        try:
            for day in filter(self._is_wanted, journal.days(db)):
                wanted = WantedRows(day, sealed.get(day, 0), since=self.since, until=self.until)
                for first in range(0, len(numbers), _DEVICES_PER_FRAME):
                    some = numbers[first : first + _DEVICES_PER_FRAME]
                    yield {source: read_journal(db, source, wanted, some, damaged.add) for source in SOURCES[table]}
        except journal.UNREADABLE as error:
            problem = str(error)
            damaged.update(numbers)
        if damaged:
            self._lost.update(each.name for each in self.view.listings if each.number in damaged)
            self.on_damage(self.view.directory / journal.NAME, problem)
