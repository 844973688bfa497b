"""A firing alert, with what the lifecycle knows of it beyond its fields."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from collector.engine.alerts.compose import describe
from collector.engine.alerts.symptoms import Symptoms
from collector.engine.analysis.fault import Fault
from collector.engine.detectors.base import Detector
from collector.engine.fabric.graph import Fabric
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert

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

    def memory(self, fabric: Fabric) -> dict[str, Any] | None:
        if self.published_at == -math.inf:
            return None
        return {
            "published_at": self.published_at,
            "confidence": self.confidence,
            "symptoms": self.symptoms.named(fabric),
        }

    def recall(self, memory: dict[str, Any]) -> None:
        self.published_at, self.confidence = memory["published_at"], memory["confidence"]
        self.symptoms = Symptoms(memory["symptoms"])
        self.seen_before_restart = self.published_at + _REPUBLISH_S  # a later sign would be published

    def refresh(self, scene: Scene, fault: Fault) -> bool:
        """Describe the fault anew. Returns whether the alert is to be published."""
        before, account = self.alert, fault.account()
        if fault.critical or (before.severity == "critical" and self.critical_at == -math.inf):
            self.critical_at = fault.seen_at
        critical = fault.seen_at - self.critical_at <= self.detector.settings.hold_s
        alert = describe(scene, before, fault, account, reword=account.confidence >= self.confidence)
        self.alert = replace(alert, severity="critical" if critical else "warning")
        self.confidence, self.described_at = max(self.confidence, account.confidence), fault.seen_at
        symptoms_before = self.symptoms.count()
        self.symptoms.add(fault.explains)
        material = [(each.severity, each.cause, len(each.affected), each.faulty) for each in (before, self.alert)]
        has_changed = material[0] != material[1] or self.symptoms.count() > symptoms_before
        if not has_changed and fault.seen_at - self.published_at < _REPUBLISH_S:
            return False
        self.published_at = max(self.published_at, fault.seen_at)
        return True
