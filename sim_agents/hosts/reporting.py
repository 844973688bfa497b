"""Adds to a device's report what its agent knows beside the fabric's counters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from collector.model.facts import DeviceFacts
from collector.model.samples import Declaration, Port, Report
from sim_agents.hosts.fleet import STORAGE_GBPS, Fleet
from sim_agents.hosts.kernel import BootLog, start_lines
from sim_agents.hosts.state import HostState, Stated
from sim_agents.network import Network

_SETTINGS_EVERY_S, _SETTINGS_EVERY_SAMPLES = 60.0, 6  # whichever is sooner, as the agent reads them
_UP_FOR_S = 86_400.0  # before the simulation starts
_STORAGE_BYTES_PER_S = 10**9


@dataclass(slots=True)
class _Agent:
    healthy: Stated
    log: BootLog | None = None
    changed: Stated = field(default_factory=dict)  # as last read
    gone: frozenset[str] = frozenset()
    facts: DeviceFacts | None = None
    stated_events: object = None
    declared: tuple[Declaration, Declaration] | None = None  # by the fabric, and by the agent


class HostReporting:
    def __init__(self, network: Network, fleet: Fleet, interval_s: float, refresh_s: float | None) -> None:
        self._network, self._fleet, self._interval_s = network, fleet, interval_s
        period_s = max(min(_SETTINGS_EVERY_S, _SETTINGS_EVERY_SAMPLES * interval_s), refresh_s or 0)
        self._period = max(1, round(period_s / interval_s))
        self._index = {device.name: index for index, device in enumerate(network.devices)}
        self._agents = [_Agent(fleet.settings(index)) for index in range(len(network.devices))]
        self._steps = 0
        self._failed: set[int] = set()
        self._unread: dict[int, list[str]] = {}  # lines that were written while a host sent no report

    def complete(self, reports: list[Report], state: HostState) -> list[Report]:
        for device, lines in state.lines.items():
            self._unread.setdefault(device, []).extend(lines)
        for nic in self._failed - state.failed:
            device = int(self._network.device[nic])
            settings = self._agents[device].healthy | state.settings.get(device, {})
            self._unread.setdefault(device, []).extend(start_lines(settings, self._network.ends[nic].port))
        self._failed = state.failed
        self._steps += 1
        return [self._complete(report, state) for report in reports]

    def _complete(self, report: Report, state: HostState) -> Report:
        device = self._index[report.declaration.device]
        agent, first = self._agents[device], self._network.rows[device].start
        if not agent.healthy:
            return report
        gone = self._names(state.vanished | state.absent, device)
        is_host, changed = not self._network.on_switch[first], state.settings.get(device, {})
        has_booted = is_host and (agent.log is None or agent.log.boot_id != report.declaration.boot_id)
        is_due = agent.facts is None or has_booted or (self._steps + device) % self._period == 0
        settings = agent.facts.settings if agent.facts else None
        if settings is None or (is_due and (changed, gone) != (agent.changed, agent.gone)):
            agent.changed, agent.gone = changed, gone
            settings = {key: text for key, text in (agent.healthy | changed).items() if key[0] not in gone}
        time = report.time + report.clock_offset
        if has_booted:
            booted_at = time - (self._interval_s if agent.log else _UP_FOR_S)
            self._boot(agent, report.declaration.boot_id, self._names(state.absent, device), booted_at)
        if agent.log:
            agent.log.write(self._unread.pop(device, ()), time - min(1.0, self._interval_s / 2))
        events = agent.log.events() if agent.log else None
        if agent.facts is None or settings is not agent.facts.settings or events is not agent.stated_events:
            agent.facts, agent.stated_events = DeviceFacts(settings, events), events
        report = replace(report, facts=agent.facts)
        return self._with_own_ports(report, agent, device, state) if is_host else report

    def _names(self, ports: set[int], device: int) -> frozenset[str]:
        return frozenset(self._network.ends[port].port for port in ports if self._network.device[port] == device)

    def _boot(self, agent: _Agent, boot_id: str, absent: frozenset[str], time: float) -> None:
        settings = agent.healthy | agent.changed
        ports = {text: port for (port, name), text in settings.items() if name == "pci_address"}
        started = [port for port in ports.values() if port not in absent]
        # An adapter that never came up has no name, and goes by its address.
        agent.log = BootLog(boot_id, {address: port if port in started else address for address, port in ports.items()})
        agent.log.write((line for port in started for line in start_lines(settings, port)), time)

    def _with_own_ports(self, report: Report, agent: _Agent, device: int, state: HostState) -> Report:
        """Without the adapters that the agent never saw, and with those that are no part of the fabric."""
        absent, declaration = self._names(state.absent, device), report.declaration
        events = (agent.facts and agent.facts.events) or ()
        unnamed = list(dict.fromkeys(each.port for each in events if each.port and each.port == each.address))
        storage = self._fleet.storage_ports(self._network.rows[device].start)
        if not (absent or unnamed or storage):
            return report
        kept = [row for row, port in enumerate(declaration.ports) if port.name not in absent]
        ports = (*(declaration.ports[row] for row in kept), *map(Port, (*storage, *unnamed)))
        if not agent.declared or agent.declared[0] is not declaration or agent.declared[1].ports != ports:
            agent.declared = declaration, replace(declaration, ports=ports)
        sent = int(self._steps * self._interval_s * _STORAGE_BYTES_PER_S)
        cabled = {"admin_up": 1, "oper_up": 1, "speed_gbps": STORAGE_GBPS, "rx_bytes": sent, "tx_bytes": sent}
        readings: list[Mapping[str, float]] = [cabled, {"oper_up": 0}] if storage else []
        readings += [{}] * len(unnamed)
        added = Report.from_values(replace(declaration, ports=ports[len(kept) :]), report.time, readings)
        present = np.ones(report.values.shape, bool) if report.present is None else report.present
        assert added.present is not None
        values, present = np.vstack([report.values[kept], added.values]), np.vstack([present[kept], added.present])
        return replace(report, declaration=agent.declared[1], values=values, present=present)
