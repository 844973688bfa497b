"""Notifications in, reports out, for one connection to one target. No I/O and no clock."""

import math

import numpy as np

from collector.model.arrays import Floats
from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import Declaration, Report
from collector.sources.common.clock_offset import TOLERANCE_S, ClockOffset
from collector.sources.gnmi.facts import facts_in
from collector.sources.gnmi.layout import LeafLayout
from collector.sources.gnmi.messages import ResponseBatch
from collector.sources.gnmi.profile import Profile
from collector.sources.gnmi.settings import Target
from collector.sources.gnmi.tree import LeafTree
from collector.wire.codec import decode_time

EXPIRY_INTERVALS = 30


class TargetDevice:
    def __init__(self, target: Target, profile: Profile, declaration: Declaration | None = None) -> None:
        """`declaration` is that of the last connection, which is used again if nothing has changed."""
        self.declaration = declaration
        self.clock_offset = 0.0
        self.problem: str | None = None
        self._target = target
        self._file = profile.file
        self._stamps_are_reads = profile.file.timestamps == "read"
        self._trees = {name: LeafTree(root, reorder_s=3 * target.interval_s) for name, root in profile.roots.items()}
        self._layout: LeafLayout | None = None
        self._facts: DeviceFacts | None = None
        self._reports = 0
        self._newest = 0.0  # the latest stamp since the last report
        self._oldest = math.inf
        self._least_lag = math.inf  # of arrival behind stamp, since the last report
        # A stamp of a last change can be a whole poll old, and stamps of different leaves come out of order.
        tolerance_s = TOLERANCE_S + (0 if self._stamps_are_reads else target.interval_s)
        self._clock = ClockOffset(tolerance_s, window_s=1.5 * target.interval_s, set_back_s=2 * target.interval_s)
        self._spacing = 0.75 * target.interval_s  # the least between two samples
        self._reported_stamp = 0.0
        self._reported_time = 0.0
        self._read_times: Floats | float = 0.0

    def must_split(self, batch: ResponseBatch) -> bool:
        """Whether the next sample may start within these messages, or one of them has a timestamp to refuse."""
        if len(batch.messages) == 1 or not self._stamps_are_reads:
            return False
        try:
            oldest, newest = (decode_time(pick(batch.timestamps), "a timestamp") for pick in (min, max))
        except InputError:
            return True
        return self._is_past_next_sample(newest) and min(oldest, self._oldest) <= newest - self._spacing

    def starts_next_sample(self, batch: ResponseBatch, path_target: str = "") -> bool:
        """Whether this batch, which need not be split, would replace a sample that no report has carried yet."""
        stamp = batch.timestamps[0] / 1e9
        if not (self._stamps_are_reads and self._newest and self._is_past_next_sample(stamp)):
            return False
        return bool(self._reported_stamp < self._tree(path_target).replaced_stamp(batch) <= stamp - self._spacing)

    def absorb(self, batch: ResponseBatch, arrival: float, path_target: str = "") -> None:
        try:
            stamps = self._stamps(batch.timestamps, arrival)
        except InputError as error:
            self.problem = str(error)
            return
        newest = max(stamps)
        self._newest, self._oldest = max(self._newest, newest), min(self._oldest, min(stamps))
        self._least_lag = min(self._least_lag, arrival - newest)
        self._tree(path_target).apply(batch, stamps)

    def report(self, now: float) -> Report | None:
        """All that is known of the target; None until it has sent a leaf that the profile knows."""
        self._estimate_offset()
        self._tidy()
        if any(tree.reshaped for tree in self._trees.values()):
            self._rearrange()
        if not (self._layout and self._layout.ports and self.declaration):
            return None
        values, stamps = self._layout.read()
        present = stamps > 0
        if self._stamps_are_reads:
            time, offset = self._newest or now - self.clock_offset, self.clock_offset
            times = np.full(stamps.shape, time) if self._file.suppress_repeats else stamps
            # A gauge holds for one sample, and a repeat of it would pass for a lasting level.
            present &= ~(self._layout.is_gauge & (times == self._read_times))
            self._read_times = times
        else:
            time, offset, times = now, 0.0, self._times_of_changes(stamps, now)
        # State holds until it changes, so it is as fresh as the rest of its port.
        times = np.where(present & ~self._layout.is_state, times, times.max(axis=1, keepdims=True))
        self._reported_stamp, self._reported_time = self._newest or self._reported_stamp, now
        self._newest, self._oldest, self._least_lag = 0.0, math.inf, math.inf
        known, own_times = None if present.all() else present, _compact(times, time)
        return Report(self.declaration, time, values, known, own_times, offset, facts=self._facts)

    def _stamps(self, timestamps: list[int], arrival: float) -> list[float]:
        if not self._stamps_are_reads:  # the last change may date from before the clock was set
            return [nanoseconds / 1e9 if nanoseconds > 10**9 else 1.0 for nanoseconds in timestamps]
        if timestamps == [0]:
            return [arrival - self.clock_offset]
        decode_time(timestamps[0], "a timestamp")  # `must_split` has checked any others
        return [nanoseconds / 1e9 for nanoseconds in timestamps]

    def _is_past_next_sample(self, stamp: float) -> bool:
        return stamp - self._reported_stamp >= 2 * self._spacing

    def _tree(self, path_target: str) -> LeafTree:
        return self._trees.get(path_target) or self._trees[""]

    def _estimate_offset(self) -> None:
        """The age of a last change says nothing of the clock, unless the change came since the last report."""
        if self._newest and (self._stamps_are_reads or 0 < self._reported_stamp < self._newest):
            self.clock_offset = self._clock.note(self._newest, self._newest + self._least_lag)

    def _times_of_changes(self, stamps: Floats, now: float) -> Floats:
        """On the collector's clock. A busy counter's last change is its poll; any other leaf holds its value now."""
        changes = stamps + self.clock_offset
        recent = (changes > max(self._reported_time, now - self._target.interval_s / 2)) & (changes <= now)
        return np.where(recent, changes, now)

    def _tidy(self) -> None:
        self._reports += 1
        if self._reports % EXPIRY_INTERVALS:
            return
        for tree in self._trees.values():
            if self._stamps_are_reads:
                tree.expire(self._newest - EXPIRY_INTERVALS * self._target.interval_s)
            tree.prune()

    def _rearrange(self) -> None:
        leaves = [leaf for tree in self._trees.values() for leaf in tree.root.leaves()]
        self._layout = layout = LeafLayout(leaves, self._file.ignore_ports)
        if (facts := facts_in(leaves, {port.name for port in layout.ports})) != self._facts:
            self._facts = facts
        for tree in self._trees.values():
            tree.reshaped = False
        self._read_times, target = 0.0, self._target
        domain = Domain.SCALE_UP if target.role is Role.NVSWITCH else None
        ports = tuple(port._replace(domain=domain) for port in layout.ports)
        declaration = Declaration(
            target.name, ports, layout.columns, target.interval_s, target.fabric, "", target.role, target.rack
        )
        if declaration != self.declaration:
            self.declaration = declaration


def _compact(times: Floats, time: float) -> Floats | None:
    if (times != times[:, :1]).any():
        return times
    return times[:, :1].copy() if (times[:, 0] != time).any() else None
