"""Write one finished day of the journal as Parquet. It runs as a process of its own: DIRECTORY DAY SERIAL."""

import math
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from collector.store.durable import sync
from collector.store.history import journal, parquet
from collector.store.history.days import UNFINISHED, SealedDay, part_name, part_of, sealed_days, sealed_serials
from collector.store.history.frames import SOURCES, Names, Stretch, read_journal, without_watching

_PORTS_PER_PART = 4096


def seal(directory: Path, day: int, serial: int) -> int:
    """Returns how many devices had unreadable rows."""
    stretch = Stretch(day, sealed_serials(sealed_days(directory)).get(day, 0), serial)
    # A folder of its own, since a collector that is killed leaves this process running beside the next one's.
    unfinished, damaged = directory / f"{UNFINISHED}-{os.getpid()}", set[int]()
    unfinished.mkdir()
    with closing(sqlite3.connect(directory / journal.NAME)) as db:
        listings = journal.listings(db)
        parts = max(math.ceil(sum(len(each.ports) for each in listings) / _PORTS_PER_PART), 1)
        for part in range(parts):
            members = [each for each in listings if part_of(each.name, parts) == part]
            names, numbers = Names(members), [each.number for each in members]
            for table, sources in SOURCES.items():
                records = {source: read_journal(db, source, stretch, numbers, damaged.add) for source in sources}
                if table == "events":
                    records["events"] = without_watching(records["events"], damaged)
                parquet.write(unfinished / part_name(table, part, parts), table, names.frame(table, records))
    sync(unfinished)
    unfinished.rename(SealedDay.at(directory, day, serial).path)
    sync(directory)
    return len(damaged)


if __name__ == "__main__":
    os.nice(10)
    print(seal(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
