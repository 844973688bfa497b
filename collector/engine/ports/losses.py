"""Errors that cost frames, as runs of samples close together and as bursts that return over hours or days."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from collector.engine.limits import FEWEST_LOSSES, MOST_STRAYS
from collector.engine.ports.batch import Batch
from collector.engine.ports.error_ratios import LOSSES, retries_of
from collector.engine.ports.latch import Sign
from collector.engine.ports.state import KEPT, LEARNED, LIVE, ColumnGroup, EventTimes
from collector.model.arrays import Bools, Floats
from collector.model.samples import MAX_INTERVAL_S

_ERRORS_APART_S = 4.0  # closer together than this, they count as one sample
STILL_LOSING_S = 120.0
_BURSTS_APART_S = 240.0  # an alert's hold bridges a shorter gap
_STRAYS_APART_S = 1800.0
# Gaps vary, so only a quiet that is several times the longest shows that the bursts have ended.
_GAPS_TO_WAIT = 4.0
# Snapshots, such as a daily run of ibdiagnet, cannot tell one burst from many. There, so many errors are enough.
_SNAPSHOT_S, _SNAPSHOT_ERRORS = 1800.0, 100


class _ErrorTotals(ColumnGroup):
    def __init__(self, within: ColumnGroup, name: str) -> None:
        super().__init__(within.group(name).prefix)
        self.since, self.of_loss = self.time("since"), {loss: self.column(loss) for loss in LOSSES}


_ERRORS_AT, _WATCHED_AT = EventTimes(KEPT, "errors_at"), LIVE.time("errors_watched_at")
_RUN, _BURSTS = _ErrorTotals(KEPT, "error_run"), _ErrorTotals(LEARNED, "error_bursts")
_LAST_AT, _LONGEST_GAP_S, _NUMBER = _BURSTS.time("last_at"), _BURSTS.column("longest_gap_s"), _BURSTS.column("number")


class Losses(NamedTuple):
    now: Sign
    returning: Sign
    between_snapshots: Sign
    evidence: Callable[[int], dict[str, Any]]


class _Bursts(NamedTuple):
    number: Floats
    since: Floats
    last_at: Floats
    longest_gap_s: Floats
    totals: dict[str, Floats]


def follow_losses(samples: Batch, tuned: Callable[[str], Any], depth: int) -> Losses:
    """`tuned` gives the settings of `bad_link`, and `depth` is the largest `error_samples`."""
    time, erring = samples.time, samples["error_rate"] > 0
    none = Sign(erring, time, time)
    if _ERRORS_AT.newest not in samples.state and not np.count_nonzero(erring):
        return Losses(none, none, none, lambda port: {})
    if samples["operator_changed"].any():
        samples.state.clear(samples.rows[samples["operator_changed"] > 0], _BURSTS)
    window_s = np.maximum(tuned("error_window_s"), (tuned("error_samples") + 0.5) * samples.interval)
    gap_s = time - samples.recall(_ERRORS_AT.newest)
    if not (erring | (gap_s <= np.maximum(window_s, tuned("returning_window_s")))).any():
        return Losses(none, none, none, lambda port: {})

    erring &= ~(gap_s <= 0)  # what a checkpoint covers is sent again after a crash
    times = samples.event_times(_ERRORS_AT, erring & ~(gap_s < _ERRORS_APART_S), depth)
    run_since, run_totals = _add_up(samples, _RUN, erring, ~(gap_s <= window_s))
    losing = (time - times <= window_s).sum(axis=0) >= tuned("error_samples")
    # Slow samples stretch the window, which must not make fewer errors an hour enough.
    few = _most(run_totals, time) < tuned("error_samples") * window_s / tuned("error_window_s")
    losing &= ~(few & (window_s > tuned("error_window_s")))
    losing &= time - times[0] <= np.maximum(STILL_LOSING_S, 1.5 * samples.interval)

    stray = (samples["error_rate"] * samples.elapsed < MOST_STRAYS + 0.5) & ~(gap_s <= _STRAYS_APART_S)
    bursts = _follow_bursts(samples, erring & ~stray, tuned("returning_window_s"))
    returning = (bursts.number >= tuned("returning_bursts")) & (_most(bursts.totals, time) >= FEWEST_LOSSES)
    returning &= time - bursts.last_at <= np.minimum(_GAPS_TO_WAIT * bursts.longest_gap_s, tuned("returning_window_s"))
    watched_at = samples.latest(_WATCHED_AT, np.where(np.isnan(samples["error_rate"]), np.nan, time))
    watched_at = np.fmax(watched_at, times[0])

    is_long = samples.elapsed >= _SNAPSHOT_S
    snapshot = erring & (samples.interval >= MAX_INTERVAL_S) & (is_long | samples.is_snapshot)
    snapshot &= _most(run_totals, time) >= np.where(is_long, _SNAPSHOT_ERRORS, FEWEST_LOSSES)

    def evidence(port: int) -> dict[str, Any]:
        if not returning[port]:
            return {name: total[port] for name, total in run_totals.items() if losing[port] or snapshot[port]}
        return {name: total[port] for name, total in bursts.totals.items()} | {
            "bursts": int(bursts.number[port]),
            "bursts_within_s": bursts.last_at[port] - bursts.since[port],
            "quiet_for_s": watched_at[port] - bursts.last_at[port],
        }

    now = Sign(losing, np.fmin(run_since, times[0]), times[0])
    between_snapshots = Sign(snapshot, time - samples.elapsed, time)
    return Losses(now, Sign(returning, bursts.since, watched_at), between_snapshots, evidence)


def _follow_bursts(samples: Batch, erring: Bools, window_s: Any) -> _Bursts:
    gap_s = samples.time - samples.recall(_LAST_AT)
    since, totals = _add_up(samples, _BURSTS, erring, ~(gap_s <= window_s))
    last_at = samples.latest(_LAST_AT, np.where(erring, samples.time, np.nan))
    returned = erring & (gap_s >= np.maximum(_BURSTS_APART_S, 1.5 * samples.interval)) & (gap_s <= window_s)
    longest_gap_s = np.fmax(samples.recall(_LONGEST_GAP_S), np.where(returned, gap_s, np.nan))
    number = np.fmax(samples.recall(_NUMBER), erring) + returned
    samples.remember(_LONGEST_GAP_S, longest_gap_s)
    samples.remember(_NUMBER, number)
    return _Bursts(number, since, last_at, longest_gap_s, totals)


def _add_up(samples: Batch, stored: _ErrorTotals, erring: Bools, lapsed: Bools) -> tuple[Floats, dict[str, Floats]]:
    """When each port's errors began, and their totals. Both start anew with an error after they have `lapsed`."""
    if (anew := erring & lapsed).any():
        samples.state.clear(samples.rows[anew], stored)
    began_at = np.where(erring, samples.time - np.minimum(samples.elapsed, samples.interval), np.nan)
    since = samples.latest(stored.since, np.fmin(samples.recall(stored.since), began_at))
    rises = {name: samples[name] * erring for name in LOSSES if name in samples}
    if "fec_uncorrectable_codewords" in rises:
        rises["fec_uncorrectable_codewords"][retries_of(samples)] = np.nan
    totals = {
        name: samples.latest(stored.of_loss[name], np.fmax(samples.recall(stored.of_loss[name]), 0) + rise)
        for name, rise in rises.items()
    }
    return since, totals


def _most(totals: dict[str, Floats], like: Floats) -> Floats:
    return np.asarray(np.fmax.reduce([np.zeros_like(like), *totals.values()]))
