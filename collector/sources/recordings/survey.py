"""What a stream would have declared, learned from the rows: each device's columns and sampling interval."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.samples import DEFAULT_INTERVAL_S
from collector.sources.recordings.spill import Rows, mask_words, unpack

# Gaps are counted in bins a third of an octave wide, from 1/16 s to 9 hours.
_BINS_PER_OCTAVE, _LOWEST_OCTAVE, _BINS = 3, -4, 57


@dataclass(frozen=True, slots=True)
class Survey:
    reported: Bools  # devices x columns
    intervals: Floats


def survey(windows: Iterable[Rows], port_of_series: Ints, device_of_port: Ints, columns: int) -> Survey:
    """The interval is the median gap between like rows of a port, so files that tick out of step do not halve it."""
    devices = int(device_of_port.max()) + 1
    masks = np.zeros((devices, mask_words(columns)), np.uint64)
    counts, sums = np.zeros(devices * _BINS, np.int64), np.zeros(devices * _BINS)
    last_kinds, last_times = np.empty(0, np.int64), np.empty(0)
    for rows in windows:
        ports = port_of_series[rows.series]
        for word in range(masks.shape[1]):
            np.bitwise_or.at(masks[:, word], device_of_port[ports], rows.masks[:, word])
        # Rows are alike when they lead with the same column.
        kinds = np.concatenate([last_kinds, ports * columns + unpack(rows.masks, columns).argmax(axis=1)])
        order = np.argsort(kinds, kind="stable")
        kinds, times = kinds[order], np.concatenate([last_times, rows.times])[order]
        continues = kinds[1:] == kinds[:-1]
        pairs = np.flatnonzero(continues & (times[1:] > times[:-1]))
        gaps = times[pairs + 1] - times[pairs]
        bins = np.clip((np.log2(gaps) - _LOWEST_OCTAVE) * _BINS_PER_OCTAVE, 0, _BINS - 1).astype(np.intp)
        bins += device_of_port[kinds[pairs] // columns] * _BINS
        np.add.at(counts, bins, 1)
        np.add.at(sums, bins, gaps)
        is_last = np.append(~continues, True)
        last_kinds, last_times = kinds[is_last], times[is_last]
    return Survey(unpack(masks, columns), _medians(counts.reshape(devices, _BINS), sums.reshape(devices, _BINS)))


def _medians(counts: Ints, sums: Floats) -> Floats:
    totals = counts.sum(axis=1)
    middle = (2 * counts.cumsum(axis=1) >= totals[:, None]).argmax(axis=1)
    # The mean of the median's bin and its neighbours: jitter spreads one interval across a bin's edge.
    near = abs(np.arange(_BINS) - middle[:, None]) <= 1
    medians = sums.sum(axis=1, where=near) / np.maximum(counts.sum(axis=1, where=near), 1)
    usual = np.median(medians[totals > 0]) if totals.any() else DEFAULT_INTERVAL_S
    return np.where(totals > 0, medians, usual)
