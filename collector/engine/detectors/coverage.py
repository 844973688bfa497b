"""Which detectors are blind on which devices, and what they lack: without an alert, that is all that is known."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from collector.engine.detectors.base import Detector
from collector.engine.detectors.exemptions import Exemptions, may_be_exempt
from collector.engine.detectors.needs import Need
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.topology.names import natural_order


class BlindSpot(NamedTuple):
    kind: str
    lacks: str
    devices: Ints
    is_partial: bool = False


class Coverage:
    """Made of copies, so that any thread may read it. A device that gives no reports is blind to every detector."""

    def __init__(self, scene: Scene, detectors: Iterable[Detector[Any]], reporting: Bools) -> None:
        self._names = {index: node.name for index, node in scene.fabric.nodes.items() if not node.is_shard}
        known = np.zeros(len(reporting), bool)
        known[list(self._names)] = True
        self.unreported = np.flatnonzero(known & ~reporting)
        self.kinds: list[str] = []
        self.blind_spots: list[BlindSpot] = []
        met: dict[Need, Bools] = {}
        for detector in detectors:
            self.kinds.append(detector.name)
            seeing = known & reporting
            if detector.settings.ever_enabled and may_be_exempt(scene, detector):
                if len(exempt := np.flatnonzero(seeing & scene.view(Exemptions).devices(detector))):
                    self.blind_spots.append(BlindSpot(detector.name, "a config that leaves it on there", exempt))
                seeing[exempt] = False
            for need in detector.needs if detector.settings.ever_enabled else (_SWITCHED_OFF,):
                if need not in met:
                    met[need] = need.is_met(scene)
                if len(blind := np.flatnonzero(seeing & ~met[need])):
                    self.blind_spots.append(BlindSpot(detector.name, need.what, blind))
                seeing = seeing & met[need]
            for gap in detector.gaps(scene) if seeing.any() else ():
                if len(blind := np.flatnonzero(seeing & gap.devices)):
                    self.blind_spots.append(BlindSpot(detector.name, gap.what, blind, gap.is_partial))

    def blind_devices(self, kind: str) -> int:
        """Of those that report."""
        return sum(len(spot.devices) for spot in self.blind_spots if spot.kind == kind and not spot.is_partial)

    def to_json(self, most_named: int | None = None) -> dict[str, Any]:
        def listed(devices: Ints) -> dict[str, Any]:
            names = [self._names[index] for index in devices[:most_named].tolist()]
            return {"count": len(devices), "devices": sorted(names, key=natural_order)}

        return {
            "devices": len(self._names),
            "unreported": listed(self.unreported),
            "blind": [
                {"kind": kind, "lacks": lacks, **listed(devices)} for kind, lacks, devices, _ in self.blind_spots
            ],
        }


_SWITCHED_OFF = Need("`enabled: true` in the config", lambda scene: np.zeros(len(scene.fabric.time), bool))
