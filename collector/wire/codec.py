"""Protobuf messages to and from the engine's records. Decoding refuses what the protocol forbids."""

from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from collector.model.arrays import Ints
from collector.model.catalogue import CATALOGUE, Domain, Role, is_counter
from collector.model.errors import InputError
from collector.model.samples import (
    MAX_DEVICE_ALIASES,
    MAX_INTERVAL_S,
    MAX_PORT_ALIASES,
    MAX_PORTS_PER_DEVICE,
    MIN_INTERVAL_S,
    Column,
    Declaration,
    Endpoint,
    Port,
    Report,
)
from collector.parsing.names import MAX_DESCRIPTION_LENGTH, checked_label
from collector.wire import telemetry_pb2 as pb

STREAM_METHOD = "/fabricwatch.v1.TelemetryService/Stream"
MAX_MESSAGE_BYTES = 4 << 20
MAX_COLUMNS = 512
MAX_VALUES = 500_000
# 1973 and 2262. Seconds, milliseconds and microseconds of any date in use fall below the first.
_EARLIEST_NS, _LATEST_NS = 10**17, 2**63
_Choice = TypeVar("_Choice", bound=StrEnum)


def encode_declaration(declaration: Declaration, agent_id: str) -> pb.Declaration:
    return pb.Declaration(
        device=declaration.device,
        fabric=declaration.fabric,
        interval_seconds=declaration.interval_s,
        ports=[
            pb.Port(
                name=port.name,
                neighbor_device=port.neighbor.device if port.neighbor else "",
                neighbor_port=port.neighbor.port if port.neighbor else "",
                module_serial=port.module_serial,
                description=port.description,
                domain=port.domain,
                aliases=port.aliases,
                module_vendor=port.module_vendor,
                module_part_number=port.module_part_number,
                module_firmware=port.module_firmware,
            )
            for port in declaration.ports
        ],
        columns=[pb.Column(name=name, width=width, saturates=sticks) for name, width, sticks in declaration.columns],
        boot_id=declaration.boot_id,
        agent_id=agent_id,
        role=declaration.role,
        rack=declaration.rack,
        aliases=declaration.aliases,
        source=declaration.source,
    )


def serialized(declaration: Declaration) -> bytes:
    """As checkpoints and shards hold it. Equal declarations give equal bytes."""
    return encode_declaration(declaration, "").SerializeToString(deterministic=True)


def read_declaration(serialized: bytes) -> Declaration:
    try:
        return Decoder(pb.Declaration.FromString(serialized)).declaration
    except DecodeError as error:
        raise InputError(f"not a declaration: {error}") from None


def encode_report(report: Report, sequence: int) -> pb.Report:
    present = report.present
    return pb.Report(
        sequence=sequence,
        sample_time_ns=round(report.time * 1e9),
        values=report.values.ravel().tolist(),
        absent=b"" if present is None or present.all() else np.packbits(~present, bitorder="little").tobytes(),
    )


def decode_time(nanoseconds: int, field: str) -> float:
    if not _EARLIEST_NS <= nanoseconds < _LATEST_NS:
        raise InputError(f"{field} is {nanoseconds}, which is not Unix nanoseconds: check the unit and the clock")
    return nanoseconds / 1e9


