"""The saved output of InfiniBand's tools, and LLDP's neighbours, as readings for `inspect`."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.parsing.infiniband import Values
from collector.parsing.names import cleaned_label
from collector.parsing.saved_text import read_head, read_text
from collector.sources.common.readings import PortReading
from collector.sources.infiniband import ibdiagnet, ibqueryerrors
from collector.topology.formats import iblinkinfo, ibnetdiscover, lldp
from collector.topology.formats.ibdiagnet import databases_in
from collector.topology.names import natural_order
from collector.topology.subnet import Subnet, SubnetPort, name_nodes

log = logging.getLogger(__name__)

_LLDP_KEY = re.compile(r'"(?:lldp|lldpNeighbors|TABLE_nbor(?:_detail)?)"\s*:')
# Each of these formats has one. A fleet's thousands of other files are not searched any further.
_MARKS = (
    *(b"START_", b"#IB", b"Lid=", b"Errors for", b"Counters for", b"GUID 0x", b"Summary:", b"==("),
    *(b'"S-', b'"H-', b"' - '", b'"lldp', b'"TABLE_nbor'),
)


class SavedListing(NamedTuple):
    readings: list[PortReading]
    empty_ports: Sequence[PortReading] = ()  # which it shows to be down by leaving them out
    inner_devices: Sequence[str] = ()  # the parts of switches, to which no cable leads


def read_saved(path: Path) -> SavedListing | None:
    """None if the path holds no output of ibdiagnet2, ibnetdiscover, ibqueryerrors or iblinkinfo, and no LLDP JSON."""
    head, databases = read_head(path, _MARKS), databases_in(path) if path.is_dir() else []
    if len(databases) > 1:
        raise InputError(f"{path}: holds {len(databases)} runs of ibdiagnet; name one, or give them to analyze")
    if databases or ibdiagnet.recognises(head):
        run = ibdiagnet.read_run(databases[0] if databases else path, with_companions=bool(databases))
        return _named(run.subnet, run.readings, run.subnet.add_down_ports())
    if ibqueryerrors.recognises(head) or iblinkinfo.recognises(head):
        return _read_listings(_lines(path), str(path))
    if ibnetdiscover.recognises(head):
        return _read_discovery(_lines(path), str(path))
    if _is_lldp(head):
        heard = lldp.sole_neighbors(lldp.read(read_text(path), path))
        return SavedListing([_heard_at(each.near, each.far) for each in heard])
    return None


def is_undated_listing(path: Path) -> bool:
    try:
        head = read_head(path, _MARKS)
    except InputError:
        return False
    return any(is_it(head) for is_it in (iblinkinfo.recognises, ibnetdiscover.recognises, _is_lldp))


def _is_lldp(head: str) -> bool:
    return bool(_LLDP_KEY.search(head)) and lldp.recognises(head)


def _lines(path: Path) -> list[str]:
    return read_text(path).replace("\xa0", " ").split("\n")


def _heard_at(near: Endpoint, far: Endpoint) -> PortReading:
    device, port, *neighbor = map(cleaned_label, (*near, *far))
    return PortReading(port, device, {"oper_up": 1}, neighbor=Endpoint(*neighbor))


def _read_discovery(lines: list[str], source: str) -> SavedListing:
    subnet = ibnetdiscover.parse(lines, source)
    for cable in subnet.cables:
        state: Values = {"oper_up": 1} | ({"speed_gbps": cable.speed_gbps} if cable.speed_gbps else {})
        subnet.port(cable.a).state |= state
        subnet.port(cable.b).state |= state
    readings = {end: PortReading() for end, _ in subnet.ports()}
    # With --ports no node states its size. Otherwise each does, in a paragraph of its own.
    if len({bool(node.port_count) for node in subnet.nodes.values()}) > 1:
        log.warning("%s: is cut short or filtered, so a port that it lacks is not taken to be down", source)
        return _named(subnet, readings)
    return _named(subnet, readings, subnet.add_down_ports())


def _read_listings(lines: list[str], source: str) -> SavedListing:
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


def _named(subnet: Subnet, readings: Mapping[SubnetPort, PortReading], down: Sequence[SubnetPort] = ()) -> SavedListing:
    names, empty = name_nodes(subnet.nodes), {end: PortReading() for end in down if end not in readings}
    endpoints = subnet.endpoints(names)
    for node in subnet.nodes.values():
        node.port_count = node.port_count or len(node.ports)
    for end, reading in (*readings.items(), *empty.items()):
        port = subnet.port(end)
        reading.device, reading.port = endpoints[end]
        reading.values |= {"infiniband": 1, **port.state}
        reading.neighbor = endpoints[port.peer] if port.peer else None
        reading.module_serial = port.module_serial or None
        reading.aliases = tuple(name for name in subnet.other_names(end) if name != reading.port)
        reading.adapter_guid = end.guid if end.guid.startswith("0x") and end.guid != reading.device else ""
        if port.could_be:
            reading.warnings.append(f"the link runs below what both of its ends support: it could be {port.could_be}")
    return SavedListing(
        sorted(readings.values(), key=lambda reading: (natural_order(reading.device), natural_order(reading.port))),
        list(empty.values()),
        [names[guid].device for guid, node in subnet.nodes.items() if node.is_aggregation_node],
    )
