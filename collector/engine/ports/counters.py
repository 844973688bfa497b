"""Cumulative counters to rises, through resets, wraps, bad reads and repeated samples."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from collector.engine.ports.layout import Layout
from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.slots import Slots, grown

_FASTEST_LINK_GBPS = 1600.0
# Timestamps are seldom the instant of reading, so a true rise can look faster than the line.
_SLACK, _SLACK_S = 1.25, 2.0
_DOUBT_READS = 3
_UNREAD = np.uint64(2**64 - 1)
_EXACT_BELOW = 2**53  # as a float
_LONGEST_SPAN_S = 20 * 86_400.0  # that two stamps can tell


class Rises(NamedTuple):
    """Ports x counters. `amount` is NaN where the rise is not known."""

    amount: Floats
    seconds: Floats  # may be one column wide
    saturated: Bools
    rebased: Bools  # after a drop or a leap


class _Doubt(NamedTuple):
    """One port's counters as they were before a drop or a leap, which may yet prove to be a bad read."""

    cells: Bools
    values: Cells
    stamps: Ints
    reads_left: int


class _CounterStep(NamedTuple):
    """One port's counters, from its last reading to this one."""

    before: Cells
    then: Ints
    values: Cells
    now: Ints
    compared: Bools
    fastest: Floats