class Decoder:
    """Reads the reports that follow one declaration."""

    __slots__ = ("_kept", "_reals", "_shape", "declaration")

    def __init__(self, message: pb.Declaration) -> None:
        if not MIN_INTERVAL_S <= message.interval_seconds <= MAX_INTERVAL_S:
            limits = f"{MIN_INTERVAL_S:g} to {MAX_INTERVAL_S:g}"
            raise InputError(f"interval_seconds is {message.interval_seconds}; it must be from {limits}")
        if len(message.ports) > MAX_PORTS_PER_DEVICE or len(message.columns) > MAX_COLUMNS:
            raise InputError(f"a device may declare {MAX_PORTS_PER_DEVICE} ports and {MAX_COLUMNS} columns at most")
        if len(message.ports) * len(message.columns) > MAX_VALUES:
            raise InputError(f"ports x columns may be {MAX_VALUES:,} at most, or a report would not fit a message")
        ports = tuple(_decode_port(port) for port in message.ports)
        _refuse_repeats("port", [port.name for port in ports])
        columns, self._kept, self._reals = _plan_columns(
            tuple((_text(column.name, "column name"), column.width, column.saturates) for column in message.columns)
        )
        self._shape = (len(ports), len(message.columns))
        self.declaration = Declaration(
            device=_name(message.device, "device"),
            ports=ports,
            columns=columns,
            interval_s=message.interval_seconds,
            fabric=_text(message.fabric, "fabric"),
            boot_id=_text(message.boot_id, "boot_id"),
            role=_choice(Role, message.role),
            rack=_text(message.rack, "rack"),
            aliases=_aliases(message.aliases, MAX_DEVICE_ALIASES, "device"),
            source=_text(message.source, "source"),
        )

    def decode(self, message: pb.Report) -> Report:
        rows, columns = self._shape
        size = rows * columns
        if len(message.values) != size:
            raise InputError(
                f"the matrix has {len(message.values)} values; {rows} ports x {columns} columns need {size}"
            )
        values, present = np.asarray(message.values, np.uint64).reshape(self._shape), None
        if absent := message.absent:
            if len(absent) != (size + 7) // 8:
                raise InputError(f"absent has {len(absent)} bytes; {size} values need {(size + 7) // 8}")
            bits = np.unpackbits(np.frombuffer(absent, np.uint8), count=size, bitorder="little")
            present = (bits == 0).reshape(self._shape)
        if self._kept is not None:
            values = values.take(self._kept, axis=1)
            present = None if present is None else present.take(self._kept, axis=1)
        report = Report(self.declaration, decode_time(message.sample_time_ns, "sample_time_ns"), values, present)
        finite = np.isfinite(values.view(np.float64).take(self._reals, axis=1))
        if not finite.all():
            broken = ~finite if present is None else ~finite & present[:, self._reals]
            if broken.any():
                row, index = np.argwhere(broken)[0]
                port, column = self.declaration.ports[row], self.declaration.columns[self._reals[index]]
                raise InputError(f"{column.name} of port {port.name} is NaN or infinite; mark it absent instead")
        return report


@lru_cache(maxsize=256)  # a fleet has few layouts, and its streams share one copy of each
def _plan_columns(declared: tuple[tuple[str, int, bool], ...]) -> tuple[tuple[Column, ...], Ints | None, Ints]:
    """The known columns, their positions in the matrix (None: all of it), and which of them hold doubles."""
    _refuse_repeats("column", [name for name, _, _ in declared])
    for name, width, saturates in declared:
        if width > 64 or (saturates and not width):
            raise InputError(f"column {name} has width {width}; it must be 64 at most, and given if it saturates")
    kept = [index for index, (name, _, _) in enumerate(declared) if name in CATALOGUE]
    if declared and not kept:
        raise InputError(f"no column has a known name; the first is {declared[0][0]!r}")
    columns = tuple(Column(*declared[index]) for index in kept)
    reals = np.array([index for index, column in enumerate(columns) if not is_counter(column.name)], np.intp)
    return columns, None if len(kept) == len(declared) else np.array(kept, np.intp), reals


def _decode_port(port: pb.Port) -> Port:
    neighbor = Endpoint(_text(port.neighbor_device, "neighbor_device"), _text(port.neighbor_port, "neighbor_port"))
    return Port(
        name=_name(port.name, "port name"),
        neighbor=neighbor if all(neighbor) else None,
        module_serial=_text(port.module_serial, "module_serial"),
        description=port.description[:MAX_DESCRIPTION_LENGTH],
        domain=_choice(Domain, port.domain),
        aliases=_aliases(port.aliases, MAX_PORT_ALIASES, "port"),
        module_vendor=_text(port.module_vendor, "module_vendor"),
        module_part_number=_text(port.module_part_number, "module_part_number"),
        module_firmware=_text(port.module_firmware, "module_firmware"),
    )


def _aliases(aliases: Sequence[str], most: int, owner: str) -> tuple[str, ...]:
    if len(aliases) > most:
        raise InputError(f"a {owner} may have {most} aliases at most, not {len(aliases)}")
    return tuple(_name(alias, f"a {owner} alias") for alias in aliases) if aliases else ()


@lru_cache(maxsize=16_384)  # shares the copies of a name; sys.intern would keep every one for ever on Python 3.12
def _text(text: str, field: str) -> str:
    return checked_label(text, field)


def _name(text: str, field: str) -> str:
    if not text.strip():
        raise InputError(f"{field} is empty")
    return _text(text, field)


def _choice(choices: type[_Choice], text: str) -> _Choice | None:
    """A word from a later release reads as "not known"."""
    return next((choice for choice in choices if choice == text), None) if text else None


def _refuse_repeats(what: str, names: list[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"{what} {name} is declared twice")
        seen.add(name)
