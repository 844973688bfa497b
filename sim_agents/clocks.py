"""The devices' clocks, and what the collector believes of them."""

import numpy as np

from collector.model.arrays import Floats
from collector.sources.common.clock_offset import ClockOffset

_FAR_OFF_SHARE, _FAR_OFF_S, _NEARLY_RIGHT_S = 0.1, 30.0, 1.5
_DELAY_S, _SLOW_SHARE, _SLOW_DELAY_S = 0.05, 0.02, 3.0


class Clocks:
    def __init__(self, skew_s: Floats, treatment: str, rng: np.random.Generator) -> None:
        """`treatment` is the value of the quirk `clocks`."""
        self.skew_s, self._treatment, self._rng = skew_s, treatment, rng
        self._estimates = [ClockOffset() for _ in skew_s]
        if treatment != "known":
            far_off = rng.random(len(skew_s)) < _FAR_OFF_SHARE
            errors_s = rng.uniform(-1, 1, len(skew_s)) * np.where(far_off, _FAR_OFF_S, _NEARLY_RIGHT_S)
            # An hour's error is noticed and mended by any site. The ones that stay are small.
            self.skew_s = errors_s if treatment == "wrong" else skew_s + errors_s

    def offset(self, device: int, sent_at: float) -> float:
        """What the collector adds to the times of a report that is sent at this true time."""
        skew_s = float(self.skew_s[device])
        if self._treatment == "known":
            return -skew_s
        if self._treatment == "wrong":
            return 0.0
        delay_s = self._rng.exponential(_SLOW_DELAY_S if self._rng.random() < _SLOW_SHARE else _DELAY_S)
        return self._estimates[device].note(sent_at + skew_s, sent_at + delay_s)
