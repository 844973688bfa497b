"""What a host's log events come to for each of its cards."""

from collections.abc import Iterable
from typing import NamedTuple

from collector.engine.analysis.fault import grouped
from collector.model.log_events import (
    ADAPTER_FAULTS,
    ADAPTER_HOT,
    ADAPTER_STARTED,
    FIRMWARE_FATAL,
    PORT_READY,
    PROBE_FAILED,
    LogEvent,
    ends_fault,
)

_HEAT_TELLS_WITHIN_S = 600.0


class LoggedFault(NamedTuple):
    """Of one kind, at one PCI function."""

    first: LogEvent  # since the adapter last started
    last: LogEvent
    recovered_at: float | None = None


def logged_faults(events: Iterable[LogEvent]) -> list[LoggedFault]:
    faults: dict[tuple[str, str], LoggedFault] = {}
    for event in events:
        if event.kind in ADAPTER_FAULTS and (event.port or event.address):
            known = faults.get(key := (event.port or event.address, event.kind))
            faults[key] = LoggedFault(known.first if known and known.recovered_at is None else event, event)
        elif event.kind in (ADAPTER_STARTED, PORT_READY):
            ended = (key for key, each in faults.items() if each.recovered_at is None and _ends(event, each.first))
            faults |= {key: faults[key]._replace(recovered_at=event.time) for key in ended}
    return list(faults.values())


def failed_to_start_at(events: Iterable[LogEvent]) -> float | None:
    """When a driver last gave up on an adapter that has not started since."""
    failed = (each for each in logged_faults(events) if each.first.kind == PROBE_FAILED and each.recovered_at is None)
    return max((each.first.time for each in failed), default=None)


def by_card(faults: Iterable[LoggedFault]) -> list[list[LoggedFault]]:
    """Every function of a card repeats its fault."""
    return grouped(faults, lambda each: _card(each.first) or each.first.port)


def root_of(faults: list[LoggedFault]) -> LoggedFault:
    """Of one card's: the first that goes on. Firmware fails when it overheats, but heat long ago explains nothing."""
    faults = [each for each in faults if each.recovered_at is None] or faults
    first = min(faults, key=lambda each: (each.first.kind == ADAPTER_HOT, each.first.time))
    hot = (each for each in faults if each.first.kind == ADAPTER_HOT)
    return next((each for each in hot if abs(each.last.time - first.first.time) <= _HEAT_TELLS_WITHIN_S), first)


def _ends(later: LogEvent, fault: LogEvent) -> bool:
    if not ends_fault(later.kind, fault.kind):
        return False
    if (later.port and later.port == fault.port) or (later.address and later.address == fault.address):
        return True
    # Virtual functions, which come after the first two, need not return when their card does.
    is_virtual = not fault.address.endswith((":00.0", ":00.1")) and later.address.endswith(":00.0")
    return is_virtual and fault.kind == FIRMWARE_FATAL and _card(later) == _card(fault)


def _card(event: LogEvent) -> str:
    """mlx5 has so many functions that they fill a bus. Only a guest's first bus holds several such cards."""
    bus = event.address.rpartition(":")[0]
    return bus if event.text.startswith("mlx5") and not bus.endswith(":00") else event.address.rpartition(".")[0]
