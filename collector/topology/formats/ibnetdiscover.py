"""The output of `ibnetdiscover`, plain or with `--ports`, and the file of that form that ibdiagnet writes."""

import re

from collector.model.errors import InputError
from collector.parsing.infiniband import link_rate
from collector.topology.subnet import Subnet, SubnetPort, guid_of

# A terminal log may have lost the tabs.
_NODE = re.compile(r'(Switch|Ca|Rt)\s*(\d{1,3})\s+"[A-Z?]-([0-9a-fA-F]+)"(?:\s*#\s*"(.*)")?')
# The number, then the cage label and the port's GUID.
_PORT = r"\[(\d{1,3})\](?:\[ext \d+\])?\s*+(?:\((\w+/[\w/]+|\d{1,3})\))?\s*+(?:\(([0-9a-fA-F]+)\))?"
_CABLE = re.compile(rf'{_PORT}\s*"([A-Z?])-([0-9a-fA-F]+)"{_PORT}(?:[^"]*"(.*)")?(.*)')
_SWITCH_GUIDS = re.compile(r"switchguid=0x([0-9a-fA-F]+)\(([0-9a-fA-F]+)\)")
_END = r"(SW|CA|RT)\s+\d+\s+(\d{1,3})\s+0x([0-9a-fA-F]+)"
_PORTS_CABLE = re.compile(rf"{_END}\s++(.{{0,40}}?)-\s+{_END}\s+\(\s*'(.{{0,200}}?)'\s+-\s+'(.*)'\s*\)")
_PORTS_UNUSED = re.compile(rf"{_END}\s[^'(]*'(.*)'")
_LOOKS_LIKE_DATA = re.compile(r'\[\d+\]|(Switch|Ca|Rt)\s*\d+\s+"|(SW|CA|RT)\s+\d+\s+\d+\s+0x')
_SIGNATURE = re.compile(rf'^[ \t]*((Switch|Ca|Rt)\s*\d+\s+"[A-Z?]-[0-9a-fA-F]|{_END})', re.MULTILINE)
_SPEED = re.compile(r"\b(\d{1,2})x\s?([A-Z]DR(?:10)?)\b")


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def parse(lines: list[str], source: str) -> Subnet:
    subnet, current, switch_port_guids = Subnet(), None, {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _NODE.match(line):
            current = guid_of(found[3])
            subnet.node(current, found[1] == "Switch", found[4]).port_count = int(found[2])
        elif current and (found := _CABLE.match(line)):
            subnet.node(peer := guid_of(found[5]), found[4] == "S", found[9])
            near, far = _end(subnet, current, *found.group(1, 2, 3)), _end(subnet, peer, *found.group(6, 7, 8))
            subnet.connect(near, far, _speed(found[10]), number)
        elif found := _SWITCH_GUIDS.match(line):
            switch_port_guids[guid_of(found[1])] = guid_of(found[2])
        elif found := _PORTS_CABLE.match(line):
            near, far = SubnetPort(guid_of(found[3]), int(found[2])), SubnetPort(guid_of(found[7]), int(found[6]))
            subnet.node(near.guid, found[1] == "SW", found[8])
            subnet.node(far.guid, found[5] == "SW", found[9])
            subnet.connect(near, far, _speed(found[4]), number)
        elif found := _PORTS_UNUSED.match(line):
            subnet.node(guid_of(found[3]), found[1] == "SW", found[4])
            subnet.unused += [SubnetPort(guid_of(found[3]), int(found[2]))] * (found[1] == "SW")
        elif _LOOKS_LIKE_DATA.match(line):
            raise InputError(f"{source}, line {number}: not a whole line of ibnetdiscover output: {line[:60]!r}")
    for end, port in subnet.ports():
        port.guid = switch_port_guids.get(end.guid, port.guid)
    return subnet


def _end(subnet: Subnet, guid: str, number: str, label: str | None, port_guid: str | None) -> SubnetPort:
    port = subnet.port(end := SubnetPort(guid, int(number)))
    port.label = label or port.label
    port.guid = guid_of(port_guid) if port_guid else port.guid
    return end


def _speed(remark: str) -> float | None:
    found = _SPEED.search(remark)
    return link_rate(int(found[1]), found[2]).get("speed_gbps") if found else None
