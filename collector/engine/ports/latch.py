"""A level that has been too high stays a fault until it is clearly better, however it wanders about its threshold."""

from typing import Any, NamedTuple

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.state import LEARNED, PortState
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


def hold_latch(state: PortState, row: int, name: str, level: float, since: float, time: float) -> None:
    """As if it had held at that level until `time`."""
    for part, value in (("since", since), ("level", level), ("near_at", time)):
        state.column(f"{LEARNED}{name}.{part}")[row] = value


def latch(samples: Batch, name: str, level: Floats, threshold: Any, begins: Bools, since: Floats) -> Sign:
    """Holds from when it `begins` until `level` is under half of `threshold`, by a repair or for long.

    It outlives a restart, and ends with the module.
    """
    stored = f"{LEARNED}{name}."
    is_held = stored + "since" in samples.state and np.count_nonzero(~np.isnan(samples.recall(stored + "since")))
    if not (is_held or np.count_nonzero(begins)):
        return Sign(begins, since, since)
    began_at = np.fmin(samples.recall(stored + "since"), np.where(begins, since, np.nan))
    held, near = ~np.isnan(began_at), level >= threshold / 2
    worst = samples.latest(stored + "level", np.where(held & (level >= threshold), level, np.nan))
    near_at = samples.latest(stored + "near_at", np.where(held & near, samples.time, np.nan))
    sagged = samples.time - near_at > np.minimum(_SAG_FACTOR * (near_at - began_at), _LONGEST_SAG_S)
    repaired = level <= np.fmax(worst, threshold) / _REPAIRED_FACTOR
    better = held & (level < threshold / 2) & (repaired | sagged)
    recovery = samples.streak(f"{name}.better", better, ~better & ~np.isnan(level))
    samples.remember(stored + "since", np.where(recovery.samples >= _BETTER_SAMPLES, np.nan, began_at))
    holds = held & ~(recovery.samples > 0)
    seen_at = samples.latest(f"{name}.held_at", np.where(holds & ~np.isnan(level), samples.time, np.nan))
    return Sign(holds, began_at, np.fmax(seen_at, near_at))
