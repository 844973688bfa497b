"""Merges what several files say into one topology, with each device and cable once."""

import logging
import re
import sys
from array import array
from dataclasses import dataclass, field, replace
from typing import TypeVar

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.parsing.names import checked_name
from collector.topology.graph import Device, Link, Topology
from collector.topology.names import device_key, port_key, same_device
from collector.topology.rails import infer_rails
from collector.topology.roles import infer_roles, role_from_names

log = logging.getLogger(__name__)

MAX_CABLES = 2_000_000
# Names that only switch operating systems give to ports.
_SWITCH_PORT = re.compile(r"swp\d|ethernet-?\d|(e|et|eth)\d+[/-]\d|(et|xe|ge)-\d|.*(gige|gigabitethernet|\dge)\d")
_Fact = TypeVar("_Fact")


@dataclass(slots=True)
class _CabledDevice:
    name: str
    full_name: str  # the longest spelling met
    role: Role | None = None
    likely_role: Role | None = None
    rack: str | None = None
    height: float | None = None
    labels: dict[str, str] = field(default_factory=dict)  # by port key
    forwards: bool = False
    on_a_tier: bool = True
    cables: dict[str, int] = field(default_factory=dict)  # by port key
    aliases: dict[str, None] = field(default_factory=dict)
    port_aliases: dict[str, tuple[str, str]] = field(default_factory=dict)  # by port key: the port's name and key


class PortOnTwoCablesError(InputError):
    pass


