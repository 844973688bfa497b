"""A fabric as arrays. Ports are numbered device by device; a port's egress is also its cable's direction."""

import numpy as np

from collector.model.arrays import Bools, Ints
from collector.model.catalogue import Domain, Role
from collector.model.samples import Endpoint
from collector.topology.graph import Link
from collector.topology.names import natural_order
from sim_agents.fabrics import Fabric

_TIER = {Role.HOST: 0, Role.NVSWITCH: 1, Role.LEAF: 1, Role.SPINE: 2, Role.CORE: 3, None: 0}


class Network:
    def __init__(self, fabric: Fabric, empty_cages: int = 0, shared_modules: bool = False) -> None:
        self.fabric = fabric
        self.devices = list(fabric.topology.devices.values())
        cables = {end: link for link in fabric.topology.links for end in (link.a, link.b)}
        names: dict[str, list[str]] = {device.name: [] for device in self.devices}
        for end in cables:
            names[end.device].append(end.port)
        self.ends: list[Endpoint] = []
        self.rows: list[slice] = []
        for device in self.devices:
            ports = sorted(names[device.name], key=natural_order)
            if device.role in (Role.LEAF, Role.SPINE):
                ports += [f"swp{len(ports) + 1 + cage}" for cage in range(empty_cages)]
            self.rows.append(slice(len(self.ends), len(self.ends) + len(ports)))
            self.ends += [Endpoint(device.name, port) for port in ports]
        self.size = len(self.ends)
        self.index = {end: port for port, end in enumerate(self.ends)}
        self.device = np.repeat(np.arange(len(self.devices)), [rows.stop - rows.start for rows in self.rows])

        # An empty cage is its own peer, so indexing by peer needs no mask.
        links = [cables.get(end) or Link(end, end, 400.0, None, 0.0) for end in self.ends]
        self.peer = np.array(
            [self.index[link.b if link.a == end else link.a] for end, link in zip(self.ends, links, strict=True)]
        )
        self.domains = [link.domain for link in links]
        self.speed_gbps = np.array([link.speed_gbps for link in links], float)
        self.length_m = np.array([link.length_m for link in links], float)
        self.cabled: Bools = self.peer != np.arange(self.size)
        self.nvlink: Bools = np.array([domain is Domain.SCALE_UP for domain in self.domains])
        self.optical: Bools = self.cabled & ~self.nvlink

        self.tier = np.array([_TIER[device.role] for device in self.devices])[self.device]
        self.on_switch: Bools = self.tier > 0
        self.is_nic: Bools = self.optical & ~self.on_switch
        self.faces_nic: Bools = self.is_nic[self.peer]
        self.trunk: Bools = self.cabled & self.on_switch & self.on_switch[self.peer]
        self.leaf_uplink: Bools = self.trunk & (self.tier == 1)
        # The other port of the same module. A port with a module of its own is its own twin.
        self.twin = np.arange(self.size)
        if shared_modules:
            for rows in self.rows:
                ports = rows.start + np.flatnonzero((self.optical & self.on_switch)[rows])
                first, second = ports[:-1:2], ports[1::2]
                self.twin[first], self.twin[second] = second, first
        self.module = np.minimum(np.arange(self.size), self.twin)
        self.nics = np.array([self.index[end] for end in fabric.nics])
        self.nvlinks = np.array([[self.index[end] for end in ends] for ends in fabric.nvlinks], int)

    def beside(self, port: int, among: Bools | None = None) -> Ints:
        """The cabled ports of the same device."""
        return np.flatnonzero((self.device == self.device[port]) & (self.cabled if among is None else among))

    def in_rack_of(self, port: int) -> Bools:
        rack = self.devices[self.device[port]].rack
        return np.array([device.rack == rack for device in self.devices])[self.device]

    def on_devices(self, which: str) -> Bools:
        """The ports of `hosts`, of `switches`, or of `all`."""
        return {"all": np.ones(self.size, bool), "hosts": ~self.on_switch, "switches": self.on_switch}[which]

    def both_ends(self, ports: "int | Ints") -> Ints:
        return np.union1d(ports, self.peer[ports])
