"""A firing alert, with what the lifecycle knows of it beyond its fields."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from collector.engine.alerts.compose import describe, faulty_devices, faulty_rows, with_victims
from collector.engine.alerts.drain import lies_outside
from collector.engine.alerts.inhibition import Timing, inhibitions_by
from collector.engine.alerts.next_step import NextStep
from collector.engine.alerts.showing import Showing
from collector.engine.alerts.symptoms import Symptoms
from collector.engine.alerts.whereabouts import Whereabouts
from collector.engine.alerts.worst import Worst
from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.relevance import shut_end
from collector.engine.analysis.timers import TRAIL
from collector.engine.detectors.base import Detector
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric, device_place
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert, Severity

_REPUBLISH_S = 60.0


@dataclass(slots=True, eq=False)
class OpenAlert:
    alert: Alert
    detector: Detector[Any]
    place: int | None = None
    places: set[int] = field(default_factory=set)
    seen_at: float = -math.inf  # the fault's last sign
    seen_before_restart: float = -math.inf  # at the latest
    confidence: int = 0
    described_at: float = -math.inf
    critical_at: float = -math.inf
    published_at: float = -math.inf
    plotted_at: float = -math.inf
    observed_at: float | None = None
    quiet_s: float = 0.0
    symptoms: Symptoms = field(default_factory=Symptoms)
    whereabouts: Whereabouts = field(default_factory=Whereabouts)
    showing: Showing = field(default_factory=Showing)
    worst: Worst | None = None
    returns_within_s: float = 0.0
    returned_at: float | None = None  # when a fault that keeps returning last did so
    next_step: NextStep | None = None  # after a repair, it stands in for the detector's action
    stood_in: dict[str, tuple[float, str]] = field(default_factory=dict)  # by kind: a symptom's last sign and words

    @property
    def last_sign(self) -> float:
        return max(self.seen_at, self.seen_before_restart)

    @property
    def onset(self) -> float:
        """What began before this cannot be its symptom."""
        return self.alert.started_at if self.returned_at is None else self.returned_at

    def memory(self, fabric: Fabric) -> dict[str, Any] | None:
        if self.published_at == -math.inf:
            return None
        return {
            "published_at": self.published_at,
            "confidence": self.confidence,
            "symptoms": self.symptoms.named(fabric),
            "whereabouts": self.whereabouts.to_json(),
            "worst": self.worst,
            "returns": [self.returns_within_s, self.returned_at],
        }

    def recall(self, memory: dict[str, Any]) -> None:
        self.published_at, self.confidence = memory["published_at"], memory["confidence"]
        self.symptoms = Symptoms(memory["symptoms"])
        self.seen_before_restart = self.published_at + _REPUBLISH_S  # a later sign would be published
        if "whereabouts" in memory:
            self.whereabouts = Whereabouts.from_json(memory["whereabouts"])
        self.worst = Worst(*memory["worst"]) if memory.get("worst") else None
        self.returns_within_s, self.returned_at = memory.get("returns", (0.0, None))

    def note_sign(self, scene: Scene, fault: Fault) -> None:
        own = [] if self.place is None else [self.place]
        self.places = {*fault.places, *own, *(self.places if self.detector.intermittent else ())}
        if fault.returns_within_s and (self.returned_at is None or self.observed_at is not None):
            self.returned_at = fault.seen_at - scene.interval(fault.place)
        self.seen_at, self.returns_within_s = fault.seen_at, fault.returns_within_s
        self.quiet_s, self.observed_at = 0.0, None
        self.note_showing(scene, self.detector, fault)

    def note_showing(self, scene: Scene, detector: Detector[Any], fault: Fault) -> None:
        """Also of a fault that this alert hides: it may go on while the alert's own pauses."""
        self.showing.note(fault, scene.interval(fault.place), detector.intermittent)

    def refresh(self, scene: Scene, fault: Fault) -> bool:
        """Describe the fault anew. Returns whether the alert is to be published."""
        before, account = self.alert, fault.account()
        inhibitions = inhibitions_by(scene, before.kind, fault)
        for cites in filter(None, (row.cites for row in inhibitions)):
            account.evidence = cites(scene) | account.evidence
        oldest = fault.seen_at - TRAIL.at(scene.interval(fault.place))
        self.stood_in = {kind: each for kind, each in self.stood_in.items() if each[0] >= oldest}
        account.summary = " ".join([account.summary, *(words for _, words in self.stood_in.values())])
        account.action, left_to_soak = self.next_step or NextStep(account.action, False)
        reword = account.confidence >= self.confidence
        self.alert = describe(scene, before, fault, account, reword)
        self.confidence, self.described_at = max(self.confidence, account.confidence), fault.seen_at
        if reword:
            self.alert = replace(self.alert, left_to_soak=left_to_soak)
            present = Worst.of(scene, self.alert, fault, account, self.detector.watched_for(self.alert))
            if self.worst is None or present.gravity >= self.worst.gravity:
                self.worst = present
        self.alert = replace(self.alert, severity=self.severity(scene, fault.seen_at, fault.critical))
        symptoms_before = self.symptoms.count()
        for row in inhibitions:
            self.symptoms.add(row, row.reach(scene, fault))
        material = [(each.severity, each.cause, len(each.affected), each.faulty) for each in (before, self.alert)]
        has_changed = material[0] != material[1] or self.symptoms.count() > symptoms_before
        if not has_changed and fault.seen_at - self.published_at < _REPUBLISH_S:
            return False
        self.published_at = max(self.published_at, fault.seen_at)
        return True

    def stand_in(self, scene: Scene, kind: str, symptom: Fault, account: Account) -> bool:
        """Take over a hidden fault's words, victims, gravity and reach. Returns whether that changed anything."""
        before, symptoms_before, is_new = self.alert, self.symptoms.count(), kind not in self.stood_in
        self.stood_in[kind] = symptom.seen_at, account.summary
        self.alert = with_victims(scene, before, symptom, account)
        if is_new:
            self.alert = replace(self.alert, summary=f"{before.summary} {account.summary}")
        if symptom.critical:
            self.alert = replace(self.alert, severity=self.severity(scene, symptom.seen_at, True))
        for row in inhibitions_by(scene, kind, symptom):
            if row.timing is not Timing.WRONG_ROOT:
                self.symptoms.add(row, row.reach(scene, symptom))
        return self.alert != before or self.symptoms.count() > symptoms_before

    def severity(self, scene: Scene, time: float, loses_traffic: bool) -> Severity:
        """Critical outlasts the last loss by the hold, so that it does not flicker."""
        if chosen := self.chosen_severity(scene):
            return chosen
        if loses_traffic or (self.alert.severity == "critical" and self.critical_at == -math.inf):
            self.critical_at = max(self.critical_at, time)
        interval = 0 if self.place is None else scene.interval(self.place)
        if time - self.critical_at > max(self.detector.settings.hold_s, 1.5 * interval):
            return "warning"
        return "warning" if self.costs_jobs_nothing(scene) else "critical"

    def chosen_severity(self, scene: Scene) -> Severity | None:
        """What the config sets. Of several places the gravest counts, and one that sets none leaves it open."""
        settings = self.detector.settings
        chosen = {settings.severity}
        if settings.varies("severity") and self.place is not None:
            devices = faulty_devices(scene.fabric, self.alert)
            rows = faulty_rows(scene.fabric, self.alert) or [row for node in devices for row in node.ports.values()]
            chosen = set(np.ravel(self.detector.tuned("severity", scene, np.array(rows, np.intp))).tolist())
        return "critical" if "critical" in chosen else "warning" if chosen == {"warning"} else None

    def costs_jobs_nothing(self, scene: Scene) -> bool:
        return lies_outside(scene, self.alert) or self.shut_at(scene) is not None

    def shut_at(self, scene: Scene) -> int | None:
        """A port that an operator has shut, if that is so for every cable that has the fault."""
        if self.place is None or self.place < NONE or (own := shut_end(scene, self.place)) is None:
            return None
        return own if all(shut_end(scene, row) is not None for row in faulty_rows(scene.fabric, self.alert)) else None

    def hold_s(self, scene: Scene) -> float:
        if self.place is None or not self.detector.settings.varies("hold_s"):
            return float(self.detector.settings.hold_s)
        rows = self.place if self.place > NONE else scene.fabric.nodes[device_place(self.place)].rows
        return float(
            np.max(self.detector.tuned("hold_s", scene, rows)) if np.size(rows) else self.detector.settings.hold_s
        )

    def at_its_worst(self) -> Alert:
        wording = self.worst.wording if self.worst else {}
        return replace(self.alert, severity=self.alert.worst_severity, **wording)
