"""Put a backup in the place of what a data directory holds."""

import os
import shutil
import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from collector.model.errors import InputError
from collector.service.backup.archive import Manifest, unpack, verified
from collector.service.backup.databases import DATABASES, check_copy
from collector.store import sequences
from collector.store.data_directory import (
    FOLDERS,
    LOCK,
    UNPACKED,
    backup_lock,
    discard_unpacked,
    locked,
    own_like,
    swap_in_unpacked,
)
from collector.store.durable import sync


class Restored(NamedTuple):
    manifest: Manifest
    set_aside: list[Path]


def restore(source: Path, data_dir: Path) -> Restored:
    with verified(source) as (archive, manifest):
        data_dir.mkdir(parents=True, exist_ok=True)
        model = _owned_by_the_daemon(data_dir)
        in_use = f"a collector or another restore is using {data_dir}; stop it before you restore"
        with locked(data_dir, in_use), backup_lock(data_dir, is_restore=True):
            own_like(model, data_dir / LOCK)
            try:
                _check_databases(archive, manifest, data_dir / UNPACKED, source)
                _unpack_all(archive, manifest, data_dir, model)
            except BaseException:
                discard_unpacked(data_dir)
                raise
            return Restored(manifest, swap_in_unpacked(data_dir, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())))


def _owned_by_the_daemon(data_dir: Path) -> Path:
    """A volume's top folder may be root's, though the daemon is not root."""
    found = [path for name in ("", LOCK, *DATABASES) if (path := data_dir / name).exists() and path.stat().st_uid]
    if found and os.geteuid() not in (0, *(path.stat().st_uid for path in found)):
        raise InputError(f"{data_dir} is another user's, who could not write what you restore; run it as them or root")
    return found[0] if found else data_dir


def _check_databases(archive: zipfile.ZipFile, manifest: Manifest, unpacked: Path, source: Path) -> None:
    """On spare copies, so that what is restored has its old format, and an upgrade can be undone."""
    unpacked.mkdir()
    if not (names := [name for name in DATABASES if name in manifest.files]):
        raise InputError(f"{source} is not a Fabricwatch backup: it has no database")
    for name in names:
        with TemporaryDirectory(dir=unpacked) as scratch:
            unpack(archive, name, Path(scratch, name))
            check_copy(Path(scratch), name, shown_as=f"{name} in {source}")


def _unpack_all(archive: zipfile.ZipFile, manifest: Manifest, data_dir: Path, model: Path) -> None:
    names = {folder: [name for name in manifest.files if _folder_of(name) == folder] for folder in ("", *FOLDERS)}
    folders = [folder for folder in names if names[folder] or (data_dir / folder).exists()]
    for folder in folders:
        if not (here := data_dir / folder).exists():
            here.mkdir()
            own_like(model, here)
        (here / UNPACKED).mkdir(exist_ok=True)
        if (needed := sum(manifest.files[name] for name in names[folder])) > shutil.disk_usage(here).free:
            raise InputError(f"{here} needs {needed / 1e6:,.0f} MB free, as what it holds is kept; nothing is restored")
        for name in names[folder]:
            unpack(archive, name, here / UNPACKED / Path(name).relative_to(folder))
    _keep_sequences_rising(data_dir, manifest)
    for folder in folders:
        for path in (*(data_dir / folder / UNPACKED).rglob("*"), data_dir / folder / UNPACKED):
            own_like(model, path)
            sync(path)
        sync(data_dir / folder)


def _folder_of(name: str) -> str:
    first = name.partition("/")[0]
    return first if first in FOLDERS else ""


def _keep_sequences_rising(data_dir: Path, manifest: Manifest) -> None:
    since = sequences.used_since(sequences.reserved_in(data_dir / UNPACKED), manifest.created_at, time.time())
    sequences.reserve(data_dir / UNPACKED, max(since, sequences.reserved_in(data_dir)))
