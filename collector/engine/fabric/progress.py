"""How far the diagnosis has come, so that samples which come again after a restart raise nothing new.

Each device resends from a little before its own checkpoint. The detectors go through those samples again, and so learn
how long each fault had lasted. Alerts do not: a replay starts with only a part of the fabric, and may hold a storm's
victims and not its root. Whatever those samples warranted was raised when the picture was whole.
"""

import math
from typing import Any

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric, device_place
from collector.model.arrays import Floats
from collector.model.lateness import overdue_after
from collector.model.slots import grown

_MOST_BEHIND = 1000


class Progress:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._restored = np.zeros(0)  # by device, the time up to which an earlier process diagnosed it

    def to_json(self) -> dict[str, Any] | None:
        """One time for the whole fabric, and the devices that had not reported that far. None before any sample."""
        fabric = self._fabric
        devices = np.flatnonzero(fabric.monitored)
        times = np.maximum(fabric.time, self._by_device())[devices]
        if not np.isfinite(times).any():
            return None
        # Half an interval on, a device's next sample cannot have been taken yet.
        complete_until = times + fabric.interval[devices] / 2
        until = float(times.max())
        if len(devices) > _MOST_BEHIND:
            until = min(until, float(np.partition(complete_until, _MOST_BEHIND)[_MOST_BEHIND]))
        late = complete_until < until
        behind = {
            fabric.nodes[device].name: max(time, 0.0)
            for device, time in zip(devices[late].tolist(), times[late].tolist(), strict=True)
        }
        return {"until": max(until, 0.0), "behind": behind}

    def restore(self, stored: dict[str, Any] | None, now: float) -> None:
        """For the devices that the fabric has by now. The clock may have been set back since it was stored."""
        self._restored = np.full(len(self._fabric.time), -math.inf)
        if stored:
            for index, node in self._fabric.nodes.items():
                self._restored[index] = min(stored["behind"].get(node.name, stored["until"]), now)

    def forget(self, device: int) -> None:
        self._by_device()[device] = -math.inf

    def is_replay(self, place: int, seen_at: float) -> bool:
        """An earlier process diagnosed both this sign, and the present sample of its device."""
        device = self._device_at(place)
        return bool(max(seen_at, self._fabric.time[device]) <= self._by_device()[device])

    def was_judged(self, place: int, seen_at: float) -> bool:
        """An earlier process had this sign for long enough to hear from the other devices, and so to alert on it."""
        device = self._device_at(place)
        return bool(seen_at + overdue_after(self._fabric.interval[device]) <= self._by_device()[device])

    def _device_at(self, place: int) -> int:
        return int(self._fabric.owner[place]) if place > NONE else device_place(place)

    def _by_device(self) -> Floats:
        self._restored = grown(self._restored, len(self._fabric.time), -math.inf)
        return self._restored
