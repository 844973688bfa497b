"""Readings from any number of files, as one set of devices with their ports and facts."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from collector.model.catalogue import Role
from collector.model.facts import DeviceFacts
from collector.model.samples import Declaration, Endpoint, Port
from collector.parsing.names import cleaned_label
from collector.sources.common.host_reading import HostReading
from collector.sources.common.port_names import HostPortNames, facts_of
from collector.sources.common.readings import PortReading
from collector.sources.saved.changes import follow
from collector.sources.saved.default_port import name_default_port
from collector.sources.saved.outputs import ToolOutput, UnnamedPorts
from collector.topology.adapters import adapter_port
from collector.topology.names import device_key, natural_order, same_device

_SWITCH_PORT = re.compile(r"Ethernet[0-9]|Eth[0-9]|swp[0-9]|PortChannel[0-9]")
_MOST_UNREAD = 100
_PortKey = tuple[str, str, str]  # the host; the device as the tool names it, if it does; the port


class SavedFleet(NamedTuple):
    readings: list[PortReading]  # named as their tools name them
    places: list[Endpoint]  # of each reading, as `devices` name it
    devices: list[tuple[Declaration, DeviceFacts | None]]
    unread: dict[str, list[str]]  # by problem, the hosts or files that have it
    inner_devices: Collection[str] = ()  # the parts of switches, to which no cable leads


@dataclass(slots=True)
class _HostParts:
    is_read_directly: bool = False  # and not only through its subnet
    facts: list[HostReading] = field(default_factory=list)
    adapters: set[str] = field(default_factory=set)
    readings: list[tuple[str, PortReading]] = field(default_factory=list)  # each with a name of its port


class SavedDevices:
    """Outputs for one port merge, and a second one of the same tool is set against the first."""

    def __init__(self) -> None:
        self._hosts: dict[str, _HostParts] = {}
        self._spellings: dict[str, list[str]] = {}
        # By port, tool and form: the readings so far as one, and the time of the last.
        self._latest: dict[tuple[_PortKey, object, str], tuple[PortReading, float | None]] = {}
        self._unnamed, self._failed = UnnamedPorts(), list[tuple[str, ToolOutput]]()
        self._of_subnets: list[PortReading] = []
        self._inner_devices: set[str] = set()
        self._unread: dict[str, dict[str, None]] = {}

    def add(self, output: ToolOutput, host: str, port: str = "") -> None:
        """`port` is for output that names none, and whose command line is missing."""
        host, run = self._settled(cleaned_label(host)), output.run
        if output.tool is None:
            self._failed.append((host, output))
            self.note_unread(f"the output of {run.command[:80]!r} was not understood", host)
            return
        parts = self._hosts.setdefault(host, _HostParts())
        self._unnamed.name(output, host, port)
        parts.is_read_directly = True
        parts.facts += output.facts
        if run.ports and output.tool.of_rdma_ports:  # so the host may have more adapters than this shows
            parts.facts.append(HostReading(settings={("", "asked_by_port"): "yes"}))
        for problem in (problem for facts in output.facts for problem in facts.unread):
            self.note_unread(problem, host)
        for position, reading in enumerate(output.ports):
            if output.tool.of_rdma_ports and reading.device:
                parts.adapters.add(adapter_port(reading.device, reading.port))
            key = ((host, reading.device, reading.port), output.tool, reading.form)
            if key in self._latest:
                earlier, then = self._latest[key]
                between_s = run.time - then if run.time and then and run.time != then else None
                follow(earlier, reading, (run.sleep_s if position else None) or between_s)
            self._latest[key] = self._latest.get(key, (reading,))[0], run.time

    def add_subnet(self, readings: Iterable[PortReading], inner_devices: Iterable[str]) -> None:
        """These name their devices themselves."""
        self._of_subnets += readings
        self._inner_devices.update(inner_devices)

    def note_unread(self, problem: str, where: str) -> None:
        self._unread.setdefault(problem, {})[where] = None

    def fleet(self, names_hosts: bool = False) -> SavedFleet:
        """Each host has a gpu0 and a mlx5_0, so with several, or `names_hosts`, its name goes before the tool's."""
        names_hosts |= len(self._hosts) > 1
        for (host, device, port), reading in self._merged().items():
            reading.device = f"{host} {device}" if device and names_hosts else device or host
            self._hosts.setdefault(host, _HostParts()).readings.append(
                (adapter_port(device, port) if device else port, reading)
            )
        for reading in self._of_subnets:
            self._hosts.setdefault(self._settled(reading.device), _HostParts()).readings.append((reading.port, reading))
        placed, devices = [], []
        for host in sorted(self._hosts, key=natural_order):
            declaration, facts, ports = _declared(host, self._hosts[host])
            devices.append((declaration, facts))
            placed += [(reading, Endpoint(host, port)) for port, reading in ports]
        placed.sort(key=lambda pair: (natural_order(pair[0].device), natural_order(pair[0].port)))
        unread = {problem: list(where) for problem, where in self._unread.items()}
        return SavedFleet(
            [reading for reading, _ in placed], [place for _, place in placed], devices, unread, self._inner_devices
        )

    def _settled(self, host: str) -> str:
        """A prompt may say gpu1, and the log gpu1.example.com. The first spelling stays."""
        known = self._spellings.setdefault(device_key(host), [])
        if (same := next((each for each in known if same_device(each, host)), None)) is None:
            known.append(host)
        return host if same is None else same

    def _merged(self) -> dict[_PortKey, PortReading]:
        merged: dict[_PortKey, PortReading] = {}
        by_host: dict[str, list[PortReading]] = {}
        for (key, _, _), (reading, _) in sorted(self._latest.items(), key=lambda item: item[0][2]):
            if (known := merged.setdefault(key, reading)) is reading:
                by_host.setdefault(key[0], []).append(reading)
            else:
                known.absorb(reading)
        failed = [(host, each.run) for host, each in self._failed if any(tool.of_links for tool in each.run.tools)]
        for host, run in failed[:_MOST_UNREAD] if merged else ():
            port = run.ports[0] if run.ports else ""
            for reading in [merged.setdefault((host, "", port), PortReading(port))] if port else by_host.get(host, ()):
                reading.unread.append(f"the output of {run.command[:80]!r}")
        return merged


