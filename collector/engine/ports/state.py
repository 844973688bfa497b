"""What the port stage remembers of each port, as named columns that come into being when first used."""

from typing import Any

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.slots import Slots, grown

KEPT = "kept."  # columns with this prefix are checkpointed, so their names are a stored format
LEARNED = KEPT + "learned."  # and these belong to the plugged module
STREAK = KEPT + "streak."  # and these are streaks from before a restart, until a sample goes on with them or ends them
COUNTER = KEPT + "counter."  # in a checkpoint only: the last reading of a counter of events
STREAK_PARTS = ("samples", "since", "seen_at")


class PortState:
    """Every column starts as NaN, which is "not known yet"."""

    def __init__(self) -> None:
        self._slots = Slots()
        self._columns: dict[str, Floats] = {}
        self.given: set[str] = set()  # the signals that some batch has had
        self.streaks: set[str] = set()
        self.derived: dict[Any, tuple[Any, Any]] = {}  # by function, its last inputs and its result

    def __len__(self) -> int:
        return len(self._slots)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    @property
    def capacity(self) -> int:
        return self._slots.capacity

    def column(self, name: str, dtype: Any = np.float64, width: int | None = None) -> Floats:
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = np.full((self.capacity, *([width] if width else [])), np.nan, dtype)
        return column

    def add(self, count: int) -> Ints:
        capacity, rows = self.capacity, self._slots.take(count)
        if self.capacity > capacity:
            for name, column in self._columns.items():
                self._columns[name] = grown(column, self.capacity, np.nan)
        return rows

    def remove(self, rows: Ints) -> None:
        self.clear(rows)
        self._slots.give_back(rows)

    def clear(self, rows: Ints, prefix: str = "") -> None:
        for name in self.names(prefix):
            self.column(name)[rows] = np.nan

    def names(self, prefix: str) -> list[str]:
        return [name for name in self._columns if name.startswith(prefix)]
