"""Errors that cost frames, as runs of samples close together and as bursts that return over hours or days."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.error_ratios import LOSSES, retries_of
from collector.engine.ports.latch import Sign
from collector.engine.ports.state import KEPT, LEARNED
from collector.model.arrays import Bools, Floats
from collector.model.samples import MAX_INTERVAL_S

_ERRORS_APART_S = 4.0  # closer together than this, they count as one sample
STILL_LOSING_S = 120.0
_BURSTS_APART_S = 240.0  # an alert's hold bridges a shorter gap
# A sound link may lose a codeword every few hours, and stay within IEEE 802.3's limits.
_FEWEST_RETURNING_ERRORS = 10
# Gaps vary, so only a quiet that is several times the longest shows that the bursts have ended.
_GAPS_TO_WAIT = 4.0
# Snapshots, such as a daily run of ibdiagnet, cannot tell one burst from many. There, so many errors are enough.
_SNAPSHOT_S, _SNAPSHOT_ERRORS = 1800.0, 100
_ERRORS_AT = KEPT + "errors_at"
_RUN, _BURSTS = KEPT + "error_run.", LEARNED + "error_bursts."


class Losses(NamedTuple):
    now: Sign
    returning: Sign
    between_snapshots: Sign
    evidence: Callable[[int], dict[str, Any]]


def follow_losses(samples: Batch, tuned: Callable[[str], Any], depth: int) -> Losses:
    """`tuned` gives the settings of `bad_link`, and `depth` is the largest `error_samples`."""
    time, erring = samples.time, samples["error_rate"] > 0
    if samples["operator_changed"].any():
        samples.state.clear(samples.rows[samples["operator_changed"] > 0], _BURSTS)
    window_s = np.maximum(tuned("error_window_s"), (tuned("error_samples") + 0.5) * samples.interval)
    gap_s = time - samples.recall(f"{_ERRORS_AT}.0") if f"{_ERRORS_AT}.0" in samples.state else time * np.nan
    if not (erring | (gap_s <= np.maximum(window_s, tuned("returning_window_s")))).any():
        none = Sign(erring, time, time)
        return Losses(none, none, none, lambda port: {})

    erring &= ~(gap_s <= 0)  # what a checkpoint covers is sent again after a crash
    times = samples.event_times(_ERRORS_AT, erring & ~(gap_s < _ERRORS_APART_S), depth)
    quiet_s = time - times[0]
    run_since, run_totals = _add_up(samples, _RUN, erring, ~(gap_s <= window_s))
    losing = (time - times <= window_s).sum(axis=0) >= tuned("error_samples")
    losing &= quiet_s <= np.maximum(STILL_LOSING_S, 1.5 * samples.interval)

    since, totals = _add_up(samples, _BURSTS, erring, ~(gap_s <= tuned("returning_window_s")))
    returned = erring & (gap_s >= np.maximum(_BURSTS_APART_S, 1.5 * samples.interval))
    bursts, longest_gap_s = samples.recall(_BURSTS + "count"), samples.recall(_BURSTS + "longest_gap_s")
    longest_gap_s = np.where(returned & (bursts > 0), np.fmax(longest_gap_s, gap_s), longest_gap_s)
    bursts = np.where(erring & np.isnan(bursts), 1, bursts + returned)
    samples.remember(_BURSTS + "count", bursts)
    samples.remember(_BURSTS + "longest_gap_s", longest_gap_s)
    returning = (bursts >= tuned("returning_bursts")) & (_most(totals, time) >= _FEWEST_RETURNING_ERRORS)
    returning &= quiet_s <= np.minimum(_GAPS_TO_WAIT * longest_gap_s, tuned("returning_window_s"))
    watched_at = samples.latest("errors_watched_at", np.where(np.isnan(samples["error_rate"]), np.nan, time))
    watched_at = np.fmax(watched_at, times[0])

    snapshot = erring & (samples.interval >= MAX_INTERVAL_S) & (samples.elapsed >= _SNAPSHOT_S)
    snapshot &= _most(run_totals, time) >= _SNAPSHOT_ERRORS

    def evidence(port: int) -> dict[str, Any]:
        if not returning[port]:
            return {name: total[port] for name, total in run_totals.items() if losing[port] or snapshot[port]}
        return {name: total[port] for name, total in totals.items()} | {
            "bursts": int(bursts[port]),
            "bursts_within_s": times[0, port] - since[port],
            "quiet_for_s": watched_at[port] - times[0, port],
        }

    now = Sign(losing, np.fmin(run_since, times[0]), times[0])
    return Losses(now, Sign(returning, since, watched_at), Sign(snapshot, time - samples.elapsed, time), evidence)


def _add_up(samples: Batch, stored: str, erring: Bools, lapsed: Bools) -> tuple[Floats, dict[str, Floats]]:
    """When each port's errors began, and their totals. Both start anew with an error after they have `lapsed`."""
    if (anew := erring & lapsed).any():
        samples.state.clear(samples.rows[anew], stored)
    began_at = np.where(erring, samples.time - np.minimum(samples.elapsed, samples.interval), np.nan)
    since = samples.latest(stored + "since", np.fmin(samples.recall(stored + "since"), began_at))
    rises = {name: samples[name] * erring for name in LOSSES if name in samples}
    if "fec_uncorrectable_codewords" in rises:
        rises["fec_uncorrectable_codewords"][retries_of(samples)] = np.nan
    totals = {
        name: samples.latest(stored + name, np.fmax(samples.recall(stored + name), 0) + rise)
        for name, rise in rises.items()
    }
    return since, totals


def _most(totals: dict[str, Floats], like: Floats) -> Floats:
    return np.asarray(np.fmax.reduce([np.zeros_like(like), *totals.values()]))
