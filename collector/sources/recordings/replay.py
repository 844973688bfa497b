"""The daemon's engine, run over recordings."""

from collections.abc import Iterable

from collector.engine import Engine
from collector.model.alert import Alert
from collector.sources.common.steps import Step


def replay(steps: Iterable[Step], engine: Engine) -> list[Alert]:
    """Every alert in its last state, in order of detection."""
    alerts: dict[str, Alert] = {}
    for step in steps:
        for device in step.unrecorded:
            engine.excuse(device)
        alerts |= {alert.id: alert for alert in engine.step(step.reports, step.now)}
    alerts |= {alert.id: alert for alert in engine.finish()}
    return sorted(alerts.values(), key=lambda alert: (alert.detected_at, alert.device, alert.port or "", alert.kind))
