"""Who may use the data directory, and how a restore replaces what is in it.

The directory and each of its folders may be a mount point or a link, so none of them is ever renamed. Each gets a
folder with the new files, and then one file records the decision. From there on, whoever next locks the directory
finishes the job.
"""

import errno
import fcntl
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path

from collector.model.errors import InputError
from collector.store.durable import put_in_place, sync

log = logging.getLogger(__name__)

ALERTS, PORTS, CLOCK, LOCK = "alerts.db", "ports.db", "clock.json", "lock"
HISTORY, RECORDING = FOLDERS = ("history", "recording")
UNPACKED = "restore.unpacked"
DECISION = "restore.json"
_SET_ASIDE = "replaced-"
# At the top, these are replaced even if the backup lacks them. Other files there may be the user's own.
_OURS = (ALERTS, PORTS, CLOCK)


@contextmanager
def locked(data_dir: Path, if_in_use: str) -> Iterator[None]:
    data_dir.mkdir(parents=True, exist_ok=True)
    with _flocked(data_dir / LOCK, os.O_WRONLY | os.O_CREAT, fcntl.LOCK_EX, if_in_use):
        if (data_dir / DECISION).exists():
            places = ", ".join(map(str, _finish_restore(data_dir))) or "no place, as there was nothing"
            log.warning("finished a restore that was cut short; what it replaced is in %s", places)
        discard_unpacked(data_dir)
        yield


def backup_lock(data_dir: Path, is_restore: bool) -> AbstractContextManager[None]:
    """Keeps a backup and a restore apart. The daemon's own lock cannot, as a backup runs beside it."""
    in_use = f"another backup or restore is using {data_dir}; try again when it has ended"
    return _flocked(data_dir, os.O_RDONLY, fcntl.LOCK_EX if is_restore else fcntl.LOCK_SH, in_use)


@contextmanager
def _flocked(path: Path, flags: int, mode: int, if_in_use: str) -> Iterator[None]:
    descriptor = os.open(path, flags, 0o666)
    try:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(if_in_use) from None
        yield
    finally:
        os.close(descriptor)


def is_bookkeeping(name: str) -> bool:
    """It is neither backed up nor replaced."""
    return name in (LOCK, "lost+found") or name.startswith(("restore.", _SET_ASIDE))


def discard_unpacked(data_dir: Path) -> None:
    for folder in ("", *FOLDERS):
        shutil.rmtree(data_dir / folder / UNPACKED, ignore_errors=True)


def swap_in_unpacked(data_dir: Path, stamp: str) -> list[Path]:
    """Under the lock. Returns the folders that hold what was there."""
    unpacked = {folder: data_dir / folder / UNPACKED for folder in ("", *FOLDERS)}
    names = {folder: sorted(each.name for each in path.iterdir()) for folder, path in unpacked.items() if path.is_dir()}
    candidates = (_SET_ASIDE + stamp + (f".{number}" if number else "") for number in count())
    aside = next(name for name in candidates if not any((data_dir / folder / name).exists() for folder in names))
    draft = unpacked[""] / DECISION
    draft.write_text(json.dumps({"version": 1, "aside": aside, "names": names}))
    own_like(unpacked[""], draft)
    put_in_place(draft, data_dir / DECISION)
    return _finish_restore(data_dir)


def own_like(model: Path, path: Path) -> None:
    """What root makes must be usable by the user that the daemon runs as."""
    if os.geteuid() == 0:
        owner = model.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _finish_restore(data_dir: Path) -> list[Path]:
    """It may be cut short at any point, and run again."""
    try:
        decision = json.loads((data_dir / DECISION).read_bytes())
        aside, names = decision["aside"], dict(decision["names"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{data_dir / DECISION} is damaged; delete it and run `fabricwatch restore` again") from None
    for folder, new in names.items():
        here = data_dir / folder
        waiting = {name for name in new if (here / UNPACKED / name).exists()}
        for name in sorted({each.name for each in here.iterdir()} - (set(new) - waiting)):
            is_replaced = folder or name in waiting or name.removesuffix("-wal").removesuffix("-shm") in _OURS
            if is_replaced and not is_bookkeeping(name):
                _set_aside(here / name, data_dir, aside)
        sync(here)
        for name in sorted(waiting):
            (here / UNPACKED / name).rename(here / name)
        sync(here)
    (data_dir / DECISION).unlink()
    sync(data_dir)
    discard_unpacked(data_dir)
    return [place for folder in names if (place := data_dir / folder / aside).exists()]


def _set_aside(path: Path, data_dir: Path, aside: str) -> None:
    def move_into(*folders: Path) -> None:
        for folder in folders:
            folder.mkdir(exist_ok=True)
            own_like(data_dir / DECISION, folder)
        path.rename(folders[-1] / path.name)

    like_here = data_dir / aside / path.parent.relative_to(data_dir)
    try:
        move_into(data_dir / aside, like_here)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with suppress(OSError):
            like_here.rmdir()
        move_into(path.parent / aside)
