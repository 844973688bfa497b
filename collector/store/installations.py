"""Which module sits in each port, and has sat there before. A device's present modules are one record."""

from collections.abc import Callable
from typing import Any, NamedTuple

from collector.model.modules import is_swap, serials_of
from collector.model.repairs import Installation
from collector.model.samples import Declaration, Endpoint, Port
from collector.store.events import Event, Kind
from collector.store.repairs import ByKey

# A module that is back within this time was only reseated, or could not be read for a while.
_RESEATED_WITHIN_S = 3600.0


class ModuleSighting(NamedTuple):
    device: str
    declaration: Declaration | None  # None: the device was retired
    time: float


class Swap(NamedTuple):
    end: Endpoint
    removed: str
    fitted: str
    at: float


class Fitted:
    """Each port's last installation. It outlasts an empty cage, so that the next module shows as a swap."""

    def __init__(self, device: str, record: dict[str, Any] | None) -> None:
        self._device, self._changed_at = device, record["at"] if record else 0.0
        self._by_port = {each.port: each for each in _installations_in(device, record)}

    def follow(self, sighting: ModuleSighting) -> tuple[list[Event], list[Swap]]:
        """A checkpoint, or a replayed sample, can be older than the record, and then it is no news."""
        if sighting.time <= self._changed_at:
            return [], []
        before, time = dict(self._by_port), sighting.time
        plugged = _plugged(sighting.declaration)
        past, swaps = [], []
        for name, held in before.items():
            if name not in plugged and held.until is None:
                self._by_port[name] = held._replace(until=time)
        for name, port in plugged.items():
            last, since, make = before.get(name), time, port.make
            if last and last.serial == port.module_serial and time - (last.until or time) < _RESEATED_WITHIN_S:
                since, make = last.since, port.make.filled_from(last.make)
            elif last:
                past.append(last._replace(until=last.until or time))
                if is_swap(last.serial, port.module_serial):
                    swaps.append(Swap(last.end, last.serial, port.module_serial, time))
            self._by_port[name] = Installation(self._device, name, port.module_serial, *make, since)
        if sighting.declaration is None:
            past, self._by_port = list(self._by_port.values()), {}
        if self._by_port == before:
            return [], []
        self._changed_at = time
        return [*map(_past_event, past), self._event()], swaps

    def _event(self) -> Event:
        rows = [each[1:] for each in self._by_port.values()]
        return Event("modules", self._device, {"at": self._changed_at, "stays": rows} if rows else None)


def read_installations(records: Callable[[Kind], ByKey]) -> list[Installation]:
    """Past and present, oldest first. It blocks."""
    present = [each for device, record in records("modules").items() for each in _installations_in(device, record)]
    past = [Installation(**record) for record in records("pulled").values() if record]
    return sorted(past + present, key=lambda each: each.since)


def _installations_in(device: str, record: dict[str, Any] | None) -> list[Installation]:
    return [Installation(device, *values) for values in record["stays"]] if record else []


def _plugged(declaration: Declaration | None) -> dict[str, Port]:
    ports = declaration.ports if declaration else ()
    return {port.name: port for port, serial in zip(ports, serials_of(ports), strict=True) if serial}


def _past_event(past: Installation) -> Event:
    return Event("pulled", f"{past.device}\n{past.port}\n{past.since:.3f}", past._asdict(), past.until)
