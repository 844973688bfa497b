"""One sample of many ports, as the steps of the port stage and the detectors see it."""

from collections.abc import Callable, ItemsView, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from collector.engine.ports.signal_names import declared
from collector.engine.ports.state import DOMAIN, LIVE, ROLE, EventTimes, PortState, StateColumn, StreakColumns
from collector.engine.selectors import Names
from collector.engine.tuning import Traits
from collector.model.arrays import Bools, Floats, Ints
from collector.model.samples import Declaration

NAMED = LIVE.group("named")  # columns that say which ports a pattern of the config selects
_Result = TypeVar("_Result")


class Streak(NamedTuple):
    """An unbroken run of samples that met a condition."""

    samples: Floats
    since: Floats
    seen_at: Floats
    is_over: bool = False  # on every port

    def lasts(self, samples: Any, seconds: Any) -> Bools:
        if self.is_over:
            return np.zeros(len(self.samples), bool)
        return np.asarray((self.samples >= samples) & (self.seen_at - self.since >= seconds))


class Suspects(NamedTuple):
    """The ports that a detector has a case against. Arrays cover the whole batch."""

    ports: Bools
    since: Floats
    seen_at: Floats
    critical: Bools | bool
    evidence: Callable[[int], dict[str, Any]]

    @classmethod
    def of(
        cls,
        signs: list[tuple[Bools, Floats, Floats]],
        critical: Bools | bool,
        evidence: Callable[[int], dict[str, Any]],
    ) -> "Suspects | None":
        """From several signs of one fault, each as (ports, since, seen_at). None if no port shows any."""
        signs = [sign for sign in signs if np.count_nonzero(sign[0])]
        if not signs:
            return None
        ports = reduce(np.logical_or, [shown for shown, _, _ in signs])
        since = reduce(np.minimum, [np.where(shown, since, np.inf) for shown, since, _ in signs])
        seen_at = reduce(np.maximum, [np.where(shown, seen_at, -np.inf) for shown, _, seen_at in signs])
        return cls(ports, since, seen_at, critical, evidence)


@lru_cache(maxsize=16)
def _unknown(ports: int) -> Floats:
    unknown = np.full(ports, np.nan)
    unknown.flags.writeable = False
    return unknown


@cache
def _named_column(names: Names) -> StateColumn:
    return NAMED.column(str(names), np.float16)


