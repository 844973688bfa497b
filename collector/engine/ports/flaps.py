"""Each port's record of flaps: those in quick succession, and those that keep returning over a day."""

from typing import Any, NamedTuple

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.link_state import TRAINING_S
from collector.engine.ports.state import KEPT, LEARNED, EventTimes, StateColumn
from collector.model.arrays import Bools, Floats

_FLAPS_AT, _FLAPPING_AT = EventTimes(KEPT, "flaps_at"), KEPT.time("flapping_at")
_RUN = LEARNED.group("flaps")  # a run is a series of flaps that a whole day's quiet ends
_BEGAN_AT, _LAST_AT, _BURST_AT = _RUN.time("began_at"), _RUN.time("last_at"), _RUN.time("burst_at")
_COUNT, _GAP_S, _EARLIER_GAP_S = _RUN.column("count"), _RUN.column("gap_s"), _RUN.column("earlier_gap_s")
_RETURN_AT, _RETURNING = EventTimes(_RUN, "return_at"), _RUN.column("returning")
# A fault that keeps returning is taken to be gone after this many times its longer recent gap.
_GAPS = 4


class FlapLimits(NamedTuple):
    flaps: Any
    window_s: Any
    returns: Any
    return_window_s: Any


class Flaps(NamedTuple):
    """By port. The flags describe its latest flap."""

    is_burst: Bools
    is_flapping: Bools
    since: Floats
    last_at: Floats
    previous_at: Floats
    number: Floats
    counted_since: Floats
    returns_within_s: Floats  # 0 unless the flaps keep returning


def has_any_flapped(samples: Batch) -> bool:
    """Now, or ever."""
    return _FLAPS_AT.newest in samples.state or bool(np.count_nonzero(samples["flaps"] >= 1))


def follow_flaps(samples: Batch, limits: FlapLimits, most_flaps: int, most_returns: int) -> Flaps | None:
    """None while no port has flapped lately."""
    if samples["operator_changed"].any():
        for group in (_FLAPS_AT, _RUN):
            samples.state.clear(samples.rows[samples["operator_changed"] > 0], group)
    flaps = np.where(samples["enabled_for_s"] >= TRAINING_S, np.nan_to_num(samples["flaps"]), 0)
    # After a long gap there is no telling how close together the flaps were.
    flaps = np.where(samples.elapsed <= limits.window_s + samples.interval, flaps, np.minimum(flaps, 1))
    times = samples.event_times(_FLAPS_AT, flaps, most_flaps + 1)
    is_recent = samples.time - times[0] <= np.maximum(45, 2.5 * samples.interval)
    if not is_recent.any():
        return None
    # A flap is timed only to its sample, so at a slow cadence flaps that seem close may not be.
    doubt_s = np.maximum(samples.interval - limits.window_s / 10, 0)
    close = times[0] - times <= np.maximum(limits.window_s - doubt_s, 0)
    is_burst = close.sum(axis=0) >= limits.flaps
    # Once a link is flapping, any further flap within the window keeps it so.
    is_fast = is_burst | (samples.recall(_FLAPPING_AT) >= times[0] - limits.window_s)
    samples.latest(_FLAPPING_AT, np.where(is_fast, times[0], np.nan))
    fast_since = np.where(close, times, np.inf).min(axis=0) - samples.interval

    returning_since, returns_within_s = _follow_returns(samples, limits, most_returns, flaps, is_burst)
    is_returning = returns_within_s > 0
    return Flaps(
        is_burst,
        is_recent & (is_fast | is_returning),
        np.where(is_returning, np.fmin(returning_since, fast_since), fast_since),
        times[0],
        np.fmin(times[1], times[0]),
        np.where(is_returning, samples.recall(_COUNT), close.sum(axis=0)),
        np.where(is_returning, samples.recall(_BEGAN_AT) - samples.interval, fast_since),
        returns_within_s,
    )


def _follow_returns(
    samples: Batch, limits: FlapLimits, depth: int, flaps: Floats, is_burst: Bools
) -> tuple[Floats, Floats]:
    """A restart drops a link several times within minutes, so only flaps with quiet between them are returns."""
    flapped, time = flaps >= 1, samples.time
    is_over = flapped & (time - samples.recall(_LAST_AT) > limits.return_window_s)
    if is_over.any():
        samples.state.clear(samples.rows[is_over], _RUN)

    def note(column: StateColumn, when: Bools, values: Any) -> Floats:
        return samples.latest(column, np.where(when, values, np.nan))

    gap_s = time - samples.recall(_LAST_AT)
    note(_LAST_AT, flapped, time)
    note(_BEGAN_AT, flapped & np.isnan(gap_s), time)
    note(_COUNT, flapped, np.nan_to_num(samples.recall(_COUNT)) + flaps)
    has_returned = flapped & ~(gap_s + samples.interval <= limits.window_s / 2)
    returns = samples.event_times(_RETURN_AT, has_returned, depth)
    earlier_gap_s = note(_EARLIER_GAP_S, has_returned, samples.recall(_GAP_S))
    longer_gap_s = np.fmax(earlier_gap_s, note(_GAP_S, has_returned, gap_s))

    within = returns[0] - returns <= limits.return_window_s
    quiet_s = time - samples.recall(_BURST_AT)
    bursts_again = is_burst & (quiet_s > 2 * limits.window_s) & (quiet_s <= limits.return_window_s)
    note(_BURST_AT, flapped & is_burst, time)
    is_returning = note(_RETURNING, flapped & ((within.sum(axis=0) >= limits.returns) | bursts_again), 1) == 1
    since = np.where(within, returns, np.inf).min(axis=0) - samples.interval
    return since, np.where(is_returning, np.fmin(_GAPS * longer_gap_s, limits.return_window_s), 0)
