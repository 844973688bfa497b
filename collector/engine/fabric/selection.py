"""Which of the fabric's ports the config's patterns select. A name is matched when it appears, not for each scene."""

from collections.abc import Sequence

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric
from collector.engine.selectors import Ignored, Names
from collector.model.arrays import Bools
from collector.topology.identity import full_name


class Selection:
    """Its arrays are shared: read them, and do not change them."""

    def __init__(self, fabric: Fabric, ignore: Sequence[Ignored] = ()) -> None:
        self.ignore = [(entry.names, entry.reason) for entry in ignore if entry.names]
        self._fabric, self._version = fabric, -1
        self._device_names: dict[int, tuple[str, str]] = {}
        self._port_names: list[str] = []
        self._fitting_devices: dict[Names, dict[tuple[str, str], bool]] = {}
        self._devices: dict[Names, Bools] = {}
        self._ports: dict[str | None, Bools] = {}  # by name alone, on whatever device
        self._rows: dict[tuple[Names, bool], Bools] = {}

    def devices(self, names: Names) -> Bools:
        """By index, whatever the pattern of ports."""
        self._follow_fabric()
        if names not in self._devices:
            known = self._fitting_devices.get(names, {})
            fits = self._fitting_devices[names] = {
                each: known[each] if each in known else names.fit_device(*each) for each in self._device_names.values()
            }
            chosen = self._devices[names] = np.zeros(len(self._fabric.time), bool)
            chosen[[index for index, each in self._device_names.items() if fits[each]]] = True
        return self._devices[names]

    def rows(self, names: Names, either_end: bool = False) -> Bools:
        self._follow_fabric()
        if (names, either_end) not in self._rows:
            owner, peer = self._fabric.owner, self._fabric.peer
            chosen = (owner != NONE) & self.devices(names)[owner] & self._named_ports(names)
            self._rows[names, either_end] = chosen | ((peer != NONE) & chosen[peer]) if either_end else chosen
        return self._rows[names, either_end]

    def ignored_rows(self) -> Bools:
        """With their far ends: a fault of a cable shows at both, and may be placed at either."""
        ignored = np.zeros(len(self._fabric.owner), bool)
        for names, _ in self.ignore:
            ignored |= self.rows(names, either_end=True)
        return ignored

    def ignored_devices(self) -> Bools:
        ignored = np.zeros(len(self._fabric.time), bool)
        for names, _ in self.ignore:
            if names.port is None:
                ignored |= self.devices(names)
        return ignored

    def _named_ports(self, names: Names) -> Bools:
        if names.port not in self._ports:
            fitting = set(filter(names.fit_port, set(self._port_names)))
            self._ports[names.port] = np.fromiter(map(fitting.__contains__, self._port_names), bool)
        return self._ports[names.port]

    def _follow_fabric(self) -> None:
        fabric = self._fabric
        if self._version == fabric.version:
            return
        self._version, self._rows = fabric.version, {}
        if self._port_names != fabric.port_names:
            self._port_names, self._ports = list(fabric.port_names), {}
        device_names = {
            index: (full_name(node.declaration), node.declaration.fabric) if node.declaration else (node.name, "")
            for index, node in fabric.nodes.items()
            if not node.is_shard
        }
        has_grown = any(len(each) != len(fabric.time) for each in self._devices.values())
        if has_grown or self._device_names != device_names:
            self._device_names, self._devices = device_names, {}
