"""ports.db: each device's declaration, and what has been learned of its ports."""

import json
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from collector.engine.ports.devices import Checkpoint
from collector.model.samples import Declaration
from collector.store.data_directory import PORTS
from collector.store.database import Database, damaged
from collector.wire.codec import read_declaration, serialized

log = logging.getLogger(__name__)

# `declaration` is the wire's message. `learned` is little-endian doubles: one row per name in `columns`, and in it
# one value per declared port. They are apart because only the second changes every minute.
_MIGRATIONS = [
    """
    CREATE TABLE declarations (device TEXT PRIMARY KEY, declaration BLOB NOT NULL);
    CREATE TABLE baselines (device TEXT PRIMARY KEY, time REAL NOT NULL, columns TEXT NOT NULL, learned BLOB NOT NULL)
    """,
    "ALTER TABLE baselines ADD COLUMN clock_offset REAL NOT NULL DEFAULT 0",
    # The tables stay. But `columns` may name counters and streaks, which an earlier release would save again, stale.
    "SELECT 1",
]


class CheckpointStore:
    def __init__(self, directory: Path) -> None:
        self._path = directory / PORTS
        self._database = Database(self._path, _MIGRATIONS)
        self._saved: dict[str, Declaration] = {}

    def save(self, checkpoints: Sequence[Checkpoint]) -> None:
        changed = [
            each.declaration for each in checkpoints if self._saved.get(each.declaration.device) is not each.declaration
        ]
        names = {columns: json.dumps(columns) for columns in {each.columns for each in checkpoints}}
        with self._database.writing() as db:
            db.executemany(
                "INSERT OR REPLACE INTO declarations VALUES (?, ?)",
                [(each.device, serialized(each)) for each in changed],
            )
            db.executemany(
                "INSERT INTO baselines VALUES (?1, ?2, ?3, ?4, ?5)"
                " ON CONFLICT DO UPDATE SET time = ?2, columns = ?3, learned = ?4, clock_offset = ?5",
                [
                    (
                        each.declaration.device,
                        each.time,
                        names[each.columns],
                        each.values.astype("<f8").tobytes(),
                        each.clock_offset,
                    )
                    for each in checkpoints
                ],
            )
        self._saved |= {each.device: each for each in changed}

    def load(self) -> Iterator[Checkpoint]:
        """A row that cannot be read costs one device its baselines, and does not stop the daemon from starting."""
        sql = (
            "SELECT device, declaration, time, columns, learned, clock_offset"
            " FROM declarations JOIN baselines USING (device)"
        )
        unreadable = []
        with self._database.reading() as db:
            for device, encoded, time, names, learned, clock_offset in self._rows(db, sql):
                try:
                    declaration = read_declaration(encoded)
                    columns = tuple(json.loads(names))
                    values = np.frombuffer(learned, "<f8").reshape(len(columns), len(declaration.ports))
                except (ValueError, TypeError) as error:
                    log.warning("the saved baselines of %r are unreadable, and will be learned anew: %s", device, error)
                    unreadable.append(device)
                else:
                    yield Checkpoint(declaration, time, columns, values, clock_offset)
        with suppress(sqlite3.Error):
            self.delete(unreadable)

    def delete(self, devices: Sequence[str]) -> None:
        with self._database.writing() as db:
            for table in ("declarations", "baselines"):
                db.executemany(f"DELETE FROM {table} WHERE device = ?", [(device,) for device in devices])
        for device in devices:
            self._saved.pop(device, None)

    def close(self) -> None:
        self._database.close()

    def _rows(self, db: sqlite3.Connection, sql: str) -> Iterator[Any]:
        try:
            yield from db.execute(sql)
        except sqlite3.Error as error:
            raise damaged(self._path, str(error)) from None
