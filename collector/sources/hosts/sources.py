"""Which sources a host has: one for each port and tool, so that a failure costs only that."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from collector.model.catalogue import BERS
from collector.model.samples import Endpoint
from collector.parsing.names import cleaned_label
from collector.sources.common.programs import NotPermittedError, ToolError, Tools
from collector.sources.common.readings import PortReading
from collector.sources.common.warn_once import WarnOnce
from collector.sources.hosts import ethtool, mlxlink, modules
from collector.sources.hosts.choice import PortChoice
from collector.sources.hosts.counter_files import CounterFiles
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.nvlink import Nvml
from collector.sources.hosts.pci.files import read_aer
from collector.sources.hosts.sysfs import Nic, find_nics, read_nic
from collector.topology.formats import lldp

log = logging.getLogger(__name__)

# Modules answer over a slow bus, and mlxlink takes about a second.
SLOW_PERIOD_S = 60.0
# Where two sources have a value of one name, the lower rank gives it.
_ETHTOOL, _FEC, _SYSFS, _MODULE, _MLXLINK = range(5)
_ALL_PORTS = PortChoice()
_NO_BER = "InfiniBand ports have no BER and no optics, so a failing cable shows only once it loses packets"


class HostSource(NamedTuple):
    name: str
    read: Callable[[], list[PortReading]]
    rank: int = 0
    period_s: float = 0.0  # 0: every sample


class Host:
    def __init__(
        self, sysfs: Path, tools: Tools | None = None, nvml: Nvml | None = None, choice: PortChoice = _ALL_PORTS
    ) -> None:
        self._sysfs, self._tools, self._nvml, self._choice = sysfs, tools, nvml, choice
        self._known: dict[str, Nic] = {}
        self._counter_files = defaultdict[str, CounterFiles](CounterFiles)
        self._say_once = WarnOnce(log)

    def nics(self) -> list[Nic]:
        """Those that the agent reports."""
        found = find_nics(self._sysfs)
        chosen = [nic for nic in found if self._choice.admits(nic.name, *nic.aliases)]
        if left_out := [nic.name for nic in found if nic not in chosen]:
            self._say_once(f"ports left out: {', '.join(left_out)}", logging.INFO if chosen else logging.WARNING)
        return chosen

    def nic_sources(self) -> list[HostSource]:
        nics = self.nics()
        # One that has vanished is read on, so that the collector keeps hearing that it is missing.
        returned = {nic.guid for nic in nics} - {""}  # perhaps under another name
        vanished = [nic for nic in self._known.values() if nic.has_vanished and nic.guid not in returned]
        self._known = {nic.name: nic for nic in (*vanished, *nics)}
        sources = [
            HostSource(f"sysfs {name}", partial(_read_sysfs, nic, self._counter_files[name]), _SYSFS)
            for name, nic in self._known.items()
        ]
        if not (tools := self._tools):
            return sources
        if program := tools.find("ethtool"):
            sources += [source for nic in nics for source in _ethtool_sources(tools, program, nic)]
        elif any(nic.netdev for nic in nics):
            self._say_once("ethtool is not installed: Ethernet ports have no BER, pause counters or optics")
        sources += self._mlxlink_sources(tools, nics)
        if program := tools.find("lldpctl"):
            sources.append(HostSource("lldpctl", partial(_read_neighbors, tools, program, nics), 0, SLOW_PERIOD_S))
        return sources

    def known_nics(self) -> list[Nic]:
        """As `nic_sources` last found them."""
        return list(self._known.values())

    def machine(self) -> Machine:
        return Machine(self._sysfs, self.known_nics(), self._tools, self._nvml)

    def stop(self) -> None:
        if self._tools:
            self._tools.stop()

    def gpu_sources(self) -> list[HostSource]:
        nvml = self._nvml
        return [HostSource(f"NVML gpu{gpu}", partial(self._read_gpu, nvml, gpu)) for gpu in nvml.gpus()] if nvml else []

    def _read_gpu(self, nvml: Nvml, gpu: int) -> list[PortReading]:
        return [reading for reading in nvml.read(gpu) if self._choice.admits(reading.port)]

    def _mlxlink_sources(self, tools: Tools, nics: list[Nic]) -> list[HostSource]:
        adapters = [nic for nic in nics if nic.rdma_port and _is_nvidia(nic.rdma_port.parent.parent)]
        # Where there is a netdev, ethtool gives the BER.
        is_needed = any(not nic.netdev for nic in adapters)
        program = tools.find("mlxlink", "mstlink")
        if not program:
            if is_needed:
                self._say_once(f"neither mlxlink nor mstlink (package mstflint) is installed: {_NO_BER}")
            return []

        def read(nic: Nic) -> list[PortReading]:
            try:
                return _read_mlxlink(tools, program, nic)
            except NotPermittedError:
                loss = _NO_BER if is_needed else "its values are left out"
                self._say_once(f"{program} is not permitted; it needs root with CAP_SYS_ADMIN: {loss}")
                return []

        return [HostSource(f"mlxlink {nic.name}", partial(read, nic), _MLXLINK, SLOW_PERIOD_S) for nic in adapters]


def _read_sysfs(nic: Nic, files: CounterFiles) -> list[PortReading]:
    reading = read_nic(nic, files=files)
    reading.absorb(read_aer(nic))
    return [reading]


def _is_nvidia(device: Path) -> bool:
    """udev may have renamed mlx5_0 to ibp24s0."""
    return device.name.startswith("mlx") or (device / "device/driver").resolve().name == "mlx5_core"


def _ethtool_sources(tools: Tools, program: str, nic: Nic) -> list[HostSource]:
    if not nic.netdev:
        return []
    netdev = nic.netdev.name

    def read(parse: Callable[[str], list[PortReading]], *flags: str) -> list[PortReading]:
        return _named(nic, parse(tools.run(program, *flags, netdev)))

    return [
        HostSource(f"ethtool -S {netdev}", partial(read, ethtool.read_statistics, "-S"), _ETHTOOL),
        HostSource(f"ethtool --show-fec {netdev}", partial(read, ethtool.read_fec, "-I", "--show-fec"), _FEC),
        # For the lanes, which tell the FEC code of a 100G link.
        HostSource(f"ethtool {netdev}", partial(read, ethtool.read_settings), _MODULE, SLOW_PERIOD_S),
        HostSource(f"ethtool -m {netdev}", partial(read, modules.read_modules, "-m"), _MODULE, SLOW_PERIOD_S),
    ]


def _read_mlxlink(tools: Tools, program: str, nic: Nic) -> list[PortReading]:
    port = ["-p", nic.rdma_port.name] if nic.rdma_port and nic.name != nic.rdma_device else []
    command = [program, "-d", nic.rdma_device, *port, "--json", "--show_module", "--show_counters"]
    try:
        output = tools.run(*command, "--rx_fec_histogram", "--show_histogram")
    except ToolError:  # a link without FEC has no histogram, and old adapters keep none
        output = tools.run(*command)
    readings = mlxlink.read_json(json.loads(output))
    for reading in readings:
        # These are averages since the last clear. From error counts the collector gets the present BER.
        if "fec_corrected_bits" in reading.values:
            for name in (*BERS, "ber_window_s"):
                reading.values.pop(name, None)
    return _named(nic, readings)


def _read_neighbors(tools: Tools, program: str, nics: list[Nic]) -> list[PortReading]:
    sightings = lldp.read(tools.run(program, "-f", "json"), Path("lldpctl"))
    readings = []
    for nic in nics:
        if nic.netdev:
            seen = [each for each in sightings if each.near.port == nic.netdev.name]
            far = {each.far for each in seen if each.port_is_named} or {each.far for each in seen}
            # Several neighbours mean an unmanaged switch between, and none of them is the cable's other end.
            device, port = far.pop() if len(far) == 1 else ("", "")
            readings.append(PortReading(nic.name, neighbor=Endpoint(cleaned_label(device), cleaned_label(port))))
    return readings


def _named(nic: Nic, readings: list[PortReading]) -> list[PortReading]:
    for reading in readings:
        reading.port = nic.name
    return readings
