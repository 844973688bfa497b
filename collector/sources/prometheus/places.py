"""Which device and port a series' labels mean, under the names that other sources give them."""

import re
from collections.abc import Iterable, Mapping

from collector.model.catalogue import Role
from collector.model.samples import MAX_DEVICE_ALIASES, MAX_PORT_ALIASES, Declaration, Endpoint
from collector.parsing.names import cleaned_label
from collector.sources.common.assembler import Assembler
from collector.sources.prometheus.exporters import MetricGroup, NodeLabels, fill
from collector.sources.prometheus.settings import PrometheusSettings
from collector.topology.adapters import adapter_port
from collector.topology.identity import Identities
from collector.topology.names import assigned_guid
from collector.topology.subnet import NodeName, Subnet, SubnetPort, name_nodes

Labels = Mapping[str, str]
_WITH_PORT = re.compile(r"\[(.*)\](?::[0-9]{1,5})?|([^:]*):[0-9]{1,5}")
_IS_SWITCH = {"switch": True, "sw": True, "adapter": False, "ca": False}


class SeriesPlaces:
    def __init__(self, assembler: Assembler, settings: PrometheusSettings) -> None:
        self._assembler, self._settings = assembler, settings
        self._device_label = (f"{{{settings.device_label}}}",) if settings.device_label else ()
        self._identities, self._spellings = Identities(), dict[str, str]()
        self._nodes: dict[str, NodeName | None] = {}  # by GUID; None for a part of a switch
        self._of_hosts: set[str] = set()  # GUIDs
        self._switch_names: set[str] = set()
        self._port_of_netdev: dict[tuple[str, str], str] = {}
        self._aliases: dict[tuple[str, str], tuple[str, ...]] = {}  # by device and port; the device's under no port

    def key(self, group: MetricGroup, labels: Labels) -> tuple[object, ...]:
        """Equal for the series of one port."""
        return (id(group), labels.get(self._settings.device_label or ""), *map(labels.get, group.place_labels))

    def learn(self, series: Iterable[tuple[MetricGroup, Labels]]) -> None:
        """Call it before `place`, with all new series: a name is often in one series, and the counters in others."""
        new = Subnet()
        for group, labels in series:
            for node in filter(None, (group.node, group.peer)):
                if (guid := _guid(node, labels)) and guid not in self._nodes:
                    is_switch = _IS_SWITCH.get(fill(node.kind, labels).lower())
                    new.node(guid, bool(is_switch), fill(node.description, labels))
                    if number := _port_number(node, labels):
                        new.port(SubnetPort(guid, number))
                    if is_switch is False:
                        self._of_hosts.add(guid)
            if (netdev := fill(group.netdev, labels)) and (place := self._own_place(group, labels)):
                self._port_of_netdev.setdefault((place.device, netdev), place.port)
        self._name_nodes(new)

    def place(self, group: MetricGroup, labels: Labels) -> Endpoint | None:
        """The port is declared from now on."""
        if group.node:
            return self._node_place(group.node, labels)
        if (own := self._own_place(group, labels)) is None or not own.port or group.is_of_pci:
            return own
        if group.adapter:
            self._assembler.describe_device(own.device, role=Role.HOST)
        port = self._settings.port_names.get(own.port) or self._port_of_netdev.get(own, own.port)
        place = Endpoint(own.device, cleaned_label(port))
        self._add_aliases(*place, own.port, cleaned_label(fill(group.netdev, labels)))
        if group.domain:
            self._assembler.describe_port(*place, domain=group.domain)
        return place

    def peer(self, group: MetricGroup, labels: Labels) -> Endpoint | None:
        return self._endpoint(group.peer, labels) if group.peer else None

    def _own_place(self, group: MetricGroup, labels: Labels) -> Endpoint | None:
        device, port = fill(self._device_label + group.device, labels), fill(group.port, labels)
        if found := _WITH_PORT.fullmatch(device):
            device = found[1] or found[2] or ""
        if group.adapter:
            adapter = fill(group.adapter, labels)
            port = adapter and port and adapter_port(adapter, port)
        device, port = cleaned_label(device), cleaned_label(port)
        return Endpoint(self._device(device), port) if device and (port or not group.port) else None

    def _node_place(self, node: NodeLabels, labels: Labels) -> Endpoint | None:
        guid, end = _guid(node, labels), self._endpoint(node, labels)
        if end is None or (named := self._nodes[guid]) is None:
            return None
        place = Endpoint(self._device(end.device), end.port)
        self._add_aliases(place.device, "", guid)
        if named.adapter:
            self._add_aliases(*place, f"{guid}/{_port_number(node, labels)}")
        if named.adapter or guid in self._of_hosts:
            self._assembler.describe_device(place.device, role=Role.HOST)
        return place

    def _endpoint(self, node: NodeLabels, labels: Labels) -> Endpoint | None:
        named, number = self._nodes.get(_guid(node, labels)), _port_number(node, labels)
        return named.endpoint(number) if named and number else None

    def _name_nodes(self, new: Subnet) -> None:
        """A node keeps its first name. An adapter may take over that of the one it replaced, but a switch may not."""
        new.guess_switches()
        for guid, (device, adapter) in name_nodes(new.nodes).items():
            node = new.nodes[guid]
            if node.is_switch:
                device = guid if device.lower() in self._switch_names else device
                self._switch_names.add(device.lower())
            self._nodes[guid] = None if node.is_aggregation_node else NodeName(device, adapter)

    def _device(self, spelling: str) -> str:
        """One exporter may give a host's short name, and another its full one."""
        if spelling not in self._spellings:
            name = self._spellings[spelling] = self._identities.settle(Declaration(spelling, (), ())).device
            self._add_aliases(name, "", spelling)
        return self._spellings[spelling]

    def _add_aliases(self, device: str, port: str, *names: str) -> None:
        known = self._aliases.get((device, port), ())
        if new := [name for name in dict.fromkeys(names) if name and name != (port or device) and name not in known]:
            most = MAX_PORT_ALIASES if port else MAX_DEVICE_ALIASES
            aliases = self._aliases[device, port] = (*known, *new)[-most:]
            if port:
                self._assembler.describe_port(device, port, aliases=aliases)
            else:
                self._assembler.describe_device(device, aliases=aliases)


def _guid(node: NodeLabels, labels: Labels) -> str:
    return assigned_guid(fill(node.guid, labels))


def _port_number(node: NodeLabels, labels: Labels) -> int:
    """0 for none. A switch's port 0 has no cable, and 255 is the sum of all."""
    text = fill(node.port, labels)
    return int(text) if re.fullmatch("[0-9]{1,3}", text) and int(text) < 255 else 0
