"""The second half of the engine: updates in, alert changes out. In a cluster it runs apart from the first."""

import math
from collections.abc import Iterable, Mapping

from collector.engine.alerts.drain import DrainSettings, advise
from collector.engine.alerts.impact import RunningJobs
from collector.engine.alerts.lifecycle import Lifecycle
from collector.engine.detectors.registry import build_detectors, implications, silence_limit
from collector.engine.fabric_stage import FabricStage
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.jobs import Job
from collector.model.updates import Update
from collector.topology.graph import Topology

_ADVISE_EVERY_S = 10.0


class Diagnoser:
    def __init__(self, detectors: Mapping[str, Tuning] | None = None, drain: DrainSettings | None = None) -> None:
        self.detectors = build_detectors(detectors)
        self.stage = FabricStage(list(self.detectors.values()), silence_limit(detectors))
        self.alerts = Lifecycle(self.detectors, self.stage)
        self._drain, self._jobs = drain or DrainSettings(), RunningJobs()
        self._advised_at = -math.inf

    def set_topology(self, topology: Topology) -> None:
        self.stage.fabric.set_plan(topology)

    def set_jobs(self, jobs: Iterable[Job]) -> None:
        self._jobs, self._advised_at = RunningJobs(jobs), -math.inf

    def take(self, update: Update, now: float) -> None:
        self.stage.timeline.push(update, now)

    def step(self, now: float, everything: bool = False) -> list[Alert]:
        for scene, diagnosis in self.stage.advance(now, everything):
            self.alerts.reconcile(scene, diagnosis)
        if self.alerts.needs_advice or now - self._advised_at >= _ADVISE_EVERY_S:
            self._advised_at, self.alerts.needs_advice = now, False
            advice = advise(self.stage.scene(now), self.alerts.placed(), self._drain)
            for alert in self.alerts.firing:
                drain = advice.get(alert.id, alert.drain)
                self.alerts.amend(alert.id, drain=drain, jobs=self._jobs.touching(alert.hosts, alert.jobs))
        return self.alerts.take_changes()

    def retire(self, device: str, now: float) -> str | None:
        """Forget a device and resolve its alerts. Returns the name that it had; None if nothing knew it."""
        node = self.stage.fabric.node(device)
        name, known = node.name if node else device, node and (node.declaration or node.is_shard)
        resolved = self.alerts.resolve_device(name, now)
        if node and known:
            self.stage.retire(node)
        return name if known or resolved else None

    def forget_departed(self, silent_since: float, also: list[str], now: float) -> list[str]:
        """Retire long-silent devices, unless the plan expects them or a fault is still open at them."""
        faults = (alert for alert in self.alerts.firing if not implications(alert.kind).blinds)
        faulty = {place.device for alert in faults for place in alert.faulty if place.ongoing}
        departed = []
        for name in {*also, *self.stage.timeline.unheard_since(silent_since)} - faulty:
            node = self.stage.fabric.node(name)
            if node is None or (node.name == name and not node.planned):
                self.retire(name, now)
                departed.append(name)
        return departed
