"""An InfiniBand subnet as its tools list it, and the names under which its nodes and ports are shown.

Nodes are told apart by GUID, never by description. A host's adapters are the ports of one device.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint, Make
from collector.parsing.infiniband import Values
from collector.parsing.names import cleaned_label
from collector.topology.adapters import adapter_port
from collector.topology.cabling import Cabling

_ADAPTER = re.compile(r"([\w.-]+) +([A-Za-z][\w.-]*\d\w*)")
# The chips of a director switch share its name, and differ in their module: /L05 is a leaf, /S02 a spine.
_MANAGED_SWITCH = re.compile(r"MF\d;([^:]+):[^/]*(/[LS]\d+(?:/U[2-9])?)?.*")
_NOT_A_HOST = re.compile(r"localhost(\..*)?|ubuntu|debian|MT\d+|Mellanox|NVIDIA", re.IGNORECASE)
_MAKERS_DEFAULT = re.compile(r"(Mellanox|Nvidia) Technologies", re.IGNORECASE)
_SWITCH = re.compile(r"MF\d;|Quantum|SwitchIB|SwitchX|Infiniscale", re.IGNORECASE)
_HIGHEST_PORT = 255
_MOST_ADAPTER_PORTS = 4
_QUANTUM_2_PORTS = (64, 65)


class SubnetPort(NamedTuple):
    guid: str
    number: int


@dataclass(slots=True)
class NodePort:
    label: str = ""  # of its cage, on a switch
    guid: str = ""  # where it differs from the node's
    lid: int = 0
    peer: SubnetPort | None = None
    module_serial: str = ""
    module_make: Make = field(default_factory=Make)
    state: Values = field(default_factory=dict)
    could_be: str = ""  # the width or speed that both ends support, if the link has less


@dataclass(slots=True)
class SubnetNode:
    is_switch: bool = False
    description: str = ""
    port_count: int = 0
    ports: dict[int, NodePort] = field(default_factory=dict)

    @property
    def is_aggregation_node(self) -> bool:
        """The part of a switch that does collective operations. Its link is no cable."""
        return "aggregation node" in self.description.lower()


class SubnetCable(NamedTuple):
    line: int
    a: SubnetPort
    b: SubnetPort
    speed_gbps: float | None


class NodeName(NamedTuple):
    device: str
    adapter: str = ""

    def endpoint(self, number: int, label: str = "") -> Endpoint:
        return Endpoint(self.device, adapter_port(self.adapter, number) if self.adapter else label or str(number))


@dataclass(slots=True)
class Subnet:
    nodes: dict[str, SubnetNode] = field(default_factory=dict)
    cables: list[SubnetCable] = field(default_factory=list)
    unused: list[SubnetPort] = field(default_factory=list)  # listed with no link, and not among `ports`

    def node(self, guid: str, is_switch: bool = False, description: str | None = None) -> SubnetNode:
        if (node := self.nodes.get(guid)) is None:
            node = self.nodes[guid] = SubnetNode()
        node.is_switch |= is_switch
        if description and not node.description:
            node.description = cleaned_label(" ".join(description.split()))
        return node

    def port(self, end: SubnetPort) -> NodePort:
        ports = self.node(end.guid).ports
        if (port := ports.get(end.number)) is None:
            port = ports[end.number] = NodePort()
        return port

    def ports(self) -> Iterator[tuple[SubnetPort, NodePort]]:
        for guid, node in self.nodes.items():
            for number, port in node.ports.items():
                yield SubnetPort(guid, number), port

    def connect(self, a: SubnetPort, b: SubnetPort, speed_gbps: float | None = None, line: int = 0) -> None:
        self.port(a).peer, self.port(b).peer = b, a
        self.cables.append(SubnetCable(line, a, b, speed_gbps))

    def guess_switches(self) -> None:
        """For a listing that does not say which nodes are switches."""
        for node in self.nodes.values():
            node.is_switch |= max(node.ports, default=0) > _MOST_ADAPTER_PORTS or bool(_SWITCH.match(node.description))

    def endpoints(self, names: Mapping[str, NodeName] | None = None) -> dict[SubnetPort, Endpoint]:
        names = names or name_nodes(self.nodes)
        return {end: names[end.guid].endpoint(end.number, self.label(end)) for end, _ in self.ports()}

    def label(self, end: SubnetPort) -> str:
        """An adapter's label is its place on the PCI bus, which names no cage."""
        node = self.nodes[end.guid]
        return node.ports[end.number].label if node.is_switch else ""

    def other_names(self, end: SubnetPort) -> list[str]:
        """By which a plan may know the port."""
        node, label = self.nodes[end.guid], self.label(end)
        if not node.is_switch:
            return [
                f"{guid}/{end.number}" for guid in dict.fromkeys((end.guid, node.ports[end.number].guid or end.guid))
            ]
        if not label and node.port_count in _QUANTUM_2_PORTS:
            # Each of this switch's 32 cages holds two ports.
            label = f"1/{(end.number + 1) // 2}/{2 - end.number % 2}"
        # A P2P sheet leaves out the chip.
        in_cage = label.removeprefix("1/") if label.count("/") == 2 else ""
        number = str(end.number) if end.number <= _HIGHEST_PORT else ""
        return list(filter(None, dict.fromkeys((number, label, in_cage))))

    def add_down_ports(self) -> list[SubnetPort]:
        """For a listing of the whole subnet that has only the ports that are up."""
        sizes = {guid: min(node.port_count, _HIGHEST_PORT) for guid, node in self.nodes.items() if node.is_switch}
        ends = [*self.unused, *(SubnetPort(guid, at + 1) for guid, size in sizes.items() for at in range(size))]
        down = [end for end in dict.fromkeys(ends) if not ((port := self.port(end)).state or port.peer)]
        for end in down:
            self.port(end).state = {"oper_up": 0}
        return down

    def add_to(self, cabling: Cabling) -> None:
        names = name_nodes(self.nodes)
        endpoints, where = self.endpoints(names), cabling.source
        try:
            for guid, node in self.nodes.items():
                # An aggregation node sits inside a switch of any tier, and must not make a leaf of it.
                is_inside, device = node.is_aggregation_node, names[guid].device
                role = None if node.is_switch or is_inside else Role.HOST
                cabling.hint(device, role, forwards=node.is_switch, on_a_tier=not is_inside)
                if guid.startswith("0x") and guid != device:
                    cabling.add_alias(device, guid)
            for end, _ in self.ports():
                if self.label(end) and end.number <= _HIGHEST_PORT:
                    cabling.add_port_alias(endpoints[end], str(end.number))
            for line, a, b, speed_gbps in self.cables:
                where = f"{cabling.source}, line {line}"
                cabling.add_cable(endpoints[a], endpoints[b], speed_gbps, discovered=True)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


