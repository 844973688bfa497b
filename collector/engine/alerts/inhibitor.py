"""Applies the table of inhibitions to one diagnosis."""

import math
from typing import Any

from collector.engine.alerts.firing import FiringAlerts
from collector.engine.alerts.inhibition import NOT_BY_A_FLEETS_WARNING, is_graver, stands_in
from collector.engine.alerts.open_alert import OpenAlert
from collector.engine.alerts.symptoms import WRONG_ROOTS
from collector.engine.analysis.fault import Fault
from collector.engine.analysis.fleet_wide import spares_hosts
from collector.engine.analysis.timers import HANDOVER, ONSET_SLACK, TRAIL
from collector.engine.detectors.base import Detector
from collector.engine.detectors.pause_storm import StormGrounds
from collector.engine.fabric.scene import Scene

Lesser = tuple[Detector[Any], Fault]  # a fault that waits behind an alert of a graver kind
LastSigns = dict[tuple[str, int], float]  # by kind and place


class Inhibitor:
    def __init__(self, scene: Scene, alerts: FiringAlerts, hidden_before: LastSigns) -> None:
        self._scene, self._alerts, self._hidden_before = scene, alerts, hidden_before
        self._causes: dict[str, list[OpenAlert]] = {}
        self.asserted: set[OpenAlert] = set()  # the alerts whose faults this diagnosis has stated so far
        self.waiting: dict[OpenAlert, Lesser] = {}
        self.hidden: LastSigns = {}

    def hides(self, detector: Detector[Any], fault: Fault, known: list[OpenAlert]) -> bool:
        """`known` are the alerts of its family at its places. A cause takes over those of the fault's own kind."""
        scene, kind = self._scene, detector.name
        if (cause := self._cause_of(kind, fault)) and self._takes_over(cause, detector, fault, known):
            self._alerts.supersede([each for each in known if each.detector is detector], cause, scene.time)
            if detector.implies.fails_cable:
                cause.note_showing(scene, detector, fault)
        elif graver := next((each for each in known if is_graver(each.alert.kind, kind)), None):
            self.waiting.setdefault(graver, (detector, fault))
            graver.note_showing(scene, detector, fault)
        # A finding can outlast the alert that hid it, so only a new sign makes it a fault of its own.
        elif known or fault.seen_at > self._hidden_before.get((kind, fault.place), -math.inf):
            return False
        self.hidden[kind, fault.place] = fault.seen_at
        return True

    def true_root_of(self, entry: OpenAlert, interval_s: float) -> OpenAlert | None:
        """An alert that rose as this one lost its case, and that counts its place among its victims."""
        within_s = HANDOVER.at(interval_s)
        if WRONG_ROOTS in entry.symptoms and entry.quiet_s <= within_s and not StormGrounds(entry.alert).root_is_host:
            for other in self.asserted:
                rose_then = abs(other.alert.detected_at - entry.seen_at) <= within_s
                if (
                    rose_then
                    and other.alert.id in self._alerts.open
                    and other.symptoms.include(WRONG_ROOTS, entry.place)
                ):
                    return other
        return None

    def _takes_over(self, cause: OpenAlert, detector: Detector[Any], fault: Fault, known: list[OpenAlert]) -> bool:
        """No alert stands in for one that calls for a port to be shut at once."""
        if detector.name in NOT_BY_A_FLEETS_WARNING and spares_hosts(cause.alert):
            return False
        if not stands_in(cause.alert.kind, detector.name):
            return True
        if fault.seen_at <= self._hidden_before.get((detector.name, fault.place), -math.inf):
            return True  # nothing is new since it last did
        account = fault.account()
        if not {account.cause, *(each.alert.cause for each in known)}.isdisjoint(detector.implies.shuts_port_causes):
            return False
        if cause.stand_in(self._scene, detector.name, fault, account):
            self._alerts.publish(cause)
        return True

    def _cause_of(self, kind: str, fault: Fault) -> OpenAlert | None:
        scene, firing = self._scene, self._alerts.open
        if kind not in self._causes:  # they were all diagnosed before it
            self._causes[kind] = [entry for entry in firing.values() if kind in entry.symptoms]
        for entry in self._causes[kind]:
            # By its onset, not its last sign: a symptom must not surface each time that its cause pauses.
            overlaps = entry in self.asserted or fault.since <= entry.last_sign + TRAIL.at(scene.interval(fault.place))
            interval = max(scene.interval(place) for place in (fault.place, entry.place) if place is not None)
            began_later = fault.since >= entry.onset - ONSET_SLACK.at(interval)
            if overlaps and began_later and entry.alert.id in firing and entry.symptoms.include(kind, fault.place):
                return entry
        return None
