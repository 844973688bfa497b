"""The health of every port and device. The API, the metrics and the map all show this one judgement."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert, FaultyPlace
from collector.model.arrays import Bools, Floats, Ints
from collector.model.updates import is_watched


class Health(IntEnum):
    """The values are those of the metrics."""

    UNKNOWN = -1
    OK = 0
    WARNING = 1
    CRITICAL = 2

    @property
    def word(self) -> str:
        return self.name.lower()


class Mark(NamedTuple):
    """An alert, on one device or on the cable between two."""

    alert_id: str
    health: Health
    device: int
    peer: int | None = None


def health_without_alerts(reporting: Bools, signal: Callable[[str], Floats]) -> Ints:
    """By port. One that is silent, down, disabled or has a stuck counter is not known to be well."""
    in_service = (signal("oper_up") != 0) & (signal("admin_up") != 0)
    well = reporting & is_watched(signal) & in_service & ~(signal("saturated") > 0)
    return np.where(well, np.int8(Health.OK), np.int8(Health.UNKNOWN))


class FabricHealth:
    """`ports` goes by row and `devices` by index. `marks` are the alerts behind them, the gravest last."""

    def __init__(self, scene: Scene, firing: Iterable[Alert]) -> None:
        fabric = scene.fabric
        self.ports = health_without_alerts(scene.reporting[fabric.owner], scene.last)
        self.devices: Ints = np.where(scene.reporting, np.int8(Health.OK), np.int8(Health.UNKNOWN))
        self.ports[scene.ignored], self.devices[scene.ignored_devices] = Health.UNKNOWN, Health.UNKNOWN
        self.marks: list[Mark] = []
        self.port_marks: list[tuple[Alert, list[int]]] = []  # the rows that each alert colours
        for alert in firing:
            for place in alert.faulty:
                if place.ongoing:
                    self._mark(scene, alert, place)
        self.marks.sort(key=lambda mark: mark.health)
        for mark in self.marks:
            self.devices[[mark.device, mark.device if mark.peer is None else mark.peer]] = mark.health

    def _mark(self, scene: Scene, alert: Alert, place: FaultyPlace) -> None:
        fabric, implied, health = scene.fabric, implications(alert.kind), Health[alert.severity.upper()]
        node = fabric.node(place.device)
        if node is None or node.is_shard:
            return
        if not place.port:
            self.marks.append(Mark(alert.id, Health.UNKNOWN if implied.blinds else health, node.index))
            rows = fabric.with_peers(node.rows).tolist() if implied.downs_devices else []
        else:
            is_one_ended = implied.far_end_is_victim or implied.spares_cable
            far = fabric.node(place.peer_device) if place.peer_device and not is_one_ended else None
            self.marks.append(Mark(alert.id, health, node.index, far.index if far else None))
            rows = [row for end in place.ends if (row := fabric.row(*end)) not in (None, NONE)]
        self.ports[rows] = np.maximum(self.ports[rows], health)
        self.port_marks.append((alert, rows))
