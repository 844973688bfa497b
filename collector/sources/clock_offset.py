"""How far a device's clock is from ours."""

import math

TOLERANCE_S = 2.0  # less than this is the delay of the device and the network, not a wrong clock


class ClockOffset:
    """Arrival less send time is the offset plus a delay, so its recent minimum is the best estimate.

    A sample's own age plays no part: a report that is sent again is old, but its clock is not wrong.
    """

    __slots__ = ("_earlier", "_least", "_sent_at", "_set_back_s", "_tolerance_s", "_window_end", "_window_s", "seconds")

    def __init__(
        self, tolerance_s: float = TOLERANCE_S, window_s: float = 120.0, set_back_s: float = TOLERANCE_S
    ) -> None:
        """It remembers one to two windows, and starts again when send times step back by over `set_back_s`."""
        self._tolerance_s, self._window_s, self._set_back_s = tolerance_s, window_s, set_back_s
        self.seconds = 0.0
        self._least = self._earlier = math.inf
        self._sent_at = self._window_end = -math.inf

    def note(self, sent_at: float, arrived_at: float, trusted: bool = True) -> float:
        """While the collector itself delays reading, `trusted` is False: those delays would pass for an offset."""
        if sent_at < self._sent_at - self._set_back_s:
            self._least = self._earlier = math.inf
        elif arrived_at > self._window_end and trusted:
            self._earlier, self._least, self._window_end = self._least, math.inf, arrived_at + self._window_s
        self._sent_at, self._least = sent_at, min(self._least, arrived_at - sent_at)
        estimate = min(self._least, self._earlier)
        if abs(estimate) <= self._tolerance_s or abs(estimate - self.seconds) > self._tolerance_s / 2:
            self.seconds = estimate if abs(estimate) > self._tolerance_s else 0.0
        return self.seconds
