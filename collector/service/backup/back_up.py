"""Write a backup, whether or not a daemon is using the directory."""

import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import pyarrow.parquet as pq

from collector.model.errors import InputError
from collector.service.backup.archive import Manifest, add_manifest, add_member, is_backup, verified
from collector.service.backup.databases import DATABASES, check_copy, snapshots, write_copy
from collector.store.data_directory import DECISION, FOLDERS, HISTORY, backup_lock, is_bookkeeping
from collector.store.durable import put_in_place
from collector.store.history import parquet
from collector.store.history.days import UNFINISHED, SealedDay, sealed_days

_SCRATCH = ".fabricwatch-backup-"
_HALF_WRITTEN = (".db-wal", ".db-shm", ".partial", ".new")


class BackedUp(NamedTuple):
    manifest: Manifest
    warnings: list[str]


def back_up(data_dir: Path, target: Path) -> BackedUp:
    if not any((data_dir / name).exists() for name in DATABASES):
        raise InputError(f"{data_dir} holds no collector's data; name its directory with --data-dir or --config")
    if not target.parent.is_dir():
        raise InputError(f"{target.parent} is not a folder")
    if target.exists() and not (target.is_file() and (not target.stat().st_size or is_backup(target))):
        raise InputError(f"{target} exists and is not a backup, so it is not replaced")
    if any(target.resolve().is_relative_to((data_dir / folder).resolve()) for folder in FOLDERS):
        raise InputError(f"{target} would be among the files that a restore replaces; put it elsewhere")
    with backup_lock(data_dir, is_restore=False), TemporaryDirectory(prefix=_SCRATCH, dir=target.parent) as scratch:
        if (data_dir / DECISION).exists():
            raise InputError(f"a restore into {data_dir} was cut short; start the collector, which finishes it")
        draft = Path(scratch, "draft")
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w") as archive:
            copier = _Copier(data_dir, archive)
            manifest = copier.copy_all(Path(scratch))
        with verified(draft):
            put_in_place(draft, target)
    return BackedUp(manifest, copier.warnings)


class _Copier:
    def __init__(self, data_dir: Path, archive: zipfile.ZipFile) -> None:
        self._data_dir, self._archive = data_dir, archive
        self.warnings: list[str] = []

    def copy_all(self, scratch: Path) -> Manifest:
        history, created_at = self._data_dir / HISTORY, time.time()
        with snapshots(self._data_dir) as databases:
            # After the journal: it drops a day only once that is sealed, and a day that is in both counts once.
            days = sealed_days(history) if history.is_dir() else []
            for name, snapshot in databases.items():
                write_copy(snapshot, self._data_dir / name, scratch / name)
        for name in databases:
            with (scratch / name).open("rb") as copy:
                add_member(self._archive, name, copy, (self._data_dir / name).stat().st_mode)
            check_copy(scratch, name, shown_as=str(self._data_dir / name))
        for _, folders in groupby(days, key=lambda each: each.day):
            self._copy_day(list(folders))
        for path in self._other_files(self._data_dir):
            with suppress(FileNotFoundError), path.open("rb") as file:  # the recording has moved on
                self._add(path, file)
        return add_manifest(self._archive, created_at)

    def _copy_day(self, folders: list[SealedDay]) -> None:
        """Whole, or not at all if it expires meanwhile. An open file can be read even after it is deleted."""
        with ExitStack() as stack:
            try:
                paths = [path for each in folders for path in sorted(each.path.iterdir()) if path.is_file()]
                files = {path: stack.enter_context(path.open("rb")) for path in paths}
                missing = [path for each in folders for path in each.files() if path not in files]
            except FileNotFoundError:
                return
            if all(each.path.exists() for each in folders):  # a day is renamed before it is emptied
                self.warnings += [f"{path} is missing, so the backup lacks it too" for path in missing]
                for path, file in files.items():
                    self._add(path, file)

    def _other_files(self, folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            name = str(path.relative_to(self._data_dir))
            if name in DATABASES or is_bookkeeping(path.name) or path.name.endswith(_HALF_WRITTEN):
                continue
            if path.name.startswith((_SCRATCH, UNFINISHED)) or (folder.name == HISTORY and not path.is_file()):
                continue
            if path.is_dir() and (name in FOLDERS or not path.is_symlink()):
                yield from self._other_files(path)
            elif path.is_symlink() or not path.is_file():
                self.warnings += [f"{path} is left out, as it is not a plain file"] * os.path.lexists(path)
            elif path.suffix == ".parquet" or not is_backup(path):
                yield path

    def _add(self, path: Path, file: IO[bytes]) -> None:
        add_member(self._archive, str(path.relative_to(self._data_dir)), file)
        if path.suffix == ".parquet":
            try:
                pq.ParquetFile(file, page_checksum_verification=True).scan_contents()
            except parquet.UNREADABLE:
                self.warnings.append(f"{path} is damaged, and is in the backup as it is")
