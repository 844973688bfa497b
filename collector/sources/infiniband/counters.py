"""InfiniBand's port counters, by the names that its standard and its tools give them."""

from collections.abc import Callable

from collector.model.catalogue import CATALOGUE
from collector.parsing.infiniband import Values
from collector.sources.common.readings import PortReading

ERRORS = {
    "SymbolErrorCounter": "symbol_errors",
    "LinkDownedCounter": "link_downs",
    "PortRcvErrors": "crc_errors",
    "PortXmitDiscards": "tx_discards",
    "PortXmitWait": "xmit_wait_ticks",
}
# Relay errors, VL15 drops and remote physical errors are left out: they say nothing of this port's cable.
OTHER_ERRORS = ("LinkErrorRecoveryCounter", "LocalLinkIntegrityErrors", "ExcessiveBufferOverrunErrors")
TRAFFIC = {
    "PortXmitData": "tx_bytes",
    "PortRcvData": "rx_bytes",
    "PortXmitPkts": "tx_packets",
    "PortRcvPkts": "rx_packets",
}
# As infiniband-diags spelled them before version 1.5.
OLDER_NAMES = {
    "SymbolErrors": "SymbolErrorCounter",
    "LinkRecovers": "LinkErrorRecoveryCounter",
    "LinkDowned": "LinkDownedCounter",
    "LinkIntegrityErrors": "LocalLinkIntegrityErrors",
    "ExcBufOverrunErrors": "ExcessiveBufferOverrunErrors",
    **{name.removeprefix("Port").replace("Xmit", "Xmt"): name for name in (*ERRORS, *TRAFFIC) if "Port" in name},
}
_WORD_BYTES = 4


def read_counters(counted: Callable[[str], int | None], extended: bool = False) -> PortReading:
    """`counted` gives a counter by its standard name."""
    reading = PortReading()
    for theirs, name in ERRORS.items():
        count, bits = counted(theirs), CATALOGUE[name].infiniband_bits
        is_extended = extended or (count is not None and count >= 2**bits)
        reading.count(name, count, 64 if is_extended else bits, saturates=True)
    for theirs, name in TRAFFIC.items():
        reading.count_words(name, counted(theirs), _WORD_BYTES if name.endswith("bytes") else 1)
    reading.other_errors = {name: count for name in OTHER_ERRORS if (count := counted(name)) is not None}
    return reading


def error_counts(reading: PortReading) -> dict[str, int]:
    known = {name: int(reading.values[name]) for name in ERRORS.values() if name in reading.values}
    return known | reading.other_errors


def stream_values(reading: PortReading) -> Values:
    """Traffic that has stuck at 32 bits is left out, as it would pass for an idle link."""
    stuck = reading.saturated.intersection(TRAFFIC.values())
    return {name: value for name, value in reading.values.items() if name not in stuck}
