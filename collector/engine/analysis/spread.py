"""Everything that a stall reaches, worked out only when an alert needs it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from collector.engine.analysis.pause_graph import PauseGraph
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints

_SYMPTOMS = ("congestion", "uplink_imbalance", "ecn_ineffective", "lossless_drops")
# Not a symptom to hide, since two storms can overlap: an alert there that has just lost its case had the wrong root.
REVISES = "revises"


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

    @cached_property
    def _places(self) -> Ints:
        return _with_devices(self._scene, np.concatenate([self._graph.rows[self.pausing], self.victims]))

    def explains(self) -> dict[str, Callable[[], Ints]]:
        nearby: dict[str, Callable[[], Ints]] = dict.fromkeys((*_SYMPTOMS, REVISES), lambda: self._places)
        # A stall of any size can hold up a probe from anywhere.
        return nearby | {"latency": lambda: _with_devices(self._scene, _probing(self._scene))}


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
    probing = _probing(scene)
    anywhere = probing[fabric.peer[probing] == NONE]
    return _with_devices(scene, np.concatenate([ends, fabric.with_peers(cabled[downward]), anywhere]))


def _probing(scene: Scene) -> Ints:
    return np.flatnonzero(~np.isnan(scene.last("rtt_us")))


def _with_devices(scene: Scene, rows: Ints) -> Ints:
    return np.concatenate([rows, device_place(0) - np.unique(scene.fabric.owner[rows])])
