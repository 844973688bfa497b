"""The rows of one step, as one report per device."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from collector.model.alert import rfc3339
from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.catalogue import Domain, Role
from collector.model.intervals import rounded_interval
from collector.model.samples import MAKE_FIELDS, Column, Declaration, Endpoint, Port, Report
from collector.sources.common.assembler import split_into_reports
from collector.sources.recordings.facts import RecordedFacts
from collector.sources.recordings.labels import DEVICE_LABELS, parse_aliases, parse_widths
from collector.sources.recordings.series import Register
from collector.sources.recordings.spill import Rows, unpack
from collector.sources.recordings.survey import Survey
from collector.topology.names import natural_order

log = logging.getLogger(__name__)


_MOST_PLANNED_ROWS = 1 << 14


class _Block(NamedTuple):
    """The devices of a step that have the same columns, and their rows of its matrices."""

    devices: list[int]
    columns: Ints
    rows: slice


class _RowPlacement(NamedTuple):
    """Where a step's rows go, in matrices that have a row for every port of its devices."""

    slots: Ints
    targets: Ints  # by row of the step
    sources: Ints  # by row of the matrices
    missing: Ints  # rows of the matrices that have no source
    others: Ints  # rows of the step whose port has another
    blocks: list[_Block]


class StepAssembler:
    """Ports have slots, in which a device's lie together and so do devices with the same columns."""

    def __init__(self, register: Register, column_names: Sequence[str], found: Survey, offsets: Floats) -> None:
        self._register = register
        self._column_names = column_names
        layouts, layout_of_device = np.unique(found.reported, axis=0, return_inverse=True)
        self._layouts = [np.flatnonzero(layout) for layout in layouts]
        columns = [tuple(Column(column_names[index]) for index in layout.tolist()) for layout in self._layouts]
        order = np.argsort(layout_of_device.ravel(), kind="stable")
        self._layout_of_device = layout_of_device.ravel()[order]
        self._offsets: list[float] = offsets[order].tolist()
        self._has_offsets = any(self._offsets)
        self._declarations: list[Declaration] = []
        ports_in_order: list[int] = []
        ranks = {name: rank for rank, name in enumerate(sorted(set(register.port_names), key=natural_order))}
        for number, layout in zip(order.tolist(), self._layout_of_device.tolist(), strict=True):
            device = register.devices[number]
            numbers = sorted(device.ports.values(), key=lambda port: ranks[register.port_names[port]])
            ports_in_order += numbers
            ports = tuple(Port(register.port_names[port]) for port in numbers)
            interval = rounded_interval(float(found.intervals[number]))
            self._declarations.append(Declaration(device.name, ports, columns[layout], interval, source=device.source))
        self._sizes = np.array([len(declaration.ports) for declaration in self._declarations])
        self._first_slot = self._sizes.cumsum() - self._sizes
        self._device_of_slot = np.repeat(np.arange(len(order)), self._sizes)
        self._slot_of_series = np.argsort(ports_in_order)[register.port_of_series]
        self._is_labelled = np.array([bool(labels) for labels in register.labels_of_series])
        self._labelled_by = np.full(len(ports_in_order), -1)
        self._facts = RecordedFacts()
        self._has_warned = False
        self._plans: dict[bytes, _RowPlacement] = {}  # by series: most steps have the same ports as an earlier one
        self._planned_rows = 0

    def reports(self, rows: Rows) -> list[Report]:
        plan = self._plan_for(rows.series)
        self._relabel(rows.series, plan.slots)
        matrices = self._matrices(rows, plan)
        reports: list[Report] = []
        for devices, columns, own in plan.blocks:
            values, present, times = [_narrowed(matrix[own], columns) for matrix in matrices]
            block = split_into_reports([self._declarations[device] for device in devices], values, present, times)
            if self._facts.by_device or self._has_offsets:
                self._complete(devices, block)
            reports += block
        return reports

    def _complete(self, devices: list[int], reports: list[Report]) -> None:
        for device, report in zip(devices, reports, strict=True):
            report.facts = self._facts.by_device.get(device)
            if offset := self._offsets[device]:  # the rows are on the other devices' clock
                report.time, report.clock_offset = report.time - offset, offset
                report.read_times = None if report.read_times is None else report.read_times - offset

    def _plan_for(self, series: Ints) -> _RowPlacement:
        if (plan := self._plans.get(key := series.tobytes())) is None:
            if self._planned_rows > _MOST_PLANNED_ROWS:
                self._plans, self._planned_rows = {}, 0
            plan = self._plans[key] = self._plan(self._slot_of_series[series])
            self._planned_rows += len(plan.sources) + len(series)
        return plan

    def _plan(self, slots: Ints) -> _RowPlacement:
        row_devices = self._device_of_slot[slots]
        devices = np.flatnonzero(np.bincount(row_devices))
        bounds = np.append(0, self._sizes[devices].cumsum())
        shifts = np.zeros(len(self._sizes), np.intp)
        shifts[devices] = bounds[:-1] - self._first_slot[devices]
        targets, sources = slots + shifts[row_devices], np.full(bounds[-1], -1)
        sources[targets] = np.arange(len(slots))
        others = np.flatnonzero(sources[targets] != np.arange(len(slots)))
        blocks, layouts = [], self._layout_of_device[devices]
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(layouts)) + 1).tolist(), len(devices)]):
            if len(columns := self._layouts[layouts[start]]):
                own = slice(int(bounds[start]), int(bounds[stop]))
                blocks.append(_Block(devices[start:stop].tolist(), columns, own))
        return _RowPlacement(slots, targets, sources, np.flatnonzero(sources < 0), others, blocks)

    def _matrices(self, rows: Rows, plan: _RowPlacement) -> tuple[Cells, Bools, Floats]:
        """Values, presence and read times (NaN for none)."""
        _, targets, sources, missing, others, _ = plan
        reported = unpack(rows.masks, len(self._column_names))
        values, present = rows.values.take(sources, axis=0), reported.take(sources, axis=0)
        times = rows.times.take(sources)[:, None]
        if len(missing):
            values[missing], present[missing], times[missing] = 0, False, np.nan
        if len(others):
            index, column = np.nonzero(reported[others])
            row = others[index]
            cell = targets[row], column
            self._check_repeats(rows, row, column, present[cell] & (values[cell] != rows.values[row, column]))
            if (rows.times[others] != times[targets[others], 0]).any():
                times = np.repeat(times, values.shape[1], axis=1)
                times[cell] = rows.times[row]
            values[cell], present[cell] = rows.values[row, column], True
        return values, present, times

    def _check_repeats(self, rows: Rows, row: Ints, column: Ints, differs: Bools) -> None:
        if differs.any() and not self._has_warned:
            self._has_warned, index = True, differs.argmax()
            port = self._register.port_of_series[rows.series[row[index]]]
            device = self._register.devices[self._register.device_of_port[port]]
            log.warning(
                "%s %s has two values of %s at %s, and one is used; if they are of two ports, map a port column",
                *(device.name, self._register.port_names[port], self._column_names[column[index]]),
                rfc3339(rows.times[row[index]]),
            )

    def _relabel(self, series: Ints, slots: Ints) -> None:
        changed = (self._is_labelled[series] & (self._labelled_by[slots] != series)).nonzero()[0]
        if not len(changed):
            return
        self._labelled_by[slots[changed]] = series[changed]
        drafts: dict[int, tuple[list[Port], dict[str, str]]] = {}
        for number, slot in zip(series[changed].tolist(), slots[changed].tolist(), strict=True):
            device = int(self._device_of_slot[slot])
            if device not in drafts:
                drafts[device] = list(self._declarations[device].ports), {}
            ports, shared = drafts[device]
            labels, index = dict(self._register.labels_of_series[number]), slot - self._first_slot[device]
            ports[index] = _relabelled_port(ports[index], labels)
            self._facts.relabel(device, ports[index].name, labels)
            shared |= {name: labels[name] for name in DEVICE_LABELS if name in labels}
        for device, (ports, shared) in drafts.items():
            self._facts.restate(device, self._offsets[device])
            declaration = _relabelled_device(self._declarations[device], tuple(ports), shared)
            if declaration != self._declarations[device]:
                self._declarations[device] = declaration


