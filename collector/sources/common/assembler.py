"""From the values of many devices to their reports.

A source of named values registers each of its series once, as a catalogue name at a port. It then puts values by the
series' number, and takes the reports that they make. A device's declaration changes as seldom as it can. A source that
reads whole matrices skips the series, and calls `split_into_reports` itself.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np

from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.catalogue import is_counter
from collector.model.errors import InputError
from collector.model.lateness import FORGET_PORT_AFTER_S
from collector.model.samples import MAX_PORTS_PER_DEVICE, Column, Declaration, Make, Port, Report, merged_columns
from collector.model.slots import grown
from collector.topology.names import natural_order

MOST_SERIES = 8_000_000
_MOST_SHARED_BYTES = 64 << 10
_NO_SERIES = 0  # stands in the cells that no series feeds, and never has a value


def split_into_reports(
    declarations: Sequence[Declaration], values: Cells, present: Bools, times: Floats, time: float | None = None
) -> list[Report]:
    """The rows are the devices' ports, in order. `times` has one column or all, and is NaN where nothing was read.

    A device reports at the time of its newest reading, if it has one. With a `time`, all report at that time.
    """
    if not values.size:
        return [] if time is None else [Report(each, time, values[: len(each.ports)]) for each in declarations]
    bounds = [0, *accumulate([len(each.ports) for each in declarations])]
    starts = np.array(bounds[:-1])
    all_times, first_times = times.ravel(), starts * times.shape[1]
    oldest, newest = np.fmin.reduceat(all_times, first_times), np.fmax.reduceat(all_times, first_times)
    report_times = newest if time is None else np.full(len(starts), time)
    is_whole = np.logical_and.reduceat(present.ravel(), starts * present.shape[1]).tolist()
    is_uneven = (oldest < newest if time is None else (oldest < time) | (newest > time)).tolist()
    if any(is_uneven):
        times = np.where(np.isnan(times), np.repeat(report_times, np.diff(bounds))[:, None], times)
        times = times if (times != times[:, :1]).any() else times[:, :1]
    # The last report of a silent device must not keep those of many others in memory.
    keep: Callable[[Any], Any] = np.ndarray.copy if values.nbytes > _MOST_SHARED_BYTES else np.asarray
    return [
        Report(
            declaration,
            report_time,
            keep(values[start:stop]),
            None if whole else keep(present[start:stop]),
            keep(times[start:stop]) if uneven else None,
        )
        for declaration, start, stop, report_time, whole, uneven in zip(
            declarations, bounds, bounds[1:], report_times.tolist(), is_whole, is_uneven, strict=False
        )
        if not math.isnan(report_time)
    ]


class _Giver(NamedTuple):
    """The best-ranked series of one name at one port. No other stands in when it fails, since their totals differ."""

    rank: int
    column: Column
    parts: tuple[int, ...]


@dataclass(slots=True)
class _AssembledDevice:
    number: int
    declaration: Declaration
    ports: dict[str, Port] = field(default_factory=dict)
    givers: dict[str, dict[str, _Giver]] = field(default_factory=dict)  # by port, then by catalogue name
    # Ports left out of the declaration, with their series. They return when one of those has a value again.
    departed: dict[str, list[int]] = field(default_factory=dict)
    withdrawn: set[str] = field(default_factory=set)
    # Parts x ports x columns: the series that add up to each cell. None after a change.
    cells: Ints | None = None


class Assembler:
    def __init__(self, template: Declaration) -> None:
        """Each device starts as a copy of `template`, which has no ports or columns."""
        self._template = template
        self._devices: dict[str, _AssembledDevice] = {}
        self._by_number: list[_AssembledDevice] = []
        self._series: dict[tuple[str, str, str, int, str], int] = {}
        self._owner, self._is_counter = np.zeros(1, np.int32), np.zeros(1, bool)
        self._values, self._times = np.zeros(1, np.uint64), np.full(1, -np.inf)
        self._is_new = np.zeros(1, bool)  # put since the last reports

    def declarations(self) -> list[Declaration]:
        """As of the last reports."""
        return [device.declaration for device in self._by_number]

    def describe_device(self, device: str, **fields: Any) -> None:
        """Set fields of its Declaration, such as `role`, `aliases` or `interval_s`."""
        known = self._device(device)
        if any(getattr(known.declaration, name) != value for name, value in fields.items()):
            known.declaration = replace(known.declaration, **fields)

    def describe_port(self, device: str, port: str, **fields: Any) -> None:
        """Set fields of its Port, such as `neighbor`, `module_serial` or `aliases`. It is declared from now on."""
        known = self._device(device)
        before = self._port(known, port)
        if (after := before._replace(**fields)) != before:
            known.ports[port], known.cells = after, None

    def describe_module(self, device: str, port: str, serial: str, make: Make) -> None:
        """Of two sources that read one module, each may know a part of its make."""
        module = self._port(self._device(device), port).with_module(serial, make)
        self.describe_port(device, port, **module._asdict())

    def withdraw(self, device: str, port: str) -> None:
        """Leave a port out for good, whatever values it gets."""
        known = self._device(device)
        known.withdrawn.add(port)
        known.cells = None

    def series(self, device: str, port: str, column: Column, rank: int = 0, part: str = "") -> int:
        """The number under which to put values. Of several series for one name, the lowest rank is reported.

        Counters of one rank that differ in `part`, as a port's queues do, are added up.
        """
        key = (device, port, column.name, rank, part if is_counter(column.name) else "")
        known = self._device(device)
        self._port(known, port)
        if (number := self._series.get(key)) is None:
            number = self._register(key, known)
        givers = known.givers[port]
        giver = givers.get(column.name)
        if giver is None or rank < giver.rank:
            givers[column.name], known.cells = _Giver(rank, column, (number,)), None
            known.departed.pop(port, None)
        elif rank == giver.rank and (number not in giver.parts or column != giver.column):
            givers[column.name], known.cells = _Giver(rank, column, tuple({*giver.parts, number})), None
        return number

    def put(self, series: Ints, values: Floats, times: Floats | float) -> None:
        """What is no reading is left out."""
        counts, reals = self._is_counter[series], np.ascontiguousarray(values, np.float64)
        usable = np.where(counts, (reals >= 0) & (reals < 2.0**64), np.isfinite(reals))
        with np.errstate(invalid="ignore"):
            cells = np.where(counts, np.rint(reals).astype(np.uint64), reals.view(np.uint64))
        chosen = series[usable]
        self._values[chosen], self._is_new[chosen] = cells[usable], True
        self._times[chosen] = np.broadcast_to(times, series.shape)[usable]

    def put_one(self, series: int, value: float, time: float) -> None:
        """A counter that is given as an integer stays exact."""
        if self._is_counter[series]:
            if not 0 <= value < 2**64:
                return
            self._values[series] = round(value)
        elif math.isfinite(value):
            self._values.view(np.float64)[series] = value
        else:
            return
        self._times[series], self._is_new[series] = time, True

    def reports(self, time: float | None = None) -> list[Report]:
        """One for each device with values put since the last call, at the time of its newest value.

        With a `time`, every device reports at that time, even one that has no values.
        """
        numbers = np.flatnonzero(np.bincount(self._owner[self._is_new])).tolist()
        due = self._by_number if time is not None else [self._by_number[number] for number in numbers]
        alike: dict[tuple[int, ...], list[_AssembledDevice]] = defaultdict(list)
        for device in due:
            if device.departed:
                self._bring_ports_back(device)
            alike[_cells_of(device).shape].append(device)
        reports = [report for devices in alike.values() for report in self._report_alike(devices, time)]
        self._is_new[:] = False
        return sorted(reports, key=lambda report: self._devices[report.declaration.device].number)

    def _report_alike(self, devices: list[_AssembledDevice], time: float | None) -> Iterator[Report]:
        """Devices whose cells have one shape are worked out together, as a host alone has too few for arrays to pay."""
        cells = np.stack([_cells_of(device) for device in devices], axis=1, dtype=np.intp)
        # From here on the axes are devices, ports and columns.
        is_new = self._is_new[cells]
        present = is_new[0] & (is_new | (cells == _NO_SERIES)).all(axis=0)
        times = self._times[cells].max(axis=0)
        now = times.max(axis=(1, 2), where=present, initial=-np.inf, keepdims=True) if time is None else time
        if (is_gone := _gone(times, is_new, now)).any():
            for device, its_ports in zip(devices, is_gone, strict=True):
                _leave_out(device, its_ports)
                yield from self._report_alike([device], time)
            return
        shape = (len(devices) * times.shape[1], times.shape[2])
        values = self._values[cells].sum(axis=0, dtype=np.uint64).reshape(shape)
        times = np.where(present, times, np.nan).reshape(shape)
        yield from split_into_reports(
            [each.declaration for each in devices], values, present.reshape(shape), times, time
        )

    def _bring_ports_back(self, device: _AssembledDevice) -> None:
        for name in [name for name, series in device.departed.items() if self._is_new[series].any()]:
            del device.departed[name]
            device.cells = None

    def _device(self, name: str) -> _AssembledDevice:
        if (device := self._devices.get(name)) is None:
            device = self._devices[name] = _AssembledDevice(len(self._by_number), replace(self._template, device=name))
            self._by_number.append(device)
        return device

    def _port(self, device: _AssembledDevice, name: str) -> Port:
        if name not in device.ports:
            if len(device.ports) >= MAX_PORTS_PER_DEVICE:
                raise InputError(f"{device.declaration.device} is past the limit of {MAX_PORTS_PER_DEVICE:,} ports")
            device.ports[name], device.givers[name], device.cells = Port(name), {}, None
        return device.ports[name]

    def _register(self, key: tuple[str, str, str, int, str], device: _AssembledDevice) -> int:
        if len(self._series) >= MOST_SERIES:
            raise InputError(f"past the limit of {MOST_SERIES:,} series")
        number = self._series[key] = len(self._series) + 1
        if number >= len(self._owner):
            size = number + number // 4 + 64
            self._owner, self._is_counter = grown(self._owner, size, 0), grown(self._is_counter, size, False)
            self._values, self._times = grown(self._values, size, 0), grown(self._times, size, -np.inf)
            self._is_new = grown(self._is_new, size, False)
        self._owner[number], self._is_counter[number] = device.number, is_counter(key[2])
        return number


def _gone(times: Floats, is_new: Bools, now: Floats | float) -> Bools:
    """By device and port: it has had values, and none for long."""
    is_recent = is_new.any(axis=0) | (times > now - FORGET_PORT_AFTER_S)
    return np.asarray(~is_recent.any(axis=2) & (times > -np.inf).any(axis=2))


def _leave_out(device: _AssembledDevice, is_gone: Bools) -> None:
    for port in compress(device.declaration.ports, is_gone):
        device.departed[port.name] = [number for giver in device.givers[port.name].values() for number in giver.parts]
        device.cells = None


def _cells_of(device: _AssembledDevice) -> Ints:
    if device.cells is None:
        device.cells = _arrange(device)
    return device.cells


def _arrange(device: _AssembledDevice) -> Ints:
    """Bring the declaration up to date, and return the series behind each of its cells."""
    names = sorted(device.ports.keys() - device.departed.keys() - device.withdrawn, key=natural_order)
    givers = [giver for name in names for giver in device.givers[name].values()]
    columns = merged_columns({giver.column for giver in givers})
    declaration = replace(device.declaration, ports=tuple(device.ports[name] for name in names), columns=columns)
    if declaration != device.declaration:
        device.declaration = declaration
    positions = {column.name: position for position, column in enumerate(columns)}
    depth = max((len(giver.parts) for giver in givers), default=1)
    cells = np.full((depth, len(names), len(columns)), _NO_SERIES, np.int32)
    for row, name in enumerate(names):
        for giver in device.givers[name].values():
            cells[: len(giver.parts), row, positions[giver.column.name]] = giver.parts
    return cells
