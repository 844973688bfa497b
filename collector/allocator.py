"""Tell glibc's allocator how the engine uses memory."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # mallopt(3)


def tune_allocator() -> None:
    """Each round makes and drops arrays of a few megabytes. By default their pages go back to the kernel every time,
    and faulting them in again is a quarter of the engine's cost. An arena per thread would only strand memory.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_MMAP_THRESHOLD, 4 << 20), (_TRIM_THRESHOLD, 64 << 20), (_ARENA_MAX, 2)):
            ctypes.CDLL(None).mallopt(option, value)