def _narrowed(matrix: NDArray[Any], columns: Ints) -> NDArray[Any]:
    return matrix if matrix.shape[1] in (1, len(columns)) else matrix.take(columns, axis=1)


def _relabelled_port(port: Port, labels: dict[str, str]) -> Port:
    peer_device, peer_port = port.neighbor or ("", "")
    neighbor = Endpoint(labels.get("neighbor_device", peer_device), labels.get("neighbor_port", peer_port))
    domain = labels.get("domain", port.domain)
    return Port(
        port.name,
        neighbor if all(neighbor) else None,
        labels.get("module_serial", port.module_serial),
        labels.get("description", port.description),
        Domain(domain) if domain else None,
        parse_aliases(labels["port_aliases"]) if "port_aliases" in labels else port.aliases,
        *(labels.get(name, getattr(port, name)) for name in MAKE_FIELDS),
    )


def _relabelled_device(old: Declaration, ports: tuple[Port, ...], labels: dict[str, str]) -> Declaration:
    columns, role = old.columns, labels.get("role", old.role)
    if "counter_widths" in labels:
        widths = {column.name: column for column in parse_widths(labels["counter_widths"])}
        columns = tuple(widths.get(column.name) or Column(column.name) for column in columns)
    return replace(
        old,
        ports=ports,
        columns=columns,
        boot_id=labels.get("boot_id", old.boot_id),
        fabric=labels.get("fabric", old.fabric),
        role=Role(role) if role else None,
        rack=labels.get("rack", old.rack),
        aliases=parse_aliases(labels["device_aliases"]) if "device_aliases" in labels else old.aliases,
    )
