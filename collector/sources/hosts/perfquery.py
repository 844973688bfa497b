"""The output of `perfquery`: plain, extended (`-x`) and receive error details (`-E`)."""

import re

from collector.model.catalogue import CATALOGUE
from collector.parsing.counters import parse_counter
from collector.sources.hosts.reading import Reading, blocks, labelled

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
    "PortDLIDMappingErrors",
    "PortVLMappingErrors",
    "PortLoopingErrors",
)
_HEADER = re.compile(r"(?i)counters: (.{1,200}?) port ([0-9]{1,3})\b")


def read_counters(text: str) -> list[Reading]:
    """Extended counters come last, so that they replace the plain ones of the same port."""
    found = []
    for headed in blocks(text, r"# ?Port"):
        header = _HEADER.search(headed.partition("\n")[0][:400])
        for block in blocks(headed, "PortSelect:"):
            fields = {label: parse_counter(value.lstrip(". ")) for label, value in labelled(block).items()}
            extended = "portunicastxmitpkts" in fields or bool(header and "extended" in headed[:40].lower())
            reading = _read(fields, extended)
            if reading.values or reading.other_errors:
                reading.device = header[1].lower() if header else ""
                reading.port = str(fields.get("portselect") or (header[2] if header else ""))
                found.append((extended, reading))
    return [reading for _, reading in sorted(found, key=lambda pair: pair[0])]


def _read(fields: dict[str, int | None], extended: bool) -> Reading:
    reading = Reading()
    for name, (label, older) in _ERRORS.items():
        width = 64 if extended else CATALOGUE[name].infiniband_bits
        reading.count(name, fields.get(label, fields.get(older)), width, saturates=True)
    for name, (label, older) in _TRAFFIC.items():
        reading.count_words(name, fields.get(label, fields.get(older)), 4 if name.endswith("bytes") else 1)
    reading.other_errors = {label: count for label in _OTHER_ERRORS if (count := fields.get(label.lower())) is not None}
    return reading
