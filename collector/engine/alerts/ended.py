"""Alerts that ended lately, which a fault that returns may reopen."""

from collector.model.alert import Alert


class EndedAlerts:
    """The latest of each kind at each place."""

    def __init__(self, kept_s: float) -> None:
        self._kept_s = kept_s
        self._alerts: dict[tuple[str, str | None, str | None], Alert] = {}

    def add(self, alert: Alert) -> None:
        self.remove(alert)  # so that the oldest comes first
        self._alerts[alert.kind, alert.device, alert.port] = alert

    def remove(self, alert: Alert) -> None:
        self._alerts.pop((alert.kind, alert.device, alert.port), None)

    def find(self, like: Alert, by_either_end: bool) -> Alert | None:
        at_far_end = self._alerts.get((like.kind, like.peer_device, like.peer_port)) if by_either_end else None
        return self._alerts.get((like.kind, like.device, like.port), at_far_end)

    def expire(self, time: float) -> None:
        while self._alerts and time - ((oldest := next(iter(self._alerts.values()))).resolved_at or 0) > self._kept_s:
            self.remove(oldest)
