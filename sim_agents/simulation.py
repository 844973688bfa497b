"""A seeded fabric that advances one interval at a time. It does no I/O and reads no clock."""

import math
from collections.abc import Collection

import numpy as np

from collector.model.arrays import Bools
from collector.model.errors import InputError
from collector.model.samples import DEFAULT_INTERVAL_S, MAX_INTERVAL_S, MIN_INTERVAL_S, Endpoint, Report
from collector.topology.names import port_key, same_device
from sim_agents.conditions import Conditions
from sim_agents.fabrics import DEFAULT_FABRIC, build_fabric
from sim_agents.faults import Fault, fault_named
from sim_agents.faults.harmless import LostCodeword, OperatorShutdown
from sim_agents.hosts.fleet import Fleet
from sim_agents.hosts.reporting import HostReporting
from sim_agents.network import Network
from sim_agents.physics import Interval, Physics
from sim_agents.plans import wrong_plan
from sim_agents.quirks import Quirks
from sim_agents.readout import Readout
from sim_agents.workloads import Workload

DEFAULT_START = 1_767_225_600.0  # 2026-01-01
_HARMLESS_EVERY_S = {OperatorShutdown: 1800.0, LostCodeword: 600.0}
_NOISY_BER, _PORTS_PER_NOISY_LINK = 1e-6, 500


