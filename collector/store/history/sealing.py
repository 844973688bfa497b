"""Write one finished day of the journal as Parquet. It runs as a process of its own: DIRECTORY DAY SERIAL."""

import math
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from collector.model.history import TABLES
from collector.store.database import check_integrity
from collector.store.durable import sync
from collector.store.history import journal, parquet
from collector.store.history.days import UNFINISHED, SealedDay, part_name, part_of, sealed_days, sealed_serials
from collector.store.history.frames import (
    SOURCES,
    PortNames,
    WantedRows,
    read_journal,
    with_lost_rows,
    without_watching,
)

_PORTS_PER_PART = 4096


def seal(directory: Path, day: int, serial: int) -> int:
    """Returns how many devices had unreadable rows."""
    wanted = WantedRows(day, sealed_serials(sealed_days(directory)).get(day, 0), serial)
    # A folder of its own, since a collector that is killed leaves this process running beside the next one's.
    unfinished, damaged = directory / f"{UNFINISHED}-{os.getpid()}", set[int]()
    unfinished.mkdir()
    with closing(sqlite3.connect(directory / journal.NAME)) as db:
        listings = journal.listings(db)
        try:
            check_integrity(db)
        except sqlite3.DatabaseError:
            damaged.update(each.number for each in listings)
        parts = max(math.ceil(sum(len(each.ports) for each in listings) / _PORTS_PER_PART), 1)
        for part in range(parts):
            members = [each for each in listings if part_of(each.name, parts) == part]
            names, numbers = PortNames(members), [each.number for each in members]
            records = {table: read_journal(db, table, wanted, numbers, damaged.add) for table in TABLES}
            records = without_watching(records, damaged)
            frames = {table: names.frame(table, records) for table in SOURCES}
            if lost := [each.name for each in members if each.number in damaged]:
                frames["events"] = with_lost_rows(frames["events"], lost, day)
            for table, frame in frames.items():
                parquet.write(unfinished / part_name(table, part, parts), table, frame)
    sync(unfinished)
    unfinished.rename(SealedDay.at(directory, day, serial).path)
    sync(directory)
    return len(damaged)


if __name__ == "__main__":
    os.nice(10)
    print(seal(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
