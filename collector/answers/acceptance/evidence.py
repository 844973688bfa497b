"""What the history holds of each port for the period, as arrays by the fabric's rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from collector.answers.inventory import Inventory, InventoryDevice
from collector.engine.analysis.fault import grouped
from collector.engine.fabric.cabling import NONE
from collector.model.arrays import Floats
from collector.model.samples import Endpoint

if TYPE_CHECKING:  # `inspect` and plain `analyze` come here, and keep no history
    from collector.store.history.history import History

_SUMS = ("watched_s", "up_s", "errors_watched_s", "flap", "errors", "damaged")
_LEVELS = ("worst_ber", "worst_effective_ber", "mean_load")


class Evidence:
    """It blocks. `later_starts` gives some ports, by row, a period of their own."""

    def __init__(
        self, history: "History", inventory: Inventory, since: float, until: float, later_starts: Mapping[int, float]
    ) -> None:
        self._inventory, size = inventory, len(inventory.owner)
        self._columns: dict[str, Floats] = {name: np.zeros(size) for name in _SUMS} | {
            name: np.full(size, np.nan) for name in _LEVELS
        }
        self.since, self.until = np.full(size, since), until
        everything = np.flatnonzero(inventory.owner != NONE).tolist()
        self._take(history.totals(since, until), [row for row in everything if row not in later_starts])
        for rows in grouped(later_starts, lambda row: later_starts[row]):
            self.since[rows] = start = later_starts[rows[0]]
            if start < until:
                self._take(history.totals(start, until, sorted({inventory.endpoint(row).device for row in rows})), rows)
        for name in _SUMS:
            self._columns[name] = self._columns[name].round(1)  # seconds are kept as shares, to seven digits
        # Where a source has no link state, only its counters show that the link was up.
        self.stateless = np.isin(
            inventory.owner, [index for index, each in inventory.members.items() if _lacks_state(each)]
        )
        self._columns["up_s"][self.stateless] = self._columns["errors_watched_s"][self.stateless]

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name]

    def _take(self, totals: Any, wanted: list[int]) -> None:
        rows_by_name = {self._inventory.endpoint(row): row for row in wanted}
        names = list(map(Endpoint, totals["device"].tolist(), totals["port"].tolist()))
        rows = np.array([rows_by_name.get(name, NONE) for name in names], np.intp)
        # A port that does not report now goes by the plan's spelling.
        if missing := set(wanted).difference(rows.tolist()):
            for at in np.flatnonzero(rows == NONE).tolist():
                found = self._inventory.rows_at(names[at]) if names[at].port else []
                rows[at] = found[0] if found and found[0] in missing else NONE
        for name, column in self._columns.items():
            column[rows[rows != NONE]] = totals[name].to_numpy(float)[rows != NONE]


def _lacks_state(member: InventoryDevice) -> bool:
    return member.declaration is not None and all(column.name != "oper_up" for column in member.declaration.columns)
