"""The lasting falls in a series of rates, one for each minute."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from collector.model.arrays import Floats

LEAST_FALL = 0.1
_USUAL_OF = 120  # minutes; longer than twice a checkpoint's burst or a short phase
_SIGMAS = 3.0
_MAD_TO_SIGMA = 1.48


@dataclass(frozen=True, slots=True)
class Fall:
    """`first` and `end` are positions in the series. A fall within another starts from that one's level."""

    first: int
    end: int
    before: float
    level: float

    @property
    def share(self) -> float:
        return 1 - self.level / self.before

    @property
    def minutes(self) -> int:
        return self.end - self.first

    def holds(self, other: "Fall") -> bool:
        return self.first <= other.first and other.end <= self.end


def level_of(rates: Floats) -> float:
    """A mean, since a minute holds a whole number of steps only by chance; but without checkpoints and the like."""
    off = np.abs(rates - np.median(rates))
    return float(rates[off <= 2 * _SIGMAS * np.median(off) + LEAST_FALL * np.median(rates)].mean())


class FallFinder:
    def __init__(self, rates: Floats, least_minutes: int) -> None:
        """A fall, and the time before it, must each last `least_minutes`."""
        self._rates, self._values, self._least = rates, rates.tolist(), least_minutes
        steps = np.abs(np.diff(rates))
        self._noise = _MAD_TO_SIGMA * float(np.median(steps)) / math.sqrt(2) if len(steps) else 0.0

    def falls(self, first: int, end: int) -> list[Fall]:
        """In order of their start."""
        found, values, least = list[Fall](), self._values, self._least
        usual, at = values[first : first + least], first + least
        while at <= end - least:
            before = median(usual[-_USUAL_OF:])
            is_low = max(values[at], median(values[at : at + least])) < (1 - LEAST_FALL) * before
            if is_low and (falls := self._from(at, end, np.array(usual[-_USUAL_OF:]))):
                found += falls
                at = max(each.end for each in falls)
            else:
                usual.append(values[at])
                at += 1
        return found

    def _from(self, at: int, limit: int, usual: Floats) -> list[Fall]:
        rates, before = self._rates, level_of(usual)
        end = self._recovery(at, limit, before)
        # Chance can make the minutes just ahead of a fall low too.
        middle = (before + level_of(rates[at:end])) / 2
        first = at + int(np.r_[0, np.cumsum(rates[at : min(end, at + 2 * self._least)] - middle)].argmax())
        if end - first < self._least or np.median(rates[first:end]) > (1 - LEAST_FALL / 2) * before:
            return []
        within = self.falls(first, end)
        own = rates[first : within[0].first if within else end]
        fall = Fall(first, end, before, level_of(own))
        chance = _SIGMAS * self._noise * math.sqrt(1 / len(usual) + 1 / len(own))
        return [fall, *within] if fall.share >= LEAST_FALL and before - fall.level >= chance else within

    def _recovery(self, at: int, limit: int, before: float) -> int:
        """Where the shortfall stops growing. One burst does not end it."""
        margin, highest = LEAST_FALL / 2 * before, before + 2 * self._noise
        enough, shortfall, most, end = max(self._least * margin, 4 * self._noise), 0.0, 0.0, at + 1
        for position in range(at, limit):
            shortfall += before - margin - min(self._values[position], highest)
            if shortfall > most:
                most, end = shortfall, position + 1
            elif most - shortfall >= enough:
                return end
        return limit if limit - end < self._least - 1 else end
