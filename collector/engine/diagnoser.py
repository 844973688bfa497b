"""The second half of the engine: updates in, alert changes out. In a cluster it runs apart from the first."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import compress
from operator import is_
from typing import Any

import numpy as np

from collector.engine.alerts.drain import DrainSettings, advise, lies_outside
from collector.engine.alerts.drain_cap import DrainCap
from collector.engine.alerts.firing import FiringAlerts
from collector.engine.alerts.impact import RunningJobs
from collector.engine.alerts.inhibition import family_of, in_order_of_diagnosis
from collector.engine.alerts.lifecycle import Lifecycle
from collector.engine.alerts.next_step import RepairsDone
from collector.engine.alerts.remedy import OUTSIDE_THE_FABRIC, in_turn, terms_of
from collector.engine.detectors.coverage import Coverage
from collector.engine.detectors.device_silent import DeviceSilent
from collector.engine.detectors.registry import build_detectors, implications, silence_limit
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.fabric_stage import FabricStage
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.jobs import Job
from collector.model.repairs import Repair
from collector.model.samples import Declaration
from collector.model.updates import Update
from collector.topology.graph import Topology
from collector.topology.identity import Identities

_ADVISE_EVERY_S = 10.0


class Diagnoser:
    def __init__(self, detectors: Mapping[str, Tuning] | None = None, drain: DrainSettings | None = None) -> None:
        built = build_detectors(detectors)
        self.detectors = {kind: built[kind] for kind in in_order_of_diagnosis(built)}
        self.stage = FabricStage(list(self.detectors.values()), silence_limit(detectors))
        self.alerts = FiringAlerts(self.detectors, self.stage.fabric)
        self._lifecycle = Lifecycle(self.detectors, self.stage, self.alerts)
        self.drain, self._jobs = drain or DrainSettings(), RunningJobs()
        self.drain_cap = DrainCap()
        self._advised_at, self._repairs = -math.inf, RepairsDone()
        self.identities = Identities()  # two shards may spell one device differently
        self.on_update: Callable[[Update], None] | None = None  # sees each update, under the devices' settled names

    def set_topology(self, topology: Topology) -> None:
        planned = [node for node in self.stage.fabric.nodes.values() if node.planned]
        self.stage.fabric.set_plan(topology)
        for node in planned:
            if not node.planned:  # if it is silent now, it has been taken away
                self.stage.timeline.excuse(node.name)

    def set_jobs(self, jobs: Iterable[Job]) -> None:
        self._jobs, self._advised_at = RunningJobs(jobs), -math.inf

    def set_repairs(self, repairs: Iterable[Repair]) -> None:
        self._repairs, self._advised_at = RepairsDone(repairs), -math.inf

    def name_of(self, device: str) -> str:
        """The name that a device has here. An alert keeps the spelling with which it began."""
        if node := self.stage.fabric.node(device):
            return node.name
        return device

    def expect(self, declaration: Declaration, last_sample_at: float, source: str) -> None:
        """A device known from before this process started."""
        self.stage.expect(self.identities.settle(declaration), last_sample_at, source)

    def restore(
        self,
        alerts: list[Alert],
        memories: Mapping[str, dict[str, Any] | None],
        progress: dict[str, Any] | None,
        now: float,
    ) -> None:
        """Carry on from what was stored. Call it after the devices' checkpoints have been restored."""
        self.alerts.restore(alerts, memories)
        self.stage.progress.restore(progress, now)
        for alert in self.alerts.firing:
            if family_of(alert.kind) == family_of(DeviceSilent.name):  # these silences have their alert
                devices = [alert.device, *(each.device for each in alert.affected if not each.port)]
                self.stage.timeline.ignore_gaps(map(self.name_of, devices))

    def restore_drained(self, record: dict[str, Any] | None, alerts: list[Alert], now: float) -> None:
        recent = [alert for alert in alerts if now - (alert.resolved_at or now) <= self.drain_cap.soak_s]
        self.drain_cap.restore(record, (host for alert in recent for host in (alert.drain or {}).get("hosts", ())), now)
        self._advised_at = -math.inf

    def take(self, update: Update, now: float) -> None:
        self.stage.timeline.push(self.pass_on(update), now)

    def pass_on(self, update: Update) -> Update:
        """Give it to `on_update` under the devices' settled names, without diagnosing it."""
        settled = list(map(self.identities.settle, update.declarations))
        if not all(map(is_, settled, update.declarations)):
            update = _renamed(update, settled)
        if self.on_update:
            self.on_update(update)
        return update

    def step(self, now: float, everything: bool = False) -> list[Alert]:
        for scene, diagnosis in self.stage.advance(now, everything):
            self._lifecycle.reconcile(scene, diagnosis)
        if self.alerts.needs_advice or now - self._advised_at >= _ADVISE_EVERY_S:
            self._advised_at, self.alerts.needs_advice = now, False
            self._advise(self.stage.scene(now))
        return self.take_changes()

    def take_changes(self) -> list[Alert]:
        return list(map(in_turn, self.alerts.take_changes()))

    def _advise(self, scene: Scene) -> None:
        for alert in self.alerts.firing:
            if (cure := self._repairs.cure_of(alert)) and cure.soak_from and cure.decided_at:
                self.alerts.resolve_if_quiet(alert.id, cure.soak_from, cure.decided_at, "Its repair was verified.")
        for alert, last_sign in self.alerts.last_signs():
            self.stage.give_way()
            self.alerts.set_next_step(alert.id, self._repairs.next_step(scene, alert, last_sign))
        placed = self.alerts.placed()
        located = {alert.id for alert, _ in placed}
        placed += [(alert, NONE) for alert in self.alerts.firing if alert.drain and alert.id not in located]
        advice = advise(scene, placed, self.drain, self.drain_cap)
        for alert in self.alerts.firing:
            self.stage.give_way()
            is_outside = lies_outside(scene, alert)
            drain = advice.get(alert.id)
            cost, undo = OUTSIDE_THE_FABRIC if is_outside else terms_of(replace(alert, drain=drain))
            jobs = self._jobs.touching(alert.hosts, alert.jobs)
            self.alerts.amend(alert.id, drain=drain, cost=cost, undo=undo, jobs=jobs)

    def coverage(self, scene: Scene) -> Coverage:
        return Coverage(scene, self.detectors.values(), scene.reporting)

    def retire(self, device: str, now: float) -> str | None:
        """Forget a device and resolve its alerts. Returns the name that it had; None if nothing knew it."""
        node = self.stage.fabric.node(device)
        name, known = node.name if node else device, node and (node.declaration or node.is_shard)
        spellings = {alert.device for alert in self.alerts.firing if self.name_of(alert.device) == name}
        resolved = sum(self.alerts.resolve_device(spelling, now) for spelling in sorted(spellings))
        if node and known:
            self.identities.forget(name)
            self.drain_cap.forget(name)
            self.stage.retire(node)
        return name if known or resolved else None

    def forget_departed(self, silent_since: float, also: list[str], now: float) -> list[str]:
        """Retire long-silent devices, unless the plan expects them or a fault is still open at them."""
        faults = (alert for alert in self.alerts.firing if not implications(alert.kind).blinds)
        faulty = {self.name_of(place.device) for alert in faults for place in alert.faulty if place.ongoing}
        departed = []
        for name in {*also, *self.stage.timeline.unheard_since(silent_since)} - faulty:
            node = self.stage.fabric.node(name)
            if node is None or (node.name == name and not node.planned):
                self.retire(name, now)
                departed.append(name)
        return departed


def _renamed(update: Update, settled: list[Declaration]) -> Update:
    names = {given.device: each.device for given, each in zip(update.declarations, settled, strict=True)}
    if len(set(names.values())) < len(names):
        # A shard that has met a namesake keeps apart two spellings that are one here. An update holds a device once.
        newest = {settled[at].device: at for at in update.times.argsort().tolist()}
        kept = np.isin(np.arange(len(settled)), list(newest.values()))
        update, settled = update.only(kept), list(compress(settled, kept))
    findings = [finding._replace(device=names[finding.device]) for finding in update.findings]
    return replace(update, declarations=settled, findings=findings)
