"""Every acknowledgement of an alert is kept. The fields `acknowledged_*` repeat the latest."""

from collections.abc import Iterable
from typing import Any

from collector.model.alert import rfc3339, unix_seconds
from collector.model.errors import InputError

Acknowledgement = dict[str, Any]
MOST_ACKNOWLEDGEMENTS = 50


def acknowledged(earlier: Iterable[Acknowledgement], at: float, by: str, note: str) -> dict[str, Any]:
    """The alert's fields after one more."""
    fields = merged(earlier, [{"at": rfc3339(at), "by": by, "note": note}])
    if len(fields["acknowledgements"]) > MOST_ACKNOWLEDGEMENTS:
        raise InputError(f"this alert has {MOST_ACKNOWLEDGEMENTS} acknowledgements already, which is the limit")
    return fields


def merged(earlier: Iterable[Acknowledgement], later: Iterable[Acknowledgement]) -> dict[str, Any]:
    """The same words from the same person are a retry, and count once."""
    kept: dict[tuple[str, str], Acknowledgement] = {}
    for each in (*earlier, *later):
        kept.pop((each["by"], each["note"]), None)
        kept[each["by"], each["note"]] = each
    *_, latest = kept.values()
    return {
        "acknowledgements": tuple(kept.values()),
        "acknowledged_at": unix_seconds(latest["at"]),
        "acknowledged_by": latest["by"],
        "acknowledgement_note": latest["note"],
    }
