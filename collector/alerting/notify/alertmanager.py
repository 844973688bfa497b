"""An alert in the form of Alertmanager's v2 API."""

from collector.model.alert import rfc3339, unix_seconds
from collector.model.document import Document

RESEND_S = 60.0
# Alertmanager ends an alert that is not renewed. This outlasts a restart or a failover of the collector.
_VALID_S = 15 * RESEND_S
# Alertmanager keeps alerts in memory, so its clients repeat the end of one for this long, in case it restarts.
REPEAT_END_S = 300.0
# It ignores an end that is still ahead by its own clock, and ours may be fast.
_CLOCK_SKEW_S = 30.0
# Labels are an alert's identity, so only what never changes under an id is one. A new severity is a new label set.
_LABELS = ("kind", "severity", "device", "port", "fabric", "rack")
_ANNOTATIONS = (
    *("summary", "action", "cost", "undo", "resolution", "cause", "incident_id", "runbook_url"),
    *("module_serial", "peer_device", "peer_port", "peer_rack", "peer_module_serial"),
)
_LISTED = 20


def alerts_url(base: str) -> str:
    return base.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"


def firing(alert: Document, as_announced: Document, now: float) -> Document:
    return _postable(alert | {name: as_announced[name] for name in _LABELS}, now, now + _VALID_S)


def ended(alert: Document, at: float) -> Document:
    return _postable(alert, at - _CLOCK_SKEW_S, at - _CLOCK_SKEW_S)


def _postable(alert: Document, now: float, ends_at: float) -> Document:
    # A notice that waited in the outbox through an upgrade lacks the newer fields.
    annotations = {name: alert.get(name) for name in _ANNOTATIONS} | {
        "affected": _some([" ".join(filter(None, each.values())) for each in alert["affected"]]),
        "hosts": _some(alert["hosts"]),
        "jobs": _some([job["id"] for job in alert["jobs"]]),
        "drain": alert["drain"] and alert["drain"]["reason"],
        "superseded_by": alert["superseded_by"],
        "silenced": alert.get("silenced") and "silenced in Fabricwatch; the fault goes on",
    }
    labels = {"alertname": f"fabricwatch_{alert['kind']}", "alert_id": alert["id"]} | {
        name: alert[name] for name in _LABELS
    }
    return {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {name: value for name, value in annotations.items() if value},
        "startsAt": rfc3339(min(unix_seconds(alert["started_at"]), now)),
        "endsAt": rfc3339(ends_at),
        "generatorURL": alert["url"],
    }


def _some(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", and more" if len(names) > _LISTED else "")
