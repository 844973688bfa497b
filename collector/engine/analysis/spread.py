"""Everything that a stall reaches, worked out only when an alert needs it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from collector.engine.analysis.pause_graph import PauseGraph
from collector.engine.fabric.graph import device_place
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
        ports = np.concatenate([self._graph.rows[self.pausing], self.victims])
        return np.concatenate([ports, device_place(0) - np.unique(self._scene.fabric.owner[ports])])

    def explains(self) -> dict[str, Callable[[], Ints]]:
        nearby: dict[str, Callable[[], Ints]] = dict.fromkeys((*_SYMPTOMS, REVISES), lambda: self._places)
        return nearby | {"latency": lambda: probed_places(self._scene)}


def probed_places(scene: Scene) -> Ints:
    """Probes cross the whole fabric, so a queue anywhere may be what delays them."""
    rows = np.flatnonzero(~np.isnan(scene.last("rtt_us")))
    return np.concatenate([rows, device_place(0) - np.unique(scene.fabric.owner[rows])])
