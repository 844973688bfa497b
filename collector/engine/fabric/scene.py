"""The fabric at one moment, as the detectors see it."""

import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from collector.engine.fabric.averages import Averages
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric, device_place
from collector.engine.fabric.progress import Progress
from collector.engine.fabric.selection import Selection
from collector.engine.fabric.timeline import Timeline
from collector.engine.tuning import Traits
from collector.model.arrays import Bools, Floats, Ints
from collector.model.lateness import SilenceLimit, overdue_after
from collector.model.updates import SIGNAL, Finding

_View = TypeVar("_View")


class Scene:
    def __init__(
        self,
        fabric: Fabric,
        timeline: Timeline,
        progress: Progress,
        averages: Averages,
        selection: Selection,
        findings: dict[str, dict[int, Finding]],
        silence: SilenceLimit,
        time: float,
        now: float,
        is_snapshot: bool = False,
    ) -> None:
        self.is_snapshot = is_snapshot  # of saved readings: nothing has to last, and a log's events count at any age
        self.fabric = fabric
        self.timeline = timeline
        self.progress = progress
        self.selection = selection
        self.time = time  # of the newest sample examined; behind `now` while a backlog is replayed
        self.now = now
        self._averages, self._findings, self.silence = averages, findings, silence
        self.loads = averages.log
        self._views: dict[Any, Any] = {}

    def findings(self, detector: str) -> dict[int, Finding]:
        return self._findings.get(detector, {})

    def view(self, build: Callable[["Scene"], _View]) -> _View:
        """An analysis that several detectors share, made once per scene."""
        if build not in self._views:
            # A strong reference would be a cycle, and hold a storm's arrays until the next garbage collection.
            self._views[build] = build(weakref.proxy(self))
        view: _View = self._views[build]
        return view

    @cached_property
    def fresh(self) -> Bools:
        """By device: its last sample still describes the present."""
        with np.errstate(invalid="ignore"):  # before the first sample, both times are -inf
            return np.asarray(self.time - self.fabric.time <= overdue_after(self.fabric.interval))

    @cached_property
    def reporting(self) -> Bools:
        """By device: it has been heard lately. Unlike `fresh`, this goes by our own clock."""
        return np.asarray(self.now - self.fabric.time <= self.silence.silent_after(self.fabric.interval))

    @cached_property
    def ignored(self) -> Bools:
        """By port: the config ignores it, or its far end. It raises nothing, so it is never known to be well."""
        return self.selection.ignored_rows()

    @cached_property
    def ignored_devices(self) -> Bools:
        return self.selection.ignored_devices()

    @cached_property
    def silent(self) -> dict[int, tuple[float, float]]:
        """By device: when it was last heard, and when it was found silent."""
        return self.quiet_devices(self.silence)

    def quiet_devices(self, limit: SilenceLimit) -> dict[int, tuple[float, float]]:
        found = ((self.fabric.node(name), times) for name, times in self.timeline.silences(limit, self.time).items())
        return {node.index: times for node, times in found if node}

    def last(self, signal: str) -> Floats:
        """Of every port, however old."""
        column: Floats = self.fabric.signals[SIGNAL[signal]]
        return column

    def read(self, signal: str, rows: Any) -> Floats:
        """NaN where the row is NONE or its device's last sample is stale."""
        return np.where((rows != NONE) & self.fresh[self.fabric.owner[rows]], self.last(signal)[rows], np.nan)

    def average(self, signal: str, rows: Any) -> Floats:
        """As `read`, but of a load over the last window of time."""
        return np.where(np.isnan(self.read(signal, rows)), np.nan, self._averages.of(signal)[rows])

    def where_average(self, signal: str, at_least: float) -> Ints:
        rows = np.flatnonzero(self._averages.of(signal) >= at_least)
        return rows[~np.isnan(self.read(signal, rows))]

    def value(self, signal: str, row: int) -> float:
        """One port's last value, however old; NaN for NONE."""
        index = SIGNAL[signal]
        return float("nan") if row == NONE else float(self.fabric.signals[index, row])

    def where(self, signal: str, at_least: float) -> Ints:
        rows = np.flatnonzero(self.last(signal) >= at_least)
        return rows[self.fresh[self.fabric.owner[rows]]]

    def peer(self, row: int) -> int:
        return int(self.fabric.peer[row])

    def sampled_at(self, row: int) -> float:
        return float(self.fabric.time[self.fabric.owner[row]])

    def interval(self, place: int) -> float:
        return float(self.fabric.interval[device_place(place) if place < NONE else self.fabric.owner[place]])

    def has_answered(self, row: int, time: float) -> bool:
        """The port has been sampled since `time`, or there is no use in waiting for it."""
        if row == NONE or not self.fabric.monitored[self.fabric.owner[row]]:
            return True
        return self.sampled_at(row) >= time or bool(self.time - time > overdue_after(self.interval(row)))

    def name(self, row: int) -> str:
        return "the far end" if row == NONE else str(self.fabric.endpoint(row))

    def traits(self, rows: Any, either_end: bool = False) -> Callable[[], Traits]:
        fabric = self.fabric

        def look_up() -> Traits:
            speed = self.last("speed_gbps")[rows]
            speed = np.where(np.isnan(speed), fabric.planned_gbps[rows], speed)
            role = fabric.role[fabric.owner[rows]]
            return Traits(role, fabric.domain[rows], speed, lambda names: self.selection.rows(names, either_end)[rows])

        return look_up

    def device_max(self, rows: Ints, values: Floats) -> Floats:
        """By device, the highest of the `values` of its `rows`; 0 if none."""
        highest = np.zeros(len(self.fabric.time), np.float32)
        np.maximum.at(highest, self.fabric.owner[rows].astype(np.intp), np.fmax(values, 0, dtype=np.float32))
        return highest

    def device_sum(self, rows: Ints, values: Floats | None = None) -> Floats:
        """By device, the sum of the `values` of its `rows`, or their number."""
        return np.bincount(self.fabric.owner[rows], values, len(self.fabric.time)).astype(np.float64)
