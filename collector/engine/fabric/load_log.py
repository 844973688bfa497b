"""Each port's mean load and pauses, by the half minute: what a detector compares with to learn what has changed."""

import numpy as np

from collector.engine.fabric.graph import Fabric
from collector.model.arrays import Floats, Ints
from collector.model.slots import grown
from collector.model.updates import SIGNAL

_LOGGED = ("tx_utilization", "pausing")
SHORTEST_SPAN_S = 25.0  # three samples of 10 s, even with jitter
_SPANS, _FEW_SPANS = 24, 4
_FULL_SCALE, _UNKNOWN = 254, 255  # a share takes one byte


class LoadLog:
    """A span holds whole samples of its device, so at long intervals it is one sample."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._closed = np.zeros((len(_LOGGED), _SPANS, 0), np.uint8)
        self._ends, self._seconds = np.zeros((0, _SPANS)), np.zeros((0, _SPANS), np.float32)
        self._open_sums, self._open_s = np.zeros((len(_LOGGED), 0), np.float32), np.zeros(0, np.float32)

    def record(self, devices: Ints, counts: Ints, rows: Ints, times: Floats, summary: Floats) -> None:
        """Call it while the fabric still has the devices' previous times."""
        self._grow()
        elapsed = times - self._fabric.time[devices]
        if np.count_nonzero(is_new := np.isinf(elapsed)):  # its slots may have been another device's
            self._ends[devices[is_new]], self._seconds[devices[is_new]] = -np.inf, 0
            self._open_sums[:, rows[is_new.repeat(counts)]] = self._open_s[devices[is_new]] = 0
        seconds = np.where(is_new, 0, elapsed).astype(np.float32)
        weights = seconds.repeat(counts)
        for sums, signal in zip(self._open_sums, _LOGGED, strict=True):
            sums[rows] = sums.take(rows) + np.where(weights > 0, weights * summary[SIGNAL[signal]], 0)
        self._open_s[devices] = seconds = self._open_s[devices] + seconds
        if np.count_nonzero(is_due := seconds >= SHORTEST_SPAN_S):
            self._close(devices[is_due], counts[is_due], rows[is_due.repeat(counts)], times[is_due])

    def spans(self, signal: str, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Means, ends and lengths, each as rows x spans, in no order. A span with no mean has no length."""
        self._grow()
        devices, position = self._fabric.owner[rows], _LOGGED.index(signal)
        closed, open_s = self._closed[position][:, rows].T, self._open_s[devices]
        latest = self._open_sums[position, rows] / np.where(open_s > 0, open_s, np.nan)
        means = np.column_stack([np.where(closed == _UNKNOWN, np.nan, closed / _FULL_SCALE), latest])
        seconds = np.where(np.isnan(means), 0, np.column_stack([self._seconds[devices], open_s]))
        return np.nan_to_num(means), np.column_stack([self._ends[devices], self._fabric.time[devices]]), seconds

    def means(self, signal: str) -> Floats:
        """Of every port, over all that is kept; NaN until that is a few spans."""
        self._grow()
        closed = self._closed[_LOGGED.index(signal)]
        is_known = (closed != _UNKNOWN) & (self._seconds > 0)[self._fabric.owner].T
        spans = is_known.sum(axis=0)
        return np.asarray((closed * is_known).sum(axis=0) / np.where(spans >= _FEW_SPANS, spans * _FULL_SCALE, np.nan))

    def _close(self, devices: Ints, counts: Ints, rows: Ints, times: Floats) -> None:
        oldest, seconds = self._ends.take(devices, axis=0).argmin(axis=1), self._open_s[devices]
        self._ends[devices, oldest], self._seconds[devices, oldest], self._open_s[devices] = times, seconds, 0
        spans, scale = oldest.repeat(counts), (_FULL_SCALE / seconds).repeat(counts)
        for closed, sums in zip(self._closed, self._open_sums, strict=True):
            closed[spans, rows] = np.fmin(sums.take(rows) * scale + 0.5, _UNKNOWN)
            sums[rows] = 0

    def _grow(self) -> None:
        ports, devices = len(self._fabric.owner), len(self._fabric.time)
        if ports > self._closed.shape[2] or devices > len(self._open_s):
            self._closed = grown(self._closed, ports, _UNKNOWN, axis=2)
            self._open_sums, self._open_s = grown(self._open_sums, ports, 0, axis=1), grown(self._open_s, devices, 0)
            self._ends, self._seconds = grown(self._ends, devices, -np.inf), grown(self._seconds, devices, 0)
