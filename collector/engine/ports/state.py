"""What the port stage remembers of each port.

A module declares the columns that it needs beside the code that uses them, and reaches them only through those objects,
so a misspelt one does not pass mypy. The group in which a column is declared says how long it lasts.
"""

from typing import Any, NamedTuple

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.slots import Slots, grown


class StateColumn(NamedTuple):
    name: str
    dtype: Any
    width: int | None  # of a column that has several values for each port
    is_time: bool  # so it moves when the clock is corrected


SCHEMA: dict[str, StateColumn] = {}
STREAKS: list["StreakColumns"] = []


class ColumnGroup:
    """Columns whose names begin alike, and which can be cleared together."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def group(self, name: str) -> "ColumnGroup":
        return ColumnGroup(f"{self.prefix}{name}.")

    def column(
        self, name: str, dtype: Any = np.float64, width: int | None = None, is_time: bool = False
    ) -> StateColumn:
        column = StateColumn(self.prefix + name, dtype, width, is_time)
        if SCHEMA.setdefault(column.name, column) is not column:
            raise ValueError(f"the column {column.name!r} is declared twice")
        return column

    def time(self, name: str) -> StateColumn:
        return self.column(name, is_time=True)


LIVE = ColumnGroup("")  # lost with the process
KEPT = ColumnGroup("kept.")  # checkpointed, so their names are a stored format, and each is one float64 wide
LEARNED = KEPT.group("learned")  # and these belong to the plugged module
COUNTER = KEPT.group("counter")  # in a checkpoint only: the last reading of a counter of events

# From the plan and the declaration.
ROLE, DOMAIN = LIVE.column("role", np.float32), LIVE.column("domain", np.float32)
PLANNED_GBPS, LENGTH_M = LIVE.column("planned_gbps", np.float32), LIVE.column("length_m", np.float32)


class StreakColumns:
    """A checkpoint's streak waits in `saved`, until a sample goes on with it or ends it."""

    def __init__(self, name: str) -> None:
        live, saved = LIVE.group(name), KEPT.group(f"streak.{name}")
        self.live = live.column("samples", np.float32), live.time("since"), live.time("seen_at")
        self.saved = saved.column("samples"), saved.time("since"), saved.time("seen_at")
        self.samples, self.since, self.seen_at = self.live
        self.saved_seen_at = self.saved[-1]
        STREAKS.append(self)


class EventTimes(ColumnGroup):
    """When each port's last few events were, newest first. Settings decide how many are kept."""

    def __init__(self, within: ColumnGroup, name: str) -> None:
        super().__init__(within.group(name).prefix)
        self.newest = self.time("0")

    def back(self, events: int) -> StateColumn:
        return self.newest._replace(name=f"{self.prefix}{events}")


def stored_column(name: str) -> StateColumn | None:
    """What a checkpoint means by that name. None if this release has no such column."""
    group, _, last = name.rpartition(".")
    column = SCHEMA.get(f"{group}.0" if last.isdigit() else name)  # of event times, only the newest is declared
    return column._replace(name=name) if column and name.startswith(KEPT.prefix) else None


class PortState:
    """A column takes memory from its first use, and starts as NaN, which is "not known yet"."""

    def __init__(self) -> None:
        self._slots = Slots()
        self._columns: dict[str, Floats] = {}
        self.given: set[str] = set()  # the signals that some batch has had
        self.derived: dict[Any, tuple[Any, Any]] = {}  # by function, its last inputs and its result

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, column: StateColumn) -> bool:
        return column.name in self._columns

    @property
    def capacity(self) -> int:
        return self._slots.capacity

    def column(self, column: StateColumn) -> Floats:
        values = self._columns.get(column.name)
        if values is None:
            shape = (self.capacity, column.width) if column.width else self.capacity
            values = self._columns[column.name] = np.full(shape, np.nan, column.dtype)
        return values

    def add(self, count: int) -> Ints:
        capacity, rows = self.capacity, self._slots.take(count)
        if self.capacity > capacity:
            for name, column in self._columns.items():
                self._columns[name] = grown(column, self.capacity, np.nan)
        return rows

    def remove(self, rows: Ints) -> None:
        self.clear(rows)
        self._slots.give_back(rows)

    def clear(self, rows: Ints, group: ColumnGroup = LIVE) -> None:
        for values in self.in_use(group).values():
            values[rows] = np.nan

    def in_use(self, group: ColumnGroup) -> dict[str, Floats]:
        return {name: values for name, values in self._columns.items() if name.startswith(group.prefix)}
