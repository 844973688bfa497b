"""One sample of many ports, as the steps of the port stage and the detectors see it."""

from collections.abc import Callable, ItemsView, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from collector.engine.ports.signal_names import declared
from collector.engine.ports.state import STREAK, STREAK_PARTS, PortState
from collector.engine.selectors import Names
from collector.engine.tuning import Traits
from collector.model.arrays import Bools, Floats, Ints
from collector.model.samples import Declaration

NAMED = "named."  # columns that say which ports a pattern of the config selects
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


class Batch:
    """Signals by name, one value per port. One that no port reported reads as NaN.

    With few ports, the cost of a batch is the number of calls to NumPy. So a step returns early where it has no input,
    and asks `np.count_nonzero`, which takes a third of the time of `any`.
    """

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
        role, domain = (self.recall(name, np.float32).astype(np.int8) for name in ("role", "domain"))
        return Traits(role, domain, self["speed_gbps"], self.named)

    def named(self, names: Names) -> Bools:
        column = f"{NAMED}{names}"
        if np.isnan(self.recall(column, np.float16)).any():
            self.remember(column, [fits for each in self.declarations for fits in names.fit_declared(each)])
        return np.asarray(self.recall(column) == 1)

    def recall(self, name: str, dtype: Any = np.float64) -> Floats:
        return self.state.column(name, dtype).take(self.rows)

    def remember(self, name: str, values: Any, dtype: Any = np.float64) -> None:
        self.state.column(name, dtype)[self.rows] = values

    def latest(self, name: str, values: Floats, dtype: Any = np.float64) -> Floats:
        """`values`, with each gap filled by the last value remembered under `name`."""
        filled = np.where(np.isnan(values), self.recall(name, dtype), values)
        self.remember(name, filled, dtype)
        return filled

    def smooth(self, name: str, values: Floats, time_constant_s: Any) -> Floats:
        before = self.recall(name, np.float32)
        moved = before + -np.expm1(-self.elapsed / time_constant_s) * (values - before)
        return self.latest(name, np.where(np.isnan(before), values, moved), np.float32)

    def streak(self, name: str, hit: Bools, miss: Bools) -> Streak:
        """A sample that is neither a hit nor a miss says nothing, and leaves the streak as it is."""
        if f"{STREAK}{name}.seen_at" in self.state:
            self._resume_streak(name, hit, miss)
        is_hit = np.count_nonzero(hit)
        if not is_hit and f"{name}.samples" not in self.state:
            return self.no_streak
        samples = self.recall(f"{name}.samples", np.float32)
        since, seen_at = self.recall(f"{name}.since"), self.recall(f"{name}.seen_at")
        running = samples > 0
        if not is_hit and not np.count_nonzero(running):
            return Streak(samples, since, seen_at, is_over=True)
        if np.count_nonzero(begins := hit & ~running):
            since = np.where(begins, self.time - np.minimum(self.elapsed, self.interval), since)
            self.remember(f"{name}.since", since)
            self.state.streaks.add(name)
        seen_at = np.where(hit, self.time, seen_at)
        samples = np.where(hit, np.fmax(samples, 0) + 1, np.where(miss, 0, samples))
        self.remember(f"{name}.samples", samples, np.float32)
        self.remember(f"{name}.seen_at", seen_at)
        return Streak(samples, since, seen_at)

    def _resume_streak(self, name: str, hit: Bools, miss: Bools) -> None:
        """A checkpoint's streak waits for the first sample that is later than it, and says something."""
        is_later = self.time > self.recall(f"{STREAK}{name}.seen_at")
        if not np.count_nonzero(is_later):
            return
        for part, dtype in zip(STREAK_PARTS, (np.float32, np.float64, np.float64), strict=True):
            saved, rows = self.state.column(f"{STREAK}{name}.{part}"), self.rows[is_later & hit]
            self.state.column(f"{name}.{part}", dtype)[rows] = saved[rows]
            saved[self.rows[is_later & (hit | miss)]] = np.nan
        self.state.streaks.add(name)

    def episode(self, name: str, hit: Bools, longest_break_s: Any) -> Streak:
        """A streak that only a break of that length ends."""
        seen_at = [self.recall(each) for each in (f"{name}.seen_at", f"{STREAK}{name}.seen_at") if each in self.state]
        if seen_at:
            self.streak(name, np.zeros_like(hit), self.time - reduce(np.fmax, seen_at) > longest_break_s)
        return self.streak(name, hit, np.zeros_like(hit))

    def event_times(self, name: str, events: Any, depth: int) -> Floats:
        """Record `events` more events per port. Returns the times of the last `depth`, newest first."""
        happened = np.flatnonzero(events >= 1)
        if f"{name}.0" not in self.state and not len(happened):
            return np.full((depth, len(self.rows)), np.nan)
        times = np.stack([self.recall(f"{name}.{back}") for back in range(depth)])
        if len(happened):
            source = np.arange(depth)[:, None] - np.minimum(events[happened], depth).astype(np.intp)
            older = np.take_along_axis(times[:, happened], np.maximum(source, 0), axis=0)
            times[:, happened] = np.where(source < 0, self.time[happened], older)
            for back in range(depth):
                self.remember(f"{name}.{back}", times[back])
        return times
