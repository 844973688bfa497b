"""Alerts that ended lately, which a fault that returns may reopen."""

from dataclasses import replace
from typing import NamedTuple

from collector.engine.alerts.acknowledging import UNACKNOWLEDGED
from collector.engine.alerts.worst import Worst
from collector.engine.analysis.timers import RETURNS
from collector.engine.detectors.registry import implications
from collector.model.alert import Alert, rfc3339

_MOST_REOPENINGS = 20


class Ended(NamedTuple):
    alert: Alert
    at: float
    worst: Worst | None

    def reopened(self, time: float) -> Alert:
        """Whoever acknowledged it took it to be over, so it needs a person again."""
        alert = self.alert
        ending = {"resolved_at": rfc3339(self.at), "resolution": alert.resolution, "reopened_at": rfc3339(time)}
        reopenings = (*alert.reopenings, ending)[-_MOST_REOPENINGS:]
        return replace(alert, resolved_at=None, resolution=None, reopenings=reopenings, **UNACKNOWLEDGED)


class EndedAlerts:
    """The latest of each kind at each place."""

    def __init__(self) -> None:
        self._ended: dict[tuple[str | None, ...], Ended] = {}

    def add(self, alert: Alert, worst: Worst | None = None) -> None:
        self.remove(alert)  # so that the oldest comes first
        self._ended[_key(alert, alert.device, alert.port)] = Ended(alert, alert.resolved_at or 0, worst)

    def remove(self, alert: Alert) -> None:
        self._ended.pop(_key(alert, alert.device, alert.port), None)

    def find(self, like: Alert, by_either_end: bool) -> Ended | None:
        at_far_end = self._ended.get(_key(like, like.peer_device, like.peer_port)) if by_either_end else None
        return self._ended.get(_key(like, like.device, like.port), at_far_end)

    def expire(self, time: float) -> None:
        while self._ended and time - (oldest := next(iter(self._ended.values()))).at > RETURNS.seconds:
            self.remove(oldest.alert)


def _key(alert: Alert, device: str | None, port: str | None) -> tuple[str | None, ...]:
    return alert.kind, device, port, alert.cause if implications(alert.kind).alert_per_cause else None
