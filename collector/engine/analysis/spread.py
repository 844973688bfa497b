"""Everything that a stall reaches, worked out only when an alert needs it."""

from functools import cached_property

import numpy as np

from collector.engine.analysis.pause_graph import PauseGraph
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints


class Spread:
    def __init__(self, scene: Scene, graph: PauseGraph, origins: Bools) -> None:
        self._scene, self._graph, self._origins = scene, graph, origins

    @cached_property
    def pausing(self) -> Bools:
        return self._graph.upstream(self._origins)

    @cached_property
    def victims(self) -> Ints:
        return self._graph.victims(self.pausing)

    @property
    def devices(self) -> int:
        return len(np.unique(self._scene.fabric.owner[self.victims]))

    def ports(self) -> Ints:
        return np.concatenate([self._graph.rows[self.pausing], self.victims])


def delayed_by(scene: Scene, queues: Ints) -> Ints:
    """The places whose probes must pass one of these egress ports: its cable, and all that lies under a trunk."""
    fabric = scene.fabric
    cabled = np.flatnonzero(fabric.peer != NONE)
    near, far = fabric.owner[cabled], fabric.owner[fabric.peer[cabled]]
    ends = fabric.with_peers(queues)
    upward = np.isin(cabled, ends) & (fabric.role[near] <= fabric.role[far]) & (fabric.role[near] != HOST)
    downward = np.zeros(len(cabled), bool)
    switches = near[upward]
    while len(switches):
        step = np.isin(near, switches) & (fabric.role[far] < fabric.role[near])
        downward, switches = downward | step, far[step]
    probers = probing(scene)
    anywhere = probers[fabric.peer[probers] == NONE]
    return with_devices(scene, np.concatenate([ends, fabric.with_peers(cabled[downward]), anywhere]))


def probing(scene: Scene) -> Ints:
    return np.flatnonzero(~np.isnan(scene.last("rtt_us")))


def with_devices(scene: Scene, rows: Ints) -> Ints:
    return np.concatenate([rows, device_place(0) - np.unique(scene.fabric.owner[rows])])
