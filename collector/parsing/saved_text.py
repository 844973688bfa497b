"""A text file that a tool wrote or that was saved from a terminal, plain or gzipped."""

import gzip
import zlib
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.tables import not_utf8
from collector.parsing.terminal import without_escapes, without_prompts

MAX_FILE_BYTES = 256 << 20
_HEAD_BYTES = 1 << 16


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def read_text(path: Path) -> str:
    content = b"" if path.stat().st_size > MAX_FILE_BYTES else _read(path, MAX_FILE_BYTES + 1)
    if max(len(content), path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return _tidied(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise not_utf8(path) from None


def read_head(path: Path, marks: tuple[bytes, ...] = (b"",)) -> str:
    """Enough to tell the format; empty without any of the `marks`. A pipe has none, since reading would use it up."""
    head = _read(path, _HEAD_BYTES) if path.is_file() else b""
    return _tidied(head.decode("utf-8-sig", "replace")) if any(mark in head for mark in marks) else ""


def _read(path: Path, most_bytes: int) -> bytes:
    try:
        with gzip.open(path) if path.is_file() and is_gzipped(path) else path.open("rb") as file:
            return file.read(most_bytes)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: its gzip data is cut short or damaged") from None


def _tidied(text: str) -> str:
    return without_prompts(without_escapes(text.replace("\r\n", "\n").replace("\r", "\n")))
