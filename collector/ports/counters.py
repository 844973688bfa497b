"""Cumulative counters to rises, through resets, wraps, bad reads and repeated samples."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.slots import Slots, grown
from collector.ports.layout import Layout

_FASTEST_LINK_GBPS = 1600.0
# Timestamps are seldom the instant of reading, so a true rise can look faster than the line.
_SLACK, _SLACK_S = 1.25, 2.0
_DOUBT_READS = 3


class Rises(NamedTuple):
    """Ports x counters. `amount` is NaN where the rise is not known."""

    amount: Floats
    seconds: Floats
    saturated: Bools
    rebased: Bools  # after a drop or a leap


class _Doubt(NamedTuple):
    """One port's counters as they were before a drop or a leap, which may yet prove to be a bad read."""

    cells: Bools
    values: Cells
    stamps: Ints
    reads_left: int


class CounterBank:
    """The last reading of each counter, for the ports that share a layout."""

    def __init__(self, layout: Layout, tally: Counter[str]) -> None:
        self.layout = layout
        self._tally = tally
        self._slots = Slots()
        self._values = np.zeros((0, len(layout.counters)), np.uint64)
        # Milliseconds modulo 2^32, at half the memory of a float; 0 is "never read".
        self._stamps = np.zeros((0, len(layout.counters)), np.uint32)
        self._doubts: dict[int, _Doubt] = {}

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, count: int) -> Ints:
        slots = self._slots.take(count)
        self._values = grown(self._values, self._slots.capacity, 0)
        self._stamps = grown(self._stamps, self._slots.capacity, 0)
        return slots

    def remove(self, slots: Ints) -> None:
        self.forget(slots)
        self._slots.give_back(slots)

    def forget(self, slots: Ints) -> None:
        """Make the next reading a new base."""
        self._stamps[slots] = 0
        for slot in slots.tolist() if self._doubts else ():
            self._doubts.pop(slot, None)

    def inherit(self, slots: Ints, other: "CounterBank", old_slots: Ints) -> None:
        """Take over the readings of ports whose device has declared anew."""
        shared = [name for name in self.layout.counters if name in other.layout.counters]
        mine = np.ix_(slots, np.array([self.layout.counters[name] for name in shared], np.intp))
        theirs = np.ix_(old_slots, np.array([other.layout.counters[name] for name in shared], np.intp))
        self._values[mine], self._stamps[mine] = other._values[theirs], other._stamps[theirs]

    def advance(self, slots: Ints, values: Cells, present: Bools | None, times: Floats, speed_gbps: Floats) -> Rises:
        """`times` has a row per port and broadcasts to `values`."""
        layout = self.layout
        before, then = self._values[slots], self._stamps[slots]
        now = np.maximum(np.rint(times * 1000).astype(np.int64).astype(np.uint32), np.uint32(1))
        seconds = _seconds_between(then, now)
        first = then == 0
        # A reading from a day back is no late sample: the clock was set, or the stamp has wrapped.
        first |= seconds < -86_400
        taken = first | (seconds > 0)
        if present is not None:
            taken &= present
        compared = taken & ~first

        speed = np.where(speed_gbps > 0, speed_gbps, _FASTEST_LINK_GBPS)[:, None]
        fastest = (speed * layout.rise_per_gbps + layout.rise_fixed) * _SLACK
        rise, fell = values - before, values < before
        if layout.wrap_mask.any():
            # A clear also makes a counter fall; only one that fell by over half its range has wrapped.
            wrapped = fell & (layout.wrap_mask > 0) & ((rise & layout.wrap_mask) <= layout.wrap_mask // 2)
            rise, fell = np.where(wrapped, rise & layout.wrap_mask, rise), fell & ~wrapped
        amount = rise.astype(np.float64)
        odd = compared & (fell | (amount > fastest * (seconds + _SLACK_S)))
        saturated = (values == layout.ceiling) & taken
        if saturated.any():
            saturated &= layout.ceiling_is_certain | (compared & (rise == 0))
        amount[odd | saturated | ~compared] = np.nan

        doubted = np.isin(slots, list(self._doubts)) if self._doubts else False
        for row in np.flatnonzero(odd.any(axis=1) | doubted).tolist():
            slot, stamps = int(slots[row]), np.broadcast_to(now[row], taken[row].shape)
            doubt = self._doubts.pop(slot, None)
            if doubt:
                span = _seconds_between(doubt.stamps, stamps)
                gain = (values[row] - doubt.values).astype(np.float64)
                back = doubt.cells & compared[row] & (values[row] >= doubt.values)
                back &= gain <= fastest[row] * (span + _SLACK_S)
                amount[row, back], seconds[row, back], odd[row, back] = gain[back], span[back], False
                self._tally["bad_read"] += bool(back.any())
                unsettled = doubt.cells & ~back & (~compared[row] | (values[row] == before[row]))
                if unsettled.any() and doubt.reads_left > 1:
                    reads_left = doubt.reads_left - bool((doubt.cells & compared[row]).any())
                    self._doubts[slot] = doubt._replace(cells=unsettled, reads_left=reads_left)
            if odd[row].any():
                self._tally["reset" if (odd[row] & fell[row]).any() else "impossible_rise"] += 1
                self._doubts[slot] = _Doubt(odd[row].copy(), before[row].copy(), then[row].copy(), _DOUBT_READS)

        self._values[slots] = np.where(taken, values, before)
        self._stamps[slots] = np.where(taken, now, then)
        return Rises(amount, seconds, saturated, odd)


def _seconds_between(then: Ints, now: Ints) -> Floats:
    return (now - then).view(np.int32) * 1e-3
