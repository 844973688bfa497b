"""Which device and port a series' labels mean, under the names that other sources give them."""

import re
from collections.abc import Sequence

from collector.model.catalogue import Role
from collector.model.samples import MAX_DEVICE_ALIASES, MAX_PORT_ALIASES, Endpoint
from collector.parsing.names import cleaned_label
from collector.sources.common.assembler import Assembler
from collector.sources.prometheus.device_names import DeviceNames, Labels
from collector.sources.prometheus.exporters import VIRTUAL, MetricFamily, MetricGroup, NodeLabels, fill
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.prometheus.stated import StatedSettings
from collector.topology.adapters import adapter_port
from collector.topology.names import assigned_guid
from collector.topology.subnet import NodeName, Subnet, SubnetPort, name_nodes

_IS_SWITCH = {"switch": True, "sw": True, "adapter": False, "ca": False}
# udev names a netdev and its RDMA device after one place on the bus: enp132s0np0 and rocep132s0.
_BY_BUS = re.compile(r"(?:en|roce|iw)((?:P[0-9]+)?(?:p[0-9]+s[0-9]+|[so][0-9]+)(?:f[0-9]+)?)(?:np[0-9]+)?")


class SeriesPlaces:
    def __init__(
        self, assembler: Assembler, settings: PrometheusSettings, names: DeviceNames, stated: StatedSettings
    ) -> None:
        self._assembler, self._settings, self._names, self._stated = assembler, settings, names, stated
        self._nodes: dict[str, NodeName | None] = {}  # by GUID; None for a part of a switch
        self._of_hosts: set[str] = set()  # GUIDs
        self._switch_names: set[str] = set()
        self._port_of_netdev: dict[tuple[str, str], str] = {}
        self._port_on_bus: dict[tuple[str, str], str] = {}
        self._adapters: dict[str, set[str]] = {}  # by host
        self._virtual: set[Endpoint] = set()
        self._placed: set[Endpoint] = set()
        self._aliases: dict[tuple[str, str], tuple[str, ...]] = {}  # by device and port; the device's under no port

    def key(self, group: MetricGroup, labels: Labels) -> tuple[object, ...]:
        """Equal for the series of one port."""
        return (id(group), *map(labels.get, self._names.labels), *map(labels.get, group.place_labels))

    def learn(self, ports: Sequence[tuple[MetricFamily, Sequence[Labels]]]) -> None:
        """Call it before `place`, with all new series, by `key`: a name is often in one, and the counters in others."""
        firsts = [(family.group, series[0]) for family, series in ports]
        self._names.learn(firsts)
        self._learn_nodes(firsts)
        virtual = []
        for family, series in ports:
            group, labels = family.group, series[0]
            if group.node or not (place := self._own_place(group, labels)):
                continue
            if _is_virtual(family, series):
                virtual.append(place)
            if group.adapter:
                self._adapters.setdefault(place.device, set()).add(place.port)
                if on_bus := _BY_BUS.fullmatch(place.port):
                    self._port_on_bus[place.device, on_bus[1]] = place.port
            if netdev := fill(group.netdev, labels):
                self._port_of_netdev.setdefault((place.device, netdev), place.port)
        self._virtual.update(virtual)
        for place in virtual:
            if place in self._placed and self._is_no_cable(place):
                self._assembler.withdraw(*place)
                self._stated.leave_out(place)

    def place(self, group: MetricGroup, labels: Labels) -> Endpoint | None:
        """The port is declared from now on."""
        if group.node:
            return self._node_place(group.node, labels)
        device, aliases = self._names.of_series(group, labels)
        if (own := self._own_place(group, labels)) is None or not own.port or group.is_of_pci:
            return own
        if self._is_no_cable(place := Endpoint(device, cleaned_label(self._port_name(own)))):
            return None
        self._placed.add(place)
        self._declare(device, labels, *aliases)
        if group.adapter:
            self._assembler.describe_device(device, role=Role.HOST)
        self._add_aliases(*place, own.port, cleaned_label(fill(group.netdev, labels)))
        if place != own and group.lists == "netdevs":
            self._stated.state(place, "netdev", own.port)
        if group.domain:
            self._assembler.describe_port(*place, domain=group.domain)
        return place

    def peer(self, group: MetricGroup, labels: Labels) -> Endpoint | None:
        end = self._endpoint(group.peer, labels) if group.peer else None
        return end and end._replace(device=self.peer_device(end.device, labels))

    def peer_device(self, spelling: str, labels: Labels) -> str:
        return self._names.of_peer(spelling, labels)

    def _port_name(self, own: Endpoint) -> str:
        """A netdev goes by its adapter's name, unless it was met first."""
        if named := self._settings.port_names.get(own.port):
            return named
        on_bus = _BY_BUS.fullmatch(own.port) if own not in self._placed else None
        return self._port_of_netdev.get(own) or (on_bus and self._port_on_bus.get((own.device, on_bus[1]))) or own.port

    def _is_no_cable(self, place: Endpoint) -> bool:
        """In a virtual machine, virtual functions are all the adapters that there are."""
        if place not in self._virtual:
            return False
        adapters = self._adapters.get(place.device, set())
        return place.port not in adapters or any(Endpoint(place.device, each) not in self._virtual for each in adapters)

    def _own_place(self, group: MetricGroup, labels: Labels) -> Endpoint | None:
        port = fill(group.port, labels)
        if group.adapter:
            adapter = fill(group.adapter, labels)
            port = adapter and port and adapter_port(adapter, port)
        device, port = self._names.of_series(group, labels)[0], cleaned_label(port)
        return Endpoint(device, port) if device and (port or not group.port) else None

    def _learn_nodes(self, series: Sequence[tuple[MetricGroup, Labels]]) -> None:
        new = Subnet()
        nodes = [(node, labels) for group, labels in series for node in (group.node, group.peer) if node]
        for node, labels in nodes:
            if (guid := _guid(node, labels)) and guid not in self._nodes:
                is_switch = _IS_SWITCH.get(fill(node.kind, labels).lower())
                new.node(guid, bool(is_switch), fill(node.description, labels))
                if number := _port_number(node, labels):
                    new.port(SubnetPort(guid, number))
                if is_switch is False:
                    self._of_hosts.add(guid)
        self._name_nodes(new)
        for node, labels in nodes:
            if named := self._nodes.get(_guid(node, labels)):
                self._names.note(named.device, labels)

    def _node_place(self, node: NodeLabels, labels: Labels) -> Endpoint | None:
        guid, end = _guid(node, labels), self._endpoint(node, labels)
        if end is None or (named := self._nodes[guid]) is None:
            return None
        place = Endpoint(self._names.name(end.device, labels), end.port)
        self._declare(place.device, labels, *[end.device] * ("@" not in place.device), guid)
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

    def _declare(self, device: str, labels: Labels, *aliases: str) -> None:
        self._add_aliases(device, "", *aliases)
        if not self._settings.fabric and (fabric := self._names.fabric(labels)):
            self._assembler.describe_device(device, fabric=fabric)

    def _add_aliases(self, device: str, port: str, *names: str) -> None:
        known = self._aliases.get((device, port), ())
        if new := [name for name in dict.fromkeys(names) if name and name != (port or device) and name not in known]:
            most = MAX_PORT_ALIASES if port else MAX_DEVICE_ALIASES
            aliases = self._aliases[device, port] = (*known, *new)[-most:]
            if port:
                self._assembler.describe_port(device, port, aliases=aliases)
            else:
                self._assembler.describe_device(device, aliases=aliases)


def _is_virtual(family: MetricFamily, series: Sequence[Labels]) -> bool:
    meanings = (
        (each.rule, labels) for labels in series for each in family.meanings.get(labels.get("__name__", ""), ())
    )
    return any(rule.name == VIRTUAL and rule.selects(labels) for rule, labels in meanings)


def _guid(node: NodeLabels, labels: Labels) -> str:
    return assigned_guid(fill(node.guid, labels))


def _port_number(node: NodeLabels, labels: Labels) -> int:
    """0 for none. A switch's port 0 has no cable, and 255 is the sum of all."""
    text = fill(node.port, labels)
    return int(text) if re.fullmatch("[0-9]{1,3}", text) and int(text) < 255 else 0
