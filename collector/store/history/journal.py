"""history/journal.db: the records of the days that are not yet sealed, and those that are still open."""

import json
import sqlite3
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from collector.model.history import NOWHERE, TABLES, Position, Records, day_of
from collector.model.packed_settings import PackedSettings
from collector.store.database import Database, check_integrity
from collector.store.history.directory import PortListing
from collector.store.history.notes import NotedFacts
from collector.store.history.recorder import OpenHistory

NAME = "journal.db"
# A row of `ended` has records of one table, device and day, as `_packed` makes them. Each save has a higher `serial`.
# `open` has a row for each table with records that may still grow, and one with the Position as JSON.
_MIGRATIONS = [
    """
    CREATE TABLE devices (number INTEGER PRIMARY KEY, name TEXT NOT NULL, ports TEXT NOT NULL, serials TEXT NOT NULL);
    CREATE TABLE ended (
        tabled TEXT NOT NULL, day INTEGER NOT NULL, device INTEGER NOT NULL, serial INTEGER NOT NULL,
        time REAL NOT NULL, until REAL NOT NULL, records BLOB NOT NULL
    );
    CREATE INDEX ended_by_device ON ended (day, tabled, device);
    CREATE TABLE open (tabled TEXT PRIMARY KEY, serial INTEGER NOT NULL, records BLOB NOT NULL)
    """,
    # The settings and the ids of the log events that the table of notes has taken, as JSON.
    "ALTER TABLE devices ADD COLUMN noted TEXT NOT NULL DEFAULT '[{}, []]'",
]
# Names and keys have no checksum. An index has a second copy of them, which SQLite compares with the first.
_COPIES = """
    CREATE INDEX IF NOT EXISTS ended_keys ON ended (day, tabled, device, serial, time, until);
    DROP INDEX IF EXISTS ended_by_device;
    CREATE INDEX IF NOT EXISTS devices_copy ON devices (name, ports, serials);
    CREATE INDEX IF NOT EXISTS open_serials ON open (serial)
"""
UNREADABLE = (sqlite3.Error, zlib.error, ValueError, TypeError)


class Save(NamedTuple):
    listings: dict[int, PortListing | None]
    ended: dict[str, Records]
    open: dict[str, Records]
    position: Position


class HistoryJournal:
    def __init__(self, directory: Path, least_serial: int) -> None:
        self.database = Database(directory / NAME, _MIGRATIONS)
        self.serial = max(least_serial, self.database.rows("SELECT max(serial) FROM open")[0][0] or 0)

    def load(self) -> OpenHistory:
        with self.database.writing() as db:
            check_integrity(db)
            db.executescript(_COPIES)
        with self.database.reading() as db:
            blobs = dict(db.execute("SELECT tabled, records FROM open"))
            events, roll_ups, traffic = (
                unpacked(table, blobs[table]) if table in blobs else np.empty(0, TABLES[table])
                for table in ("events", "roll_ups", "traffic")
            )
            position = Position(*json.loads(blobs["position"])) if "position" in blobs else NOWHERE
            return OpenHistory(listings(db), events, roll_ups, position, traffic)

    def save(self, save: Save) -> None:
        serial = self.serial + 1
        with self.database.writing() as db:
            for number, listing in save.listings.items():
                db.execute("DELETE FROM devices WHERE number = ?", (number,))
                if listing:
                    noted = listing.noted.settings.by_port(), listing.noted.event_ids
                    texts = map(json.dumps, (listing.ports, listing.serials, noted))
                    db.execute("INSERT INTO devices VALUES (?, ?, ?, ?, ?)", (number, listing.name, *texts))
            for table, ended in save.ended.items():
                db.executemany("INSERT INTO ended VALUES (?, ?, ?, ?, ?, ?, ?)", _rows(table, serial, ended))
            blobs = {table: _packed(still_open) for table, still_open in save.open.items()}
            for name, blob in (blobs | {"position": json.dumps(save.position).encode()}).items():
                db.execute("INSERT OR REPLACE INTO open VALUES (?, ?, ?)", (name, serial, blob))
        self.serial = serial

    def days(self) -> list[int]:
        with self.database.reading() as db:
            return days(db)

    def devices(self) -> set[int]:
        return {device for (device,) in self.database.rows("SELECT DISTINCT device FROM ended")}

    def drop(self, day: int, up_to_serial: int) -> None:
        with self.database.writing() as db:
            db.execute("DELETE FROM ended WHERE day = ? AND serial <= ?", (day, up_to_serial))

    def used_bytes(self) -> int:
        """Less than the file has: the pages that a sealed day leaves are used again."""
        sql = "SELECT * FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        [(pages, free, size)] = self.database.rows(sql)
        return int((pages - free) * size)


def listings(db: sqlite3.Connection) -> list[PortListing]:
    rows = db.execute("SELECT number, name, ports, serials, noted FROM devices ORDER BY number")
    return [
        PortListing(number, name, tuple(map(sys.intern, json.loads(ports))), tuple(json.loads(serials)), _noted(noted))
        for number, name, ports, serials, noted in rows
    ]


def _noted(text: str) -> NotedFacts:
    by_port, event_ids = json.loads(text)
    settings = {(port, name): value for port, values in by_port.items() for name, value in values.items()}
    return NotedFacts(PackedSettings(settings), tuple(event_ids))


def days(db: sqlite3.Connection) -> list[int]:
    found = [-sys.maxsize]
    while (day := db.execute("SELECT min(day) FROM ended WHERE day > ?", found[-1:]).fetchone()[0]) is not None:
        found.append(day)
    return found[1:]


def unpacked(table: str, blob: bytes) -> Records:
    return np.frombuffer(bytearray(record_bytes(table, blob)), TABLES[table])


def record_bytes(table: str, blob: bytes) -> bytes:
    return np.frombuffer(zlib.decompress(blob), np.uint8).reshape(TABLES[table].itemsize, -1).tobytes("F")


def _packed(records: Records) -> bytes:
    """All first bytes, then all second bytes and so on: alike bytes side by side compress far better."""
    planes = np.ascontiguousarray(records).view(np.uint8).reshape(len(records), records.itemsize).T
    return zlib.compress(planes.tobytes(), 1)


def _rows(table: str, serial: int, ended: Records) -> Iterator[tuple[object, ...]]:
    if not len(ended):
        return
    ended = ended.take(np.lexsort((day_of(ended["until"]), ended["device"])))
    day, device = day_of(ended["until"]).astype(int), ended["device"]
    starts = np.flatnonzero(np.r_[True, (np.diff(day) != 0) | (np.diff(device) != 0)])
    times, untils = np.minimum.reduceat(ended["time"], starts), np.maximum.reduceat(ended["until"], starts)
    for start, part, time, until in zip(starts, np.split(ended, starts[1:]), times, untils, strict=True):
        yield table, int(day[start]), int(device[start]), serial, float(time), float(until), _packed(part)
