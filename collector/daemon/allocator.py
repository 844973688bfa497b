"""Tell glibc's allocator how the engine uses memory."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt(3)
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_allocator() -> None:
    """Each round makes and drops arrays of a few megabytes. By default their pages go back to the kernel every time,
    and faulting them in again is a quarter of the engine's cost. An arena per thread would only strand memory.
    """
    if _GLIBC:
        for option, value in ((_MMAP_THRESHOLD, 4 << 20), (_TRIM_THRESHOLD, 64 << 20), (_ARENA_MAX, 2)):
            _GLIBC.mallopt(option, value)


def release_free_memory() -> None:
    """Start-up, a backlog or a storm leaves free pages in the middle of the heap, which only this gives back."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
