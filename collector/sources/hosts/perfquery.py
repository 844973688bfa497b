"""The output of `perfquery`: plain, extended (`-x`) and receive error details (`-E`)."""

import re

from collector.model.catalogue import CATALOGUE
from collector.sources.common.readings import PortReading, blocks, labelled

# Each with its present name and that of older infiniband-diags.
_ERRORS = {
    "symbol_errors": ("symbolerrorcounter", "symbolerrors"),
    "link_downs": ("linkdownedcounter", "linkdowned"),
    "crc_errors": ("portrcverrors", "rcverrors"),
    "tx_discards": ("portxmitdiscards", "xmtdiscards"),
    "xmit_wait_ticks": ("portxmitwait", "xmtwait"),
}
_TRAFFIC = {
    "tx_bytes": ("portxmitdata", "xmtdata"),
    "rx_bytes": ("portrcvdata", "rcvdata"),
    "tx_packets": ("portxmitpkts", "xmtpkts"),
    "rx_packets": ("portrcvpkts", "rcvpkts"),
}
# Not PortDLIDMappingErrors: any packet for a host that is rebooting counts there.
_OTHER_ERRORS = (
    "LinkErrorRecoveryCounter",
    "LinkRecovers",
    "LocalLinkIntegrityErrors",
    "LinkIntegrityErrors",
    "ExcessiveBufferOverrunErrors",
    "ExcBufOverrunErrors",
    "PortLocalPhysicalErrors",
    "PortMalformedPktErrors",
    "PortBufferOverrunErrors",
    "PortVLMappingErrors",
    "PortLoopingErrors",
)
_HEADER = re.compile(r"(?i)counters: (.{1,200}?) port ([0-9]{1,3})\b")


def read_counters(text: str) -> list[PortReading]:
    """Extended counters come last, so that they replace the plain ones of the same port."""
    found = []
    for headed in blocks(text, r"# ?Port"):
        header = _HEADER.search(headed.partition("\n")[0][:400])
        for block in blocks(headed, "PortSelect:"):
            fields = {label: value.lstrip(". ") for label, value in labelled(block).items()}
            extended = "portunicastxmitpkts" in fields or bool(header and "extended" in headed[:40].lower())
            reading = _read(fields, extended)
            if reading.values or reading.other_errors or reading.unread:
                selected = fields.get("portselect", "")
                reading.device = header[1].lower() if header else ""
                reading.port = selected if selected.isdecimal() and len(selected) <= 3 else header[2] if header else ""
                found.append((extended, reading))
    return [reading for _, reading in sorted(found, key=lambda pair: pair[0])]


def _read(fields: dict[str, str], extended: bool) -> PortReading:
    reading = PortReading(form="extended" if extended else "")

    def count(label: str, older: str = "") -> int | None:
        return reading.parsed(label, fields.get(label.lower(), fields.get(older) if older else None))

    for name, labels in _ERRORS.items():
        reading.count(name, count(*labels), 64 if extended else CATALOGUE[name].infiniband_bits, saturates=True)
    for name, labels in _TRAFFIC.items():
        reading.count_words(name, count(*labels), 4 if name.endswith("bytes") else 1)
    reading.other_errors = {label: errors for label in _OTHER_ERRORS if (errors := count(label)) is not None}
    return reading
