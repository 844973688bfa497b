"""The output of `ibqueryerrors`. It lists only ports with errors, and of those only the counters that are not zero."""

import re
from dataclasses import dataclass, field

from collector.model.errors import InputError
from collector.sources.common.readings import PortReading
from collector.sources.infiniband.counters import ERRORS, OLDER_NAMES, OTHER_ERRORS, error_counts, read_counters
from collector.topology.formats.iblinkinfo import LINK, LinkLine, add_links
from collector.topology.subnet import Subnet, SubnetPort, guid_of

_NODE = re.compile(r'(Errors|Data Counters) for (0x[0-9a-fA-F]+ +)?"(.*)"')
_PORT = re.compile(r"GUID\s+0x([0-9a-fA-F]{1,16})\s+port\s+(ALL|\d{1,3}):(.*)")
_COUNTER = re.compile(r"\s*\[(\w+)\s+==\s+([0-9]{1,20})(?:\s+\([^()]{0,30}\))?\]")
_LINK = re.compile(rf"Link info:\s*{LINK}")
_SUMMARY = re.compile(r"## Summary: (\d{1,9}) nodes checked")
_FAILURES = re.compile(r"##\s+(\d{1,9}) PMA query failures")
_SIGNATURE = re.compile(r"^[^\S\n]*(GUID\s+0x[0-9a-fA-F]+\s+port\s+\w+:|## Summary: \d+ nodes checked)", re.MULTILINE)


@dataclass(slots=True)
class ErrorListing:
    subnet: Subnet = field(default_factory=Subnet)
    readings: dict[SubnetPort, PortReading] = field(default_factory=dict)
    nodes_checked: int | None = None  # None without the summary
    failures: int = 0


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def parse(lines: list[str], source: str) -> ErrorListing:
    listing, sightings, zeros = ErrorListing(), [], _zeros(lines)
    is_switch, description, lists_errors, end = False, "", True, None
    for number, line in enumerate(map(str.strip, lines), 1):
        if (found := _PORT.match(line)) and found[3] and not _COUNTER.sub("", found[3]):
            end = None if found[2] == "ALL" else SubnetPort(guid_of(found[1]), int(found[2]))
            if end:
                listing.subnet.node(end.guid, is_switch, description)
                listing.subnet.port(end)
                counts = {OLDER_NAMES.get(name, name): int(count) for name, count in _COUNTER.findall(found[3])}
                _add(listing, end, read_counters((zeros | counts if lists_errors else counts).get))
        elif found := _NODE.match(line):
            lists_errors, description = found[1] == "Errors", found[3]
            is_switch = lists_errors and bool(found[2])
        elif end and (found := _LINK.match(line)):
            sightings.append(LinkLine(number, end, found))
        elif found := _SUMMARY.match(line):
            listing.nodes_checked = int(found[1])
        elif found := _FAILURES.match(line):
            listing.failures = int(found[1])
        elif line.startswith(("GUID 0x", "Link info:")) or re.search(r"==\s+\d+( \(.*\))?\]", line):
            raise InputError(f"{source}, line {number}: not a whole line of ibqueryerrors output: {line[:60]!r}")
    add_links(listing.subnet, sightings, source)
    return listing


def _zeros(lines: list[str]) -> dict[str, int]:
    """A counter that is not listed is zero, unless the summary says that it was suppressed or has a threshold."""
    notes = " ".join(line for line in lines if "## Thresholds:" in line or "## Suppressed:" in line)
    hidden = set(re.findall(r"\w+", re.sub(r"\[\w+ = 0\]", "", notes)))
    return {name: 0 for name in (*ERRORS, *OTHER_ERRORS) if name not in hidden}


def _add(listing: ErrorListing, end: SubnetPort, reading: PortReading) -> None:
    """A port that is listed again was read again."""
    if (known := listing.readings.setdefault(end, reading)) is not reading:
        before, after = error_counts(known), error_counts(reading)
        known.absorb(reading)
        for name in (before.keys() & after.keys()) - reading.saturated:
            if after[name] >= before[name]:
                known.rises[name] = known.rises.get(name, 0) + after[name] - before[name]
