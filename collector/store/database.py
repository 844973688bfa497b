"""Open a versioned SQLite file."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from collector.model.errors import InputError
from collector.store.stale_log import count_transaction, set_aside_stale_log


def damaged(path: Path, problem: str) -> InputError:
    return InputError(
        f"{path} cannot be read: {problem}. If the file is damaged, put a backup in its place with"
        " `fabricwatch restore`, or move it and its -wal file aside to start without what it held."
    )


def refuse_newer(what: object, version: int, known: int) -> None:
    if version > known:
        raise InputError(f"{what} has format {version}, from a newer release; this one reads {known}")


def check_integrity(db: sqlite3.Connection, with_indexes: bool = True) -> None:
    """Comparing each index with its table takes much longer than checking the pages."""
    if (verdict := db.execute(f"PRAGMA {'integrity' if with_indexes else 'quick'}_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])


class Database:
    """`migrations[n]` takes the file from version n to n + 1. Append to the list; never edit an entry."""

    def __init__(self, path: Path, migrations: Sequence[str], functions: Sequence[Callable[..., Any]] = ()) -> None:
        """SQL may call the `functions` by their names."""
        self._functions = functions
        self._path, self._lock = path, Lock()
        set_aside_stale_log(path)
        try:
            with ExitStack() as on_failure:
                self._writer = on_failure.enter_context(closing(self._connect()))
                self._migrate(migrations)
                on_failure.pop_all()
        except sqlite3.Error as error:
            raise damaged(path, str(error)) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with self._lock, self._writer:
            changes = self._writer.total_changes
            yield self._writer
            if self._writer.total_changes != changes:
                count_transaction(self._writer)

    def reading(self) -> closing[sqlite3.Connection]:
        """A connection of its own, so that a read waits for no write."""
        return closing(self._connect())

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self.reading() as db:
            return db.execute(sql, values).fetchall()

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, check_same_thread=False)
        for function in self._functions:
            connection.create_function(function.__name__, -1, function, deterministic=True)
        return connection

    def _migrate(self, migrations: Sequence[str]) -> None:
        version = self._writer.execute("PRAGMA user_version").fetchone()[0]
        refuse_newer(self._path, version, len(migrations))
        # A bad index page would let the daemon start, and then fail each write.
        check_integrity(self._writer, with_indexes=False)
        # FULL whatever this SQLite's default: a confirmed change must also survive a power cut.
        self._writer.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;"
        )
        for reached, script in enumerate(migrations[version:], version + 1):
            self._writer.executescript(f"BEGIN; {script}; PRAGMA user_version = {reached}; COMMIT;")
