"""Keep a backup and a restore of one directory apart. The daemon's own lock cannot, as a backup runs beside it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from collector.model.errors import InputError


@contextmanager
def apart(data_dir: Path, is_restore: bool) -> Iterator[None]:
    descriptor = os.open(data_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if is_restore else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another backup or restore is using {data_dir}; try again when it has ended") from None
        yield
    finally:
        os.close(descriptor)
