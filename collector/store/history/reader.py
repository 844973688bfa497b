"""The records that one query asks for, from the sealed days, the journal and memory, a bounded number at a time."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from collector.model.allowance import check_allowance
from collector.model.history import TABLES, Records, day_of, joined
from collector.store.history import journal, parquet
from collector.store.history.days import SealedDay, count_parts, part_name, part_of, sealed_serials
from collector.store.history.frames import SOURCES, Names, Stretch, read_journal, without_watching
from collector.store.history.recorder import IDLE_AFTER_S
from collector.store.history.view import View

_ROWS_PER_FRAME = 250_000
_DEVICES_PER_FRAME = 256


@dataclass
class Reader:
    view: View
    since: float
    until: float
    devices: list[str] | None
    ports: list[str] | None
    on_damage: Callable[[Path, str], None]

    def frames(self, table: str) -> Iterator[pd.DataFrame]:
        """At least one. `table` is "events" or "roll_ups"."""
        for frame in self._each(table):
            check_allowance()
            yield frame[(frame["until"] > self.since) & (frame["time"] <= self.until)]

    def _each(self, table: str) -> Iterator[pd.DataFrame]:
        yield from self._sealed(table)
        for frame in self._unsealed(table):
            yield frame if self.ports is None else frame[frame["port"].isin(self.ports)]

    def _is_wanted(self, day: int) -> bool:
        return bool(day_of(self.since) <= day <= day_of(self.until + IDLE_AFTER_S))

    def _sealed(self, table: str) -> Iterator[pd.DataFrame]:
        read: list[pa.Table] = []
        for day in self.view.sealed:
            for path, devices in self._files(day, table) if self._is_wanted(day.day) else ():
                check_allowance()
                try:
                    read.append(parquet.read(path, table, devices, self.ports))
                except parquet.UNREADABLE as error:
                    self.on_damage(path, str(error))
                if sum(map(len, read)) >= _ROWS_PER_FRAME:
                    yield pa.concat_tables(read).to_pandas(use_threads=False)
                    read = []
        if any(map(len, read)):
            yield pa.concat_tables(read).to_pandas(use_threads=False)

    def _files(self, day: SealedDay, table: str) -> list[tuple[Path, list[str] | None]]:
        try:
            parts = count_parts(day)
        except OSError as error:
            self.on_damage(day.path, str(error))
            return []
        if self.devices is None:
            return [(day.path / part_name(table, part, parts), None) for part in range(parts)]
        members = defaultdict(list)
        for device in sorted(self.devices):
            members[part_of(device, parts)].append(device)
        return [(day.path / part_name(table, part, parts), devices) for part, devices in members.items()]

    def _unsealed(self, table: str) -> Iterator[pd.DataFrame]:
        names, numbers = Names(self.view.listings), [each.number for each in self.view.listings]
        nothing = {source: joined(TABLES[source], []) for source in SOURCES[table]}
        damaged: set[int] = set()
        saved = self._saved(table, numbers, damaged)
        # All events are read before any is used, since damage to one row takes its device's watching from the others.
        for records in [*saved, self.view.unsaved] if table == "events" else saved:
            if table == "events":
                records = records | {"events": without_watching(records["events"], damaged)}
            yield names.frame(table, nothing | records)
        if table == "roll_ups":
            yield names.frame(table, self.view.unsaved)

    def _saved(self, table: str, numbers: list[int], damaged: set[int]) -> Iterator[dict[str, Records]]:
        if (db := self.view.journal) is None:
            return
        sealed, problem = sealed_serials(self.view.sealed), "some of its rows are damaged"
        try:
            for day in filter(self._is_wanted, journal.days(db)):
                stretch = Stretch(day, sealed.get(day, 0), since=self.since, until=self.until)
                for first in range(0, len(numbers), _DEVICES_PER_FRAME):
                    some = numbers[first : first + _DEVICES_PER_FRAME]
                    yield {source: read_journal(db, source, stretch, some, damaged.add) for source in SOURCES[table]}
        except sqlite3.Error as error:
            problem = str(error)
            damaged.update(numbers)
        if damaged:
            self.on_damage(self.view.directory / journal.NAME, problem)
