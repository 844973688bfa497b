"""Which detectors are blind on which devices, what they lack, and what would supply it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from collector.engine.analysis.fault import grouped
from collector.engine.detectors.base import Detector
from collector.engine.detectors.exemptions import Exemptions, may_be_exempt
from collector.engine.detectors.needs import Need, Remedies, is_switch
from collector.engine.fabric.scene import Scene
from collector.model import gap_remedies
from collector.model.arrays import Bools, Ints
from collector.model.document import Document
from collector.model.gap_remedies import GapRemedy
from collector.topology.device_lists import DeviceLister

_SWITCH_ON = Remedies(gap_remedies.SWITCH_ON, gap_remedies.SWITCH_ON)
_SWITCHED_OFF = Need("`enabled: true` in the config", lambda scene: np.zeros(len(scene.fabric.time), bool), _SWITCH_ON)
_READ = Remedies(gap_remedies.READ_HOST, gap_remedies.READ_SWITCH)
_RESTORE = Remedies(gap_remedies.RESTORE_HOST, gap_remedies.RESTORE_SWITCH)
_EVERY_KIND = ""


class BlindSpot(NamedTuple):
    kind: str
    lacks: str
    devices: Ints
    is_partial: bool = False


_Remedied = tuple[BlindSpot, Remedies]


class Coverage:
    """Made of copies, so that any thread may read it. A device that gives no reports is blind to every detector.

    One that the config ignores is listed as that, and nowhere else.
    """

    def __init__(self, scene: Scene, detectors: Iterable[Detector[Any]], reporting: Bools) -> None:
        self._lister = DeviceLister({at: node.name for at, node in scene.fabric.nodes.items() if not node.is_shard})
        known = np.zeros(len(reporting), bool)
        known[list(self._lister.names)] = True
        wanted = known & ~scene.ignored_devices
        self._is_snapshot, self._is_switch = scene.is_snapshot, is_switch(scene)
        self._ignored = list(_ignored(scene, known))
        self._ignored_reporting = int((known & ~wanted & reporting).sum())
        self._has_reported = scene.fabric.monitored.copy()
        self.unreported = np.flatnonzero(wanted & ~reporting)
        self.kinds: list[str] = []
        self._stopping_jobs: set[str] = set()
        self._remedied: list[_Remedied] = []
        met: dict[Need, Bools] = {}
        for detector in detectors:
            self.kinds.append(detector.name)
            if detector.implies.drains_host or detector.implies.spreads_pauses:
                self._stopping_jobs.add(detector.name)
            spots = _blind_spots(scene, detector, wanted & reporting, met)
            self._remedied += [(spot, remedies) for spot, remedies in spots if len(spot.devices)]
        self.blind_spots = [spot for spot, _ in self._remedied]

    def blind_devices(self, kind: str) -> int:
        """Of those that report."""
        spots = (spot for spot in self.blind_spots if spot.kind == kind and not spot.is_partial)
        return self._ignored_reporting + sum(len(spot.devices) for spot in spots)

    def to_json(self, most_named: int | None = None) -> Document:
        def listed(devices: Ints) -> Document:
            return self._lister.listed(devices, most_named)

        return {
            "devices": len(self._lister.names),
            "unreported": listed(self.unreported),
            "ignored": [{"reason": reason, **listed(devices)} for reason, devices in self._ignored],
            "gaps": self._gaps(most_named),
            "blind": [{"kind": spot.kind, "lacks": spot.lacks, **listed(spot.devices)} for spot in self.blind_spots],
        }

    def _gaps(self, most_named: int | None) -> list[Document]:
        """One for each remedy, with those that hide the most first."""
        has_reported = self._has_reported[self.unreported]
        silent = [
            (BlindSpot(_EVERY_KIND, "any data", self.unreported[~has_reported]), _READ),
            (BlindSpot(_EVERY_KIND, "recent data", self.unreported[has_reported]), _RESTORE),
        ]
        by_remedy: dict[GapRemedy, list[BlindSpot]] = {}
        for spot, remedies in (*silent, *self._remedied):
            at_switch = self._is_switch[spot.devices]
            for remedy, devices in zip(remedies, (spot.devices[~at_switch], spot.devices[at_switch]), strict=True):
                if len(devices):
                    by_remedy.setdefault(remedy.worded(self._is_snapshot), []).append(spot._replace(devices=devices))
        gravest_first = sorted(by_remedy.items(), key=lambda gap: self._gravity(gap[1]), reverse=True)
        return [self._gap(remedy, spots, most_named) for remedy, spots in gravest_first]

    def _gravity(self, spots: list[BlindSpot]) -> tuple[int, ...]:
        """A silent switch hides more than a silent host, all of whose cables its switches still see."""
        kinds = {spot.kind for spot in spots}
        hides_a_switch = _EVERY_KIND in kinds and bool(self._is_switch[spots[0].devices[0]])
        wholly, partly = (sum(len(each.devices) for each in spots if each.is_partial == part) for part in (False, True))
        return _EVERY_KIND in kinds, hides_a_switch, bool(kinds & self._stopping_jobs), wholly, partly

    def _gap(self, remedy: GapRemedy, spots: list[BlindSpot], most_named: int | None) -> Document:
        hides = [
            {
                "kinds": list(dict.fromkeys(spot.kind for spot in alike if spot.kind != _EVERY_KIND)),
                "lacks": alike[0].lacks,
                "is_partial": alike[0].is_partial,
                **self._lister.listed(alike[0].devices, most_named),
            }
            for alike in grouped(spots, lambda spot: (spot.lacks, spot.is_partial, spot.devices.tobytes()))
        ]
        return {
            **remedy.to_json(),
            "hides": hides,
            **self._lister.listed(np.unique(np.concatenate([spot.devices for spot in spots])), most_named),
        }


def _ignored(scene: Scene, known: Bools) -> Iterator[tuple[str, Ints]]:
    """By reason, the whole devices. Each goes by the first entry that selects it."""
    left, by_reason = known.copy(), dict[str, Bools]()
    for names, reason in scene.selection.ignore:
        if names.port is None and (selected := left & scene.selection.devices(names)).any():
            by_reason[reason] = selected | by_reason.get(reason, False)
            left &= ~selected
    return ((reason, np.flatnonzero(devices)) for reason, devices in by_reason.items())


def _blind_spots(scene: Scene, detector: Detector[Any], seeing: Bools, met: dict[Need, Bools]) -> Iterator[_Remedied]:
    """Some have no devices. `met` keeps what was worked out, since detectors share needs."""
    if detector.settings.ever_enabled and may_be_exempt(scene, detector):
        exempt = seeing & scene.view(Exemptions).devices(detector)
        yield BlindSpot(detector.name, _SWITCHED_OFF.what, np.flatnonzero(exempt)), _SWITCH_ON
        seeing = seeing & ~exempt
    for need in detector.needs if detector.settings.ever_enabled else (_SWITCHED_OFF,):
        if need not in met:
            met[need] = need.is_met(scene)
        yield BlindSpot(detector.name, need.what, np.flatnonzero(seeing & ~met[need])), need.remedies
        seeing = seeing & met[need]
    for gap in detector.gaps(scene) if seeing.any() else ():
        yield BlindSpot(detector.name, gap.what, np.flatnonzero(seeing & gap.devices), gap.is_partial), gap.remedies
