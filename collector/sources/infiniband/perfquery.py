"""The output of `perfquery`: plain, extended (`-x`) and receive error details (`-E`)."""

import re

from collector.sources.common.readings import PortReading, blocks, labelled
from collector.sources.infiniband import counters

_PRESENT_LABELS = {older.lower(): name.lower() for older, name in counters.OLDER_NAMES.items()}
# Not PortDLIDMappingErrors: any packet for a host that is rebooting counts there.
_ERROR_DETAILS = (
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
            fields = {_PRESENT_LABELS.get(label, label): value.lstrip(". ") for label, value in labelled(block).items()}
            extended = "portunicastxmitpkts" in fields or bool(header and "extended" in headed[:40].lower())
            reading = _read(fields, extended)
            if reading.values or reading.other_errors or reading.unread:
                selected = fields.get("portselect", "")
                reading.device = header[1].lower() if header else ""
                reading.port = selected if selected.isdecimal() and len(selected) <= 3 else header[2] if header else ""
                found.append((extended, reading))
    return [reading for _, reading in sorted(found, key=lambda pair: pair[0])]


def _read(fields: dict[str, str], extended: bool) -> PortReading:
    flaws = PortReading()

    def count(label: str) -> int | None:
        return flaws.parsed(label, fields.get(label.lower()))

    reading = counters.read_counters(count, extended)
    reading.other_errors |= {label: errors for label in _ERROR_DETAILS if (errors := count(label)) is not None}
    reading.form, reading.unread = "extended" if extended else "", flaws.unread
    return reading