class CounterBank:
    """The last reading of each counter, for the ports that share a layout."""

    def __init__(self, layout: Layout, tally: Counter[str]) -> None:
        self.layout = layout
        self._tally = tally
        self._slots = Slots()
        self._values = np.zeros((0, len(layout.counters)), np.uint64)
        # Milliseconds modulo 2^32; 0 is "never read". One column serves until some port's counters are read apart.
        self._stamps = np.zeros((0, 1), np.uint32)
        self._doubts: dict[int, _Doubt] = {}
        self._has_resumed = False  # so the next batch has cells with a stamp and no reading

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, count: int) -> Ints:
        slots = self._slots.take(count)
        self._values = grown(self._values, self._slots.capacity, 0)
        self._stamps = grown(self._stamps, self._slots.capacity, 0)
        self._values[slots] = _UNREAD
        return slots

    def remove(self, slots: Ints) -> None:
        self.forget(slots)
        self._slots.give_back(slots)

    def forget(self, slots: Ints) -> None:
        """Make the next reading a new base."""
        self._stamps[slots] = 0
        for slot in slots.tolist() if self._doubts else ():
            self._doubts.pop(slot, None)

    def event_readings(self, slots: Ints) -> Floats:
        """The layout's events x ports. NaN where there is no reading, or it may yet prove to be a bad one."""
        values = self._values[slots, np.array(list(self.layout.events.values()), np.intp)[:, None]]
        readings = np.where(values < _EXACT_BELOW, values, np.nan)
        if self._doubts:
            readings[:, np.isin(slots, list(self._doubts))] = np.nan
        return readings

    def restore(self, slots: Ints, counter: str, readings: Floats) -> None:
        """They are no base until `resume` is called."""
        if (index := self.layout.counters.get(counter)) is not None:
            known = ~np.isnan(readings)
            self._values[slots[known], index] = readings[known]

    def resume(self, slots: Ints, time: float, elapsed_s: float) -> None:
        """Have the next `advance` compare its readings, of that `time`, with the restored ones."""
        self._stamps[slots] = _stamps_of(np.array([time - min(elapsed_s, _LONGEST_SPAN_S)]))
        self._has_resumed = True

    def inherit(self, slots: Ints, other: "CounterBank", old_slots: Ints) -> None:
        """Take over the readings of ports whose device has declared anew."""
        shared = [name for name in self.layout.counters if name in other.layout.counters]
        if not shared:
            return
        if len(shared) == len(self.layout.counters) and other._stamps.shape[1] == 1:
            self._stamps[slots] = other._stamps[old_slots]
        else:
            self._widen()
        if other is self and self._doubts:
            moved = zip(slots.tolist(), old_slots.tolist(), strict=True)
            self._doubts |= {slot: self._doubts[old] for slot, old in moved if old in self._doubts}
        mine = np.ix_(slots, np.array([self.layout.counters[name] for name in shared], np.intp))
        theirs = np.ix_(old_slots, np.array([other.layout.counters[name] for name in shared], np.intp))
        self._values[mine] = other._values[theirs]
        if self._stamps.shape[1] > 1:
            self._stamps[mine] = np.broadcast_to(other._stamps, other._values.shape)[theirs]

    def _widen(self) -> None:
        if self._stamps.shape != self._values.shape:
            self._stamps = np.broadcast_to(self._stamps, self._values.shape).copy()

    def advance(
        self,
        slots: Ints,
        values: Cells,
        present: Bools | None,
        times: Floats,
        speed_gbps: Floats,
        least_spans_s: Floats | None = None,
    ) -> Rises:
        """`times` has a row per port and broadcasts to `values`.

        `least_spans_s` is NaN for a cell that repeats an old reading, and afterwards the time since that reading.
        """
        layout, before, then = self.layout, self._values.take(slots, axis=0), self._stamps.take(slots, axis=0)
        if self._has_resumed:
            then, self._has_resumed = np.where(before == _UNREAD, np.uint32(0), then), False
        if (then == then[:, :1]).all():
            then = then[:, :1]  # most ports are read whole, and all that follows from time is then one column wide
        now = _stamps_of(times)
        seconds = _seconds_between(then, now)
        # A reading from a day back is no late sample: the clock was set, or the stamp has wrapped.
        first = (then == 0) | (seconds < -86_400)
        taken = first | (seconds > 0) if present is None else (first | (seconds > 0)) & present
        compared = taken & ~first
        if least_spans_s is not None:
            seconds = np.fmax(seconds, least_spans_s)

        amount = (values - before).view(np.int64).astype(np.float64)
        if layout.wrap_mask.any():
            # A clear also makes a counter fall; only one that fell by over half its range has wrapped.
            around = (values - before) & layout.wrap_mask
            amount = np.where((amount < 0) & (around <= layout.wrap_mask // 2) & (layout.wrap_mask > 0), around, amount)
        speed = np.where(speed_gbps > 0, speed_gbps, _FASTEST_LINK_GBPS)
        fastest = np.column_stack([speed * _SLACK, np.full(len(speed), _SLACK)]) @ layout.fastest_rise
        odd = (amount < 0) | (amount > fastest * (seconds + _SLACK_S))
        saturated = values == layout.ceiling
        if saturated.any():
            saturated &= taken & (layout.ceiling_is_certain | (compared & (amount == 0)))
            amount[saturated] = np.nan
        if not compared.all():
            odd &= compared
        if least_spans_s is not None:
            compared = compared & ~np.isnan(least_spans_s)
            odd &= compared | (amount < 0)  # a fall may be a bad read, even where a rise would be set aside
        if not compared.all():
            amount = np.where(compared, amount, np.nan)

        if self._doubts or odd.any():
            # A leap from zero shows that the reading before was a blank, so its other zeros were no counts either.
            was_blank = (odd & (before == 0)).any(axis=1, keepdims=True) & (before == 0) & (amount > 0)
            amount[odd | was_blank] = np.nan
            seconds = np.broadcast_to(seconds, values.shape).copy()
            readings = [np.broadcast_to(each, values.shape) for each in (before, then, values, now, compared, fastest)]
            for row in np.flatnonzero(odd.any(axis=1) | np.isin(slots, list(self._doubts))).tolist():
                step = _CounterStep._make(each[row] for each in readings)
                self._reconsider(int(slots[row]), step, amount[row], seconds[row], odd[row])

        self._values[slots] = values if taken.all() else np.where(taken, values, before)
        stamps = np.where(taken, now, then)
        if self._stamps.shape[1] == 1 and not (stamps == stamps[:, :1]).all():
            self._widen()
        self._stamps[slots] = stamps[:, : self._stamps.shape[1]]
        return Rises(amount, seconds, saturated, odd)

    def _reconsider(self, slot: int, step: _CounterStep, amount: Floats, seconds: Floats, odd: Bools) -> None:
        """Settle one port's earlier doubt, correcting its rises in place, and note any new one."""
        if doubt := self._doubts.pop(slot, None):
            span, gain = _seconds_between(doubt.stamps, step.now), (step.values - doubt.values).astype(np.float64)
            back = (
                doubt.cells & step.compared & (step.values >= doubt.values) & (gain <= step.fastest * (span + _SLACK_S))
            )
            amount[back], seconds[back], odd[back] = gain[back], span[back], False
            self._tally["bad_read"] += bool(back.any())
            unsettled = doubt.cells & ~back & (~step.compared | (step.values == step.before))
            if unsettled.any() and doubt.reads_left > 1:
                reads_left = doubt.reads_left - bool((doubt.cells & step.compared).any())
                self._doubts[slot] = doubt._replace(cells=unsettled, reads_left=reads_left)
        if odd.any():
            self._tally["reset" if (odd & (step.values < step.before)).any() else "impossible_rise"] += 1
            self._doubts[slot] = _Doubt(odd.copy(), step.before.copy(), step.then.copy(), _DOUBT_READS)


def _stamps_of(times: Floats) -> Ints:
    return np.maximum(np.rint(times * 1000).astype(np.int64).astype(np.uint32), np.uint32(1))


def _seconds_between(then: Ints, now: Ints) -> Floats:
    return (now - then).view(np.int32) * 1e-3
