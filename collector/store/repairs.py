"""Repairs as the ledger holds them, decoded once and found by device."""

import hashlib
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields

from collector.model.document import Document
from collector.model.repairs import Repair
from collector.store.events import Event, Kind
from collector.topology.names import device_key, same_device

ByKey = Mapping[str, Document | None]
_FIELDS = {each.name for each in fields(Repair)}


class RepairIndex:
    """It blocks, and any thread may ask. The store is read again only after a repair has changed."""

    def __init__(self, records: Callable[[Kind], ByKey], revision: Callable[[Kind], int]) -> None:
        self._records, self._revision_of, self._lock, self._revision = records, revision, threading.Lock(), -1
        self._repairs: list[Repair] = []
        self._by_device: dict[str, list[tuple[str, int]]] = {}  # by short name: each spelling, and its repair

    def of(self, devices: Iterable[str] | None = None, since: float = 0) -> list[Repair]:
        """Those done at `since` or later with either end on one of `devices`, or all. Oldest first."""
        with self._lock:
            self._refresh()
            found = {
                position
                for device in devices or ()
                for spelling, position in self._by_device.get(device_key(device), ())
                if same_device(spelling, device)
            }
            repairs = self._repairs if devices is None else map(self._repairs.__getitem__, sorted(found))
            return [repair for repair in repairs if repair.at >= since]

    def _refresh(self) -> None:
        # Taken before the records, so that a change during the read is not missed.
        if (revision := self._revision_of("repair")) == self._revision:
            return
        self._repairs, self._by_device = _read_repairs(self._records("repair")), {}
        for position, repair in enumerate(self._repairs):
            for end in repair.ends:
                self._by_device.setdefault(device_key(end.device), []).append((end.device, position))
        self._revision = revision


def repair_id(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def repair_event(repair: Repair) -> Event:
    return Event("repair", repair.id, asdict(repair), repair.decided_at)


def _read_repairs(records: ByKey) -> list[Repair]:
    """Oldest first. A record from before repairs had ids is a change of serial, and gives way to its rewritten form."""
    repairs: dict[str, Repair] = {}
    for key, data in records.items():
        if data and "id" in data:
            repairs[key] = Repair(**{name: data[name] for name in _FIELDS & data.keys()})
        elif data:
            repairs.setdefault(repair_id(key), Repair(id=repair_id(key), action="replaced_module", **data))
    return sorted(repairs.values(), key=lambda repair: (repair.at, repair.recorded_at or 0, repair.id))


def rewritten(repairs: list[Repair], records: ByKey) -> list[Event]:
    """The events that store these repairs, and remove the keys that they had before they had ids."""
    ids = {repair.id for repair in repairs}
    former = [key for key, data in records.items() if data and "id" not in data and repair_id(key) in ids]
    return [*map(repair_event, repairs), *(Event("repair", key, None) for key in former)]
