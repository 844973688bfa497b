"""Where the config wants no alert: at ignored ports, and wherever a detector is switched off.

Detectors know nothing of this. They still read an exempt port's signals, without which they would misjudge its
neighbours, and their faults are sifted afterwards.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from collector.engine.analysis.fault import Account, Fault
from collector.engine.detectors.base import Detector
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools


def may_be_exempt(scene: Scene, detector: Detector[Any]) -> bool:
    return bool(scene.selection.ignore) or not detector.settings.enabled or detector.settings.varies("enabled")


class Exemptions:
    """A view of a scene."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._masks: dict[str, tuple[Bools, Bools]] = {}

    def devices(self, detector: Detector[Any]) -> Bools:
        """By index, those on which the detector raises nothing."""
        return self._of(detector)[1]

    def covers(self, detector: Detector[Any], place: int) -> bool:
        rows, devices = self._of(detector)
        return bool(rows[place] if place > NONE else devices[device_place(place)])

    def sift(self, detector: Detector[Any], faults: Iterable[Fault]) -> Iterator[Fault]:
        """A fault of several places stands as long as one of them is not exempt."""
        for fault in faults:
            exempt = {place for place in fault.places if self.covers(detector, place)}
            if not exempt:
                yield fault
            elif (place := self._place_left(fault, exempt)) is not None:
                others = [each for each in fault.also_at if each not in exempt]
                yield replace(fault, place=place, also_at=others, account=partial(_account_without, fault, exempt))

    def _place_left(self, fault: Fault, exempt: set[int]) -> int | None:
        if fault.place not in exempt:
            ports = [place for place in fault.also_at if place > NONE]
            is_made_of_exempt_ports = fault.place < NONE and ports and exempt.issuperset(ports)
            return None if is_made_of_exempt_ports else fault.place
        far_end = self._scene.peer(fault.place) if fault.place > NONE else NONE
        others = set(fault.also_at) - exempt - {far_end}
        return next((int(place) for place in fault.account().faulty if place in others), None) if others else None

    def _of(self, detector: Detector[Any]) -> tuple[Bools, Bools]:
        scene = self._scene
        if detector.settings.enabled and not detector.settings.varies("enabled"):
            return scene.ignored, scene.ignored_devices
        if detector.name not in self._masks:
            rows = np.flatnonzero(scene.fabric.owner != NONE)
            enabled = np.broadcast_to(detector.tuned("enabled", scene, rows), len(rows))
            exempt = scene.ignored.copy()
            exempt[rows[~enabled]] = True
            has_ports, is_enabled = scene.device_sum(rows) > 0, scene.device_sum(rows[enabled]) > 0
            is_off = np.where(has_ports, ~is_enabled, not detector.settings.ever_enabled)
            self._masks[detector.name] = exempt, is_off | scene.ignored_devices
        return self._masks[detector.name]


def why_exempt(scene: Scene, detector: Detector[Any], place: int | None, rows: Sequence[int] = ()) -> str | None:
    """In words that end an alert. None if its place is not exempt, nor all the `rows` that have the fault."""
    if not detector.settings.ever_enabled:
        return f"{detector.name} is switched off in the config. The fault may still be there."
    if place is None or not may_be_exempt(scene, detector):
        return None
    covers = partial(scene.view(Exemptions).covers, detector)
    if not covers(place):
        if not (rows and all(map(covers, rows))):
            return None
        place = rows[0]
    selection, index = scene.selection, device_place(place)
    name = scene.name(place) if place > NONE else scene.fabric.nodes[index].name
    for names, reason in selection.ignore:
        if selection.rows(names, True)[place] if place > NONE else not names.port and selection.devices(names)[index]:
            return f"The config ignores {name}{f' ({reason})' if reason else ''}. The fault may still be there."
    return f"{detector.name} is switched off for {name} in the config. The fault may still be there."


def _account_without(fault: Fault, exempt: set[int]) -> Account:
    account = fault.account()
    faulty, affected = ([place for place in each if place not in exempt] for each in (account.faulty, account.affected))
    return replace(account, faulty=faulty, affected=affected)
