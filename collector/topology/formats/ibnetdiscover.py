"""The output of `ibnetdiscover`, plain or with `--ports`. Nodes are told apart by GUID, never by description."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.cabling import Cabling

_NODE = re.compile(r'(Switch|Ca|Rt)\s+(\d{1,3})\s+"[A-Z?]-([0-9a-fA-F]+)"(?:\s*#\s*"(.*)")?')
_PORT = r"\[(\d{1,3})\](?:\[ext \d+\])?\s*+(?:\([0-9a-fA-F]+\))?"
_CABLE = re.compile(rf'{_PORT}\s*"([A-Z?])-([0-9a-fA-F]+)"{_PORT}(?:[^"]*"(.*)")?(.*)')
_END = r"(SW|CA|RT)\s+\d+\s+(\d{1,3})\s+0x([0-9a-fA-F]+)"
_PORTS_CABLE = re.compile(rf"{_END}\s++(.{{0,40}}?)-\s+{_END}\s+\(\s*'(.{{0,200}}?)'\s+-\s+'(.*)'\s*\)")
_PORTS_UNUSED = re.compile(rf"{_END}\s[^'(]*'(.*)'")
_LOOKS_LIKE_DATA = re.compile(r'\[\d+\]|(Switch|Ca|Rt)\s+\d+\s+"|(SW|CA|RT)\s+\d+\s+\d+\s+0x')
_SIGNATURE = re.compile(rf'^[ \t]*((Switch|Ca|Rt)\s+\d+\s+"[A-Z?]-[0-9a-fA-F]|{_END})', re.MULTILINE)
_SPEED = re.compile(r"\b(\d{1,2})x\s?([A-Z]DR(?:10)?)\b")
# The nominal rates by which links are sold and that sysfs reports: 4x NDR is 400 Gb/s.
_LANE_GBPS = {"SDR": 2.5, "DDR": 5, "QDR": 10, "FDR10": 10, "FDR": 14, "EDR": 25, "HDR": 50, "NDR": 100, "XDR": 200}
_ADAPTER = re.compile(r"([\w.-]+) +([A-Za-z][\w.-]*\d\w*)")
# The chips of a director switch share its name, and differ in their module: /L05 is a leaf, /S02 a spine.
_MANAGED_SWITCH = re.compile(r"MF\d;([^:]+):[^/]*(/[LS]\d+(?:/U[2-9])?)?.*")
_NOT_A_HOST = re.compile(r"localhost(\..*)?|ubuntu|debian|MT\d+|Mellanox|NVIDIA", re.IGNORECASE)


class _End(NamedTuple):
    node: str
    port: int


@dataclass(slots=True)
class _Node:
    is_switch: bool
    description: str = ""
    has_several_ports: bool = False
    ports: set[int] = field(default_factory=set)


@dataclass(slots=True)
class _Subnet:
    nodes: dict[str, _Node] = field(default_factory=dict)
    cables: list[tuple[int, _End, _End, float | None]] = field(default_factory=list)

    def node(self, guid: str, is_switch: bool, description: str | None) -> str:
        key = f"0x{guid.lower():0>16}"
        node = self.nodes.setdefault(key, _Node(is_switch))
        node.description = node.description or " ".join((description or "").split())
        return key

    def cable(self, line: int, a: _End, b: _End, remark: str) -> None:
        speed = _SPEED.search(remark)
        gbps = int(speed[1]) * float(_LANE_GBPS[speed[2]]) if speed and speed[2] in _LANE_GBPS else None
        self.cables.append((line, a, b, gbps))
        for end in (a, b):
            self.nodes[end.node].ports.add(end.port)


def recognises(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def read(lines: list[str], cabling: Cabling) -> None:
    subnet = _parse(lines, cabling.source)
    names = _names(subnet.nodes)
    several = {names[guid] for guid, node in subnet.nodes.items() if node.has_several_ports or node.ports - {1}}
    where = cabling.source
    try:
        for guid, node in subnet.nodes.items():
            # An aggregation node sits inside a switch of any tier, and must not make a leaf of it.
            is_inside = "aggregation node" in node.description.lower()
            role = None if node.is_switch or is_inside else Role.HOST
            cabling.hint(names[guid][0], role, forwards=node.is_switch, on_a_tier=not is_inside)
        for line, a, b, speed_gbps in subnet.cables:
            where = f"{cabling.source}, line {line}"
            cabling.add_cable(_endpoint(a, names, several), _endpoint(b, names, several), speed_gbps)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _parse(lines: list[str], source: str) -> _Subnet:
    subnet, current = _Subnet(), None
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _NODE.match(line):
            current = subnet.node(found[3], found[1] == "Switch", found[4])
            subnet.nodes[current].has_several_ports = int(found[2]) > 1
        elif current and (found := _CABLE.match(line)):
            peer = subnet.node(found[3], found[2] == "S", found[5])
            subnet.cable(number, _End(current, int(found[1])), _End(peer, int(found[4])), found[6])
        elif found := _PORTS_CABLE.match(line):
            near = _End(subnet.node(found[3], found[1] == "SW", found[8]), int(found[2]))
            far = _End(subnet.node(found[7], found[5] == "SW", found[9]), int(found[6]))
            subnet.cable(number, near, far, found[4])
        elif found := _PORTS_UNUSED.match(line):
            subnet.node(found[3], found[1] == "SW", found[4])
        elif _LOOKS_LIKE_DATA.match(line):
            raise InputError(f"{source}, line {number}: not a whole line of ibnetdiscover output: {line[:60]!r}")
    return subnet


def _names(nodes: dict[str, _Node]) -> dict[str, tuple[str, str]]:
    """The device and adapter of each GUID. Where the description does not name one alone, the GUID is the device."""
    claims = {guid: _claim(node) for guid, node in nodes.items()}
    # `--ports` gives each port of an adapter its own GUID, so one name on different port numbers is no clash.
    uses = Counter(
        (claim[0].lower(), claim[1], port)
        for guid, claim in claims.items()
        if claim
        for port in ((0,) if nodes[guid].is_switch else nodes[guid].ports)
    )
    shared = {name for (name, _, _), count in uses.items() if count > 1}
    return {guid: claim if claim and claim[0].lower() not in shared else (guid, "") for guid, claim in claims.items()}


def _claim(node: _Node) -> tuple[str, str] | None:
    description = node.description
    if node.is_switch:
        managed = _MANAGED_SWITCH.fullmatch(description)
        name, adapter = (managed[1] + (managed[2] or "") if managed else description), ""
    elif parts := _ADAPTER.fullmatch(description):
        name, adapter = parts[1], parts[2]
    else:
        name, adapter = ("" if " " in description else description), ""
    is_default = _NOT_A_HOST.fullmatch(name) or "Mellanox Technologies" in name
    return (name, adapter) if name and not is_default else None


def _endpoint(end: _End, names: dict[str, tuple[str, str]], with_several_ports: set[tuple[str, str]]) -> Endpoint:
    """An adapter's ports are named as the host agent names them."""
    device, adapter = names[end.node]
    if not adapter:
        return Endpoint(device, str(end.port))
    return Endpoint(device, f"{adapter}/{end.port}" if (device, adapter) in with_several_ports else adapter)
