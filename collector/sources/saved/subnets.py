"""The saved output of InfiniBand's tools, as readings for `inspect`."""

import logging
from collections.abc import Mapping
from pathlib import Path

from collector.model.errors import InputError
from collector.parsing.saved_text import read_head, read_text
from collector.sources.common.readings import PortReading
from collector.sources.infiniband import ibdiagnet, ibqueryerrors
from collector.topology.formats import iblinkinfo
from collector.topology.formats.ibdiagnet import databases_in
from collector.topology.names import natural_order
from collector.topology.subnet import Subnet, SubnetPort

log = logging.getLogger(__name__)

# Each of these formats has one. A fleet's thousands of other files are not searched any further.
_MARKS = (b"START_", b"#IB", b"Lid=", b"Errors for", b"Counters for", b"GUID 0x", b"Summary:", b"==(")


def read_saved(path: Path) -> list[PortReading] | None:
    """None if the path holds no output of ibdiagnet2, ibqueryerrors or iblinkinfo."""
    head, databases = read_head(path, _MARKS), databases_in(path) if path.is_dir() else []
    if len(databases) > 1:
        raise InputError(f"{path}: holds {len(databases)} runs of ibdiagnet; name one, or give them to analyze")
    if databases or ibdiagnet.recognises(head):
        run = ibdiagnet.read_run(databases[0] if databases else path, with_companions=bool(databases))
        return _named(run.subnet, run.readings)
    if ibqueryerrors.recognises(head) or iblinkinfo.recognises(head):
        return _read_listings(read_text(path).replace("\xa0", " ").split("\n"), str(path))
    return None


def _read_listings(lines: list[str], source: str) -> list[PortReading]:
    """A terminal's log may hold the output of both tools."""
    errors, links = ibqueryerrors.parse(lines, source), iblinkinfo.parse(lines, source)
    if errors.failures:
        log.warning("%s: %d queries failed, so ports with errors may be missing", source, errors.failures)
    if not (errors.readings or links.nodes):
        log.warning("%s: ibqueryerrors listed no port, as it found none with errors", source)
    readings = {end: PortReading() for end, port in links.ports() if port.state} | errors.readings
    for end, port in errors.subnet.ports():
        node = errors.subnet.nodes[end.guid]
        links.node(end.guid, node.is_switch, node.description).ports.setdefault(end.number, port)
    return _named(links, readings)


def _named(subnet: Subnet, readings: Mapping[SubnetPort, PortReading]) -> list[PortReading]:
    endpoints = subnet.endpoints()
    for end, reading in readings.items():
        port = subnet.port(end)
        reading.device, reading.port = endpoints[end]
        reading.values |= {"infiniband": 1, **port.state}
        reading.neighbor = endpoints[port.peer] if port.peer else None
        reading.module_serial = port.module_serial or None
        if port.could_be:
            reading.warnings.append(f"the link runs below what both of its ends support: it could be {port.could_be}")
    return sorted(readings.values(), key=lambda reading: (natural_order(reading.device), natural_order(reading.port)))
