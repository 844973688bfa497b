"""The hour that each host is in the middle of: what it sent, and how long it waited, minute by minute.

A job's pace needs finer times than roll-ups have. It needs them only by host, and so they cost far less.
"""

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.history import HOUR_S, MINUTE_S, MINUTES, TRAFFIC, WHOLE_DEVICE, Records
from collector.model.slots import grown
from collector.model.updates import SIGNAL
from collector.store.history.roll_ups import to_a_percent

_SECONDS, _GIGABITS, _WAITED_S = range(3)
_LEAST_WAIT = 0.005  # of the time
_MOST_GBPS = float(np.finfo(np.float16).max)


class HostTraffic:
    """Arrays are indexed by the device's number. A sample counts in the minute in which it ends."""

    def __init__(self) -> None:
        self._sums = np.zeros((0, 3))  # of the open minute
        self._gbps, self._waiting = np.zeros((0, MINUTES), np.float16), np.zeros((0, MINUTES), np.uint8)
        self._time, self._until = np.zeros(0), np.zeros(0)  # NaN where no hour is open
        self._longest_wait, self._port = np.zeros(0, np.float32), np.zeros(0, np.int32)

    def add(
        self, devices: Ints, start: Floats, end: Floats, is_host: Bools, owner: Ints, ports: Ints, summary: Floats
    ) -> Records:
        """One sample of each device. `owner` and `ports` are by column of `summary`. Returns the hours that ended."""
        sent = summary[SIGNAL["tx_utilization"]] * summary[SIGNAL["speed_gbps"]]
        is_kept = is_host & (end > start) & (np.bincount(owner, sent >= 0, len(devices)) > 0)
        if not is_kept.any():
            return np.empty(0, TRAFFIC)
        self._grow(int(devices.max()) + 1)
        gbps = np.asarray(np.bincount(owner, np.fmax(sent, 0), len(devices)), float)
        waiting = np.zeros(len(devices), np.float32)
        waits = summary[SIGNAL["paused_bound"]]
        waiters = np.flatnonzero(waits >= _LEAST_WAIT)
        waiters = waiters[is_kept[owner[waiters]]]
        np.maximum.at(waiting, owner[waiters], waits[waiters])
        ended = self._add(devices[is_kept], start[is_kept], end[is_kept], gbps[is_kept], waiting[is_kept])
        if len(waiters):
            numbers = devices[owner[waiters]]
            np.maximum.at(self._longest_wait, numbers, waits[waiters])
            is_longest = waits[waiters] == self._longest_wait[numbers]
            self._port[numbers[is_longest]] = ports[waiters[is_longest]]
        return ended

    def end_idle(self, since: float) -> Records:
        return self._end(np.flatnonzero(self._until < since))

    def open(self, devices: Ints | None = None) -> Records:
        found = np.flatnonzero(~np.isnan(self._until))
        return self._as_records(found if devices is None else found[np.isin(found, devices)])

    def _add(self, devices: Ints, start: Floats, end: Floats, gbps: Floats, waiting: Floats) -> Records:
        ended, until, seconds = np.empty(0, TRAFFIC), self._until[devices], end - start
        minute, sums = end // MINUTE_S, self._sums[devices]
        if (is_due := minute != until // MINUTE_S).any():
            begins = end // HOUR_S != until // HOUR_S
            self._write_minute(devices[is_due & ~np.isnan(until)])
            if begins.any():
                ended = self._end(devices[begins & ~np.isnan(until)])
                self._time[devices[begins]] = start[begins]
            sums[is_due] = 0
        sums[:, _SECONDS] += seconds
        sums[:, _GIGABITS] += gbps * seconds
        sums[:, _WAITED_S] += waiting * seconds
        self._sums[devices], self._until[devices] = sums, end
        return ended

    def _write_minute(self, devices: Ints) -> None:
        """Noise is what fills a disk, so a rate is kept to a percent, and a wait to half an octave."""
        minute, sums = (self._until[devices] // MINUTE_S % MINUTES).astype(np.intp), self._sums[devices].T
        self._gbps[devices, minute] = np.minimum(to_a_percent(sums[_GIGABITS] / sums[_SECONDS]), _MOST_GBPS)
        percent = np.rint(100 * sums[_WAITED_S] / sums[_SECONDS])
        steps = np.rint(2 * np.log2(np.maximum(percent, 1))) / 2
        self._waiting[devices, minute] = np.where(percent > 0, np.minimum(np.rint(2**steps), 100), 0)

    def _end(self, devices: Ints) -> Records:
        ended = self._as_records(devices)
        self._until[devices], self._gbps[devices], self._waiting[devices] = np.nan, np.nan, 0
        self._longest_wait[devices], self._port[devices] = 0, WHOLE_DEVICE
        return ended

    def _as_records(self, devices: Ints) -> Records:
        self._write_minute(devices)
        hours = np.empty(len(devices), TRAFFIC)
        hours["device"], hours["port"] = devices, self._port[devices]
        hours["time"], hours["until"] = self._time[devices], self._until[devices]
        hours["tx_gbps"], hours["waiting_percent"] = self._gbps[devices], self._waiting[devices]
        return hours

    def _grow(self, size: int) -> None:
        if size > len(self._until):
            size += size // 8
            self._sums, self._waiting = grown(self._sums, size, 0), grown(self._waiting, size, 0)
            self._gbps, self._port = grown(self._gbps, size, np.nan), grown(self._port, size, WHOLE_DEVICE)
            self._time, self._until = grown(self._time, size, np.nan), grown(self._until, size, np.nan)
            self._longest_wait = grown(self._longest_wait, size, 0)
