"""How far an agent's clock is from ours."""

import math

_TOLERANCE_S = 2.0
_WINDOW_S = 120.0


class ClockOffset:
    """Arrival less send time is the offset plus a delay, so its recent minimum is the best estimate.

    A sample's own age plays no part: a report that is sent again is old, but its clock is not wrong.
    """

    __slots__ = ("_earlier", "_least", "_sent_at", "_window_end", "seconds")

    def __init__(self) -> None:
        self.seconds = 0.0
        self._least = self._earlier = math.inf
        self._sent_at = self._window_end = -math.inf

    def note(self, sent_at: float, arrived_at: float, trusted: bool = True) -> float:
        """While the collector itself delays reading, `trusted` is False: those delays would pass for an offset."""
        if sent_at < self._sent_at - _TOLERANCE_S:  # the clock was set back
            self._least = self._earlier = math.inf
        elif arrived_at > self._window_end and trusted:
            self._earlier, self._least, self._window_end = self._least, math.inf, arrived_at + _WINDOW_S
        self._sent_at, self._least = sent_at, min(self._least, arrived_at - sent_at)
        estimate = min(self._least, self._earlier)
        if abs(estimate) <= _TOLERANCE_S or abs(estimate - self.seconds) > _TOLERANCE_S / 2:
            self.seconds = estimate if abs(estimate) > _TOLERANCE_S else 0.0
        return self.seconds
