"""Faults that show only over hours or days."""

import math

from sim_agents.conditions import Conditions
from sim_agents.faults.base import CableFault, Fault
from sim_agents.faults.signal import SlowDecay

_DAY_S = 86_400.0


class Intermittent(Fault):
    """Something brief that returns at uneven times, every 6 to 60 minutes on average."""

    field_only = True

    def prepare(self) -> None:
        self.period_s = self.scaled(3600, 360)
        self._next_s = 0.0
        self._timing = self.rng.spawn(1)[0]

    def episodes(self, now: Conditions, age_s: float) -> int:
        """How many fall in this interval."""
        count = 0
        while self._next_s < age_s + now.interval_s:
            count += 1
            self._next_s += self.period_s * self._timing.uniform(0.6, 1.4)
        return count


class SlowFlaps(Intermittent, CableFault):
    """A link flaps briefly, every 6 to 60 minutes."""

    name = "slow_flaps"
    kinds = ("link_flapping",)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.flap(self.port, self.episodes(now, age_s))


class ErrorBursts(Intermittent):
    """A loose module loses some thousands of codewords at once, every 6 to 60 minutes, and is clean in between."""

    name = "error_bursts"
    kinds = ("bad_link",)
    cause = "module_or_seating"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lost_codewords[self.port] += self.episodes(now, age_s) * round(self.scaled(1000, 10_000))


class DecayOverDays(SlowDecay):
    """The far laser fades over one to three days, and by a little more each afternoon."""

    name = "decay_over_days"
    field_only = True
    _DAILY_SWING_DB = 0.4

    def prepare(self) -> None:
        super().prepare()
        self.span_s = self.scaled(3 * _DAY_S, _DAY_S)

    def apply(self, now: Conditions, age_s: float) -> None:
        swing_db = self._DAILY_SWING_DB * math.sin(2 * math.pi * age_s / _DAY_S)
        now.laser_loss_db[self.peer] += self.loss_db * min(1, age_s / self.span_s) + swing_db
