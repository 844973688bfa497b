"""Which start of this machine we are in."""

from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def boot_id() -> str:
    """Empty where the system has none."""
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
