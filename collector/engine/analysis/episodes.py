"""How long a condition that spans several ports has lasted."""

from collections.abc import Hashable
from dataclasses import dataclass

_SWEEP_EVERY_S = 600.0


@dataclass(slots=True)
class Episode:
    since: float
    seen_at: float
    samples: int = 1
    seconds: float = 0.0  # spent in the condition; breaks do not count
    peak: float = 0.0
    ends_at: float = 0.0  # unless the condition is seen again by then

    def lasts(self, samples: int, seconds: float) -> bool:
        return bool(self.samples >= samples and self.seconds >= seconds)


class Episodes:
    """Counts each sample once, however often the diagnosis looks at it. A short break does not start afresh.

    A detector that looks only every `period_s` misses the samples in between, and those are no break.
    """

    def __init__(self, longest_break_s: float = 0.0) -> None:
        self.period_s = 0.0
        self._longest_break_s = longest_break_s
        self._ongoing: dict[Hashable, Episode] = {}
        self._swept_at = 0.0

    def note(self, key: Hashable, sampled_at: float, interval_s: float, level: float = 0.0) -> Episode:
        episode = self._ongoing.get(key)
        step_s = interval_s + (self.period_s if interval_s < self.period_s else 0)
        if episode is None or sampled_at > episode.ends_at:
            episode = self._ongoing[key] = Episode(sampled_at - interval_s, sampled_at, seconds=interval_s)
        elif sampled_at > episode.seen_at + interval_s / 4:
            episode.seconds += min(sampled_at - episode.seen_at, step_s)
            episode.samples += 1
            episode.seen_at = sampled_at
        episode.peak = max(episode.peak, level)
        episode.ends_at = episode.seen_at + max(self._longest_break_s, 2.5 * step_s)
        if sampled_at - self._swept_at > _SWEEP_EVERY_S:
            self._swept_at = sampled_at
            self._ongoing = {
                key: each for key, each in self._ongoing.items() if sampled_at - each.ends_at < _SWEEP_EVERY_S
            }
        return episode
