"""Every acknowledgement of an alert is kept. The fields `acknowledged_*` repeat the latest, until the alert reopens."""

from typing import Any

from collector.model.alert import Alert, rfc3339
from collector.model.errors import InputError

MOST_ACKNOWLEDGEMENTS = 50
UNACKNOWLEDGED: dict[str, Any] = dict.fromkeys(("acknowledged_at", "acknowledged_by", "acknowledgement_note"))


def acknowledged(alert: Alert, at: float, by: str, note: str) -> dict[str, Any]:
    """The alert's fields after one more. The same words from the same person are a retry, and count once."""
    reopened_at = alert.reopenings[-1]["reopened_at"] if alert.reopenings else ""
    lapsed = [each for each in alert.acknowledgements if alert.acknowledged_at is None or each["at"] < reopened_at]
    standing = [each for each in alert.acknowledgements[len(lapsed) :] if (each["by"], each["note"]) != (by, note)]
    if len(standing) >= MOST_ACKNOWLEDGEMENTS:
        raise InputError(f"this alert has {MOST_ACKNOWLEDGEMENTS} acknowledgements already, which is the limit")
    given = {"at": rfc3339(at), "by": by, "note": note}
    return {
        "acknowledgements": (*lapsed[-MOST_ACKNOWLEDGEMENTS:], *standing, given),
        "acknowledged_at": round(at, 3),
        "acknowledged_by": by,
        "acknowledgement_note": note,
    }


def inherited(old: Alert, heir: Alert) -> dict[str, Any]:
    """The fields of an alert that takes over from another."""
    own = heir.acknowledgements
    standing = old if heir.acknowledged_at is None else heir
    kept = (*(each for each in old.acknowledgements if each not in own), *own)
    return {"acknowledgements": kept} | {name: getattr(standing, name) for name in UNACKNOWLEDGED}
