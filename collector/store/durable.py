"""Changes to files that must outlast a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """A file's contents, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def put_in_place(draft: Path, path: Path) -> None:
    """Whatever happens, `path` is either what it was or the whole draft."""
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def write_whole(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    draft.write_text(text)
    put_in_place(draft, path)
