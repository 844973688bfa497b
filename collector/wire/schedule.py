"""When in its interval an agent should sample."""

import zlib

SLOT_S = 0.5


def next_sample_at(device: str, interval_s: float, after: float) -> float:
    """Each device keeps to one half-second boundary of the interval, chosen by its name.

    Reports that arrive together cost a collector about half as much as reports that each wake it, while a whole
    fleet at one instant would keep the last of them waiting for seconds.
    """
    phase = zlib.crc32(device.encode()) % max(1, int(interval_s / SLOT_S)) * SLOT_S
    return ((after - phase) // interval_s + 1) * interval_s + phase
