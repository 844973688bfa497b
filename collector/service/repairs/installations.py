"""Which module sits in each port, and has sat there before. A device's present stays are one record."""

from typing import Any, NamedTuple

from collector.alerting.ledger import Ledger
from collector.model.modules import is_swap, serials_of
from collector.model.repairs import Installation
from collector.model.samples import Declaration, Endpoint, Port
from collector.store.events import Event

# A module that is back within this time was only reseated, or could not be read for a while.
_SAME_STAY_S = 3600.0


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
    """The last stay of each port of a device. It outlasts an empty cage, so that the next module shows as a swap."""

    def __init__(self, device: str, record: dict[str, Any] | None) -> None:
        self._device, self._changed_at = device, record["at"] if record else 0.0
        self._stays = {stay.port: stay for stay in _installations_in(device, record)}

    def follow(self, sighting: ModuleSighting) -> tuple[list[Event], list[Swap]]:
        """A checkpoint, or a replayed sample, can be older than the record, and then it is no news."""
        if sighting.time <= self._changed_at:
            return [], []
        before, time = dict(self._stays), sighting.time
        plugged = _plugged(sighting.declaration)
        past, swaps = [], []
        for name, stay in before.items():
            if name not in plugged and stay.until is None:
                self._stays[name] = stay._replace(until=time)
        for name, port in plugged.items():
            last, since, make = before.get(name), time, port.make
            if last and last.serial == port.module_serial and time - (last.until or time) < _SAME_STAY_S:
                since, make = last.since, port.make.filled_from(last.make)
            elif last:
                past.append(last._replace(until=last.until or time))
                if is_swap(last.serial, port.module_serial):
                    swaps.append(Swap(last.end, last.serial, port.module_serial, time))
            self._stays[name] = Installation(self._device, name, port.module_serial, *make, since)
        if sighting.declaration is None:
            past, self._stays = list(self._stays.values()), {}
        if self._stays == before:
            return [], []
        self._changed_at = time
        return [*map(_past_event, past), self._event()], swaps

    def _event(self) -> Event:
        stays = [stay[1:] for stay in self._stays.values()]
        return Event("modules", self._device, {"at": self._changed_at, "stays": stays} if stays else None)


def read_installations(ledger: Ledger) -> list[Installation]:
    """Past and present, oldest first. It blocks."""
    present = [
        stay for device, record in ledger.records("modules").items() for stay in _installations_in(device, record)
    ]
    past = [Installation(**record) for record in ledger.records("pulled").values() if record]
    return sorted(past + present, key=lambda stay: stay.since)


def _installations_in(device: str, record: dict[str, Any] | None) -> list[Installation]:
    return [Installation(device, *values) for values in record["stays"]] if record else []


def _plugged(declaration: Declaration | None) -> dict[str, Port]:
    ports = declaration.ports if declaration else ()
    return {port.name: port for port, serial in zip(ports, serials_of(ports), strict=True) if serial}


def _past_event(stay: Installation) -> Event:
    return Event("pulled", f"{stay.device}\n{stay.port}\n{stay.since:.3f}", stay._asdict(), stay.until)
