"""How far each device's history reaches, and since when it has had no gap."""

from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.history import EVENT, WHOLE_DEVICE, Kind, Records, day_of, records
from collector.model.lateness import SilenceLimit
from collector.model.slots import grown
from collector.model.updates import Tally

_LEAST_GAP_S = 1.0


class Steps(NamedTuple):
    """What one sample of each device adds to its history."""

    is_new: Bools
    rose_since: Floats  # NaN where its rises may have been counted before
    watched_since: Floats  # its own time, after a gap
    overlaps_from: Floats  # where its rises begin, if that is before the end of the device's history; else NaN


class Watching:
    def __init__(self, stored: Records, size: int, now: float) -> None:
        """`stored` is what `open` gave. The clock may have been set back since."""
        self.until = np.full(size, -np.inf)
        self.until[stored["device"]] = np.minimum(stored["until"], now)
        self._since = self.until.copy()
        self._since[stored["device"]] = np.minimum(stored["time"], now)
        self.late_at = np.full(size, -np.inf)  # unless it reports again; not stored, as nobody waits while we are down

    def grow(self, size: int) -> None:
        if size > len(self.until):
            self.until, self._since, self.late_at = (
                grown(each, 2 * size, -np.inf) for each in (self.until, self._since, self.late_at)
            )

    def steps(self, devices: Ints, times: Floats, tally: Tally, intervals: Floats, silence: SilenceLimit) -> Steps:
        until, spans_s, starts = self.until[devices], tally.spans_s, times - tally.spans_s
        # A sample that comes again has moved a little, as its clock's offset has been estimated anew.
        slack = np.where(spans_s > 0, np.minimum(spans_s, intervals), intervals) / 2
        follows = (spans_s > 0) & (starts >= until - slack) & (starts <= until + np.minimum(slack, _LEAST_GAP_S))
        starts = np.where(follows, until, starts)
        # A device that returns to its first shard is compared with a sample from before it left.
        overlaps = starts < until
        is_watched = ~overlaps & ~tally.is_resumed & (spans_s <= silence.silent_after(intervals))
        # After a crash, a checkpoint is older than the history. Only the rest of those rises is news.
        overlaps_from = np.where(overlaps & tally.is_resumed, starts + slack, np.nan)
        rose_since = np.where(overlaps, np.where(tally.is_resumed, until, np.nan), starts)
        return Steps(times > until + slack, rose_since, np.where(is_watched, starts, times), overlaps_from)

    def advance(self, devices: Ints, since: Floats, times: Floats, patience_s: Floats) -> Records:
        """Returns the stretches of watching that have ended."""
        until = self.until[devices]
        with np.errstate(invalid="ignore"):
            ends = (since != until) | (day_of(times) != day_of(until))
        ended = np.empty(0, EVENT)
        if ends.any():
            ended = self.end(devices[ends])
            self._since[devices[ends]] = since[ends]
        self.until[devices], self.late_at[devices] = times, times + patience_s
        return ended

    def end(self, devices: Ints) -> Records:
        ended = self._as_records(devices[self.until[devices] > self._since[devices]])
        self._since[devices] = self.until[devices]
        return ended

    def forget(self, device: int) -> None:
        self.until[device] = self._since[device] = self.late_at[device] = -np.inf

    def open(self) -> Records:
        return self._as_records(np.flatnonzero(self.until > -np.inf))

    def _as_records(self, devices: Ints) -> Records:
        since, until = self._since[devices], self.until[devices]
        return records(EVENT, device=devices, port=WHOLE_DEVICE, time=since, until=until, kind=Kind.WATCHED, count=0)
