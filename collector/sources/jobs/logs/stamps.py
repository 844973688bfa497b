"""The times in a job's lines. Most lack a zone, and PyTorch's lack a year."""

import re
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from collector.sources.logs.stamps import MONTHS

_CLOCK = re.compile(r":\d\d:\d\d(?!\d)", re.ASCII)
# Each ends with the hour. The fraction is never read, since PyTorch takes it from another clock.
_DATES = (
    re.compile(r"(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T _](?P<hour>\d\d)$", re.ASCII),
    re.compile(r"\b[IWEF](?P<year>20\d\d)?(?P<month>\d\d?)(?P<day>\d\d) (?P<hour>\d\d)$", re.ASCII),
    re.compile(rf"(?P<month>{'|'.join(MONTHS)}) +(?P<day>\d\d?) (?P<hour>\d\d)$", re.ASCII),
    re.compile(r" (?P<month>\d\d)-(?P<day>\d\d) (?P<hour>\d\d)$", re.ASCII),
)
_AFTER_CLOCK = re.compile(r"(?:[.,]\d{1,9})?(?P<zone>Z|[+-]\d\d:?\d\d\b)?(?: (?P<year>20\d\d)\])?", re.ASCII)
_DATE_LENGTH, _REACH = 14, 300


class Stamp(NamedTuple):
    year: int  # 0 where the line has none
    rest: str  # as in ISO 8601, from the month on


def stamp_in(text: str) -> Stamp | None:
    for clock in _CLOCK.finditer(text, 0, _REACH):
        if date := _date(text[max(clock.start() - _DATE_LENGTH, 0) : clock.start()]):
            after = _AFTER_CLOCK.match(text, clock.end())
            zone, year = after.group("zone", "year") if after else ("", "")
            return Stamp(date.year or int(year or 0), date.rest + clock[0] + (zone or ""))
    return None


@lru_cache(maxsize=1024)
def _date(text: str) -> Stamp | None:
    for pattern in _DATES:
        if found := pattern.search(text):
            month = MONTHS.index(found["month"]) + 1 if found["month"] in MONTHS else int(found["month"])
            return Stamp(int(found.groupdict().get("year") or 0), f"{month:02}-{int(found['day']):02}T{found['hour']}")
    return None


@lru_cache(maxsize=4096)
def unix_time(stamp: Stamp, zone: tzinfo | None, near: float | None, now: float) -> float | None:
    """No `zone` means this machine's. A missing year is the closest to `near`, or else the latest past one."""
    this_year = datetime.fromtimestamp(now if near is None else near, zone).year
    times = []
    for year in [stamp.year] if stamp.year else range(this_year - 1, this_year + 2):
        try:
            moment = datetime.fromisoformat(f"{year}-{stamp.rest}")
        except ValueError:
            continue
        times.append((moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp())
    if near is None and not stamp.year:
        return max((time for time in times if time <= now + timedelta(days=1).total_seconds()), default=None)
    return min(times, key=lambda time: abs(time - (near or 0)), default=None)
