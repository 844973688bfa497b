"""Links that are down though nobody shut them, and the devices that this points to."""

from functools import cached_property

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Node, device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Floats

_MOST = 0.75


class Outages:
    def __init__(self, scene: Scene) -> None:
        self._scene, fabric = scene, scene.fabric
        # An empty cage was never up and is in no plan.
        wanted = (scene.last("was_up") == 1) | (fabric.planned != NONE)
        rows = np.flatnonzero((scene.last("down_for_s") >= 0) & wanted)
        peers = fabric.peer[rows]
        shut = scene.last("admin_up")[peers] == 0
        # The last word of a device that has gone silent counts for less than what its neighbour sees now.
        outdated = ~scene.fresh[fabric.owner[rows]] & (scene.read("oper_up", peers) == 1)
        self.rows = rows[(peers == NONE) | ~(shut | outdated)]

    def since(self, row: int) -> float:
        """When the port was first seen down; infinity if it has not been."""
        return float(np.nan_to_num(self._scene.sampled_at(row) - self._scene.value("down_for_s", row), nan=np.inf))

    @cached_property
    def _tallies(self) -> tuple[Floats, Floats]:
        """By device: how many of its links the far ends see down, and how many they see up."""
        scene, peers = self._scene, self._scene.fabric.peer
        down = self.rows[scene.fresh[scene.fabric.owner[self.rows]] & (peers[self.rows] != NONE)]
        suspects = np.flatnonzero(scene.device_sum(peers[down]))
        own = np.flatnonzero(np.isin(scene.fabric.owner, suspects, kind="table"))
        return scene.device_sum(peers[down]), scene.device_sum(own[scene.read("oper_up", peers[own]) == 1])

    @cached_property
    def dead(self) -> dict[int, float]:
        """Devices whose links are down and that do not report, with the time at which the links went."""
        if not len(self.rows):
            return {}
        scene, fabric, (down, up) = self._scene, self._scene.fabric, self._tallies
        dead = {}
        for device in np.flatnonzero((down > 0) & (down >= _MOST * (down + up))).tolist():
            if device in scene.silent or (not fabric.monitored[device] and down[device] > 1 and not up[device]):
                far = [
                    row for row in fabric.peer[fabric.nodes[device].rows].tolist() if scene.value("was_up", row) == 1
                ]
                since = min(map(self.since, far), default=np.inf)
                if since < scene.time:
                    dead[device] = since
        return dead

    def cut_off_device(self, row: int) -> Node | None:
        """The device on this cable that has lost every one of its several links."""
        scene, (down, up) = self._scene, self._tallies
        devices = [scene.fabric.owner[end] for end in (row, scene.peer(row)) if end != NONE]
        cut_off = [device for device in devices if down[device] > 2 and not up[device]]
        return scene.fabric.nodes[int(max(cut_off, key=lambda device: down[device]))] if cut_off else None


def heard_again_at(scene: Scene, place: int) -> float | None:
    device = device_place(place)
    return float(scene.fabric.time[device]) if scene.fresh[device] and device not in scene.silent else None
