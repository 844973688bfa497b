"""When links dropped, anywhere in the fabric. Each drop loses packets for a while, on paths that nobody knows."""

import numpy as np

from collector.engine.fabric.scene import Scene

_CONVERGES_WITHIN_S = 180.0  # BGP's hold time on most switches, where nothing faster is set
_MOST_KEPT = 64


class LinkDrops:
    def __init__(self) -> None:
        self._spells: list[tuple[float, float]] = []  # in order, and apart

    def note(self, scene: Scene) -> None:
        dropped = (scene.last("flap_rate") > 0) | ((scene.last("down_for_s") == 0) & (scene.last("was_up") == 1))
        if not np.count_nonzero(dropped):
            return
        devices = np.unique(scene.fabric.owner[np.flatnonzero(dropped)])
        devices = devices[scene.fresh[devices]]
        if not len(devices):
            return
        sampled_at = scene.fabric.time[devices]
        began = float((sampled_at - scene.fabric.interval[devices]).min())
        ended = float(sampled_at.max()) + _CONVERGES_WITHIN_S
        while self._spells and self._spells[-1][1] >= began:
            earlier = self._spells.pop()
            began, ended = min(began, earlier[0]), max(ended, earlier[1])
        self._spells = [*self._spells[1 - _MOST_KEPT :], (began, ended)]

    def disturbed_s(self, since: float, until: float, interval_s: float) -> float:
        """How much of that time a device that samples so often may have been counting those losses."""
        return sum(max(0.0, min(ended + interval_s, until) - max(began, since)) for began, ended in self._spells)