class Cabling:
    """Names keep their first spelling. An InputError from here lacks its file and line, which the reader adds."""

    def __init__(self) -> None:
        self.source, self.line = "", 0  # what is being read; the line is 0 where its reader does not say
        self._by_spelling: dict[str, _CabledDevice] = {}
        self._by_key: dict[str, list[_CabledDevice]] = {}
        self._ports: dict[str, tuple[str, str]] = {}
        self._links: list[Link] = []
        self._sources: list[str] = []
        self._lines = array("I")
        self._at_two_heights: dict[str, None] = {}

    def add_device(
        self, name: str, role: Role | None = None, rack: str | None = None, height: float | None = None
    ) -> None:
        node = self._node(name)
        node.role = _agreed(node.role, role, "role", node.name)
        node.rack = _agreed(node.rack, rack, "rack", node.name)
        if height is not None and height != node.height:
            if node.height is not None:  # a sheet may give each line card of a chassis its own
                self._at_two_heights[node.name] = None
            node.height = height if node.height is None else min(node.height, height)

    def add_label(self, end: Endpoint, label: str) -> None:
        """The first one stands."""
        self._node(end.device).labels.setdefault(self._port_of(end)[1], label)

    def hint(self, name: str, role: Role | None = None, forwards: bool = False, on_a_tier: bool = True) -> None:
        """What a format implies about a device. A role that a file states wins over it."""
        node = self._node(name)
        node.likely_role = node.likely_role or role
        node.forwards |= forwards
        node.on_a_tier &= on_a_tier

    def add_alias(self, name: str, alias: str) -> None:
        self._node(name).aliases[alias] = None

    def add_port_alias(self, end: Endpoint, alias: str) -> None:
        """A port's number beside its cage label. Whichever a file used first stays its name."""
        node, name, other = self._node(end.device), self._port(end.port), self._port(alias)
        if name[1] not in node.port_aliases:
            if other[1] in node.cables:
                name, other = other, name
            node.port_aliases[other[1]] = name

    def knows(self, name: str) -> bool:
        return any(same_device(node.full_name, name) for node in self._by_key.get(device_key(name), ()))

    def is_cabled(self, end: Endpoint) -> bool:
        return self._port_of(end)[1] in self._node(end.device).cables

    def fits(self, a: Endpoint, b: Endpoint) -> bool:
        """Whether this cable is known already, or both of its ports are free."""
        one, other = (self._node(end.device).cables.get(self._port_of(end)[1]) for end in (a, b))
        return one == other

    def add_cable(
        self,
        a: Endpoint,
        b: Endpoint,
        speed_gbps: float | None = None,
        domain: Domain | None = None,
        length_m: float | None = None,
        discovered: bool = False,
    ) -> None:
        node_a, node_b = self._node(a.device), self._node(b.device)
        (port_a, key_a), (port_b, key_b) = self._port_of(a), self._port_of(b)
        if node_a is node_b and key_a == key_b:
            raise InputError(f"{a} is cabled to itself")
        at_a, at_b = node_a.cables.get(key_a), node_b.cables.get(key_b)
        if at_a != at_b:
            end, peer, index = (a, b, at_a) if at_a is not None else (b, a, at_b or 0)
            link, line = self._links[index], self._lines[index]
            where = self._sources[index] + (f", line {line}" if line else "")
            raise PortOnTwoCablesError(f"{end} is on two cables: to {peer} here, and {link.a} to {link.b} in {where}")
        if at_a is not None:
            # A planned speed outranks one that was discovered. Otherwise the first figure stands.
            link = self._links[at_a]
            if speed_gbps and (not link.speed_gbps or (link.discovered and not discovered)):
                link = replace(link, speed_gbps=speed_gbps, discovered=discovered)
            self._links[at_a] = replace(
                link,
                domain=link.domain or domain,
                length_m=length_m if link.length_m is None else link.length_m,
            )
            return
        if len(self._links) >= MAX_CABLES:
            raise InputError(f"past the limit of {MAX_CABLES:,} cables")
        node_a.cables[key_a] = node_b.cables[key_b] = len(self._links)
        ends = Endpoint(node_a.name, port_a), Endpoint(node_b.name, port_b)
        self._links.append(Link(*ends, speed_gbps, domain, length_m, discovered and bool(speed_gbps)))
        self._sources.append(self.source)
        self._lines.append(self.line)

    def topology(self) -> Topology:
        nodes = {node.name: node for node in self._by_spelling.values()}
        neighbors: dict[str, list[str]] = {name: [] for name in nodes}
        ports: dict[str, list[str]] = {name: [] for name in nodes}
        for link in self._links:
            for near, far in ((link.a, link.b), (link.b, link.a)):
                ports[near.device].append(near.port)
                if near.device != far.device and nodes[near.device].on_a_tier and nodes[far.device].on_a_tier:
                    neighbors[near.device].append(far.device)
        switch_ports = {name for name, _ in self._ports.values() if _SWITCH_PORT.match(name.lower())}
        for name, node in nodes.items():
            node.forwards |= not switch_ports.isdisjoint(ports[name])
        known = {name: role for name, node in nodes.items() if (role := _role(node, ports[name]))}
        roles = infer_roles(neighbors, known, {name for name, node in nodes.items() if node.forwards})
        rails, labels = infer_rails(self._links, roles), self._labels(nodes)
        devices = {
            name: Device(
                name, roles.get(name), node.rack, rails.get(name), tuple(node.aliases), node.height, labels[name]
            )
            for name, node in nodes.items()
        }
        if odd := list(self._at_two_heights):
            log.warning("devices at more than one height: %d, such as %s; taking the lowest", len(odd), odd[0])
        return Topology(devices, self._links)

    def _labels(self, nodes: dict[str, _CabledDevice]) -> dict[str, dict[str, str]]:
        """By device and port. A label that only one end has is the cable's, and so is on both."""
        labels: dict[str, dict[str, str]] = {name: {} for name in nodes}
        for link in self._links if any(node.labels for node in nodes.values()) else ():
            at_a, at_b = (nodes[end.device].labels.get(self._port(end.port)[1], "") for end in (link.a, link.b))
            if at_a or at_b:
                labels[link.a.device][link.a.port] = at_a or at_b
                labels[link.b.device][link.b.port] = at_b or at_a
        return labels

    def _node(self, spelling: str) -> _CabledDevice:
        if node := self._by_spelling.get(spelling):
            return node
        name = sys.intern(checked_name(spelling, "a device name"))
        namesakes = self._by_key.setdefault(device_key(name), [])
        matches = [node for node in namesakes if same_device(node.full_name, name)]
        if len(matches) > 1:
            raise InputError(f"{name} could be {matches[0].full_name} or {matches[1].full_name}; give its full name")
        if not matches:
            namesakes.append(_CabledDevice(name, name))
        node = self._by_spelling[spelling] = (matches or namesakes)[-1]
        node.full_name = max(node.full_name, name, key=len)
        return node

    def _port_of(self, end: Endpoint) -> tuple[str, str]:
        port = self._port(end.port)
        return self._node(end.device).port_aliases.get(port[1], port)

    def _port(self, spelling: str) -> tuple[str, str]:
        if spelling not in self._ports:
            name = sys.intern(checked_name(spelling, "a port name"))
            self._ports[spelling] = name, port_key(name)
        return self._ports[spelling]


def _role(node: _CabledDevice, ports: list[str]) -> Role | None:
    named = role_from_names(node.name, ports)
    return node.role or node.likely_role or (None if node.forwards and named is Role.HOST else named)


def _agreed(known: _Fact | None, stated: _Fact | None, what: str, device: str) -> _Fact | None:
    if known and stated and known != stated and str(known).lower() != str(stated).lower():
        raise InputError(f"the {what} of {device} is {stated} here, but {known} earlier")
    return known or stated
