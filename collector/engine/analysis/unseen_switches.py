"""Switches that give no pause counters. Pauses go into them and come out, and the way between cannot be followed."""

from functools import cached_property

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints


class UnseenSwitches:
    def __init__(self, scene: Scene) -> None:
        self._scene, fabric = scene, scene.fabric
        counts_pauses = ~np.isnan(scene.last("paused_bound")) | ~np.isnan(scene.last("pausing_bound"))
        seen = scene.fresh & (scene.device_sum(np.flatnonzero(counts_pauses)) > 0)
        self.devices: Bools = (fabric.role != HOST) & ~seen

    @cached_property
    def _dark_ports(self) -> Ints:
        """Their ports whose far ends do not count the pauses that they send, as no InfiniBand port does."""
        fabric = self._scene.fabric
        rows = np.flatnonzero((fabric.peer != NONE) & self.devices[fabric.owner])
        return rows[np.isnan(self._scene.read("pausing_bound", fabric.peer[rows]))]

    @cached_property
    def _without_trunks(self) -> Ints:
        """Hosts' LLDP names their leaves, and not what joins those. If there are several, something must."""
        fabric = self._scene.fabric
        rows = np.flatnonzero((fabric.peer != NONE) & self.devices[fabric.owner])
        trunks = rows[fabric.role[fabric.owner[fabric.peer[rows]]] != HOST]
        switches = np.setdiff1d(fabric.owner[rows], fabric.owner[trunks])
        return switches if len(switches) > 1 else switches[:0]

    @cached_property
    def may_be_victims(self) -> Bools:
        """By device: something may be pausing it without a trace."""
        victims = self._scene.device_sum(self._dark_ports) > 0
        victims[self._without_trunks] = True
        return victims

    @cached_property
    def regions(self) -> Ints:
        """By device, a number that unseen switches share if they are cabled to each other."""
        fabric = self._scene.fabric
        near, far = fabric.owner[self._dark_ports], fabric.owner[fabric.peer[self._dark_ports]]
        regions = np.arange(len(self.devices))
        regions[self._without_trunks] = self._without_trunks[:1]
        near, far = near[self.devices[far]], far[self.devices[far]]
        while (regions[far] < regions[near]).any():
            np.minimum.at(regions, near, regions[far])
        return regions

    def widen(self, reached: Bools) -> Bools:
        """By device: those that are `reached`, and the unseen switches to which pauses can spread from them."""
        if not self.devices.any():
            return reached
        fabric = self._scene.fabric
        far = fabric.owner[fabric.peer[self._dark_ports]]
        beside = self._scene.device_sum(self._dark_ports[reached[far] & (fabric.role[far] != HOST)]) > 0
        return np.isin(self.regions, self.regions[reached | beside])
