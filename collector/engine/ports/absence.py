"""Ports that their device still declares, but gives no value for."""

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.state import LIVE
from collector.model.arrays import Bools
from collector.model.lateness import DEFAULT_SILENCE, overdue_after
from collector.model.samples import MAX_INTERVAL_S

_SINCE, _GAP = LIVE.time("absence.since"), LIVE.column("absence.gap", np.float32)


def follow_absence(samples: Batch, absent: Bools) -> None:
    """Makes a port unknown once it has been absent for the silence limit. Call it after the states are held.

    A port that a slower source reads is absent from most reports, so its own last gap sets its limit.
    """
    if "adapter_missing" in samples:  # the device says so itself, and there is nothing to wait for
        samples.stands_for_s = np.where(samples["adapter_missing"] == 1, -1, samples.stands_for_s)
    if _SINCE not in samples.state and not absent.any():
        return
    since = samples.recall(_SINCE)
    gap = np.where(absent, samples.recall(_GAP), np.minimum(samples.time - since, MAX_INTERVAL_S))
    since = np.where(absent, np.fmin(since, samples.time - samples.elapsed), np.nan)
    samples.remember(_SINCE, since)
    samples.remember(_GAP, gap)
    lost = samples.time - since > DEFAULT_SILENCE.silent_after(np.fmax(gap, samples.interval))
    has_expired = lost | (samples.stands_for_s < 0)
    samples.stands_for_s = np.where(has_expired, -1, np.fmax(samples.stands_for_s, overdue_after(gap)))
    for name in ("admin_up", "oper_up") if lost.any() else ():
        samples[name] = np.where(lost, np.nan, samples[name])
