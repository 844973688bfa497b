"""History's folder: what is in it, how much it may hold, and what is wrong with it."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

from collector.model.errors import InputError
from collector.model.history import EVENT, ROLL_UP, day_of
from collector.store.history import journal
from collector.store.history.days import SET_ASIDE, UNFINISHED, SealedDay, sealed_days, sealed_serials
from collector.store.history.journal import HistoryJournal, Save
from collector.store.history.recorder import IDLE_AFTER_S, OpenHistory

_FILES = [journal.NAME + suffix for suffix in ("", "-wal", "-shm")]
_PARQUET_ENDING = b"PAR1"
_SEAL_AFTER_S = IDLE_AFTER_S + 600  # by then the day's last records have ended and been saved


class HistoryFiles:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._journal: HistoryJournal | None = None
        self._unopened = self._unsaved = self._over_cap = ""
        self._damaged: dict[Path, str] = {}

    def problem(self) -> str | None:
        damaged = [f"{path} cannot be read: {why}" for path, why in self._damaged.copy().items() if _exists(path)]
        if _exists(aside := self.directory / (SET_ASIDE + journal.NAME)):
            damaged.append(
                f"a damaged journal was moved to {aside}, and its time is unwatched; delete it to clear this"
            )
        problems = [self._unopened or self._over_cap or self._unsaved, *damaged[:3]]
        return "; ".join(filter(None, problems)) or None

    def note_damage(self, path: Path, why: str) -> None:
        """It shows until the file is deleted. One that is missing shows while its day's folder is there."""
        if (shown := path if _exists(path) else path.parent) != self.directory:  # or the day has just expired
            self._damaged[shown] = why[:200]

    def open(self) -> OpenHistory:
        try:
            self.directory.mkdir(exist_ok=True)
            try:
                return self._open_journal()
            except (InputError, *journal.UNREADABLE) as error:
                if not _is_damage(error):
                    raise
                for name in _FILES:
                    with suppress(FileNotFoundError):
                        (self.directory / name).replace(self.directory / (SET_ASIDE + name))
                return self._open_journal()
        except (InputError, OSError, *journal.UNREADABLE) as error:
            self._unopened = f"nothing is saved until a restart: {error}"
            return OpenHistory([], np.empty(0, EVENT), np.empty(0, ROLL_UP))

    def close(self) -> None:
        if self._journal:
            self._journal.database.close()
            self._journal = None

    def save(self, save: Save) -> bool:
        """False if none of it was saved."""
        if self._journal is None or self._over_cap:
            return False
        try:
            self._journal.save(save)
            self._unsaved = ""
        except (OSError, MemoryError, *journal.UNREADABLE) as error:
            self._unsaved = f"is not being saved: {error}"
        return not self._unsaved

    def check_files(self) -> None:
        """Finds those that are missing or cut short. Other damage shows when a query reads it."""
        for day in self.sealed():
            for path in day.files():
                try:
                    with path.open("rb") as file:
                        file.seek(-len(_PARQUET_ENDING), os.SEEK_END)
                        if file.read() != _PARQUET_ENDING:
                            self.note_damage(path, "it does not end as Parquet does")
                except OSError as error:
                    self.note_damage(path, str(error))

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection | None]:
        """The journal as it is now, whatever is written later."""
        with self._journal.database.reading() if self._journal else nullcontext() as db:
            with suppress(sqlite3.Error):  # the query's own reads fail too, and it reports that
                if db:
                    db.execute("BEGIN")
                    db.execute("SELECT count(*) FROM open").fetchall()
            yield db

    def sealed(self) -> list[SealedDay]:
        return sealed_days(self.directory) if self.directory.is_dir() else []

    def unsealed_devices(self) -> set[int] | None:
        """The numbers that the journal's records have. None if it is not open."""
        return self._journal.devices() if self._journal else None

    def due_for_sealing(self, now: float) -> SealedDay | None:
        """The oldest finished day in the journal. It also drops from there what has been sealed."""
        if self._journal is None:
            return None
        sealed = sealed_serials(self.sealed())
        for day in sealed.keys() & self._journal.days():
            self._journal.drop(day, sealed[day])
        due = [day for day in self._journal.days() if day < day_of(now - _SEAL_AFTER_S)]
        return SealedDay.at(self.directory, due[0], self._journal.serial) if due else None

    def trim(self, ended_before: float, most_bytes: int) -> None:
        """Delete whole days: those that have expired, and then the oldest until the rest fit."""
        if self._journal is None:
            return
        for left in self.directory.glob(f"{UNFINISHED}*"):
            shutil.rmtree(left)
        sealed = self.sealed()
        sizes = {each: each.size() for each in sealed}
        newest = max(self._journal.days(), default=None)
        for day in sorted({*(each.day for each in sealed), *self._journal.days()}):
            is_over = day != newest and self._used_bytes(sizes) > most_bytes
            if not is_over and day >= day_of(ended_before):
                break
            self._journal.drop(day, self._journal.serial)
            for each in [each for each in sizes if each.day == day]:
                # Out of sight first, so that no query finds half a day.
                shutil.rmtree(each.path.rename(self.directory / UNFINISHED))
                del sizes[each]
        is_full = self._used_bytes(sizes) > most_bytes
        self._over_cap = "is not being saved: one day takes more than history.max_mb" if is_full else ""

    def _used_bytes(self, sizes: dict[SealedDay, int]) -> int:
        return sum(sizes.values()) + (self._journal.used_bytes() if self._journal else 0)

    def _open_journal(self) -> OpenHistory:
        opened = HistoryJournal(self.directory, max((each.serial for each in self.sealed()), default=0))
        with ExitStack() as on_failure:
            on_failure.callback(opened.database.close)
            stored = opened.load()
            on_failure.pop_all()
        self._journal = opened
        return stored


def _is_damage(error: Exception) -> bool:
    """Not if the journal is a newer release's, or only the disk is at fault."""
    cause = error.__cause__ if isinstance(error, InputError) else error
    return cause is not None and not isinstance(cause, sqlite3.OperationalError)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return True