class Simulation:
    def __init__(
        self,
        fabric: str = DEFAULT_FABRIC,
        workload: Workload | str = "allreduce",
        seed: int = 0,
        interval_s: float = DEFAULT_INTERVAL_S,
        start: float = DEFAULT_START,
        *,
        nuisances: bool = True,
        without: Collection[str] = (),
        priority: int = 3,
        quirks: Quirks | None = None,
    ) -> None:
        """`without` names missing counters: pause_time, histogram, corrected_bits, optics, priority_discards."""
        if not MIN_INTERVAL_S <= interval_s <= MAX_INTERVAL_S:
            raise InputError(
                f"the interval must be from {MIN_INTERVAL_S:g} to {MAX_INTERVAL_S:g} s, not {interval_s:g}"
            )
        if seed < 0:
            raise InputError(f"the seed must not be negative, but is {seed}")
        self.interval_s, self.start = interval_s, start
        self._steps, self._nuisances = 0, nuisances
        self._quirks = quirks = quirks or Quirks()
        # Quirks draw from a stream of their own, so that one that is off changes no counter.
        physics_rng, readout_rng, self._fault_rng, self._nuisance_rng, quirk_rng = np.random.default_rng(seed).spawn(5)
        self.network = Network(build_fabric(fabric), 2 * nuisances, quirks.shared_modules)
        self._check_quirks()
        self.topology = self.network.fabric.topology  # as it is cabled
        self.plan = self.topology if quirks.topology == "exact" else None  # as the site has it on file
        self.misplanned = frozenset[Endpoint]()
        if quirks.topology == "wrong":
            self.plan, self.misplanned = wrong_plan(self.network, quirk_rng)
        workload = Workload(workload) if isinstance(workload, str) else workload
        self._physics = Physics(self.network, workload, priority, physics_rng, quirks, quirk_rng)
        self._readout = Readout(self.network, readout_rng, interval_s, priority, without, nuisances, quirks, quirk_rng)
        self.fleet = Fleet(self.network, priority, quirks)
        self.states_settings, self._hosts = quirks.states_settings, None
        if self.states_settings:
            self._hosts = HostReporting(self.network, self.fleet, interval_s, quirks.refresh_s)
        self.reporting = self._readout.reporting  # by port
        self.column_names = self._readout.column_names
        self.clock_skew_s: dict[str, float] = dict(
            zip(self.topology.devices, self._readout.clocks.skew_s.tolist(), strict=True)
        )
        self.faults: list[Fault] = []  # injected, and not yet over
        self._harmless: list[Fault] = []
        self._noisy = np.zeros(self.network.size, bool)
        # What really happened in the last interval. For tests and scoring, never for detection.
        self.last = Interval({}, {}, self._physics.traffic.healthy.step_time_s)
        if nuisances:
            count = 1 + self.network.size // _PORTS_PER_NOISY_LINK
            for port in self._nuisance_rng.choice(np.flatnonzero(self.network.optical), count, replace=False):
                self._physics.optics.make_noisy(port, _NOISY_BER)
                self._noisy[port] = True

    @property
    def now(self) -> float:
        """The end of the last interval."""
        return self.start + self._steps * self.interval_s

    def step(self) -> list[Report]:
        """Advance one interval. There is one report per device, but for those silent, lost or repeated."""
        if self._nuisances:
            self._start_harmless_events()
        conditions = Conditions(self.network, self.interval_s)
        for fault in (*self.faults, *self._harmless):
            if fault.onset <= self.now:
                fault.apply(conditions, self.now - fault.onset)
        self.last = self._physics.advance(conditions, self.now - self.start)
        self._steps += 1
        self.faults = [fault for fault in self.faults if fault.until > self.now]
        self._harmless = [event for event in self._harmless if event.until > self.now]
        reports = self._readout.read(self.last, conditions, self.now)
        return self._hosts.complete(reports, conditions.hosts) if self._hosts else reports

    def inject(
        self,
        name: str,
        device: str | None = None,
        port: str | None = None,
        *,
        severity: float = 0.5,
        after_s: float = 0.0,
        for_s: float | None = None,
    ) -> Fault:
        """Start a fault with the first interval after `after_s`. The seed chooses what is left out of its place."""
        kind = fault_named(name)
        if not 0 <= severity <= 1:
            raise InputError(f"severity must be from 0 to 1, not {severity:g}")
        if kind.needs_settings and not self._hosts:
            raise InputError(f"{kind.name} shows in settings or a log, so it needs the quirk `settings`")
        sites = self._sites(kind, device, port)
        onset = self.start + (self._steps + math.ceil(after_s / self.interval_s)) * self.interval_s
        until = onset + (kind.lasts_s if for_s is None else for_s)
        fault = kind(self._physics, self._fault_rng, self._choose(sites, self._fault_rng), severity, onset, until)
        self.faults.append(fault)
        return fault

    def clear(self, fault: Fault | None = None) -> None:
        """Repair one fault, or all."""
        self.faults = [each for each in self.faults if fault not in (None, each)]

    def _check_quirks(self) -> None:
        quirks, fabric = self._quirks, self.network.fabric
        if quirks.link_retry and not fabric.infiniband:
            raise InputError(f"link_retry needs an infiniband fabric, not {fabric.name}")
        if quirks.refresh_s and quirks.refresh_s < self.interval_s:
            raise InputError(
                f"refresh_s must be at least the interval of {self.interval_s:g} s, not {quirks.refresh_s:g}"
            )

    def _sites(self, kind: type[Fault], device: str | None, port: str | None) -> Bools:
        ends, named = self.network.ends, np.ones(self.network.size, bool)
        if port is not None and device is None:
            raise InputError(f"{kind.name}: port {port} needs a device")
        if device is not None:
            named = np.array([same_device(name, device) for name in self.topology.devices])[self.network.device]
            if not named.any():
                examples = {each.role: each.name for each in reversed(self.network.devices)}
                raise InputError(
                    f"{self.network.fabric.name} has no device {device!r}; "
                    f"its names are like {', '.join(sorted(examples.values()))}"
                )
        if port is not None:
            first, last = (ends[index].port for index in np.flatnonzero(named)[[0, -1]])
            named &= [port_key(end.port) == port_key(port) for end in ends]
            if not named.any():
                raise InputError(f"{device} has no port {port!r}; its ports are {first} to {last}")
        sites = named & kind.sites(self.network)
        if not sites.any():
            place = " ".join(filter(None, (device, port))) or self.network.fabric.name
            raise InputError(f"{kind.name} needs {kind.where}, and there is none at {place}")
        if kind.needs_settings and not (sites := sites & ~self.fleet.is_guest).any():
            raise InputError(f"{kind.name} needs bare metal, and {device} is a virtual machine")
        return sites

    def _choose(self, sites: Bools, rng: np.random.Generator) -> int:
        """Keep away from other faults where there is room, so that each can be told apart."""
        network = self.network
        taken, near = self._noisy.copy(), np.zeros(len(network.devices), bool)
        for fault in (*self.faults, *self._harmless):
            taken[fault.ports()] = True
            near[network.device[fault.ports()]] = True
            near[network.device[fault.peer]] = True
        free = sites & ~taken & ~taken[network.peer]
        far = free & ~near[network.device] & ~near[network.device[network.peer]]
        return int(rng.choice(np.flatnonzero(next(each for each in (far, free, sites) if each.any()))))

    def _start_harmless_events(self) -> None:
        rng = self._nuisance_rng
        for kind, every_s in _HARMLESS_EVERY_S.items():
            if kind is OperatorShutdown and self._quirks.topology == "none":
                continue  # nothing could tell its far end from a cut cable
            if rng.random() < self.interval_s / every_s:
                port = self._choose(kind.sites(self.network), rng)
                self._harmless.append(kind(self._physics, rng, port, 0.5, self.now, self.now + kind.lasts_s))
