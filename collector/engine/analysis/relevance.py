"""Links on which a fault costs jobs nothing: those that an operator shut, and those outside the fabric."""

import re

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools

_MANAGEMENT_NAME = re.compile(r"eno\d|mgmt|management|ma\d|fxp\d|bmc|idrac|usb", re.IGNORECASE)
_FASTEST_MANAGEMENT_GBPS = 25
_FAR_FASTER = 4


def shut_end(scene: Scene, row: int) -> int | None:
    return next((end for end in (row, scene.peer(row)) if scene.value("admin_up", end) == 0), None)


def is_outside_fabric(scene: Scene, row: int) -> bool:
    """A management or front-end link: no plan or source puts it in the fabric, and an end is unlike its fellows."""
    fabric = scene.fabric
    ends = [end for end in (row, scene.peer(row)) if end != NONE]
    if any(fabric.planned[end] != NONE or fabric.domain[end] or scene.value("infiniband", end) == 1 for end in ends):
        return False
    return any(_is_lesser_port(scene, end) for end in ends)


def is_far_slower(scene: Scene) -> Bools:
    """By port: as slow as a management link, beside far faster ports of its device."""
    speed, rows = scene.last("speed_gbps"), np.flatnonzero(scene.fabric.position != NONE)
    fastest = scene.device_max(rows, speed[rows])[scene.fabric.owner]
    return np.asarray((speed <= _FASTEST_MANAGEMENT_GBPS) & (fastest >= _FAR_FASTER * speed))


def _is_lesser_port(scene: Scene, row: int) -> bool:
    fabric, node = scene.fabric, scene.fabric.node_of(row)
    speed, speeds = scene.value("speed_gbps", row), scene.last("speed_gbps")
    if _MANAGEMENT_NAME.match(fabric.port_names[row]) and not speed > _FASTEST_MANAGEMENT_GBPS:
        return True
    if fabric.role[node.index] > HOST:
        return False
    if speed <= _FASTEST_MANAGEMENT_GBPS and (speeds[node.declared_rows] >= _FAR_FASTER * speed).any():
        return True
    planned = node.declared_rows[fabric.planned[node.declared_rows] != NONE]
    leads_into_plan = scene.peer(row) != NONE and fabric.node_of(scene.peer(row)).planned
    return bool(len(planned) and np.all(speeds[planned] > speed) and not leads_into_plan)