def guid_of(digits: str) -> str:
    return f"0x{int(digits, 16):016x}"


def name_from_description(description: str, is_switch: bool) -> tuple[str, str] | None:
    """The device and its adapter. None for a factory default, which names nothing."""
    if is_switch:
        managed = _MANAGED_SWITCH.fullmatch(description)
        name, adapter = (managed[1] + (managed[2] or "") if managed else description), ""
    elif parts := _ADAPTER.fullmatch(description):
        name, adapter = parts[1], parts[2]
    else:
        name, adapter = ("" if " " in description else description), ""
    is_default = _NOT_A_HOST.fullmatch(name) or _MAKERS_DEFAULT.search(name)
    return (name, adapter) if name and not is_default else None


def name_nodes(nodes: Mapping[str, SubnetNode]) -> dict[str, NodeName]:
    """Where the description does not name one node alone, the GUID is the device."""
    claims = {
        guid: claim
        for guid, node in nodes.items()
        if (claim := name_from_description(node.description, node.is_switch))
    }
    # Some listings give each port of an adapter its own GUID, so one name on different port numbers is no clash.
    uses = Counter(
        (name.lower(), adapter, number)
        for guid, (name, adapter) in claims.items()
        for number in ((0,) if nodes[guid].is_switch else nodes[guid].ports)
    )
    shared = {name for (name, _, _), count in uses.items() if count > 1}
    names = {guid: NodeName(guid) for guid in nodes}
    for guid, claim in claims.items():
        if claim[0].lower() not in shared:
            names[guid] = NodeName(*claim)
    return names
