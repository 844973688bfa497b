"""The folders of the sealed days."""

import re
import zlib
from collections.abc import Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

_EPOCH = date(1970, 1, 1)
_NAME = re.compile(r"(\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01]))\.(\d+)")
_PART = re.compile(r".+-of-([1-9]\d*)\.parquet")
UNFINISHED = "unfinished"  # begins the name of a folder that is being written or deleted
SET_ASIDE = "damaged-"  # begins the names of the files of a journal that could not be opened


class SealedDay(NamedTuple):
    """It has the day's records up to the journal's save `serial`. Any that come later get another folder."""

    day: int
    serial: int
    path: Path

    @classmethod
    def at(cls, directory: Path, day: int, serial: int) -> "SealedDay":
        return cls(day, serial, directory / f"{_EPOCH + timedelta(day)}.{serial}")

    def files(self) -> list[Path]:
        """Those that it should have."""
        parts = count_parts(self)
        tables = ["events", "roll_ups", *["traffic"] * self.has_traffic()]
        return [self.path / part_name(table, part, parts) for table in tables for part in range(parts)]

    def has_traffic(self) -> bool:
        """The days of the first release have none."""
        return any(self.path.glob("traffic-*"))

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.path.iterdir())


def sealed_days(directory: Path) -> list[SealedDay]:
    """Oldest first."""
    names = [(_NAME.fullmatch(path.name), path) for path in directory.iterdir()]
    return sorted(
        SealedDay((date.fromisoformat(name[1]) - _EPOCH).days, int(name[2]), path) for name, path in names if name
    )


def sealed_serials(days: Iterable[SealedDay]) -> dict[int, int]:
    """By day, the last save that is sealed. The journal may still have those records, and they must count once."""
    return {each.day: each.serial for each in sorted(days)}


def part_of(device: str, parts: int) -> int:
    """A large fabric's day is several files, so that neither sealing nor a query has to hold it whole."""
    return zlib.crc32(device.encode()) % parts


def part_name(table: str, part: int, parts: int) -> str:
    return f"{table}-{part + 1}-of-{parts}.parquet"


def count_parts(day: SealedDay) -> int:
    names = (_PART.fullmatch(file.name) for file in day.path.iterdir())
    return next((int(name[1]) for name in names if name), 1)
