"""Devices and the cables between them."""

from dataclasses import dataclass, field

from collector.model.catalogue import Domain, Role
from collector.model.samples import Endpoint


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    role: Role | None = None
    rack: str | None = None
    rail: int | None = None  # of a leaf: the NIC position that its hosts plug into it
    aliases: tuple[str, ...] = ()  # what a source or a neighbour may call it, such as its node GUID
    height: float | None = None  # its lowest unit in the rack
    cable_labels: dict[str, str] = field(default_factory=dict, hash=False)  # by port: what is printed on that end


@dataclass(frozen=True, slots=True)
class Link:
    a: Endpoint
    b: Endpoint
    speed_gbps: float | None = None
    domain: Domain | None = None
    length_m: float | None = None
    discovered: bool = False  # its speed was read from the running fabric, so it may be a fault


@dataclass(frozen=True, slots=True)
class Topology:
    """Each cable appears once, a port is on at most one cable, and both of its devices are in `devices`."""

    devices: dict[str, Device] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)

    def label(self, end: Endpoint) -> str | None:
        return self.devices[end.device].cable_labels.get(end.port)
