"""What a stream would have declared, learned from the rows: each device's columns and sampling interval."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.intervals import RecordedIntervals
from collector.sources.recordings.spill import Rows, mask_words, unpack


@dataclass(frozen=True, slots=True)
class Survey:
    reported: Bools  # devices x columns
    intervals: Floats


def survey(windows: Iterable[Rows], port_of_series: Ints, device_of_port: Ints, columns: int) -> Survey:
    """The interval is the median gap between like rows of a port, so files that tick out of step do not halve it."""
    devices = int(device_of_port.max()) + 1
    masks = np.zeros((devices, mask_words(columns)), np.uint64)
    intervals = RecordedIntervals(devices)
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
        intervals.note(device_of_port[kinds[pairs] // columns], times[pairs + 1] - times[pairs])
        is_last = np.append(~continues, True)
        last_kinds, last_times = kinds[is_last], times[is_last]
    return Survey(unpack(masks, columns), intervals.seconds())
