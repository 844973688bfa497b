"""The numbers of notifications. They only rise, since a receiver may drop one that is not above all that it has seen.

Three things each bound them from below, so that any two may be lost, old or wrong: the numbers in alerts.db, a file
that reserves numbers before they are used, and the host's clock in microseconds.
"""

import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock

from collector.store.durable import write_whole

NAME = "sequence.json"
_VERSION = 1
_RESERVED_AT_ONCE = 10_000
_PER_SECOND = 1_000_000
_PLAUSIBLE = 2**52  # the year 2112. The rest of what JSON holds exactly is room to count in.
_MOST_LEAP = 1000 * _PER_SECOND
_UNKNOWN_AGE_S = 365 * 86_400


class Sequences:
    """Any thread may use it."""

    def __init__(self, directory: Path, host_clock: Callable[[], float] = time.time) -> None:
        self._directory, self._host_clock, self._lock = directory, host_clock, Lock()
        self._last, self._reserved = 0, reserved_in(directory)
        self._is_fresh = True

    def take(self, above: int) -> int:
        """Now and then it writes the file."""
        with self._lock:
            highest = max(self._last, above)
            if self._is_fresh:
                highest, self._is_fresh = _start(max(highest, self._reserved), self._host_clock()), False
            self._last = highest + 1
            if self._last > self._reserved:
                with suppress(OSError):  # paging goes on with a full disk, which the store's health tells of
                    reserve(self._directory, self._last + _RESERVED_AT_ONCE)
                    self._reserved = self._last + _RESERVED_AT_ONCE
            return self._last

    def start_afresh(self) -> None:
        """For when another collector may use numbers that this one never hears of."""
        self._is_fresh = True


def reserved_in(directory: Path) -> int:
    """0 if the file is missing or damaged."""
    try:
        reserved = json.loads((directory / NAME).read_bytes())["reserved"]
    except (OSError, ValueError, LookupError, TypeError):
        return 0
    return reserved if isinstance(reserved, int) and 0 < reserved < 2**53 else 0


def reserve(directory: Path, up_to: int) -> None:
    write_whole(directory / NAME, json.dumps({"version": _VERSION, "reserved": up_to}))


def used_since(reserved: int, backed_up_at: float, now: float) -> int:
    """How far the numbers can have risen since a backup. A clock that is behind the backup cannot tell its age."""
    if not _from_clock(backed_up_at):
        return max(reserved, _from_clock(now))
    age_s = now - backed_up_at if _from_clock(now) >= _from_clock(backed_up_at) else _UNKNOWN_AGE_S
    return max(reserved, _from_clock(backed_up_at)) + round(age_s * _PER_SECOND)


def _start(highest: int, now: float) -> int:
    if _from_clock(now) > highest:
        return _from_clock(now)
    # By chance, so that two starts from copies of one directory do not count through the same numbers.
    return highest + _PER_SECOND + secrets.randbelow(_MOST_LEAP)


def _from_clock(now: float) -> int:
    return round(now * _PER_SECOND) if 0 < now * _PER_SECOND < _PLAUSIBLE else 0
