"""From faults, which are asserted anew at every diagnosis, to alerts, which have an identity and an end."""

import hashlib
import math
from dataclasses import replace
from typing import Any

from collector.engine.alerts.compose import faulty_rows, locate, new_alert
from collector.engine.alerts.firing import FiringAlerts
from collector.engine.alerts.inhibition import family_of
from collector.engine.alerts.inhibitor import Inhibitor, LastSigns, Lesser
from collector.engine.alerts.open_alert import OpenAlert
from collector.engine.alerts.remedy import terms_of
from collector.engine.alerts.whereabouts import is_left_over
from collector.engine.analysis.fault import Fault
from collector.engine.analysis.timers import SAME_FAULT, STALE_LAG
from collector.engine.detectors.base import Detector
from collector.engine.detectors.exemptions import why_exempt
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.fabric_stage import Diagnosis, FabricStage
from collector.model.samples import MAX_INTERVAL_S
from collector.parsing.times import duration

_DESCRIBE_EVERY_S = 3.0


class Lifecycle:
    def __init__(self, detectors: dict[str, Detector[Any]], stage: FabricStage, alerts: FiringAlerts) -> None:
        self._detectors, self._stage, self._alerts = detectors, stage, alerts
        self._hidden: LastSigns = {}

    def reconcile(self, scene: Scene, diagnosis: Diagnosis) -> None:
        """The diagnosis lists causes before their symptoms."""
        alerts = self._alerts
        alerts.locate()
        for entry in list(alerts.open.values()):
            entry.showing.begin_diagnosis()
            ports = faulty_rows(scene.fabric, entry.alert) if entry.alert.port is None else ()
            if reason := why_exempt(scene, entry.detector, entry.place, ports):
                alerts.end(entry, scene.now, reason)
        inhibitor = Inhibitor(scene, alerts, self._hidden)
        self._hidden = inhibitor.hidden
        claimed: dict[tuple[str, int, str | None], OpenAlert] = {}
        for kind, faults in diagnosis.items():
            for fault in sorted(faults, key=lambda fault: not self._holds_own_place(kind, fault)):
                self._stage.give_way()
                if not (is_left_over(scene, fault) or scene.progress.is_replay(fault.place, fault.seen_at)):
                    self._match(scene, self._detectors[kind], fault, inhibitor, claimed)
        for entry in list(alerts.open.values()):
            self._stage.give_way()
            if entry.alert.id in alerts.open and entry.alert.kind in diagnosis:
                self._follow(scene, entry, inhibitor)
        alerts.ended.expire(scene.time)
        alerts.share_places()

    def _holds_own_place(self, kind: str, fault: Fault) -> bool:
        """When a group splits, the part that has the alert's own place keeps the alert."""
        return any(
            entry.place == place for place in fault.places for entry in self._alerts.at(kind, [place], fault.cause)
        )

    def _match(
        self,
        scene: Scene,
        detector: Detector[Any],
        fault: Fault,
        inhibitor: Inhibitor,
        claimed: dict[tuple[str, int, str | None], OpenAlert],
    ) -> None:
        """`claimed` has the alert that this diagnosis has given to each family, place and cause."""
        family = family_of(detector.name)
        if owner := claimed.get((family, fault.place, fault.cause)):
            owner.note_showing(scene, detector, fault)
            return
        there = self._alerts.at(detector.name, fault.places, fault.cause) - inhibitor.asserted
        if detector.succeeds:
            there |= self._alerts.at(detector.succeeds[0], fault.places, detector.succeeds[1])
        known = [entry for entry in there if entry.alert.id in self._alerts.open]
        known.sort(key=lambda entry: (entry.alert.detected_at, entry.alert.id))
        try:
            if not inhibitor.hides(detector, fault, known) and (entry := self._assert(scene, detector, fault, known)):
                inhibitor.asserted.add(entry)
                claimed |= {(family, place, fault.cause): entry for place in fault.places}
        except Exception:
            self._stage.note_failure(detector.name, scene.now)
            inhibitor.asserted.update(known)

    def _assert(self, scene: Scene, detector: Detector[Any], fault: Fault, known: list[OpenAlert]) -> OpenAlert | None:
        # A fault that has grown from one port to its whole device has a new place, and so a new alert.
        same = [each for each in known if each.detector is detector and (fault.place > NONE or each.alert.port is None)]
        entry = same[0] if same else self._begin(scene, detector, fault, known)
        if entry is None:
            return None
        self._alerts.supersede([each for each in known if each is not entry], entry, fault.seen_at)
        has_spread = not entry.places.issuperset(fault.also_at)
        entry.note_sign(scene, fault)
        # Silences and groups are asserted with a later time at every diagnosis, not once a sample.
        is_due = fault.seen_at > entry.described_at + _DESCRIBE_EVERY_S or (has_spread and same)
        if is_due and entry.refresh(scene, fault):
            self._alerts.publish(entry)
        if not same:
            self._alerts.amend(entry.alert.id, stretches=entry.showing.stretches(entry.alert, None))
        return entry

    def _begin(
        self, scene: Scene, detector: Detector[Any], fault: Fault, replaced: list[OpenAlert]
    ) -> OpenAlert | None:
        if scene.progress.was_judged(fault.place, fault.seen_at):
            return None  # its finding has outlasted whatever explained it
        alert = new_alert(scene, detector.name, fault)
        is_of_a_cable = fault.place > NONE and scene.peer(fault.place) in fault.also_at
        earlier = self._alerts.ended.find(alert, by_either_end=is_of_a_cable)
        if earlier and fault.seen_at <= earlier.at:
            return None  # a replay of what has been dealt with
        patience_s = max(SAME_FAULT.seconds - detector.settings.hold_s, scene.interval(fault.place))
        if earlier and fault.since - earlier.at <= patience_s and not (earlier.alert.superseded_by or replaced):
            self._alerts.ended.remove(earlier.alert)
            alert, worst = earlier.reopened(fault.seen_at), earlier.worst
        else:
            identity = f"{alert.kind}\0{alert.device}\0{alert.port}\0{alert.detected_at:.3f}{fault.cause or ''}"
            alert_id = hashlib.sha256(identity.encode()).hexdigest()[:16]
            alert, worst = replace(alert, id=alert_id, incident_id=alert_id), None
        entry = OpenAlert(alert, detector, locate(scene.fabric, alert, False)[0], worst=worst)
        if alert.severity == "critical":
            entry.alert = replace(alert, severity="warning")  # it had ended, so only a new loss counts
        entry.refresh(scene, fault)
        # Advice refines these, unless the alert ends within the backlog that raised it.
        entry.alert = replace(entry.alert, **terms_of(entry.alert)._asdict())
        self._alerts.begin(entry)
        return entry

    def _follow(self, scene: Scene, entry: OpenAlert, inhibitor: Inhibitor) -> None:
        """Count the time for which the fault has been seen to be gone. Time in which nothing was seen is not quiet."""
        place, detector = entry.place, entry.detector
        is_asserted, lesser = entry in inhibitor.asserted, inhibitor.waiting.get(entry)
        seen_at = None if place is None else detector.clear_at(scene, entry.alert, place)
        gone = entry.whereabouts.why_gone(scene, entry.alert, place)
        if gone:
            seen_at = gone[1]
        if place is not None and place > NONE and scene.sampled_at(place) > entry.plotted_at:
            entry.plotted_at = scene.sampled_at(place)
            if (series := self._stage.recent.extended(entry.alert.series, place)) is not entry.alert.series:
                entry.alert = replace(entry.alert, series=series)
        node = scene.fabric.node(entry.alert.device)
        interval = float(scene.fabric.interval[node.index]) if node else MAX_INTERVAL_S
        last_sign = max(seen_at or -math.inf, entry.seen_at)
        blind = (
            bool(scene.now - last_sign > scene.silence.silent_after(interval) + STALE_LAG.seconds)
            and not scene.timeline.catching_up
        )
        self._alerts.amend(entry.alert.id, stale=blind and (not is_asserted or entry.alert.port is not None))
        if place is not None and seen_at is not None and scene.progress.is_replay(place, seen_at):
            return
        self._alerts.amend(entry.alert.id, clearing=entry.quiet_s > 0 and not (is_asserted or blind))
        if chosen := entry.chosen_severity(scene):
            self._alerts.amend(entry.alert.id, severity=chosen)
        elif entry.alert.severity == "critical" and entry.costs_jobs_nothing(scene):
            self._alerts.amend(entry.alert.id, severity="warning")
        elif lesser and lesser[1].critical:
            self._alerts.amend(entry.alert.id, severity=entry.severity(scene, lesser[1].seen_at, True))
        entry.showing.was_unseen |= blind
        self._alerts.amend(entry.alert.id, stretches=entry.showing.stretches(entry.alert, seen_at))
        if is_asserted:
            return
        if heir := inhibitor.true_root_of(entry, interval):
            self._alerts.supersede([entry], heir, scene.time)
        elif seen_at is None or seen_at < entry.alert.detected_at:  # after a restart, older samples come again
            entry.observed_at = None
        else:
            entry.quiet_s += min(max(seen_at - (entry.observed_at or seen_at), 0), 3 * interval)
            entry.observed_at = max(seen_at, entry.observed_at or seen_at)
            self._wind_down(scene, entry, seen_at, lesser, gone[0] if gone else None)

    def _wind_down(
        self, scene: Scene, entry: OpenAlert, time: float, lesser: Lesser | None, why_gone: str | None
    ) -> None:
        """The fault does not show at `time`. End its alert if that has been so for long enough."""
        if not entry.returns_within_s and entry.quiet_s and entry.worst:
            self._alerts.amend(entry.alert.id, **entry.worst.wording)
        if entry.quiet_s < max(entry.hold_s(scene), 1e-9):
            return
        reason = why_gone or entry.whereabouts.left_plan(scene, entry.alert, entry.place)
        if not reason and (shut := entry.shut_at(scene)) is not None:
            reason = f"An operator shut {scene.name(shut)}. The fault may return when it is enabled."
        may_return = not reason and time - entry.last_sign < entry.returns_within_s
        if lesser and time - lesser[1].seen_at >= scene.interval(lesser[1].place):
            lesser = None  # its finding is left over from the graver fault
        if lesser and (lesser[0].implies.downs_links or not may_return) and self._assert(scene, *lesser, [entry]):
            return
        if may_return:
            self._alerts.amend(entry.alert.id, severity=entry.severity(scene, time, False))
        else:
            quiet_s = max(entry.quiet_s, entry.returns_within_s)
            self._alerts.end(entry, time, reason or f"Samples showed no fault for {duration(quiet_s)}.")
