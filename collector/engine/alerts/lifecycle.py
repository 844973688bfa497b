"""From faults, which are asserted anew at every diagnosis, to alerts, which have an identity and an end."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from collector.engine.alerts.acknowledging import acknowledged, inherited
from collector.engine.alerts.compose import faulty_rows, locate, new_alert
from collector.engine.alerts.ended import EndedAlerts
from collector.engine.alerts.open_alert import OpenAlert
from collector.engine.alerts.remedy import terms_of
from collector.engine.alerts.showing import ended
from collector.engine.alerts.whereabouts import is_left_over
from collector.engine.analysis.fault import Fault
from collector.engine.analysis.spread import REVISES
from collector.engine.detectors.base import Detector
from collector.engine.detectors.exemptions import why_exempt
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.fabric_stage import Diagnosis, FabricStage
from collector.model.alert import Alert
from collector.model.samples import MAX_INTERVAL_S
from collector.parsing.times import duration

# A fault that returns within this long of its last sign is the same alert, even if that had resolved.
SAME_FAULT_S = 600.0
_DESCRIBE_EVERY_S = 3.0
# Onsets are estimates, and a symptom's last sign can trail its cause's.
_ONSET_SLACK_S, _TRAIL_S = 60.0, 45.0
_STALE_LAG_S = 9.0  # so that the alert for the silence comes first
_Lesser = tuple[Detector[Any], Fault]  # a fault that waits behind an alert of a graver kind


class Lifecycle:
    def __init__(self, detectors: dict[str, Detector[Any]], stage: FabricStage) -> None:
        self._detectors, self._stage = detectors, stage
        self._open: dict[str, OpenAlert] = {}
        self._ended = EndedAlerts()
        self._changed: dict[str, Alert] = {}
        self._index: dict[tuple[str, int], list[OpenAlert]] = {}
        self._located_version = -1
        # By kind and place, the last sign of each fault that another alert hides. Its finding can outlast that alert.
        self._hidden: dict[tuple[str, int], float] = {}
        self.needs_advice = False  # an alert has begun or ended

    @property
    def firing(self) -> list[Alert]:
        return [entry.alert for entry in self._open.values()]

    def placed(self) -> list[tuple[Alert, int]]:
        return [(entry.alert, entry.place) for entry in self._open.values() if entry.place is not None]

    def last_signs(self) -> list[tuple[Alert, float]]:
        """Each firing alert, and when this process last saw its fault."""
        return [(entry.alert, entry.seen_at) for entry in self._open.values()]

    def set_next_step(self, alert_id: str, action: str | None) -> None:
        entry = self._open[alert_id]
        entry.next_step = action
        if action:
            entry.worst = entry.worst and entry.worst._replace(wording=entry.worst.wording | {"action": action})
            self.amend(alert_id, action=action)

    def take_changes(self) -> list[Alert]:
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def memory(self, alert_id: str) -> dict[str, Any] | None:
        """What `restore` needs of a firing alert beyond the alert itself, as JSON. None once it has ended."""
        entry = self._open.get(alert_id)
        return entry.memory(self._stage.fabric) if entry else None

    def restore(self, alerts: list[Alert], memories: Mapping[str, dict[str, Any] | None] | None = None) -> None:
        """Firing alerts, and those that ended lately, as stored. They replace whatever is held."""
        self._open, self._ended, self._changed, self._located_version = {}, EndedAlerts(), {}, -1
        for alert in sorted(alerts, key=lambda alert: alert.detected_at):
            if alert.resolved_at is not None:
                self._ended.add(alert)
            elif detector := self._detectors.get(alert.kind):
                self._open[alert.id] = entry = OpenAlert(alert, detector)
                if memory := (memories or {}).get(alert.id):
                    entry.recall(memory)
        self._build_index()
        self._share_places()
        self._located_version = -1  # devices may yet be declared

    def amend(self, alert_id: str, **changes: Any) -> Alert | None:
        """None if no such alert is firing."""
        entry = self._open.get(alert_id)
        if entry and any(getattr(entry.alert, name) != value for name, value in changes.items()):
            entry.alert = self._changed[alert_id] = replace(entry.alert, **changes)
        return entry.alert if entry else None

    def acknowledge(self, alert_id: str, at: float, by: str, note: str) -> bool:
        """False if no such alert is firing."""
        entry = self._open.get(alert_id)
        return bool(entry and self.amend(alert_id, **acknowledged(entry.alert, at, by, note)))

    def resolve_device(self, device: str, now: float) -> int:
        entries = [entry for entry in self._open.values() if entry.alert.device == device]
        for entry in entries:
            self._end(entry, now, f"{device} was retired.")
        return len(entries)

    def resolve_if_quiet(self, alert_id: str, since: float, time: float, resolution: str) -> None:
        """For an alert that may be waiting a day for its fault to return."""
        if -math.inf < self._open[alert_id].last_sign <= since:
            self._end(self._open[alert_id], time, resolution)

    def reconcile(self, scene: Scene, diagnosis: Diagnosis) -> None:
        self._build_index()
        for each in list(self._open.values()):
            each.showing.begin_diagnosis()
            ports = faulty_rows(scene.fabric, each.alert) if each.alert.port is None else ()
            if reason := why_exempt(scene, each.detector, each.place, ports):
                self._end(each, scene.now, reason)
        asserted: set[OpenAlert] = set()
        waiting: dict[OpenAlert, _Lesser] = {}
        claimed: dict[tuple[str, int], OpenAlert] = {}
        hidden, self._hidden = self._hidden, {}
        # The registry lists causes before their symptoms, and within a family the graver kinds first.
        for kind, faults in diagnosis.items():
            detector = self._detectors[kind]
            causes = [entry for entry in self._open.values() if kind in entry.symptoms] if faults else []
            for fault in sorted(faults, key=lambda fault: not self._holds_own_place(detector, fault)):
                self._stage.give_way()
                places = {(detector.family, place) for place in (fault.place, *fault.also_at)}
                if is_left_over(scene, fault) or scene.progress.is_replay(fault.place, fault.seen_at):
                    continue
                if owner := claimed.get((detector.family, fault.place)):
                    owner.note_showing(scene, detector, fault)
                    continue
                known = [each for place in places for each in self._index.get(place, ()) if each.alert.id in self._open]
                known = sorted(set(known) - asserted, key=lambda entry: (entry.alert.detected_at, entry.alert.id))
                try:
                    if cause := self._cause_of(scene, kind, fault, causes, asserted):
                        self._absorb([each for each in known if each.detector is detector], cause, scene.time)
                        if detector.implies.fails_cable:
                            cause.note_showing(scene, detector, fault)
                        self._hidden[kind, fault.place] = fault.seen_at
                    elif not known and fault.seen_at <= hidden.get((kind, fault.place), -math.inf):
                        self._hidden[kind, fault.place] = fault.seen_at
                    elif graver := [each for each in known if each.detector.rank > detector.rank]:
                        waiting.setdefault(graver[0], (detector, fault))
                        graver[0].note_showing(scene, detector, fault)
                        self._hidden[kind, fault.place] = fault.seen_at
                    elif entry := self._assert(scene, detector, fault, known):
                        asserted.add(entry)
                        claimed |= dict.fromkeys(places, entry)
                except Exception:
                    self._stage.note_failure(kind, scene.now)
                    asserted.update(known)
        for entry in list(self._open.values()):
            self._stage.give_way()
            if entry.alert.id in self._open and entry.alert.kind in diagnosis:
                self._follow(scene, entry, entry in asserted, asserted, waiting.get(entry))
        self._ended.expire(scene.time)
        self._share_places()

    def _build_index(self) -> None:
        fabric, self._index = self._stage.fabric, {}
        for entry in self._open.values():
            if self._located_version != fabric.version:
                entry.place, entry.places = locate(fabric, entry.alert, entry.detector.groups)
                entry.symptoms.locate(fabric)
            for place in entry.places:
                self._index.setdefault((entry.detector.family, place), []).append(entry)
        self._located_version = fabric.version

    def _share_places(self) -> None:
        for detector in self._detectors.values():
            detector.alerted = {}
        for entry in self._open.values():
            entry.detector.alerted |= dict.fromkeys(entry.places, entry.alert.id)

    def _holds_own_place(self, detector: Detector[Any], fault: Fault) -> bool:
        """When a group splits, the part that has the alert's own place keeps the alert."""
        places = (fault.place, *fault.also_at)
        return any(entry.place == place for place in places for entry in self._index.get((detector.family, place), ()))

    def _cause_of(
        self, scene: Scene, kind: str, fault: Fault, causes: list[OpenAlert], asserted: set[OpenAlert]
    ) -> OpenAlert | None:
        for entry in causes:
            # By its onset, not its last sign: a symptom must not surface each time that its cause pauses for breath.
            interval = max(scene.interval(place) for place in (fault.place, entry.place) if place is not None)
            trail_s = max(_TRAIL_S, 5 * scene.interval(fault.place))
            overlaps = entry in asserted or fault.since <= entry.last_sign + trail_s
            # A cause may need a whole sample to show, and its device may sample an interval after the symptom's.
            began_later = fault.since >= entry.onset - max(_ONSET_SLACK_S, 3 * interval)
            if overlaps and began_later and entry.alert.id in self._open and entry.symptoms.include(kind, fault.place):
                return entry
        return None

    def _assert(self, scene: Scene, detector: Detector[Any], fault: Fault, known: list[OpenAlert]) -> OpenAlert | None:
        # A fault that has grown from one port to its whole device has a new place, and so a new alert.
        same = [each for each in known if each.detector is detector and (fault.place > NONE or each.alert.port is None)]
        entry = same[0] if same else self._begin(scene, detector, fault, known)
        if entry is None:
            return None
        self._absorb([each for each in known if each is not entry], entry, fault.seen_at)
        has_spread = not entry.places.issuperset(fault.also_at)
        entry.note_sign(scene, fault)
        # Silences and groups are asserted with a later time at every diagnosis, not once a sample.
        if fault.seen_at > entry.described_at + _DESCRIBE_EVERY_S or (has_spread and same):
            self._refresh(scene, entry, fault)
        if not same:
            self.amend(entry.alert.id, stretches=entry.showing.stretches(entry.alert, None))
        return entry

    def _begin(
        self, scene: Scene, detector: Detector[Any], fault: Fault, replaced: list[OpenAlert]
    ) -> OpenAlert | None:
        if scene.progress.was_judged(fault.place, fault.seen_at):
            return None  # its finding has outlasted whatever explained it
        alert = new_alert(scene, detector.name, fault)
        is_of_a_cable = fault.place > NONE and scene.peer(fault.place) in fault.also_at
        earlier = self._ended.find(alert, by_either_end=is_of_a_cable)
        if earlier and fault.seen_at <= earlier.at:
            return None  # a replay of what has been dealt with
        patience_s = max(SAME_FAULT_S - detector.settings.hold_s, scene.interval(fault.place))
        if earlier and fault.since - earlier.at <= patience_s and not (earlier.alert.superseded_by or replaced):
            self._ended.remove(earlier.alert)
            alert, worst = earlier.reopened(fault.seen_at), earlier.worst
        else:
            identity = f"{alert.kind}\0{alert.device}\0{alert.port}\0{alert.detected_at:.3f}"
            alert_id = hashlib.sha256(identity.encode()).hexdigest()[:16]
            alert, worst = replace(alert, id=alert_id, incident_id=alert_id), None
        entry = OpenAlert(alert, detector, locate(scene.fabric, alert, False)[0], worst=worst)
        if alert.severity == "critical":
            entry.alert = replace(alert, severity="warning")  # it had ended, so only a new loss counts
        self._refresh(scene, entry, fault)
        # Advice refines these, unless the alert ends within the backlog that raised it.
        entry.alert = self._changed[alert.id] = replace(entry.alert, **terms_of(entry.alert)._asdict())
        self._open[alert.id], self.needs_advice = entry, True
        return entry

    def _refresh(self, scene: Scene, entry: OpenAlert, fault: Fault) -> None:
        if entry.refresh(scene, fault):
            self._changed[entry.alert.id] = entry.alert

    def _absorb(self, entries: list[OpenAlert], heir: OpenAlert, time: float) -> None:
        """The heir of a new alert carries on the incident, and its acknowledgement."""
        for entry in entries:
            old, is_new = (
                entry.alert,
                heir.alert.id == heir.alert.incident_id and heir.alert.detected_at >= entry.alert.detected_at,
            )
            if is_new and heir.alert.id in self._changed:
                self.amend(
                    heir.alert.id, incident_id=old.incident_id, started_at=min(old.started_at, heir.alert.started_at)
                )
            if is_new and old.acknowledgements:
                self.amend(heir.alert.id, **inherited(old, heir.alert))
            self._end(entry, time, f"The {heir.alert.kind} alert at {heir.alert.place_name} took over.", heir.alert.id)

    def _follow(
        self,
        scene: Scene,
        entry: OpenAlert,
        is_asserted: bool,
        asserted: set[OpenAlert],
        lesser: _Lesser | None,
    ) -> None:
        """Count the time for which the fault has been seen to be gone. Time in which nothing was seen is not quiet."""
        place, detector = entry.place, entry.detector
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
            bool(scene.now - last_sign > scene.silence.silent_after(interval) + _STALE_LAG_S)
            and not scene.timeline.catching_up
        )
        self.amend(entry.alert.id, stale=blind and (not is_asserted or entry.alert.port is not None))
        if place is not None and seen_at is not None and scene.progress.is_replay(place, seen_at):
            return
        self.amend(entry.alert.id, clearing=entry.quiet_s > 0 and not (is_asserted or blind))
        if chosen := entry.chosen_severity(scene):
            self.amend(entry.alert.id, severity=chosen)
        elif entry.alert.severity == "critical" and entry.costs_jobs_nothing(scene):
            self.amend(entry.alert.id, severity="warning")
        elif lesser and lesser[1].critical:
            self.amend(entry.alert.id, severity=entry.severity(scene, lesser[1].seen_at, True))
        entry.showing.was_unseen |= blind
        self.amend(entry.alert.id, stretches=entry.showing.stretches(entry.alert, seen_at))
        if is_asserted:
            return
        if heir := next(self._revisions(entry, asserted, max(_TRAIL_S, 2 * interval)), None):
            self._absorb([entry], heir, scene.time)
        elif seen_at is None or seen_at < entry.alert.detected_at:  # after a restart, older samples come again
            entry.observed_at = None
        else:
            entry.quiet_s += min(max(seen_at - (entry.observed_at or seen_at), 0), 3 * interval)
            entry.observed_at = max(seen_at, entry.observed_at or seen_at)
            self._wind_down(scene, entry, seen_at, lesser, gone[0] if gone else None)

    def _wind_down(
        self, scene: Scene, entry: OpenAlert, time: float, lesser: _Lesser | None, why_gone: str | None
    ) -> None:
        """The fault does not show at `time`. End its alert if that has been so for long enough."""
        if not entry.returns_within_s and entry.quiet_s and entry.worst:
            self.amend(entry.alert.id, **entry.worst.wording)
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
            self.amend(entry.alert.id, severity=entry.severity(scene, time, False))
        else:
            quiet_s = max(entry.quiet_s, entry.returns_within_s)
            self._end(entry, time, reason or f"Samples showed no fault for {duration(quiet_s)}.")

    def _revisions(self, entry: OpenAlert, asserted: set[OpenAlert], trail_s: float) -> Iterator[OpenAlert]:
        """Alerts that rose as this one lost its case, and that count its place among their victims."""
        if REVISES in entry.symptoms and entry.quiet_s <= trail_s and not entry.alert.evidence.get("root_is_host"):
            for other in asserted:
                rose_then = abs(other.alert.detected_at - entry.seen_at) <= trail_s
                if rose_then and other.alert.id in self._open and other.symptoms.include(REVISES, entry.place):
                    yield other

    def _end(self, entry: OpenAlert, time: float, resolution: str, heir: str | None = None) -> None:
        ended_at = max(time, entry.alert.detected_at)
        stretches = ended(entry.showing.stretches(entry.alert, None), ended_at)
        alert = replace(entry.at_its_worst(), stale=False, clearing=False, stretches=stretches)
        alert = replace(alert, resolved_at=ended_at, resolution=resolution, superseded_by=heir)
        del self._open[alert.id]
        self.needs_advice = True
        self._ended.add(alert, entry.worst)
        self._changed[alert.id] = alert
