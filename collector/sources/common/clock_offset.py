"""How far a device's clock is from ours."""

import math
from dataclasses import dataclass

from collector.model.lateness import RESENT_S
from collector.wire.client import BACKLOG_S

TOLERANCE_S = 2.0  # less than this is the delay of the device and the network, not a wrong clock
SLEW = 1 / 12  # how much faster or slower a clock runs while it is being corrected: ours, and chrony's at most
_MOST_DRIFT = 1.2 * SLEW
_ACKNOWLEDGED_WITHIN_S = 120.0


@dataclass(slots=True)
class ClockOffset:
    """Arrival less send time is the offset plus a delay, so its recent minimum is the best estimate.

    A sample's own age plays no part: a report that is sent again is old, but its clock is not wrong.
    """

    tolerance_s: float = TOLERANCE_S
    window_s: float = 120.0  # it remembers one to two of these
    set_back_s: float = TOLERANCE_S  # it starts again when send times step back by more
    seconds: float = 0.0
    _least: float = math.inf
    _earlier: float = math.inf
    _sent_at: float = -math.inf
    _arrived_at: float = -math.inf
    _window_end: float = -math.inf

    def note(self, sent_at: float, arrived_at: float, trusted: bool = True) -> float:
        """While the collector itself delays reading, `trusted` is False: those delays would pass for an offset."""
        if sent_at < self._sent_at - self.set_back_s:
            self._least = self._earlier = math.inf
        elif arrived_at > self._window_end and trusted:
            self._earlier, self._least, self._window_end = self._least, math.inf, arrived_at + self.window_s
        # Clocks may have drifted since the last message. Messages that were held up come in a bunch, and get no credit.
        if trusted and 0 < (passed_s := min(sent_at - self._sent_at, arrived_at - self._arrived_at)) < math.inf:
            self._least += _MOST_DRIFT * passed_s
            self._earlier += _MOST_DRIFT * passed_s
        self._arrived_at = arrived_at
        self._sent_at, self._least = sent_at, min(self._least, arrived_at - sent_at)
        estimate = min(self._least, self._earlier)
        if abs(estimate) <= self.tolerance_s or abs(estimate - self.seconds) > self.tolerance_s / 2:
            self.seconds = estimate if abs(estimate) > self.tolerance_s else 0.0
        return self.seconds


class SampleClock:
    """Which offset an agent's report was taken under. It outlives the agent's streams.

    An offset is measured when a report is sent. If the agent's clock stepped while it was cut off, the first part of
    its backlog still has the times of the old clock. Those are the reports that carry on from the last one we have.
    """

    __slots__ = ("_offset", "_sampled_at", "_sent_at")

    def __init__(self, sampled_at: float = -math.inf, offset: float = 0.0) -> None:
        """Of the last report from before a restart. `sampled_at` is on our clock."""
        self._sampled_at, self._offset, self._sent_at = sampled_at, offset, math.inf

    def reconnect(self) -> None:
        self._sent_at = math.inf

    def offset_of(self, time: float, interval_s: float, sent_at: float, measured: float) -> float:
        """`time` and `sent_at` are on the agent's clock, and `measured` is the offset of `sent_at`."""
        # A stream begins with reports that we have acknowledged, so they are no later than what we have.
        expected = self._sampled_at + (0 if self._sent_at == math.inf else interval_s)
        by_old, by_new = time + self._offset, time + measured
        is_live = sent_at - self._sent_at >= interval_s / 2 and abs(sent_at - time) < interval_s
        carries_on = abs(by_old - expected) + TOLERANCE_S < abs(by_new - expected)
        if self._sent_at == math.inf and abs(sent_at - time) >= interval_s:
            carries_on |= 0 <= expected - by_old <= RESENT_S + _ACKNOWLEDGED_WITHIN_S
        age_s = sent_at + measured - by_old
        ours_stepped = age_s > BACKLOG_S and by_new > by_old  # forward, at a restart: no backlog is that old
        if is_live or ours_stepped or not carries_on or age_s < -TOLERANCE_S:
            self._offset = measured
        self._sampled_at, self._sent_at = time + self._offset, sent_at
        return self._offset
