"""What faults change of the devices' settings, logs and adapters during one interval."""

from collections import defaultdict

import numpy as np

from collector.model.arrays import Ints
from sim_agents.network import Network

Stated = dict[tuple[str, str], str]  # by port ("" for the whole device) and name


class HostState:
    """A device is given by any of its ports."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.settings: dict[int, Stated] = defaultdict(dict)  # by device, where they are not the healthy ones
        self.lines: dict[int, list[str]] = defaultdict(list)  # by device, what its kernel writes
        self.failed: set[int] = set()  # a NIC that leaves this set is started again by its driver
        self.vanished: set[int] = set()  # NICs that their agent has seen go
        self.absent: set[int] = set()  # NICs that it never saw
        self.awaiting_manager: set[int] = set()  # ports whose links have trained, and carry nothing

    def set_ports(self, ports: "int | Ints", **settings: str) -> None:
        for port in np.atleast_1d(ports).tolist():
            name = self._network.ends[port].port
            self.settings[int(self._network.device[port])] |= {(name, key): text for key, text in settings.items()}

    def set_device(self, port: int, **settings: str) -> None:
        self.settings[int(self._network.device[port])] |= {("", key): text for key, text in settings.items()}

    def log(self, port: int, *lines: str) -> None:
        self.lines[int(self._network.device[port])] += lines
