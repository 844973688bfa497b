"""A job's pace. It sends the same bytes at every step, so a fall in what all its nodes send is a fall in its pace."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from collector.answers.impact.falls import LEAST_FALL, Fall, FallFinder, level_of
from collector.model.arrays import Floats
from collector.model.history import MINUTE_S, Minutes

_LEAST_MINUTES, _LEAST_SAMPLES = 4, 3
_LEAST_GBPS = 0.1  # under that, a node's traffic may be its logins and logs
_IDLE = 0.05  # of the job's usual rate
_BEFORE_A_FAULT = 30  # minutes
_TOGETHER = 2 / 3  # of the nodes
_LIKE_SHARE, _LIKE_LENGTH = 0.15, 2.0


@dataclass(frozen=True, slots=True)
class Turn:
    """A moment at which the job's traffic fell or stopped."""

    time: float
    verb: str
    fall: Fall | None = None  # None where it did not last
    is_last: bool = False  # the job has not run as usual since


class JobPace:
    def __init__(self, minutes: Minutes, shared: Collection[str], interval_s: float, until: float) -> None:
        """`shared` are the nodes that ran another job too."""
        self._until = until
        self.least_minutes = max(_LEAST_MINUTES, math.ceil(_LEAST_SAMPLES * interval_s / MINUTE_S))
        sent = pd.DataFrame(minutes.tx_gbps.T, columns=minutes.hosts, dtype=float)
        if interval_s > MINUTE_S:
            sent = sent.bfill(limit=math.ceil(interval_s / MINUTE_S))
        busy = sent.loc[:, sent.max() >= _LEAST_GBPS]
        own = busy.drop(columns=list(shared), errors="ignore")
        self._is_shared = own.shape[1] < min(2, busy.shape[1])
        nodes = busy if self._is_shared else own
        nodes = nodes[2 * nodes.count(axis=1) > nodes.shape[1]]
        self._is_counted = bool(sent.count().any())
        self._nodes: Floats = (nodes / nodes.mean()).to_numpy().T
        # The median is moved neither by a node that sends its packets again, nor by the tenants of a few.
        self._rates: Floats = np.nanmedian(self._nodes, axis=0) if nodes.size else np.empty(0)
        self._times: Floats = minutes.start + MINUTE_S * nodes.index.to_numpy(float)
        held = pd.Series(self._rates).rolling(_LEAST_MINUTES, min_periods=1).median()
        self._idle_rate = _IDLE * float(held.iloc[min(_LEAST_MINUTES, len(held)) - 1 :].max())
        active = np.flatnonzero(self._rates > self._idle_rate)
        self._first, self._end = (int(active[0]), int(active[-1]) + 1) if len(active) else (0, 0)
        self._is_bursty = 2 * len(active) < self._end - self._first
        # The job's first and last minutes are only partly its own.
        self._first += 0 < self._first < self._end - 1
        self._last = self._end - (self._first + 1 < self._end < len(self._rates))
        found = FallFinder(self._rates, self.least_minutes).falls(self._first, self._last)
        self.falls = [each for each in found if self._fell_together(each)]
        self._is_uneven = any(not self.has_recovered(each) for each in set(found) - set(self.falls))

    @property
    def is_comparable(self) -> bool:
        """Whether a fall in this traffic is a fall in one job's pace."""
        return not self._is_shared and len(self._nodes) > 1

    def why_unknown(self) -> str | None:
        """Why the lack of a fall does not show that the job kept its pace."""
        reasons = {
            "history has no byte counts of its nodes by the minute": not self._is_counted,
            "its nodes ran another job too in that time": self._is_shared,
            "fewer than two of its nodes sent anything": len(self._nodes) < 2,
            f"that takes {2 * self.least_minutes} minutes of traffic": (
                self._end - self._first < 2 * self.least_minutes
            ),
            "it sends only now and then": self._is_bursty,
            "some of its nodes slowed and others did not, so they may be shared": self._is_uneven,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    @cached_property
    def stop(self) -> Fall | None:
        """From the time at which the traffic ceased for good."""
        if not self._first < self._end < len(self._rates):
            return None
        before = level_of(self._rates[max(self._first, self._last - self.least_minutes) : self._last])
        return Fall(self._end, len(self._rates), before, level_of(self._rates[self._end :])) if before else None

    def turns(self) -> list[Turn]:
        turns = [Turn(self.span(each)[0], "slowed", each) for each in self.falls]
        if self.stop:
            return [*turns, Turn(self.span(self.stop)[0], "stopped", self.stop, is_last=True)]
        recent = self._rates[self._first :][-_BEFORE_A_FAULT:]
        low = np.logical_and.accumulate(recent[::-1] < (1 - LEAST_FALL) * np.median(recent)) if len(recent) else recent
        if 0 < (count := int(low.sum())) < self.least_minutes:  # it is too early to say how this ends
            turns.append(Turn(float(self._times[-count]), "slowed or stopped", is_last=True))
        return turns

    def pauses(self) -> list[float]:
        """The times at which the traffic ceased, and later came back."""
        is_idle = self._rates[self._first : self._end] <= self._idle_rate
        return list(self._times[self._first + 1 + np.flatnonzero(is_idle[1:] & ~is_idle[:-1])].tolist())

    def fall_during(self, since: float, until: float) -> Fall | None:
        """Where the times are known, it may be too small or too short to be found from the traffic alone."""
        start, end = np.searchsorted(self._times, [since - MINUTE_S, until - MINUTE_S / 2]).tolist()
        before, first, end = self._rates[self._first : start][-_BEFORE_A_FAULT:], start + 1, min(end, self._last)
        if len(before) < self.least_minutes or end - first < self.least_minutes // 2 or level_of(before) <= 0:
            return None
        return Fall(first, end, level_of(before), level_of(self._rates[first:end]))

    def span(self, fall: Fall) -> tuple[float, float]:
        end = len(self._rates) if fall.end == self._last and not self.stop else fall.end
        return float(self._times[fall.first]), min(float(self._times[end - 1]) + MINUTE_S, self._until)

    def seconds(self, fall: Fall) -> float:
        """Without the minutes that went unwatched."""
        return (fall.minutes - 1) * MINUTE_S + min(self._until - float(self._times[fall.end - 1]), MINUTE_S)

    def has_recovered(self, fall: Fall) -> bool:
        return fall.end < self._last

    def goes_on(self, fall: Fall) -> bool:
        return fall.end == len(self._rates)

    def minutes_before(self, fall: Fall) -> int:
        return fall.first - self._first

    def begins_idle(self, fall: Fall) -> bool:
        return bool(self._rates[fall.first : fall.first + 2].min() <= self._idle_rate)

    def times_seen(self, fall: Fall) -> int:
        """How often the job came back from a fall like this one, as it does from checkpoints and evaluations."""
        shares, minutes = self._recovered
        shortest, longest = fall.minutes / _LIKE_LENGTH, fall.minutes * _LIKE_LENGTH
        is_like = (np.abs(shares - fall.share) <= _LIKE_SHARE) & (minutes >= shortest)
        if not self.has_recovered(fall):
            return int(is_like.sum())
        return int((is_like & (minutes <= longest)).sum()) - 1

    @cached_property
    def _recovered(self) -> Floats:
        return (
            np.array([(each.share, each.minutes) for each in self.falls if self.has_recovered(each)]).reshape(-1, 2).T
        )

    def _fell_together(self, fall: Fall) -> bool:
        start = max(self._first, fall.first - _BEFORE_A_FAULT)
        parts = (self._nodes[:, start : fall.first], self._nodes[:, fall.first : fall.end])
        before, after = (np.nansum(part, axis=1) / np.maximum((part >= 0).sum(axis=1), 1) for part in parts)
        is_known = (before > 0) & (parts[1] >= 0).any(axis=1)
        kept = after[is_known] / before[is_known]
        return bool(len(kept) and np.mean(kept <= np.median(kept) + fall.share / 2) >= _TOGETHER)
