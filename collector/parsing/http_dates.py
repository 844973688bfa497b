"""The time that an HTTP reply carries."""

from collections.abc import Mapping
from email.utils import parsedate_to_datetime


def dated(headers: Mapping[str, str]) -> float | None:
    """When an HTTP server sent a reply, on its own clock and to within half a second."""
    try:
        return parsedate_to_datetime(headers["date"]).timestamp() + 0.5
    except (KeyError, ValueError, OverflowError):
        return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """How many seconds a server asks us to wait. It may give them, or a date."""
    text = headers.get("retry-after", "").strip()
    if text.isascii() and text.isdigit():
        return float(text[:12])
    until, now = dated({"date": text}), dated(headers)
    return until - now if until and now else None
