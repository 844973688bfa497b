"""The ledger's repairs, decoded once and found by device."""

import threading
from collections.abc import Iterable

from collector.alerting.ledger import Ledger
from collector.model.repairs import Repair
from collector.service.repairs.records import read_repairs
from collector.topology.names import device_key, same_device


class RepairIndex:
    """It blocks, and any thread may ask. The store is read again only after a repair has changed."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._lock, self._revision = ledger, threading.Lock(), -1
        self._repairs: list[Repair] = []
        self._by_device: dict[str, list[tuple[str, int]]] = {}  # by short name: each spelling, and its repair

    def of(self, devices: Iterable[str] | None) -> list[Repair]:
        """Those with either end on one of `devices`, or all. Oldest first."""
        with self._lock:
            self._refresh()
            if devices is None:
                return list(self._repairs)
            found = {
                position
                for device in devices
                for spelling, position in self._by_device.get(device_key(device), ())
                if same_device(spelling, device)
            }
            return [self._repairs[position] for position in sorted(found)]

    def _refresh(self) -> None:
        # Taken before the records, so that a change during the read is not missed.
        if (revision := self._ledger.revision("repair")) == self._revision:
            return
        self._repairs, self._by_device = read_repairs(self._ledger.records("repair")), {}
        for position, repair in enumerate(self._repairs):
            for end in repair.ends:
                self._by_device.setdefault(device_key(end.device), []).append((end.device, position))
        self._revision = revision
