"""The time that an HTTP reply carries."""

from collections.abc import Mapping
from email.utils import parsedate_to_datetime


def dated(headers: Mapping[str, str]) -> float | None:
    """When an HTTP server sent a reply, on its own clock and to within half a second."""
    try:
        return parsedate_to_datetime(headers["date"]).timestamp() + 0.5
    except (KeyError, ValueError, OverflowError):
        return None
