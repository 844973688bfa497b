"""The times by which faults are told from their symptoms, and from their own returns.

The one that sites tune is a setting: each detector's `hold_s`.
"""

from typing import NamedTuple


class Timer(NamedTuple):
    seconds: float
    samples: float
    reason: str  # as the manual gives it

    def at(self, interval_s: float) -> float:
        """Whichever is longer, on a device that samples so often."""
        return max(self.seconds, self.samples * interval_s)


ONSET_SLACK = Timer(60, 3, "A symptom may begin this long before its cause, which can need a whole sample to show.")
TRAIL = Timer(45, 5, "A symptom may begin this long after its cause's last sign, since its finding lags behind.")
HANDOVER = Timer(TRAIL.seconds, 2, "A stall that is raised within this long of another's last sign can be its root.")
ONSET = Timer(600, 5, "A dead link is routed around and a warning loses nothing, so they explain loss only this long.")

SAME_FAULT = Timer(600, 0, "A fault that returns within this long of its last sign reopens its alert.")
RETURNS = Timer(86_400, 0, "A fault that keeps returning is traced this far back, so ended alerts are kept as long.")
STALE_LAG = Timer(9, 0, "An alert turns stale this long after its device is silent, so that the silence is told first.")

DISCARDS_WAIT = Timer(35, 3.5, "Discards wait this long for a storm, a dead link or a bad one to be named.")
LOSS_WAIT = Timer(0, 5, "Lost probes and retransmissions wait this long, which is more than any cause needs.")
QUEUE_WAIT = Timer(180, 0, "Slow probes that pass a queue wait this long for the queue to be named.")
HEAT_WAIT = Timer(600, 0, "A rising BER at a module that is warming waits this long for the module to overheat.")
