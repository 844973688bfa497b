"""Which serials name a module, and when one module has taken another's place."""

import re
from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from collector.model.arrays import Bools, Floats
from collector.model.samples import Port

# A module has at most 8 lanes, and so it serves at most 8 ports.
MOST_LANES = 8
# What devices give for an empty cage or a module that they could not read. A blank EEPROM is all zeros or all ones.
_PLACEHOLDER = re.compile(
    r"na|nan|none|null|unknown|unspecified|unavailable|unsupported|empty|invalid"
    r"|not(?:applicable|available|present|specified|supported)|(?:0x)?(?:0*|f{4,})|\xff+",
    re.IGNORECASE,
)
_PUNCTUATION = re.compile(r"[\W_]")


def is_serial(text: str) -> bool:
    return not _PLACEHOLDER.fullmatch(_PUNCTUATION.sub("", text))


def serials_of(ports: Sequence[Port]) -> list[str]:
    """For all the ports of one device. It is "" where a port names no module."""
    sharing = Counter(port.module_serial for port in ports)
    real = {text for text, count in sharing.items() if count <= MOST_LANES and is_serial(text)}
    return [port.module_serial if port.module_serial in real else "" for port in ports]


def serial_at(ports: Sequence[Port], position: int) -> str:
    """One entry of `serials_of`."""
    text = ports[position].module_serial
    return text if is_serial(text) and sum(port.module_serial == text for port in ports) <= MOST_LANES else ""


def is_swap(before: str | None, now: str | None) -> bool:
    """A reading that names no module proves nothing: the same one may still be there, or come back."""
    return before != now and is_serial(before or "") and is_serial(now or "")


def fingerprints_of(ports: Sequence[Port]) -> Floats:
    """`serials_of`, for state that holds only numbers. NaN names no module. These are stored, and must not change."""
    return np.array([crc32(serial.encode()) if serial else np.nan for serial in serials_of(ports)])


def are_swaps(before: Floats, now: Floats) -> Bools:
    """`is_swap`, for fingerprints."""
    return np.asarray(np.abs(now - before) > 0)
