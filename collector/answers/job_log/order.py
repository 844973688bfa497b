"""Which of two lines came first. Processes buffer their output, so a place in a file says less than a time."""

import math
from collections.abc import Iterable

from collector.sources.jobs.logs.job_log import JobLine

RETRIES_S = 60.0  # an adapter gives up after about half of this
_SKEW_S = 2.0  # between hosts' clocks, read to the second
_EXIT_LAG_S = 60.0  # torchrun waits 30 s for its other ranks before it reports an exit


def gap_s(one: JobLine, other: JobLine) -> float:
    return (other.time or 0) - (one.time or 0)


def is_earlier_by_time(one: JobLine, other: JobLine) -> bool:
    if one.time is None or other.time is None:
        return False
    return other.time - one.time > (_EXIT_LAG_S if other.is_dated_by_exit else _SKEW_S)


def is_printed_before(one: JobLine, other: JobLine) -> bool:
    return one.file is other.file and one.number < other.number


def is_earlier(one: JobLine, other: JobLine) -> bool:
    return is_earlier_by_time(one, other) or (is_printed_before(one, other) and not is_earlier_by_time(other, one))


def in_order(lines: Iterable[JobLine]) -> list[JobLine]:
    """Those without a time come last."""
    return sorted(lines, key=lambda line: (math.inf if line.time is None else line.time, line.number))
