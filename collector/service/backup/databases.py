"""Copy the databases while they are in use, and tell whether a copy is one that the daemon would start from."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from collector.alerting.ledger import Ledger
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.store.checkpoints import CheckpointStore
from collector.store.data_directory import ALERTS, HISTORY, PORTS
from collector.store.database import check_integrity, damaged
from collector.store.history import journal
from collector.store.records import RecordStore

# Baselines first: they vouch for reports whose history and alerts must be in the same backup.
DATABASES = (PORTS, f"{HISTORY}/{journal.NAME}", ALERTS)


@contextmanager
def snapshots(data_dir: Path) -> Iterator[dict[str, sqlite3.Connection]]:
    """Each connection goes on seeing its database as it was on entry."""
    with ExitStack() as stack:
        found = {}
        for name in DATABASES:
            if (path := data_dir / name).exists():
                with _blaming(path):
                    found[name] = db = stack.enter_context(closing(_read_only(path)))
                    db.execute("BEGIN")
                    db.execute("SELECT count(*) FROM sqlite_master").fetchall()
        yield found


def write_copy(snapshot: sqlite3.Connection, source: Path, copy: Path) -> None:
    """As one file, with nothing in a -wal file."""
    copy.parent.mkdir(exist_ok=True)
    with _blaming(source), closing(sqlite3.connect(copy)) as target:
        snapshot.backup(target)


def check_copy(scratch: Path, name: str, shown_as: str) -> None:
    """Raises InputError if it is damaged or a newer release's. It upgrades the copy, so use a spare one."""
    path = scratch / name
    try:
        with _blaming(path):
            with closing(sqlite3.connect(path)) as db:
                check_integrity(db)
                if not db.execute("PRAGMA user_version").fetchone()[0]:
                    raise damaged(path, "it is empty")
            _read_as_the_daemon_does(path)
    except InputError as error:
        raise InputError(str(error).replace(str(path), shown_as)) from None


def _read_as_the_daemon_does(path: Path) -> None:
    """SQLite cannot tell that a flipped byte has spoilt a document."""
    if path.name == ALERTS:
        with closing(RecordStore(path.parent)) as store, store.refusing_damage():
            Ledger(store, ComponentHealth(), time.time, []).recent_alerts()
        with closing(sqlite3.connect(path)) as db:
            for table in ("alerts", "records"):
                if db.execute(f"SELECT 1 FROM {table} WHERE NOT json_valid(document)").fetchone():
                    raise damaged(path, f"one of its {table} is not JSON")
    elif path.name == PORTS:
        CheckpointStore(path.parent).close()
    else:
        opened = journal.HistoryJournal(path.parent, 0)
        with closing(opened.database):
            opened.load()


def _read_only(path: Path) -> sqlite3.Connection:
    # On a read-only disk, such as a snapshot's, SQLite cannot make the files that it shares with a writer.
    is_frozen = os.statvfs(path).f_flag & os.ST_RDONLY and not path.with_name(f"{path.name}-wal").exists()
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro{'&immutable=1' if is_frozen else ''}", uri=True)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except sqlite3.OperationalError as error:  # a full disk or a missing right, not damage
        raise InputError(f"{path} could not be copied: {error}") from None
    except journal.UNREADABLE as error:
        raise damaged(path, str(error)) from None
