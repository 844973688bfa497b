"""A backup's file: a ZIP archive of the data directory, with a manifest as its last member."""

import os
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from pydantic import BaseModel, FiniteFloat, ValidationError

from collector.model.errors import InputError
from collector.store.data_directory import FOLDERS, is_bookkeeping
from collector.store.database import refuse_newer

VERSION = 1
MANIFEST = "fabricwatch-backup.json"
_MOST_MANIFEST_BYTES = 64 << 20
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


class _Versioned(BaseModel):
    version: int


class Manifest(_Versioned):
    created_at: FiniteFloat  # by the host's clock
    files: dict[str, int]  # sizes, by path in the data directory


def add_member(archive: zipfile.ZipFile, name: str, file: IO[bytes], mode: int | None = None) -> None:
    member = zipfile.ZipInfo(name)
    member.external_attr = (mode or os.fstat(file.fileno()).st_mode) << 16
    member.compress_type = zipfile.ZIP_STORED if name.endswith(".parquet") else zipfile.ZIP_DEFLATED
    with archive.open(member, "w", force_zip64=True) as target:
        shutil.copyfileobj(file, target)


def add_manifest(archive: zipfile.ZipFile, created_at: float) -> Manifest:
    files = {member.filename: member.file_size for member in archive.infolist()}
    manifest = Manifest(version=VERSION, created_at=created_at, files=files)
    archive.writestr(zipfile.ZipInfo(MANIFEST), manifest.model_dump_json())
    return manifest


def is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except _BROKEN:
        return False


@contextmanager
def verified(path: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    """Only if every member is whole, is listed, and would land inside the data directory."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            manifest = _read_manifest(archive)
            _check_members(archive, manifest)
        except InputError as error:
            raise InputError(f"{path} {error}") from None
        except _BROKEN as error:
            raise InputError(f"{path} is cut short, damaged, or not a Fabricwatch backup: {error}") from None
        yield archive, manifest


def unpack(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    mode = archive.getinfo(name).external_attr >> 16 & 0o666 | 0o600
    path.parent.mkdir(parents=True, exist_ok=True)
    with archive.open(name) as source, open(path, "xb", opener=lambda at, how: os.open(at, how, mode)) as target:
        shutil.copyfileobj(source, target)


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    if MANIFEST not in archive.namelist() or archive.getinfo(MANIFEST).file_size > _MOST_MANIFEST_BYTES:
        raise InputError("is not a Fabricwatch backup")
    text = archive.read(MANIFEST)
    try:
        refuse_newer("cannot be read: it", _Versioned.model_validate_json(text).version, VERSION)
        return Manifest.model_validate_json(text)
    except ValidationError:
        raise InputError("is damaged: its manifest cannot be read") from None


def _check_members(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    members = [each for each in archive.infolist() if each.filename != MANIFEST]
    for member in members:
        if not _is_plain_name(member.filename) or stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
            raise InputError(f"has the member {member.filename!r}, which is no file of a data directory")
    if not members or sorted((each.filename, each.file_size) for each in members) != sorted(manifest.files.items()):
        raise InputError("is damaged: it does not have the files that its manifest lists")
    if spoilt := archive.testzip():
        raise InputError(f"is damaged: {spoilt!r} does not match its checksum")


def _is_plain_name(name: str) -> bool:
    path = PurePosixPath(name)
    is_inside = str(path) == name and not path.is_absolute() and name not in (".", *FOLDERS)
    return (
        is_inside
        and not name.endswith((".db-wal", ".db-shm"))
        and not any(part == ".." or is_bookkeeping(part) for part in path.parts)
    )
