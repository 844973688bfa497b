"""Reads one port's counters in sysfs, and leaves alone those that the kernel refuses.

mlx5 writes a line to the kernel's log for each refusal, as on the functions that a fabric manager keeps to itself.
"""

import errno
import logging
from dataclasses import dataclass
from pathlib import Path

log = logging.getLogger(__name__)

_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ENODEV)  # the firmware was not asked
_TRIES = 2
# The reads to leave out, at first and at most. A counter that has worked may only be waiting for a reset to end.
_OF_ONE_THAT_WORKED, _OF_ANOTHER = (3, 180), (720, 8640)


@dataclass(slots=True)
class _Refusals:
    count: int = 0
    reads_to_skip: int = 0


class CounterFiles:
    def __init__(self) -> None:
        self._refused: dict[str, _Refusals] = {}
        self._worked: set[str] = set()
        self._state, self._has_warned = object(), False

    def note_state(self, state: object) -> None:
        """A port that comes up may answer what it refused."""
        if state != self._state:
            self._state, self._refused = state, {}

    def read(self, file: str) -> str:
        """Empty where it is missing or refused."""
        if (refusals := self._refused.get(file)) and refusals.reads_to_skip:
            refusals.reads_to_skip -= 1
            return ""
        try:
            text = read_file(file)
        except OSError as error:
            if error.errno not in _NOT_THERE:
                self._note_refusal(file, error)
            return ""
        self._worked.add(file)
        self._refused.pop(file, None)
        return text

    def _note_refusal(self, file: str, error: OSError) -> None:
        refusals = self._refused.setdefault(file, _Refusals())
        refusals.count += 1
        if refusals.count >= _TRIES:
            first, most = _OF_ONE_THAT_WORKED if file in self._worked else _OF_ANOTHER
            refusals.reads_to_skip = min(first << min(refusals.count - _TRIES, 16), most)
            if not self._has_warned:
                self._has_warned = True
                log.warning("%s: %s; counters that this port refuses are seldom asked for again", file, error.strerror)


def read_file(file: Path | str) -> str:
    with open(file, "rb", buffering=0) as opened:  # noqa: PTH123  building a Path costs more than the read
        return opened.read(4096).decode(errors="replace").strip()
