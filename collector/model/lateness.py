"""When a device counts as late. Each function takes one interval, or an array of them.

A device is first overdue: its last sample no longer describes the present. Then it is silent, which is an alert.
After a day of silence it is forgotten, unless a plan or an open fault names it.
"""

from typing import Any, NamedTuple

import numpy as np

FORGET_SILENT_AFTER_S = 86_400.0
FORGET_PORT_AFTER_S = 3600.0  # a port that has stopped giving values stays declared this long, as unknown
# An agent keeps its acknowledged reports this long, and sends them again. A restarted collector finds in them how long
# each fault had lasted, so this is longer than any that spans several ports must last by default.
RESENT_S = 180.0


def overdue_after(interval_s: Any) -> Any:
    """One lost sample is not enough."""
    return 2.5 * interval_s + 2


class SilenceLimit(NamedTuple):
    """The `device_silent` detector's settings can change these."""

    intervals: float = 3.0
    at_least_s: float = 30.0

    def silent_after(self, interval_s: Any) -> Any:
        # The tenth of an interval keeps a sample that is merely late from tipping the scale.
        return np.maximum(self.intervals * interval_s, self.at_least_s) + interval_s / 10


DEFAULT_SILENCE = SilenceLimit()
