"""The records of the ports' history. Their fields and the order of the kinds are a stored format: only append."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from collector.model.samples import MAX_NAME_LENGTH

DAY_S = 86_400
HOUR_S, MINUTE_S, MINUTES = 3600, 60, 60
ROLL_UP_S = 900
WHOLE_DEVICE = -1  # in place of a port

# The kinds of event that queries give. Notes tell what a device said, and not what its link suffered.
NOTE_KINDS = ("setting", "log")
KINDS = ("flap", "errors", "discards", "retransmissions", "pause", "module", "unwatched", *NOTE_KINDS)


class Kind(IntEnum):
    FLAP = 0
    ERRORS = 1
    DISCARDS = 2
    RETRANSMISSIONS = 3
    PAUSED = 4  # by the peer
    PAUSING = 5  # the peer
    ABSENT = 6  # its device reported, with no value for this port
    # Stored in place of the gaps, so that whatever is lost, expired or never written reads as unwatched.
    WATCHED = 7


# A record tells of the time between two samples. `port` is a position among the names that its device has ever had.
_PLACE_AND_TIME = [("device", "<i4"), ("port", "<i4"), ("time", "<f8"), ("until", "<f8")]
SHARES = ("watched", "up", "errors_watched")  # of the roll-up's time
LEVELS = ("ber", "effective_ber", "rx_power_dbm", "tx_power_dbm", "module_temp_c", "load", "peak_load")

EVENT = np.dtype([*_PLACE_AND_TIME, ("kind", "u1"), ("count", "<f8")])
ROLL_UP = np.dtype([*_PLACE_AND_TIME, *((name, "<f4") for name in (*SHARES, *LEVELS))])
MODULE = np.dtype([*_PLACE_AND_TIME, ("removed", f"<U{MAX_NAME_LENGTH}"), ("fitted", f"<U{MAX_NAME_LENGTH}")])
NOTE = np.dtype([*_PLACE_AND_TIME, ("kind", "<U8"), ("detail", "<U320")])
# A host's minutes in the hour in which the record ends. `port` is the one that waited longest in a sample, if any did.
BY_MINUTE = ("tx_gbps", "waiting_percent")
TRAFFIC = np.dtype([*_PLACE_AND_TIME, ("tx_gbps", "<f2", MINUTES), ("waiting_percent", "u1", MINUTES)])
TABLES = {"events": EVENT, "roll_ups": ROLL_UP, "modules": MODULE, "notes": NOTE, "traffic": TRAFFIC}

Records: TypeAlias = NDArray[Any]


class Minutes(NamedTuple):
    """The traffic of some hosts. Arrays are hosts x minutes."""

    hosts: list[str]
    start: float  # of the first minute
    tx_gbps: NDArray[np.float32]  # NaN where no sample with a byte count ended in that minute
    waiting: NDArray[np.float32]  # at most that share of the time, at the port that was paused or lacked credits most
    waiting_ports: dict[tuple[str, int], str]  # by host, and hour since 1970
    damaged: set[str]  # the hosts of which records were lost


class Position(NamedTuple):
    """The last of a cluster's updates that history has taken."""

    stream: str
    sequence: int


NOWHERE = Position("", 0)


def records(dtype: np.dtype[Any], **fields: Any) -> Records:
    """As many as `device` has."""
    made = np.empty(len(fields["device"]), dtype)
    for name in dtype.names or ():
        made[name] = fields[name]
    return made


def joined(dtype: np.dtype[Any], parts: list[Records]) -> Records:
    # As bytes, since NumPy takes a slow path through each array that has fields.
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), dtype)


def day_of(time: Any) -> Any:
    """Days since 1970, in UTC. A record belongs to the day on which it ends."""
    return time // DAY_S
