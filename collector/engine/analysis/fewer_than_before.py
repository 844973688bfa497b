"""Hosts with fewer adapters than they had. They go by number, since a reboot renames those after a missing one."""

from typing import NamedTuple

import numpy as np

from collector.engine.analysis.host_adapters import Shortfall, are_rdma_ports
from collector.engine.analysis.relevance import is_far_slower
from collector.engine.fabric.graph import Node, device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools
from collector.model.samples import Port
from collector.topology.names import assigned_guid


class _Past(NamedTuple):
    adapters: int
    ports: tuple[Port, ...]  # that the host declared
    in_use: Bools  # by position among them


class PastAdapters:
    def __init__(self) -> None:
        self._past: dict[str, _Past] = {}  # by host
        self._seen: dict[str, tuple[object, ...]] = {}  # what its shortfall was worked out from
        self._short: dict[str, Shortfall] = {}

    def recall(self, host: str, count: int, missing: tuple[str, ...]) -> None:
        """What an alert knows, which outlasts this process."""
        if host not in self._past or self._past[host].adapters < count:
            ports = tuple(map(Port, missing or ("",)))
            self._past[host] = _Past(count, ports, np.ones(len(ports), bool))
            self._seen.pop(host, None)

    def forget(self, host: str) -> None:
        for each in (self._past, self._seen, self._short):
            each.pop(host, None)

    def shortfalls(self, scene: Scene, present: Bools, hosts: Bools) -> dict[int, Shortfall]:
        """By device, of those in `hosts`."""
        fabric, rows = scene.fabric, np.flatnonzero(present)
        in_use = present & (scene.last("was_up") == 1) & ~is_far_slower(scene)
        # Of a host that has not reported since this process started, only the declaration is known.
        unheard = rows[~np.isfinite(fabric.time)[fabric.owner[rows]]]
        in_use[unheard] = are_rdma_ports(scene, unheard)
        counts, used = (scene.device_sum(each).astype(int).tolist() for each in (rows, np.flatnonzero(in_use)))
        left_out = fabric.setting_column("ports_left_out").codes.tolist()
        nodes = [fabric.nodes[index] for index in np.flatnonzero(hosts).tolist()]
        for node in nodes:
            seen = (id(node.declaration), counts[node.index], used[node.index], left_out[node.index])
            if self._seen.get(node.name) != seen:
                self._seen[node.name] = seen
                self._compare(scene, node, counts[node.index], present, in_use)
        for name in self._past.keys() - {node.name for node in nodes}:
            self.forget(name)
        return {host.index: short for name, short in self._short.items() if (host := fabric.node(name))}

    def _compare(self, scene: Scene, node: Node, count: int, present: Bools, in_use: Bools) -> None:
        ports, past = node.declaration.ports if node.declaration else (), self._past.get(node.name)
        self._short.pop(node.name, None)
        if past and count < past.adapters:
            there = {
                _identity(port) for port, is_there in zip(ports, present[node.declared_rows], strict=True) if is_there
            }
            left_out = scene.fabric.setting_text(device_place(node.index), "ports_left_out").split()
            gone = (port for port, was_used in zip(past.ports, past.in_use, strict=True) if was_used)
            if missing := [port for port in gone if _identity(port) not in there and port.name not in left_out]:
                self._short[node.name] = Shortfall(count, past.adapters, tuple(filter(None, map(_title, missing))))
                return
        self._past[node.name] = _Past(count, ports, in_use[node.declared_rows])


def fewer_than_at_boot_before(scene: Scene, present: Bools) -> dict[int, Shortfall]:
    """By device. In saved output, a log of several boots is the only past."""
    fabric, gone = scene.fabric, scene.fabric.setting_column("adapters_gone")
    counts = scene.device_sum(np.flatnonzero(present & (fabric.setting_column("pci_address").codes != 0))).astype(int)
    missing = {device: tuple(gone.text(device).split()) for device in np.flatnonzero(gone.codes * counts).tolist()}
    return {at: Shortfall(int(counts[at]), int(counts[at]) + len(names), names) for at, names in missing.items()}


def _guid(port: Port) -> str:
    return next((alias for alias in port.aliases if assigned_guid(alias.partition("/")[0])), "")


def _identity(port: Port) -> str:
    return _guid(port) or port.name


def _title(port: Port) -> str:
    return f"{port.name} (GUID {guid.partition('/')[0]})" if (guid := _guid(port)) else port.name
