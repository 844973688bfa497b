"""A link trained slower than its plan, its far end or its own past."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.link_faults import ends, link_symptoms
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import SPEED
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import LEARNED
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert

_SLOWER = 0.9  # signalling and data rates of one speed differ by a few percent


class Settings(Tuning):
    hold_s: Hold = 60


class SpeedMismatch(Detector[Settings]):
    name, settings_type = "speed_mismatch", Settings
    family, rank = "link", 2
    implies = CABLE_FAULT
    needs = (SPEED,)
    period_s = 5.0

    def watch(self, samples: Batch) -> Suspects:
        speed = np.where(samples["oper_up"] == 0, np.nan, samples["trained_gbps"])
        # An operator who shuts a port and brings it back slower means it.
        best = np.fmax(np.where(samples["operator_changed"], np.nan, samples.recall(LEARNED + "best_gbps")), speed)
        samples.remember(LEARNED + "best_gbps", best)
        return Suspects(
            speed < best * _SLOWER, samples.time, samples.time, False, lambda port: {"best_gbps": best[port]}
        )

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric, speed = scene.fabric, np.where(scene.last("oper_up") == 0, np.nan, scene.last("speed_gbps"))
        expected = np.fmax(fabric.planned_gbps, np.where(fabric.peer == NONE, np.nan, speed[fabric.peer]))
        for row, finding in scene.findings(self.name).items():
            if np.isnan(fabric.planned_gbps[row]):
                expected[row] = np.fmax(expected[row], finding.evidence["best_gbps"])
        slow = np.flatnonzero(speed < expected * _SLOWER).tolist()
        ongoing = {row: self.episodes.note(row, scene.sampled_at(row), scene.interval(row)) for row in slow}
        lasting = sorted((row for row in slow if ongoing[row].samples >= 2), key=fabric.endpoint)
        for row, *_ in grouped(lasting, lambda row: min(ends(scene, [row]))):
            places, account = ends(scene, [row]), partial(_account, scene, row, float(speed[row]), float(expected[row]))
            yield Fault(
                row, ongoing[row].since, ongoing[row].seen_at, False, account, places, link_symptoms(scene, places)
            )

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return ("speed_gbps",)


def _account(scene: Scene, row: int, speed: float, expected: float) -> Account:
    here, there = scene.name(row), scene.name(scene.peer(row))
    return Account(
        f"{here} runs at {speed:g} Gb/s, not {expected:g}.",
        f"Compare the configured speed at {here} and at {there}. If both are right a lane is dead:"
        " reseat the cable, then replace it.",
        {"speed_gbps": speed, "expected_gbps": expected},
    )
