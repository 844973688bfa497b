"""What dmesg, journalctl and syslog put before a message of the kernel: its time, and perhaps its host."""

import json
import re
from datetime import UTC, datetime
from typing import NamedTuple

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_CLOCK = r"\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?"
_ISO = rf"\d{{4}}-\d\d-\d\d[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_DAY = rf"[^\W\d]{{3,5}}\.?[ ]{{0,2}}\d\d?[ ]{_CLOCK}"
_SECONDS = r"\d{1,10}\.\d{1,9}"
_LINE = re.compile(
    rf"""(?:(?P<shell_host>[\w.-]{{1,253}}):\ (?=[\[<\d]|kern\ |\w{{3}}\ [ \d]\d))?[ \t]*
    (?:/[^\s:]{{1,200}}:)?  # grep names the file
    (?:[0-7],\d{{1,20}},(?P<microseconds>\d{{1,16}}),[^;]{{0,80}};  # /dev/kmsg; higher priorities are programs'
    |(?:<[0-7]>(?:1\ )?|kern\ *:\w+\ *:\ |MESSAGE=)?
     (?:(?:\w{{3}}\ )?(?P<iso>{_ISO})(?:\ [A-Z]{{3,5}}(?=\ \S+\ kernel))?\ |(?P<day>{_DAY})[ ]
      |(?P<unix>{_SECONDS})\ )?
     (?:(?:\[\ *(?P<monotonic>{_SECONDS})\]\ )?
        (?:(?P<host>[\w.-]{{1,253}})\ )?(?:kern\.\w+\ )?kernel(?::|\ -\ -\ -)\ +)?
     (?:\[(?P<stamp>[^\]]{{1,48}})\](?:\[\ *[TC]\d+\])?\ +)?
    )""",
    re.VERBOSE,
)
_UPTIME = re.compile(rf" *({_SECONDS})(?: <[ \d.]+>)?")
_DATE = re.compile(
    r"([^\W\d]{3})[^\W\d]{0,2}\.? {0,2}(\d\d?) (\d\d):(\d\d)(?::(\d\d(?:\.\d+)?))?(?: [A-Z]{3,5})?(?: (\d{4}))?"
)
_DAY_S = 86_400
_EARLIEST_DATE, _LATEST_DATE = 1e9, 1e10  # no host has been up so long


class StampedLine(NamedTuple):
    message: str
    host: str = ""
    time: float | None = None  # Unix seconds, taking a clock without a zone for UTC, or else seconds since the boot
    boot: str = ""

    @property
    def is_dated(self) -> bool:
        return _EARLIEST_DATE < (self.time or 0) < _LATEST_DATE


def split_stamp(line: str, now: float) -> StampedLine:
    """A date without a year is the latest one up to `now`. Another program's line keeps its name in `message`."""
    if line.startswith("{"):
        return _journal_entry(line)
    found = _LINE.match(line)
    assert found  # every part is optional
    time = None
    if found["microseconds"]:
        time = int(found["microseconds"]) / 1e6
    elif seconds := found["unix"] or found["monotonic"]:
        time = float(seconds)
    elif stamp := found["iso"] or found["day"] or found["stamp"]:
        time = _seconds(stamp, now)
    return StampedLine(line[found.end() :].rstrip(), found["shell_host"] or found["host"] or "", time)


def _seconds(stamp: str, now: float) -> float | None:
    if uptime := _UPTIME.fullmatch(stamp):
        return float(uptime[1])
    try:
        if date := _DATE.search(stamp):
            return _dated(date, now)
        moment = datetime.fromisoformat(stamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:  # another language's month, or a time since the line before
        return None


def _dated(date: re.Match[str], now: float) -> float:
    month, (day, hour, minute) = MONTHS.index(date[1].capitalize()) + 1, map(int, date.group(2, 3, 4))
    latest = datetime.fromtimestamp(now + _DAY_S, UTC)
    year = int(date[6] or latest.year - ((month, day) > (latest.month, latest.day)))
    return datetime(year, month, day, hour, minute, tzinfo=UTC).timestamp() + float(date[5] or 0)


def _journal_entry(line: str) -> StampedLine:
    try:
        entry = json.loads(line)
        if entry.get("_TRANSPORT", "kernel") != "kernel":
            return StampedLine("")
        host, boot = (str(entry.get(key, ""))[:253] for key in ("_HOSTNAME", "_BOOT_ID"))
        return StampedLine(str(entry["MESSAGE"]), host, int(entry["__REALTIME_TIMESTAMP"]) / 1e6, boot)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return StampedLine("")
