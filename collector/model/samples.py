"""What every source hands to the engine: a declaration of a device, then one matrix of values per interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Cells, Floats
from collector.model.catalogue import CATALOGUE, Domain, Role, is_counter
from collector.model.facts import DeviceFacts

MIN_INTERVAL_S, DEFAULT_INTERVAL_S, MAX_INTERVAL_S = 1.0, 10.0, 600.0
MAX_NAME_LENGTH = 128
MAX_PORTS_PER_DEVICE = 2048
MAX_DEVICE_ALIASES, MAX_PORT_ALIASES = 256, 8  # a host has a GUID for each of its adapters


class Endpoint(NamedTuple):
    device: str
    port: str

    def __str__(self) -> str:
        return f"{self.device} {self.port}"


class Column(NamedTuple):
    name: str
    width: int = 0  # bits of the source's counter; 0 where the source does not say
    saturates: bool = False  # sticks at its top instead of wrapping


def merged_columns(columns: set[Column]) -> tuple[Column, ...]:
    """A column has one width for all ports. One that sticks counts, as a wider counter only passes through its top."""
    declared: dict[str, Column] = {}
    for column in sorted(columns):
        other = declared.setdefault(column.name, column)
        if other != column and not other.saturates:
            declared[column.name] = column if column.saturates else Column(column.name)
    return tuple(declared[name] for name in CATALOGUE if name in declared)


class Make(NamedTuple):
    """What a module says of itself, beside its serial. What is not known is empty."""

    vendor: str = ""
    part_number: str = ""
    firmware: str = ""

    def filled_from(self, other: "Make") -> "Make":
        """For two readings of one module."""
        return Make(*(own or theirs for own, theirs in zip(self, other, strict=True)))


# The fields of a Port that hold its module's Make. Mappings, profiles and recordings use the same names.
MAKE_FIELDS = ("module_vendor", "module_part_number", "module_firmware")


class Port(NamedTuple):
    name: str
    neighbor: Endpoint | None = None
    module_serial: str = ""
    description: str = ""
    domain: Domain | None = None
    aliases: tuple[str, ...] = ()  # what a plan or a neighbour may call it: its netdev, LLDP name or number
    module_vendor: str = ""
    module_part_number: str = ""
    module_firmware: str = ""

    @property
    def make(self) -> Make:
        return Make(self.module_vendor, self.module_part_number, self.module_firmware)

    def with_make(self, make: Make) -> "Port":
        return self._replace(
            module_vendor=make.vendor, module_part_number=make.part_number, module_firmware=make.firmware
        )

    def with_module(self, serial: str, make: Make) -> "Port":
        """What was known of the make stays, unless this is another module."""
        if serial == self.module_serial:
            return self.with_make(make.filled_from(self.make))
        return self._replace(module_serial=serial).with_make(make)


@dataclass(frozen=True, slots=True)
class Declaration:
    """Sources reuse one object until something changes: the engine skips a declaration that it has by identity."""

    device: str
    ports: tuple[Port, ...]
    columns: tuple[Column, ...]
    interval_s: float = DEFAULT_INTERVAL_S
    fabric: str = ""
    boot_id: str = ""
    role: Role | None = None
    rack: str = ""
    aliases: tuple[str, ...] = ()  # what a plan or a neighbour may call it, such as its node GUID
    # Who read the device, if not its own agent or gNMI service: "sweep", or a poller such as "prometheus_1".
    source: str = ""


@dataclass(slots=True)
class Report:
    """One reading of a device. Times are Unix seconds on the device's clock."""

    declaration: Declaration
    time: float
    # ports x columns. A counter is itself; any other value is the bit pattern of a float64.
    values: Cells
    # None: every cell was read. A port with no cell present is not part of this report.
    present: Bools | None = None
    # Where ports (ports x 1) or cells (ports x columns) were not all read at `time`.
    read_times: Floats | None = None
    # Added to the device's clock, gives the collector's.
    clock_offset: float = 0.0
    # None: the source knows no settings and no log. Where there is an offset, the events' times have had it added.
    facts: DeviceFacts | None = None

    @classmethod
    def from_values(cls, declaration: Declaration, time: float, ports: Sequence[Mapping[str, float]]) -> "Report":
        """Build a report from one mapping of catalogue names per declared port."""
        values = np.zeros((len(declaration.ports), len(declaration.columns)), np.uint64)
        present = np.zeros(values.shape, bool)
        reals = values.view(np.float64)
        for index, column in enumerate(declaration.columns):
            target = values if is_counter(column.name) else reals
            for row, read in enumerate(ports):
                if column.name in read:
                    target[row, index] = read[column.name]
                    present[row, index] = True
        return cls(declaration, time, values, present)

    def port_values(self, row: int) -> dict[str, float]:
        """The inverse of `from_values` for one port. Counters come back as exact integers."""
        whole, reals = self.values[row].tolist(), self.values.view(np.float64)[row].tolist()
        return {
            column.name: whole[index] if is_counter(column.name) else reals[index]
            for index, column in enumerate(self.declaration.columns)
            if self.present is None or self.present[row, index]
        }
