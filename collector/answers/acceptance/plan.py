"""Which cables the plan has no place for. One that is in the wrong place has a `miswired` alert instead."""

import numpy as np

from collector.answers.acceptance.checks import Objection
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools

_REMOVE = "Take the cable out. If it is meant to be there, add it to the plan."


class Unplanned:
    """Build it in the engine's thread. Without a plan it objects to nothing, and never to a management link."""

    def __init__(self, scene: Scene) -> None:
        fabric = scene.fabric
        is_planned = fabric.planned != NONE
        far = np.where(fabric.peer == NONE, np.arange(len(fabric.peer)), fabric.peer)
        self._ports = ~is_planned & ~is_planned[far] & (fabric.owner != NONE) & is_planned.any()
        in_use = (fabric.peer != NONE) | (scene.last("oper_up") != 0) | (scene.last("was_up") == 1)
        self._ports &= in_use
        for row in np.flatnonzero(self._ports).tolist():
            self._ports[row] = not is_outside_fabric(scene, row)
        of_the_plan = np.isin(fabric.owner, fabric.owner[is_planned])
        self._within_plan = of_the_plan & of_the_plan[far] & (fabric.peer != NONE)

    def breach(self, was_up: Bools) -> Objection:
        return Objection(self._ports & self._within_plan & was_up, "The cable at {port} is in no plan.", action=_REMOVE)

    def doubt(self) -> Objection:
        """The plan may be that of only a part of the site."""
        return Objection(self._ports, "The plan has no cable at {port}.")
