"""Alerts that ended lately, which a fault that returns may reopen."""

from typing import NamedTuple

from collector.engine.alerts.worst import Worst
from collector.model.alert import Alert

# A detector may trace a fault that keeps returning this far back, to before the end of its last alert.
REOPENS_WITHIN_S = 86_400.0


class Ended(NamedTuple):
    alert: Alert
    at: float
    worst: Worst | None


class EndedAlerts:
    """The latest of each kind at each place."""

    def __init__(self) -> None:
        self._ended: dict[tuple[str, str | None, str | None], Ended] = {}

    def add(self, alert: Alert, worst: Worst | None = None) -> None:
        self.remove(alert)  # so that the oldest comes first
        self._ended[alert.kind, alert.device, alert.port] = Ended(alert, alert.resolved_at or 0, worst)

    def remove(self, alert: Alert) -> None:
        self._ended.pop((alert.kind, alert.device, alert.port), None)

    def find(self, like: Alert, by_either_end: bool) -> Ended | None:
        at_far_end = self._ended.get((like.kind, like.peer_device, like.peer_port)) if by_either_end else None
        return self._ended.get((like.kind, like.device, like.port), at_far_end)

    def expire(self, time: float) -> None:
        while self._ended and time - (oldest := next(iter(self._ended.values()))).at > REOPENS_WITHIN_S:
            self.remove(oldest.alert)
