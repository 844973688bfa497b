"""A level that has been too high stays a fault until it is clearly better, however it wanders about its threshold."""

from typing import Any, NamedTuple

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.state import LEARNED, LIVE, PortState, StreakColumns
from collector.model.arrays import Bools, Floats

_REPAIRED_FACTOR = 5.0
# A level that only sags must stay down this many times as long as it was up, or else through a day's heat and load.
_SAG_FACTOR, _LONGEST_SAG_S = 10.0, 86_400.0
_BETTER_SAMPLES = 3


class Sign(NamedTuple):
    """The ports that show one sign of a fault."""

    ports: Bools
    since: Floats
    seen_at: Floats


class Latch:
    """It outlives a restart, and ends with the module. `streak` is for the samples that begin it."""

    def __init__(self, name: str) -> None:
        stored = LEARNED.group(name)
        self._since, self._level, self._near_at = stored.time("since"), stored.column("level"), stored.time("near_at")
        self.streak, self._better = StreakColumns(name), StreakColumns(f"{name}.better")
        self._held_at = LIVE.time(f"{name}.held_at")

    def hold(self, state: PortState, row: int, level: float, since: float, time: float) -> None:
        """As if it had held at that level until `time`."""
        for column, value in ((self._since, since), (self._level, level), (self._near_at, time)):
            state.column(column)[row] = value

    def follow(self, samples: Batch, level: Floats, threshold: Any, begins: Bools, since: Floats) -> Sign:
        """Holds from when it `begins` until `level` is under half of `threshold`, by a repair or for long."""
        is_held = self._since in samples.state and np.count_nonzero(~np.isnan(samples.recall(self._since)))
        if not (is_held or np.count_nonzero(begins)):
            return Sign(begins, since, since)
        began_at = np.fmin(samples.recall(self._since), np.where(begins, since, np.nan))
        held, near = ~np.isnan(began_at), level >= threshold / 2
        worst = samples.latest(self._level, np.where(held & (level >= threshold), level, np.nan))
        near_at = samples.latest(self._near_at, np.where(held & near, samples.time, np.nan))
        sagged = samples.time - near_at > np.minimum(_SAG_FACTOR * (near_at - began_at), _LONGEST_SAG_S)
        repaired = level <= np.fmax(worst, threshold) / _REPAIRED_FACTOR
        better = held & (level < threshold / 2) & (repaired | sagged)
        recovery = samples.streak(self._better, better, ~better & ~np.isnan(level))
        samples.remember(self._since, np.where(recovery.samples >= _BETTER_SAMPLES, np.nan, began_at))
        holds = held & ~(recovery.samples > 0)
        seen_at = samples.latest(self._held_at, np.where(holds & ~np.isnan(level), samples.time, np.nan))
        return Sign(holds, began_at, np.fmax(seen_at, near_at))
