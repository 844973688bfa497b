"""The devices that report to this port stage, and where their ports sit in its arrays."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from collector.engine.ports.counters import CounterBank
from collector.engine.ports.kept import by_device, kept_columns
from collector.engine.ports.layout import Layout
from collector.engine.ports.link_state import WAS_UP
from collector.engine.ports.merging import MERGED, Merger
from collector.engine.ports.state import (
    COUNTER,
    DOMAIN,
    KEPT,
    LEARNED,
    LENGTH_M,
    PLANNED_GBPS,
    ROLE,
    PortState,
    stored_column,
)
from collector.engine.tuning import DOMAIN_CODES, ROLE_CODES
from collector.model.arrays import Bools, Floats, Ints
from collector.model.catalogue import Domain
from collector.model.modules import are_swaps, fingerprints_of
from collector.model.samples import Column, Declaration, Report
from collector.topology.graph import Device, Topology
from collector.topology.identity import Identities, answers_to, full_name, named
from collector.topology.names import NameIndex, canonical_guid, port_aliases, port_key, port_keys
from collector.topology.roles import role_from_names

_MODULE, _PLANNED = KEPT.column("module"), KEPT.column("planned")


@dataclass(slots=True)
class Reporter:
    declaration: Declaration
    rows: Ints
    bank: CounterBank
    slots: Ints
    device_time: float = -np.inf  # of its last report, on its own clock
    time: float = -np.inf  # and on ours
    heard_at: float = -np.inf
    clock_offset: float = 0.0
    restarted: bool = False
    has_saved_counters: bool = False  # from its checkpoint, and it has yet to report
    is_replaying: bool = False  # its last report was older than its checkpoint


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """What must outlive the process, by port name and column name. A column that it lacks is known for no port."""

    declaration: Declaration
    time: float
    columns: tuple[str, ...]
    values: Floats  # columns x declared ports
    clock_offset: float = 0.0


class _PlannedCable(NamedTuple):
    speed_gbps: float
    length_m: float
    domain: Domain | None


_UNPLANNED = _PlannedCable(np.nan, np.nan, None)


class _Planned(NamedTuple):
    device: Device
    cables: dict[str, _PlannedCable]  # by port key


class DeviceTable:
    def __init__(self, state: PortState, tally: Counter[str]) -> None:
        self.reporters: dict[str, Reporter] = {}
        self._state, self._tally = state, tally
        self._banks: dict[tuple[Column, ...], CounterBank] = {}
        self._plan, self._has_plan = NameIndex[_Planned](), False
        self._identities = Identities()
        self.merger = Merger()

    def set_plan(self, topology: Topology) -> None:
        cables: dict[str, dict[str, _PlannedCable]] = {name: {} for name in topology.devices}
        # A fabric has few kinds of cable, so the graph itself need not be kept.
        alike: dict[_PlannedCable, _PlannedCable] = {}
        for link in topology.links:
            cable = _PlannedCable(link.speed_gbps or np.nan, link.length_m or np.nan, link.domain)
            for end in (link.a, link.b):
                cables[end.device][port_key(end.port)] = alike.setdefault(cable, cable)
        plan = NameIndex[_Planned]()
        for name, device in topology.devices.items():
            plan.add(name, _Planned(device, cables[name]), device.aliases)
        self._plan, self._has_plan = plan, bool(topology.links)
        for reporter in self.reporters.values():
            self._classify(reporter)

    def is_planned(self, device: str) -> bool:
        """Any thread may ask, since a new plan replaces the old one whole."""
        return self._plan.find(device) is not None

    def find(self, spelling: str) -> Reporter | None:
        known = self._identities.find(spelling)
        return self.reporters.get(known.device) if known else None

    def under_one_name(self, reports: Iterable[Report]) -> Iterator[Report]:
        """Each report under the name that its device has here."""
        settle = self._identities.settle
        for report in reports:
            declaration = settle(report.declaration)
            yield report if declaration is report.declaration else replace(report, declaration=declaration)

    def declare(self, declaration: Declaration) -> Reporter:
        old = self.reporters.get(declaration.device)
        if old and (old.declaration is declaration or old.declaration == declaration):
            old.declaration = declaration
            return old
        if (bank := self._banks.get(declaration.columns)) is None:
            bank = self._banks[declaration.columns] = CounterBank(Layout(declaration.columns), self._tally)
        count = len(declaration.ports)
        new = Reporter(declaration, np.full(count, -1, np.intp), bank, bank.add(count))
        if old:
            self._hand_over(old, new)
        new.rows[new.rows < 0] = self._state.add(int((new.rows < 0).sum()))
        self.reporters[declaration.device] = new
        self._classify(new)
        self._note_modules(new)
        return new

    def remove(self, devices: list[str]) -> None:
        for reporter in [self.reporters.pop(name) for name in devices if name in self.reporters]:
            self._identities.forget(reporter.declaration.device)
            self.merger.forget(reporter.declaration.device)
            self._state.remove(reporter.rows)
            self._leave_bank(reporter)

    def checkpoints(self, devices: list[str]) -> list[Checkpoint]:
        by_bank: dict[CounterBank, list[Reporter]] = {}
        for name in filter(self.reporters.__contains__, devices):
            by_bank.setdefault(self.reporters[name].bank, []).append(self.reporters[name])
        checkpoints = []
        for bank, reporters in by_bank.items():
            columns = kept_columns(self._state, np.concatenate([each.rows for each in reporters]))
            counts = [len(each.rows) for each in reporters]
            readings = bank.event_readings(np.concatenate([each.slots for each in reporters]))
            # Amid a replay they are older than the checkpoint. Of several sources, another may give the next reading.
            unfit = [each.is_replaying or each.declaration.source == MERGED for each in reporters]
            readings[:, np.repeat(unfit, counts)] = np.nan
            columns |= {
                COUNTER.prefix + name: values for name, values in zip(bank.layout.events, readings, strict=True)
            }
            checkpoints += [
                Checkpoint(each.declaration, each.time, names, values, each.clock_offset)
                for each, (names, values) in zip(reporters, by_device(columns, counts), strict=True)
            ]
        return checkpoints

    def restore(self, checkpoint: Checkpoint) -> Reporter:
        """Of two checkpoints that spell one device differently, the later one stands."""
        declaration = self._identities.settle(checkpoint.declaration)
        known = self.reporters.get(declaration.device)
        if known and known.time > checkpoint.time:
            return self.declare(named(known.declaration, declaration.device, full_name(declaration)))
        reporter = self.declare(declaration)
        reporter.time, reporter.clock_offset, reporter.restarted = checkpoint.time, checkpoint.clock_offset, False
        self.merger.expect(declaration, checkpoint.time)
        if known:
            self._state.clear(reporter.rows, KEPT)
        for name, values in zip(checkpoint.columns, checkpoint.values, strict=True):
            if name.startswith(COUNTER.prefix):
                reporter.bank.restore(reporter.slots, name.removeprefix(COUNTER.prefix), values)
                reporter.has_saved_counters = True
            elif column := stored_column(name):  # any other would be saved again, ever more stale
                self._state.column(column)[reporter.rows] = values
        self._classify(reporter)  # the plan may have changed since
        return reporter

    def _hand_over(self, old: Reporter, new: Reporter) -> None:
        """Ports keep their history by name."""
        positions = {port.name: position for position, port in enumerate(old.declaration.ports)}
        pairs = [
            (position, positions.pop(port.name))
            for position, port in enumerate(new.declaration.ports)
            if port.name in positions
        ]
        now, before = np.array(pairs, np.intp).reshape(-1, 2).T
        new.rows[now] = old.rows[before]
        self._state.remove(old.rows[list(positions.values())])
        new.device_time, new.time, new.heard_at = old.device_time, old.time, old.heard_at
        new.clock_offset, new.is_replaying = old.clock_offset, old.is_replaying
        new.has_saved_counters = old.has_saved_counters and new.declaration.source == old.declaration.source
        new.restarted = old.restarted or new.declaration.boot_id != old.declaration.boot_id
        if not new.restarted:
            new.bank.inherit(new.slots[now], old.bank, old.slots[before])
        self._leave_bank(old, keep=new.bank)

    def _note_modules(self, reporter: Reporter) -> None:
        """A new module starts new baselines. The last serial is kept per port, as a cage is empty in between."""
        plugged, known = fingerprints_of(reporter.declaration.ports), self._state.column(_MODULE)
        replaced = are_swaps(known[reporter.rows], plugged)
        if replaced.any():
            self._state.clear(reporter.rows[replaced], LEARNED)
        known[reporter.rows] = np.where(np.isnan(plugged), known[reporter.rows], plugged)

    def _leave_bank(self, reporter: Reporter, keep: CounterBank | None = None) -> None:
        reporter.bank.remove(reporter.slots)
        if not len(reporter.bank) and reporter.bank is not keep:
            self._banks.pop(reporter.declaration.columns, None)

    def _plan_entries(self, declaration: Declaration) -> list[_Planned]:
        """The entry that the plan has for the device, and those for its adapters."""
        own = self._plan.named(full_name(declaration))
        entries = [own] if own else []
        for name in (declaration.device, *declaration.aliases):
            entry = self._plan.find(name)
            if entry is None or entry in entries or not answers_to(declaration, name, entry.device.name):
                continue
            if not entries or canonical_guid(entry.device.name):
                entries.append(entry)
        return entries

    def _classify(self, reporter: Reporter) -> None:
        declaration, column = reporter.declaration, self._state.column
        entries = self._plan_entries(declaration)
        cables = _planned_cables(declaration, entries)
        role = declaration.role or (entries[0].device.role if entries else None)
        role = role or role_from_names(declaration.device, (port.name for port in declaration.ports))
        column(ROLE)[reporter.rows] = ROLE_CODES[role]
        column(PLANNED_GBPS)[reporter.rows] = [cable.speed_gbps for cable in cables]
        column(LENGTH_M)[reporter.rows] = [cable.length_m for cable in cables]
        domains = (port.domain or cable.domain for port, cable in zip(declaration.ports, cables, strict=True))
        column(DOMAIN)[reporter.rows] = [DOMAIN_CODES[domain] for domain in domains]
        if self._has_plan:
            self._note_plan(reporter.rows, np.array([cable is not _UNPLANNED for cable in cables], bool))

    def _note_plan(self, rows: Ints, is_planned: Bools) -> None:
        """A port that is taken out of the plan is like an empty cage, until it is up again."""
        was_planned = self._state.column(_PLANNED)
        self._state.column(WAS_UP)[rows[(was_planned[rows] == 1) & ~is_planned]] = 0
        was_planned[rows] = is_planned


def _planned_cables(declaration: Declaration, entries: list[_Planned]) -> list[_PlannedCable]:
    """By position. A port's name outranks its aliases."""
    cables = [_UNPLANNED] * len(declaration.ports)
    names = {port_key(port.name): position for position, port in enumerate(declaration.ports)} if entries else {}
    for positions in (port_aliases(declaration.ports), names):
        for device, planned in reversed(entries) if positions else ():
            for port, cable in planned.items():
                if key := next((key for key in port_keys(device.name, port) if key in positions), None):
                    cables[positions[key]] = cable
    return cables
