"""How often a device is sampled, where its source does not say: the usual gap between its samples."""

import math

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.samples import DEFAULT_INTERVAL_S, MAX_INTERVAL_S, MIN_INTERVAL_S

_GAPS = 9  # a median of these passes over a few missed samples
_TOLERANCE = 1.2  # a new interval is a new declaration, so jitter must not make one
# Gaps are counted in bins a third of an octave wide, from 1/16 s to 9 hours.
_BINS_PER_OCTAVE, _LOWEST_OCTAVE, _BINS = 3, -4, 57


class LiveInterval:
    """Of samples that are still coming, whose pace may change. `seconds` is NaN until there is a gap."""

    __slots__ = ("_gaps", "seconds")

    def __init__(self) -> None:
        self.seconds = math.nan
        self._gaps: list[float] = []

    def note(self, gaps: list[float]) -> None:
        self._gaps += [gap for gap in gaps if 0 < gap < math.inf]
        if not self._gaps:
            return
        # Where the pace changed within these gaps the slowest counts, or the device would seem silent.
        ends = range(len(self._gaps), min(len(self._gaps), _GAPS) - 1, -_GAPS)
        blocks = (sorted(self._gaps[max(end - _GAPS, 0) : end]) for end in ends)
        slowest = max(block[(len(block) - 1) // 2] for block in blocks)
        if len(last := self._gaps[-2:]) == 2 and max(last) <= min(last) * _TOLERANCE:
            slowest = max(slowest, min(last))
        found = min(rounded_interval(slowest), MAX_INTERVAL_S)
        if not self.seconds / _TOLERANCE <= found <= self.seconds * _TOLERANCE:
            self.seconds = found
        del self._gaps[: 1 - _GAPS]


class RecordedIntervals:
    """One for each device of a whole recording, in memory that does not grow with its length."""

    def __init__(self, devices: int) -> None:
        self._counts, self._sums = np.zeros((devices, _BINS), np.int64), np.zeros((devices, _BINS))

    def note(self, devices: Ints, gaps: Floats) -> None:
        bins = np.clip((np.log2(gaps) - _LOWEST_OCTAVE) * _BINS_PER_OCTAVE, 0, _BINS - 1).astype(np.intp)
        bins += devices * _BINS
        np.add.at(self._counts.ravel(), bins, 1)
        np.add.at(self._sums.ravel(), bins, gaps)

    def seconds(self) -> Floats:
        totals = self._counts.sum(axis=1)
        middle = (2 * self._counts.cumsum(axis=1) >= totals[:, None]).argmax(axis=1)
        # The mean of the median's bin and its neighbours: jitter spreads one interval across a bin's edge.
        near = abs(np.arange(_BINS) - middle[:, None]) <= 1
        medians = self._sums.sum(axis=1, where=near) / np.maximum(self._counts.sum(axis=1, where=near), 1)
        usual = np.median(medians[totals > 0]) if totals.any() else DEFAULT_INTERVAL_S
        return np.where(totals > 0, medians, usual)


def rounded_interval(seconds: float) -> float:
    return max(round(seconds, 1), MIN_INTERVAL_S)
