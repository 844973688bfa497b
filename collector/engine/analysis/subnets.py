"""Which ports the cables show to be of one subnet. Switches join a subnet's parts, and hosts do not."""

import numpy as np

from collector.engine.analysis.fault import connected
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import ROLE_CODES
from collector.model.arrays import Ints
from collector.model.catalogue import Role


def subnets(scene: Scene) -> Ints:
    """By port, a number for its subnet. NONE where the cables do not tell."""
    fabric = scene.fabric
    is_switch = np.append((fabric.role > HOST) & (fabric.role != ROLE_CODES[Role.NVSWITCH]), False)
    near, far = fabric.owner, np.where(fabric.peer == NONE, NONE, fabric.owner[fabric.peer])
    is_trunk = is_switch[near] & is_switch[far] & (near < far)
    trunks = set(zip(near[is_trunk].tolist(), far[is_trunk].tolist(), strict=True))
    # A single switch is a whole subnet only if it is known where all its links lead.
    loose_ends = scene.device_sum(np.flatnonzero((near != NONE) & (far == NONE) & (scene.last("oper_up") == 1)))
    alone = [(device,) for device in np.flatnonzero(is_switch[:-1] & fabric.monitored & (loose_ends == 0)).tolist()]
    of_device = np.full(len(is_switch), NONE, np.intp)
    for number, joined in enumerate(connected([*alone, *trunks], lambda devices: devices)):
        of_device[[device for devices in joined for device in devices]] = number
    return np.where(is_switch[near], of_device[near], of_device[far])
