"""When each device was being recorded, and on which clock. Outside those times its silence says nothing."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.lateness import DEFAULT_SILENCE

_ZONE_STEP_S = 900  # time zones differ by whole quarters of an hour


class FileSpans:
    """The first and last time of each device in one file."""

    def __init__(self) -> None:
        self.devices: Ints = np.empty(0, np.intp)
        self.first: Floats = np.empty(0)
        self.last: Floats = np.empty(0)

    def add(self, devices: Ints, times: Floats) -> None:
        everyone = np.concatenate([self.devices, devices])
        first, last = np.full(everyone.max() + 1, np.inf), np.full(everyone.max() + 1, -np.inf)
        np.minimum.at(first, everyone, np.concatenate([self.first, times]))
        np.maximum.at(last, everyone, np.concatenate([self.last, times]))
        self.devices = np.flatnonzero(np.isfinite(first))
        self.first, self.last = first[self.devices], last[self.devices]


def patience(intervals: Floats) -> Floats:
    """Shorter gaps are lost samples, and say nothing of files or clocks."""
    return np.asarray(DEFAULT_SILENCE.silent_after(intervals))


def clock_offsets(files: Sequence[FileSpans], intervals: Floats) -> Floats:
    """What to add to each device's times: zero, unless its samples both start and end shifted against the others'."""
    first, last = _whole_spans(files, len(intervals))
    usual_first, usual_last = (np.quantile(times, 0.5, method="lower") for times in (first, last))
    early, late = usual_first - first, usual_last - last
    slack = patience(np.maximum(intervals, np.median(intervals)))
    on_time = (abs(early) <= slack) & (abs(late) <= slack)
    if 2 * on_time.sum() < len(on_time):
        return np.zeros(len(intervals))
    has_company = np.zeros(len(intervals), bool)
    for file in files:
        has_company[file.devices] |= on_time[file.devices].any()
    shift = (early + late) / 2
    zone = np.round(shift / _ZONE_STEP_S) * _ZONE_STEP_S
    is_zone = abs(shift - zone) <= slack / 2
    is_shifted = (abs(early - late) <= slack) & (np.minimum(abs(early), abs(late)) > slack) & (last - first > slack)
    # In a file of its own a device may simply have been recorded at another time.
    return np.where(is_shifted & (has_company | is_zone), np.where(is_zone, zone, shift), 0.0)


class RecordedSpans:
    """Says, step by step, of which devices no sample can be expected until they report again."""

    def __init__(self, files: Sequence[FileSpans], offsets: Floats, intervals: Floats) -> None:
        self._ends = deque(_recording_ends(files, offsets, intervals))
        self._last = _whole_spans(files, len(intervals))[1] + offsets
        self._patience = patience(intervals)
        self._previous = np.inf, np.inf

    def unrecorded_before(self, times: Floats, devices: Ints) -> list[int]:
        """Takes the rows of the next step."""
        ended = []
        while self._ends and self._ends[0][0] < times[0]:
            ended.append(self._ends.popleft()[1])
        (before, limit), self._previous = self._previous, (times[-1], self._patience[devices].min())
        gap = (times[0] - before) / min(limit, self._previous[1])
        # When no device at all has a row for long, it was the recorder that stopped.
        if gap > 1:
            return list(range(len(self._last)))
        # After a shorter pause the devices come back one by one, and the last of them must not look silent.
        return ended + np.flatnonzero(self._last > times[-1]).tolist() if gap > 0.5 else ended


def _whole_spans(files: Sequence[FileSpans], devices: int) -> tuple[Floats, Floats]:
    first, last = np.full(devices, np.inf), np.full(devices, -np.inf)
    for file in files:
        np.minimum.at(first, file.devices, file.first)
        np.maximum.at(last, file.devices, file.last)
    return first, last


def _recording_ends(files: Sequence[FileSpans], offsets: Floats, intervals: Floats) -> list[tuple[float, int]]:
    """The times after which no file records a device any longer, each with its device, earliest first."""
    spans: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for file, end in zip(files, _file_ends(files, offsets, float(patience(intervals).min())), strict=True):
        for device, first in zip(file.devices.tolist(), (file.first + offsets[file.devices]).tolist(), strict=True):
            spans[device].append((first, end))
    ends = []
    for device, covered in spans.items():
        covered.sort()
        until = covered[0][1]
        for first, end in covered:
            if first > until:
                ends.append((until, device))
            until = max(until, end)
        ends.append((until, device))
    return sorted(ends)


def _file_ends(files: Sequence[FileSpans], offsets: Floats, slack: float) -> list[float]:
    """A file carries on in one that starts as it ends and has most of its devices, as segments do."""
    starts = np.array([(file.first + offsets[file.devices]).min() for file in files])
    own_ends = np.array([(file.last + offsets[file.devices]).max() for file in files])
    ends = own_ends.tolist()
    for number in np.argsort(-own_ends).tolist():
        devices = files[number].devices
        for other in np.flatnonzero((abs(starts - own_ends[number]) <= slack) & (own_ends > own_ends[number])).tolist():
            if 2 * np.isin(devices, files[other].devices).sum() >= len(devices):
                ends[number] = max(ends[number], ends[other])
    return list(map(float, ends))