class Batch:
    """Signals by name, one value per port. One that no port reported reads as NaN.

    With few ports, the cost of a batch is the number of calls to NumPy. So a step returns early where it has no input,
    and asks `np.count_nonzero`, which takes a third of the time of `any`.
    """

    is_snapshot = False  # of saved readings, so no sample follows it

    def __init__(self, state: PortState, rows: Ints, time: Floats, elapsed: Floats, interval: Floats) -> None:
        self.state = state
        self.rows = rows
        self.declarations: Sequence[Declaration] = ()  # of the devices whose ports those are, in order
        self.time = time
        self.elapsed = elapsed  # since the device's previous report; its interval if there was none
        self.interval = interval
        # How long a value that this sample lacks still describes the present; negative where the port is lost.
        self.stands_for_s = np.maximum(2.5 * interval, 25)
        self._signals: dict[str, Floats] = {}
        self._unknown = _unknown(len(rows))
        self.no_streak = Streak(self._unknown, self._unknown, self._unknown, is_over=True)

    def __contains__(self, name: str) -> bool:
        return declared(name) in self._signals

    def __getitem__(self, name: str) -> Floats:
        return self._signals.get(declared(name), self._unknown)

    def __setitem__(self, name: str, values: Any) -> None:
        self._signals[declared(name)] = values
        self.state.given.add(name)

    def items(self) -> ItemsView[str, Floats]:
        return self._signals.items()

    def ever_had(self, name: str) -> bool:
        """This batch or an earlier one. If none had the signal, no port has a streak that comes of it."""
        return declared(name) in self.state.given

    def derive(self, function: Callable[..., _Result], *names: str) -> _Result:
        """A function of signals that seldom change, worked out only when they do. Do not write to the result.

        A signal that the batch lacks is passed as a single NaN.
        """
        inputs = len(self.rows), {name: self._signals[name].tobytes() for name in names if name in self._signals}
        last = self.state.derived.get(function)
        if last is None or last[0] != inputs:
            last = self.state.derived[function] = (
                inputs,
                function(*(self._signals.get(declared(name), np.nan) for name in names)),
            )
        result: _Result = last[1]
        return result

    def fill(self, name: str, ports: slice, values: Floats) -> None:
        if len(values) == len(self.rows):
            self[name] = values
            return
        if name not in self:
            self[name] = np.full((len(self.rows), *values.shape[1:]), np.nan)
        self._signals[name][ports] = values

    def traits(self) -> Traits:
        role, domain = self.recall(ROLE).astype(np.int8), self.recall(DOMAIN).astype(np.int8)
        return Traits(role, domain, self["speed_gbps"], self.named)

    def named(self, names: Names) -> Bools:
        column = _named_column(names)
        if np.isnan(self.recall(column)).any():
            self.remember(column, [fits for each in self.declarations for fits in names.fit_declared(each)])
        return np.asarray(self.recall(column) == 1)

    def recall(self, column: StateColumn) -> Floats:
        return self.state.column(column).take(self.rows)

    def remember(self, column: StateColumn, values: Any) -> None:
        self.state.column(column)[self.rows] = values

    def latest(self, column: StateColumn, values: Floats) -> Floats:
        """`values`, with each gap filled by the last value remembered in `column`."""
        stored = self.state.column(column)
        stored[self.rows] = filled = np.where(np.isnan(values), stored.take(self.rows), values)
        return filled

    def smooth(self, column: StateColumn, values: Floats, time_constant_s: Any) -> Floats:
        before = self.recall(column)
        moved = before + -np.expm1(-self.elapsed / time_constant_s) * (values - before)
        return self.latest(column, np.where(np.isnan(before), values, moved))

    def streak(self, streak: StreakColumns, hit: Bools, miss: Bools) -> Streak:
        """A sample that is neither a hit nor a miss says nothing, and leaves the streak as it is."""
        if streak.saved_seen_at in self.state:
            self._resume_streak(streak, hit, miss)
        is_hit = np.count_nonzero(hit)
        if not is_hit and streak.samples not in self.state:
            return self.no_streak
        samples, since, seen_at = map(self.recall, streak.live)
        running = samples > 0
        if not is_hit and not np.count_nonzero(running):
            return Streak(samples, since, seen_at, is_over=True)
        if np.count_nonzero(begins := hit & ~running):
            since = np.where(begins, self.time - np.minimum(self.elapsed, self.interval), since)
            self.remember(streak.since, since)
        seen_at = np.where(hit, self.time, seen_at)
        samples = np.where(hit, np.fmax(samples, 0) + 1, np.where(miss, 0, samples))
        self.remember(streak.samples, samples)
        self.remember(streak.seen_at, seen_at)
        return Streak(samples, since, seen_at)

    def _resume_streak(self, streak: StreakColumns, hit: Bools, miss: Bools) -> None:
        """A checkpoint's streak waits for the first sample that is later than it, and says something."""
        is_later = self.time > self.recall(streak.saved_seen_at)
        if not np.count_nonzero(is_later):
            return
        goes_on, is_settled = self.rows[is_later & hit], self.rows[is_later & (hit | miss)]
        for live, saved in zip(streak.live, map(self.state.column, streak.saved), strict=True):
            self.state.column(live)[goes_on] = saved[goes_on]
            saved[is_settled] = np.nan

    def episode(self, streak: StreakColumns, hit: Bools, longest_break_s: Any) -> Streak:
        """A streak that only a break of that length ends."""
        if seen_at := [self.recall(each) for each in (streak.seen_at, streak.saved_seen_at) if each in self.state]:
            self.streak(streak, np.zeros_like(hit), self.time - reduce(np.fmax, seen_at) > longest_break_s)
        return self.streak(streak, hit, np.zeros_like(hit))

    def event_times(self, record: EventTimes, events: Any, depth: int) -> Floats:
        """Record `events` more events per port. Returns the times of the last `depth`, newest first."""
        happened = np.flatnonzero(events >= 1)
        if record.newest not in self.state and not len(happened):
            return np.full((depth, len(self.rows)), np.nan)
        times = np.stack([self.recall(record.back(back)) for back in range(depth)])
        if len(happened):
            source = np.arange(depth)[:, None] - np.minimum(events[happened], depth).astype(np.intp)
            older = np.take_along_axis(times[:, happened], np.maximum(source, 0), axis=0)
            times[:, happened] = np.where(source < 0, self.time[happened], older)
            for back in range(depth):
                self.remember(record.back(back), times[back])
        return times
