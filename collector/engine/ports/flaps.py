"""Each port's record of flaps: those in quick succession, and those that keep returning over a day."""

from typing import Any, NamedTuple

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.link_state import TRAINING_S
from collector.engine.ports.state import KEPT, LEARNED
from collector.model.arrays import Bools, Floats

_FLAPS_AT = KEPT + "flaps_at"
_RUN = LEARNED + "flaps."  # a run is a series of flaps that a whole day's quiet ends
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
    return f"{_FLAPS_AT}.0" in samples.state or bool(np.count_nonzero(samples["flaps"] >= 1))


def follow_flaps(samples: Batch, limits: FlapLimits, most_flaps: int, most_returns: int) -> Flaps | None:
    """None while no port has flapped lately."""
    if samples["operator_changed"].any():
        for prefix in (_FLAPS_AT, _RUN):
            samples.state.clear(samples.rows[samples["operator_changed"] > 0], prefix)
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
    is_fast = is_burst | (samples.recall(KEPT + "flapping_at") >= times[0] - limits.window_s)
    samples.latest(KEPT + "flapping_at", np.where(is_fast, times[0], np.nan))
    fast_since = np.where(close, times, np.inf).min(axis=0) - samples.interval

    returning_since, returns_within_s = _follow_returns(samples, limits, most_returns, flaps, is_burst)
    is_returning = returns_within_s > 0
    return Flaps(
        is_burst,
        is_recent & (is_fast | is_returning),
        np.where(is_returning, np.fmin(returning_since, fast_since), fast_since),
        times[0],
        np.fmin(times[1], times[0]),
        np.where(is_returning, samples.recall(_RUN + "count"), close.sum(axis=0)),
        np.where(is_returning, samples.recall(_RUN + "began_at") - samples.interval, fast_since),
        returns_within_s,
    )


def _follow_returns(
    samples: Batch, limits: FlapLimits, depth: int, flaps: Floats, is_burst: Bools
) -> tuple[Floats, Floats]:
    """A restart drops a link several times within minutes, so only flaps with quiet between them are returns."""
    flapped, time = flaps >= 1, samples.time
    is_over = flapped & (time - samples.recall(_RUN + "last_at") > limits.return_window_s)
    if is_over.any():
        samples.state.clear(samples.rows[is_over], _RUN)

    def note(name: str, when: Bools, values: Any) -> Floats:
        return samples.latest(_RUN + name, np.where(when, values, np.nan))

    gap_s = time - samples.recall(_RUN + "last_at")
    note("last_at", flapped, time)
    note("began_at", flapped & np.isnan(gap_s), time)
    note("count", flapped, np.nan_to_num(samples.recall(_RUN + "count")) + flaps)
    has_returned = flapped & ~(gap_s + samples.interval <= limits.window_s / 2)
    returns = samples.event_times(_RUN + "return_at", has_returned, depth)
    earlier_gap_s = note("earlier_gap_s", has_returned, samples.recall(_RUN + "gap_s"))
    longer_gap_s = np.fmax(earlier_gap_s, note("gap_s", has_returned, gap_s))

    within = returns[0] - returns <= limits.return_window_s
    quiet_s = time - samples.recall(_RUN + "burst_at")
    bursts_again = is_burst & (quiet_s > 2 * limits.window_s) & (quiet_s <= limits.return_window_s)
    note("burst_at", flapped & is_burst, time)
    is_returning = note("returning", flapped & ((within.sum(axis=0) >= limits.returns) | bursts_again), 1) == 1
    since = np.where(within, returns, np.inf).min(axis=0) - samples.interval
    return since, np.where(is_returning, np.fmin(_GAPS * longer_gap_s, limits.return_window_s), 0)
