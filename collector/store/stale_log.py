"""Tell that a database file was replaced by hand beside the -wal file of its predecessor.

SQLite would replay that log into the copy and ruin it, as nothing ties a log to its file. So each transaction counts
itself in the file's header. The log then holds a run of counts, and the file that it belongs to has one of them, or
the one before the first. The offsets are from https://sqlite.org/fileformat2.html.
"""

import logging
import sqlite3
import struct
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)

_MAGIC = b"SQLite format 3\0"
_HEADER = struct.Struct(">16s24xI16xI4xI")
_LOG_HEADER = struct.Struct(">8xI4x8s8x")  # the size of a page, and the salt that marks the current frames
_FRAME_HEADER = struct.Struct(">I4x8s8x")  # a page's number, and the salt
_COUNTS = 2**31


class _FirstPage(NamedTuple):
    magic: bytes
    schema_changes: int
    version: int
    transactions: int  # SQLite's `application_id`, which it leaves to us


def count_transaction(db: sqlite3.Connection) -> None:
    db.execute(f"PRAGMA application_id = {(db.execute('PRAGMA application_id').fetchone()[0] + 1) % _COUNTS}")


def set_aside_stale_log(path: Path) -> None:
    """Call it before this process opens the database: closing a file drops the process's locks on it."""
    wal = path.with_name(f"{path.name}-wal")
    try:
        if not (logged := list(_first_pages(wal))):
            return
        with path.open("rb") as file:
            own = _FirstPage(*_HEADER.unpack(file.read(_HEADER.size)))
    except (OSError, struct.error):
        return
    if own.magic == _MAGIC and _is_of_another_log(own, logged):
        aside = next(each for n in count(1) if not (each := wal.with_name(f"replaced-{n}-{wal.name}")).exists())
        path.with_name(f"{path.name}-shm").unlink(missing_ok=True)
        wal.rename(aside)
        log.warning("%s was replaced by hand, so the log of the file before it was moved to %s", path, aside)


def _is_of_another_log(own: _FirstPage, logged: list[_FirstPage]) -> bool:
    first = logged[0]
    # SQLite's own backup starts its count of schema changes anew. That also tells a copy that is not far behind.
    is_a_backup = own.schema_changes == 1 < first.schema_changes and own.version == first.version
    counts = {each.transactions for each in logged} | {(first.transactions - 1) % _COUNTS}
    return is_a_backup or own.transactions not in counts


def _first_pages(wal: Path) -> Iterator[_FirstPage]:
    with wal.open("rb") as file:
        page_size, salt = _LOG_HEADER.unpack(file.read(_LOG_HEADER.size))
        for start in count(_LOG_HEADER.size, _FRAME_HEADER.size + page_size):
            file.seek(start)
            frame = file.read(_FRAME_HEADER.size + _HEADER.size)
            if len(frame) < _FRAME_HEADER.size + _HEADER.size:
                return
            page, frame_salt = _FRAME_HEADER.unpack_from(frame)
            if frame_salt != salt:
                return
            if page == 1:
                yield _FirstPage(*_HEADER.unpack_from(frame, _FRAME_HEADER.size))
