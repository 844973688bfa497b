"""The devices and ports that a recording names. A row refers to its port and its labels by one series number."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from collector.model.arrays import Ints
from collector.model.errors import InputError
from collector.model.samples import MAX_PORTS_PER_DEVICE
from collector.sources.recordings.labels import SOURCE
from collector.topology.names import port_key

MAX_SERIES = 2_000_000
ONLY_PORT = "1"


@dataclass(slots=True)
class RecordedDevice:
    name: str
    source: str
    ports: dict[str, int] = field(default_factory=dict)  # port numbers, by port key


class Register:
    """Names keep their first spelling."""

    def __init__(self) -> None:
        self.devices: list[RecordedDevice] = []
        self.port_names: list[str] = []
        self.device_of_port = array("q")
        self.port_of_series = array("q")
        self.labels_of_series: list[tuple[tuple[str, str], ...]] = []
        self._devices: dict[tuple[str, str], int] = {}
        self._series: dict[tuple[str, ...], dict[tuple[str | None, ...], int]] = {}

    def numbers(self, names: tuple[str, ...], combinations: Sequence[tuple[str | None, ...]]) -> list[int]:
        """`names` are those of the cells in each combination: device, port, then labels."""
        known = self._series.setdefault(names, {})
        for combination in combinations:
            if combination not in known:
                known[combination] = self._add(names, combination)
        return [known[combination] for combination in combinations]

    def devices_of(self, series: Ints) -> Ints:
        devices: Ints = np.asarray(self.device_of_port)[np.asarray(self.port_of_series)[series]]
        return devices

    def _add(self, names: tuple[str, ...], combination: tuple[str | None, ...]) -> int:
        if len(self.port_of_series) >= MAX_SERIES:
            raise InputError(f"past the limit of {MAX_SERIES:,} ports and changes of their text columns")
        cells = {name: text for name, text in zip(names, combination, strict=True) if text is not None}
        self.port_of_series.append(self._port(cells.pop("device"), cells.pop(SOURCE, ""), cells.pop("port")))
        self.labels_of_series.append(tuple(cells.items()))
        return len(self.port_of_series) - 1

    def _port(self, device_name: str, source: str, name: str) -> int:
        number = self._devices.setdefault((device_name.lower(), source), len(self.devices))
        if number == len(self.devices):
            self.devices.append(RecordedDevice(device_name, source))
        ports, key = self.devices[number].ports, port_key(name)
        if key not in ports:
            if len(ports) >= MAX_PORTS_PER_DEVICE:
                raise InputError(f"{device_name} is past the limit of {MAX_PORTS_PER_DEVICE:,} ports")
            ports[key] = len(self.port_names)
            self.port_names.append(name)
            self.device_of_port.append(number)
        return ports[key]
