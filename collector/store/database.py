"""Open a versioned SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Lock

from collector.model.errors import InputError


class Database:
    """`migrations[n]` takes the file from version n to n + 1. Append to the list; never edit an entry."""

    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        self._path, self._lock = path, Lock()
        try:
            with ExitStack() as on_failure:
                self._writer = on_failure.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
                self._migrate(migrations)
                on_failure.pop_all()
        except sqlite3.Error as error:
            raise InputError(f"{path} cannot be opened: {error}") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with self._lock, self._writer:
            yield self._writer

    def reading(self) -> closing[sqlite3.Connection]:
        """A connection of its own, so that a read waits for no write."""
        return closing(sqlite3.connect(self._path))

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def _migrate(self, migrations: Sequence[str]) -> None:
        version, known = self._writer.execute("PRAGMA user_version").fetchone()[0], len(migrations)
        if version > known:
            raise InputError(f"{self._path} has format {version}, from a newer release; this one reads {known}")
        # FULL whatever this SQLite's default: a confirmed change must also survive a power cut.
        self._writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;"
        )
        for reached, script in enumerate(migrations[version:], version + 1):
            self._writer.executescript(f"BEGIN; {script}; PRAGMA user_version = {reached}; COMMIT;")
