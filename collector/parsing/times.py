"""Durations and moments as people type them in a flag or a query, and durations as they read them."""

import re
from datetime import UTC, datetime

from collector.model.errors import InputError

_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(?:[0-9]{1,9}(?:\.[0-9]{1,9})?[smhdw]){1,5}")
_LATEST = 253_402_300_799  # the end of the year 9999


def parse_duration(text: str) -> float:
    text = text.strip().lower()
    if not _DURATION.fullmatch(text):
        raise InputError(f"{text!r} is not a duration such as 90s, 30m, 2h or 1d")
    return sum(float(number) * _UNIT_S[unit] for number, unit in re.findall(r"([0-9.]+)([a-z])", text))


def parse_moment(text: str, now: float) -> float:
    text = text.strip()
    try:
        if _DURATION.fullmatch(text.lower()):
            return max(now - parse_duration(text), 0)
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
            seconds = float(text)
        else:
            # The + of an offset arrives as a space where a URL was typed by hand.
            time = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.upper()))
            seconds = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds <= _LATEST:
        raise InputError(f"{text!r} is not a time: give RFC 3339, Unix seconds, or how long ago, as in 2h")
    return seconds


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def to_the_second(stamp: str) -> str:
    """One of our own RFC 3339 times, for people to read. It is in UTC, and does not say so."""
    return stamp[:19].replace("T", " ")
