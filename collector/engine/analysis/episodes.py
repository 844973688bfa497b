"""How long a condition that spans several ports has lasted."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(slots=True)
class Stay:
    since: float
    seen_at: float
    samples: int = 1
    seconds: float = 0.0  # spent in the condition; breaks do not count
    peak: float = 0.0


class Dwell:
    """Counts each sample once, however often the diagnosis looks at it. A short break does not start afresh."""

    def __init__(self, longest_break_s: float = 0.0) -> None:
        self._longest_break_s = longest_break_s
        self._stays: dict[Hashable, Stay] = {}
        self._swept_at = 0.0

    def note(self, key: Hashable, sampled_at: float, interval_s: float, level: float = 0.0) -> Stay:
        stay = self._stays.get(key)
        if stay is None or sampled_at - stay.seen_at > max(self._longest_break_s, 2.5 * interval_s):
            stay = self._stays[key] = Stay(sampled_at - interval_s, sampled_at, seconds=interval_s)
        elif sampled_at > stay.seen_at + interval_s / 4:
            stay.seconds += min(sampled_at - stay.seen_at, interval_s)
            stay.samples += 1
            stay.seen_at = sampled_at
        stay.peak = max(stay.peak, level)
        if sampled_at - self._swept_at > 600:
            self._swept_at = sampled_at
            self._stays = {key: each for key, each in self._stays.items() if sampled_at - each.seen_at < 600}
        return stay