def _declared(host: str, parts: _HostParts) -> tuple[Declaration, DeviceFacts | None, list[tuple[str, PortReading]]]:
    name_default_port(parts.facts, parts.readings)
    names = HostPortNames((each for facts in parts.facts for each in facts.same_ports), parts.adapters)
    facts = _without_repeats(facts_of(parts.facts, names), parts.adapters)
    readings = [(names.ports_of(name)[0], reading) for name, reading in parts.readings]
    aliases = names.aliases()
    stated = (
        *(port for port, _ in (*readings, *facts.settings)),
        *(each.port for each in facts.events or ()),
        *aliases,
    )
    ports = {name: Port(name, aliases=aliases.get(name, ())) for name in sorted(set(stated) - {""}, key=natural_order)}
    for name, reading in readings:
        port = ports[name].with_module(reading.module_serial or ports[name].module_serial, reading.module_make)
        ports[name] = port._replace(
            neighbor=reading.neighbor or port.neighbor,
            domain=reading.domain or port.domain,
            aliases=tuple(dict.fromkeys((*port.aliases, *reading.aliases))),
        )
    guids = tuple(dict.fromkeys(reading.adapter_guid for _, reading in readings if reading.adapter_guid))
    declaration = Declaration(host, tuple(ports.values()), (), aliases=guids)
    if parts.is_read_directly:
        declaration = replace(declaration, role=Role.LEAF if any(map(_SWITCH_PORT.match, ports)) else Role.HOST)
    return declaration, facts if parts.facts else None, readings


def _without_repeats(facts: DeviceFacts, adapters: set[str]) -> DeviceFacts:
    """Where nothing joins an adapter's names, its log and `ibstat` give one firmware twice. The RDMA name keeps it."""
    unjoined = (port for port in adapters if (port, "pci_address") not in facts.settings)
    stated = {("firmware", facts.settings.get((port, "firmware"))) for port in unjoined}
    kept = {key: text for key, text in facts.settings.items() if key[0] in adapters or (key[1], text) not in stated}
    return replace(facts, settings=kept)
