"""The output of `iblinkinfo`, plain or with `--line`. It knows an adapter by the GUID of its port."""

import logging
import re
from collections import defaultdict
from typing import NamedTuple

from collector.model.errors import InputError
from collector.parsing.infiniband import link_rate, physical_state, port_state
from collector.topology.subnet import Subnet, SubnetPort, guid_of

log = logging.getLogger(__name__)

_GUID = r"0x[0-9a-fA-F]{1,16}"
# ibdiagnet's copy gives a switch's port its cage label, such as 1/2/1 or sw2p1, in place of its number.
_PORT_NAME = r"(?:\d{1,3}(?:/\d{1,3}){0,3}|[a-z]{1,4}\d{1,3}(?:[a-z]{1,2}\d{1,3}){0,3})"
# From the port's own LID on. `ibqueryerrors -r` prints the same.
LINK = (
    rf"(?P<lid>\d{{1,5}})\s+(?P<number>{_PORT_NAME})\[[\s\d]{{0,4}}\]\s*==\(\s*+"
    r"(?:(?P<lanes>\d{1,2})X\s+(?P<speed>[^/]{1,40}?)\s+)?(?P<state>[A-Za-z]+)/\s*(?P<physical>[A-Za-z]+)\)"
    r"[^=]{0,80}==>\s*+"
    # The far end of a link that is up may give no answer.
    r'(?:"Port not available"|'
    rf"(?:(?:(?P<peer_guid>{_GUID})\s+)?(?P<peer_lid>\d{{1,5}})\s+(?P<peer_number>{_PORT_NAME}))?\[[\s\d]{{0,4}}\]\s*"
    r'"(?P<peer_description>.*)"\s*\((?P<remark>[^"]*)\))'
)
_PORT = re.compile(rf'(?:(?P<guid>{_GUID})\s+(?:"(?P<description>.{{0,200}}?)"\s+)?)?{LINK}')
_SWITCH = re.compile(rf"Switch:?\s+({_GUID})\s*(.*):")
_ADAPTER = re.compile(r"(?:CA|Router|RT):\s*(.*):")
_SIGNATURE = re.compile(
    rf'^[ \t]*({_GUID}\s+(".{{0,200}}"\s+)?)?\d+\s+{_PORT_NAME}\[[\s\d]{{0,4}}\]\s*==\(', re.MULTILINE
)
_NO_LID = (0, 65535)


class LinkLine(NamedTuple):
    line: int
    end: SubnetPort
    link: re.Match[str]


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def parse(lines: list[str], source: str) -> Subnet:
    subnet, sightings = Subnet(), []
    switch, adapter = "", ""
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _PORT.match(line):
            if found["guid"]:
                subnet.node(guid := guid_of(found["guid"]), False, found["description"] or adapter)
            elif not (guid := switch):
                raise InputError(f"{source}, line {number}: the line that names this port's switch is missing")
            sightings.append(LinkLine(number, _end(subnet, guid, found["number"]), found))
        elif found := _SWITCH.fullmatch(line):
            switch, adapter = guid_of(found[1]), ""
            subnet.node(switch, True, found[2])
        elif found := _ADAPTER.fullmatch(line):
            switch, adapter = "", found[1]
        elif ("==(" in line or ")==>" in line) and not line.startswith("Link info"):
            raise InputError(f"{source}, line {number}: not a whole line of iblinkinfo output: {line[:60]!r}")
    add_links(subnet, sightings, source)
    return subnet


def add_links(subnet: Subnet, sightings: list[LinkLine], source: str) -> None:
    for _, end, link in sightings:
        port = subnet.port(end)
        port.lid = int(link["lid"])
        port.state = port_state(link["state"]) | physical_state(link["physical"])
        if link["lanes"]:
            port.state |= link_rate(int(link["lanes"]), link["speed"].split()[0])
        port.could_be = " and ".join(filter(None, map(str.strip, (link["remark"] or "").split("Could be")[1:])))
    holders: dict[int | str, set[str]] = defaultdict(set)
    for end, port in subnet.ports():
        holders[subnet.nodes[end.guid].description if port.lid in _NO_LID else port.lid].add(end.guid)
    for line, end, link in sightings:
        if not link["peer_number"]:
            continue
        if guid := _peer_guid(link, holders):
            subnet.node(guid, False, link["peer_description"])
            speed = subnet.port(end).state.get("speed_gbps")
            subnet.connect(end, _end(subnet, guid, link["peer_number"]), speed, line)
        else:
            log.warning("%s, line %d: left out, as its far end has no LID; use iblinkinfo --line", source, line)
    for node in subnet.nodes.values():
        node.is_switch |= len(node.ports) > 1  # each port of an adapter has a GUID of its own
    subnet.guess_switches()


def _end(subnet: Subnet, guid: str, name: str) -> SubnetPort:
    """A label does not tell the port's number, so one past any real port's stands in for it."""
    if name.isdecimal():
        return SubnetPort(guid, int(name))
    end = SubnetPort(guid, int.from_bytes(name.encode()))
    subnet.port(end).label = name
    return end


def _peer_guid(link: re.Match[str], holders: dict[int | str, set[str]]) -> str | None:
    """A far end that the text does not list is known by its LID."""
    if link["peer_guid"]:
        return guid_of(link["peer_guid"])
    lid = int(link["peer_lid"])
    guids = holders.get(" ".join(link["peer_description"].split()) if lid in _NO_LID else lid, set())
    if len(guids) == 1:
        return next(iter(guids))
    return None if guids or lid in _NO_LID else f"lid {lid}"
