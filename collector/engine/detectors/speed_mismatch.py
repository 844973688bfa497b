"""A link trained slower than its plan, its far end, its own past or the links that are like it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.like_adapters import SLOWER
from collector.engine.analysis.like_ports import LikeLinks
from collector.engine.analysis.link_faults import counted_loss, ends, per_cable
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import SPEED
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.signals import HELD_STATES
from collector.engine.ports.state import LEARNED
from collector.engine.tuning import Hold, Tuning

_BEST = LEARNED.column("best_gbps")
_GIVEN_UP = LEARNED.column("given_up_gbps")  # the best speed from before an operator changed the port


class SpeedGrounds(Grounds):
    best_gbps: float
    is_chosen: bool = False


class Settings(Tuning):
    hold_s: Hold = 60


class SpeedMismatch(Detector[Settings]):
    name, settings_type = "speed_mismatch", Settings
    implies = CABLE_FAULT
    needs = (SPEED,)
    scans = watches = ("speed_gbps",)
    period_s = 5.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._like_links = LikeLinks()

    def watch(self, samples: Batch) -> Suspects | None:
        if HELD_STATES["speed_gbps"] not in samples.state and _BEST not in samples.state:
            return None
        speed = np.where(samples["oper_up"] == 0, np.nan, samples["trained_gbps"])
        # An operator who shuts a port and brings it back slower means it.
        before = samples.recall(_BEST)
        best = np.fmax(np.where(samples["operator_changed"], np.nan, before), speed)
        samples.remember(_BEST, best)
        given_up = np.where(samples["operator_changed"], before, np.nan)
        is_chosen = np.zeros(len(speed), bool)
        if _GIVEN_UP in samples.state or not np.isnan(given_up).all():
            given_up = samples.latest(_GIVEN_UP, np.fmax(given_up, samples.recall(_GIVEN_UP)))
            is_chosen = best < given_up * SLOWER

        def evidence(port: int) -> dict[str, Any]:
            return {"best_gbps": best[port], "is_chosen": is_chosen[port]}

        return Suspects((speed < best * SLOWER) | is_chosen, samples.time, samples.time, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric, speed = scene.fabric, np.where(scene.last("oper_up") == 0, np.nan, scene.last("speed_gbps"))
        expected = np.fmax(fabric.planned_gbps, np.where(fabric.peer == NONE, np.nan, speed[fabric.peer]))
        # A written plan has the last word. A discovered one may have caught the fault.
        is_open = np.isnan(fabric.planned_gbps) | fabric.discovered
        usual = self._like_links.expected_speed(scene, speed) if is_open.any() else expected
        chosen = {row for row, finding in scene.findings(self.name).items() if SpeedGrounds(finding).is_chosen}
        for odd in np.flatnonzero(is_open & ~np.isnan(usual)).tolist():
            both = ends(scene, [odd])
            if chosen.isdisjoint(both) and not is_outside_fabric(scene, odd):
                expected[both] = np.fmax(expected[both], usual[odd])
        for row, finding in scene.findings(self.name).items():
            if is_open[row]:
                expected[row] = np.fmax(expected[row], SpeedGrounds(finding).best_gbps)
        slow = np.flatnonzero(speed < expected * SLOWER).tolist()
        ongoing = {row: self.episodes.note(row, scene.sampled_at(row), scene.interval(row)) for row in slow}
        lasting = sorted((row for row in slow if scene.is_snapshot or ongoing[row].samples >= 2), key=fabric.endpoint)
        for row, *_ in per_cable(scene, lasting):
            places, account = ends(scene, [row]), partial(_account, scene, row, float(speed[row]), float(expected[row]))
            episode, loss = ongoing[row], counted_loss(scene, places)
            yield Fault(row, episode.since, episode.seen_at, False, account, places, places.copy, loses_per_s=loss)


def _account(scene: Scene, row: int, speed: float, expected: float) -> Account:
    here, there = scene.name(row), scene.name(scene.peer(row))
    lanes = scene.value("lanes", row)
    return Account(
        f"{here} runs at {speed:g} Gb/s, not {expected:g}." + (" It uses one lane." if lanes == 1 else ""),
        f"Compare the configured speed at {here} and at {there}. If both are right a lane is dead:"
        " reseat the cable, then replace it.",
        {"speed_gbps": speed, "expected_gbps": expected, "lanes": lanes},
    )
