"""The fabric stage: take in updates, and ask each detector what is wrong."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from collector.engine.analysis.fault import Fault
from collector.engine.detectors.base import Detector
from collector.engine.detectors.exemptions import Exemptions, may_be_exempt
from collector.engine.detectors.registry import silence_limit
from collector.engine.fabric.averages import AVERAGED, Averages
from collector.engine.fabric.graph import Fabric, Node
from collector.engine.fabric.progress import Progress
from collector.engine.fabric.recent import RecentSamples
from collector.engine.fabric.relearning import Relearning
from collector.engine.fabric.scene import Scene
from collector.engine.fabric.selection import Selection
from collector.engine.fabric.timeline import Timeline
from collector.engine.selectors import Ignored
from collector.engine.tuning import Tuning
from collector.model.arrays import Floats
from collector.model.lateness import SilenceLimit
from collector.model.samples import Declaration
from collector.model.updates import SIGNALS, Finding, Update

log = logging.getLogger(__name__)

_TIDY_EVERY_S = 5.0
Diagnosis = dict[str, list[Fault]]  # by kind; a detector that failed is left out


class FabricStage:
    def __init__(self, detectors: Sequence[Detector[Any]], silence: SilenceLimit) -> None:
        self.fabric = Fabric()
        self.timeline = Timeline(silence)
        self.progress = Progress(self.fabric)
        self.recent = RecentSamples(self.fabric)
        self.relearning = Relearning(self.fabric)
        self.is_snapshot = False
        self.failures: Counter[str] = Counter()
        self.failed_at: dict[str, float] = {}
        self.give_way: Callable[[], None] = lambda: None  # called for each fault and alert, for other threads' sake
        self._averages = Averages(self.fabric)
        self._selection = Selection(self.fabric)
        self._detectors, self.silence = detectors, silence
        for detector in detectors:
            detector.episodes.period_s = detector.period_s  # `_diagnose` runs it no more often
        self._findings: dict[str, dict[int, Finding]] = {}
        self._findings_by_device: dict[int, list[tuple[str, int]]] = {}
        self._time = self._tidied_at = -math.inf
        self._cached: dict[str, tuple[float, int, list[Fault]]] = {}
        self._given: dict[str, int] = {}  # the signals that some port has given, with their indexes
        self._never_given = np.arange(len(SIGNALS))
        self._dormant = {detector.name for detector in detectors if detector.scans is not None}

    def retune(self, settings: Mapping[str, Tuning], ignore: Sequence[Ignored]) -> None:
        """The detectors stay, and with them what they have seen so far."""
        for detector in self._detectors:
            detector.settings = settings.get(detector.name) or detector.settings_type()
        self.silence = self.timeline.silence = silence_limit(settings)
        self._selection, self._cached = Selection(self.fabric, ignore), {}

    def scene(self, now: float) -> Scene:
        tidy = not 0 <= now - self._tidied_at < _TIDY_EVERY_S
        self.fabric.refresh(thorough=tidy)
        if tidy and self.fabric.nodes:
            self._tidied_at = now
        return self._scene_of(self._findings, now)

    def advance(self, now: float, everything: bool = False) -> Iterator[tuple[Scene, Diagnosis]]:
        """One diagnosis per stretch of released samples, and one even if there are none."""
        idle = True
        for updates in self.timeline.release(now, everything):
            for update in updates:
                self._absorb(update, now)
            idle = False
            yield self._diagnose(now)
        if idle:
            yield self._diagnose(now)

    def expect(self, declaration: Declaration, last_sample_at: float, source: str) -> None:
        """A device known from before this process started."""
        self.fabric.declare(declaration)
        self.relearning.expect([declaration.device])
        self.timeline.expect(declaration, last_sample_at, source)

    def retire(self, node: Node) -> None:
        self.timeline.excuse(node.name)
        self.recent.forget(node.index)
        self.relearning.forget(node.name)
        self.progress.forget(node.index)
        self._clear_findings(node)
        self.fabric.retire(node)

    def note_failure(self, detector: str, now: float) -> None:
        if not self.failures[detector]:
            log.exception("detector %s failed; the others carry on", detector)
        self.failures[detector] += 1
        self.failed_at[detector] = now

    def _absorb(self, update: Update, now: float) -> None:
        fabric = self.fabric
        known = [fabric.node(each.device) for each in update.declarations]
        # After a failover, or from a broker, a device's samples can come twice or late.
        newer = [
            not (node and node.name == each.device and fabric.time[node.index] >= time)
            for node, each, time in zip(known, update.declarations, update.times.tolist(), strict=True)
        ]
        if not any(newer):
            return
        update = update if all(newer) else update.only(np.array(newer))
        nodes = [fabric.declare(each) for each in update.declarations]
        devices, rows = np.array([node.index for node in nodes]), np.concatenate([node.declared_rows for node in nodes])
        self._note_signals(update.summary)
        if "pre_fec_ber" in self._given:
            self.relearning.note(rows, update.summary, float(update.times[0]))
        for index in self._given.values():
            fabric.signals[index][rows] = update.summary[index]  # twice as fast as one assignment in two dimensions
        counts = np.array([len(node.declared_rows) for node in nodes])
        if not self._given.keys().isdisjoint(AVERAGED):
            self._averages.record(devices, counts, rows, update.times, update.summary)
        fabric.time[devices] = update.times
        for node, facts in zip_longest(nodes, update.facts) if update.facts or fabric.facts else ():
            fabric.set_facts(node, facts)
        self.recent.record(devices, counts, rows, update.times, update.summary)
        self._time = max(self._time, min(max(update.times.tolist()), now))
        for node in nodes if self._findings_by_device else ():
            self._clear_findings(node)
        by_name = {node.name: node for node in nodes} if update.findings else {}
        for finding in update.findings:
            node = by_name[finding.device]
            row = int(node.declared_rows[finding.port])
            self._findings.setdefault(finding.detector, {})[row] = finding
            self._findings_by_device.setdefault(node.index, []).append((finding.detector, row))

    def _note_signals(self, summary: Floats) -> None:
        missing = np.isnan(summary.take(self._never_given, axis=0))
        if np.count_nonzero(missing) < missing.size:
            is_new = ~missing.all(axis=1)
            self._given |= {SIGNALS[index]: index for index in self._never_given[is_new].tolist()}
            self._never_given = self._never_given[~is_new]

    def _clear_findings(self, node: Node) -> None:
        for detector, row in self._findings_by_device.pop(node.index, ()):
            del self._findings[detector][row]

    def _diagnose(self, now: float) -> tuple[Scene, Diagnosis]:
        scene = self._without_exempt_findings(self.scene(now))
        with np.errstate(all="ignore"):
            return scene, self._ask_detectors(scene)

    def _ask_detectors(self, scene: Scene) -> Diagnosis:
        diagnosis = Diagnosis()
        for detector in self._detectors:
            ran_at, version, faults = self._cached.get(detector.name, (-math.inf, -1, []))
            try:
                if not (scene.time - ran_at < detector.period_s and version == self.fabric.version):
                    faults = [] if self._is_dormant(detector) else self._faults_of(detector, scene)
                    self._cached[detector.name] = (scene.time, self.fabric.version, faults)
                diagnosis[detector.name] = faults
            except Exception:
                self.note_failure(detector.name, scene.now)
        return diagnosis

    def _faults_of(self, detector: Detector[Any], scene: Scene) -> list[Fault]:
        faults = []
        for fault in detector.diagnose(scene) if detector.settings.ever_enabled else ():
            self.give_way()
            faults.append(fault)
        if faults and may_be_exempt(scene, detector):
            return list(scene.view(Exemptions).sift(detector, faults))
        return faults

    def _is_dormant(self, detector: Detector[Any]) -> bool:
        """One that has woken stays awake, since it may have a memory to keep up."""
        if detector.name not in self._dormant:
            return False
        if (
            detector.name in self._findings
            or detector.alerted
            or not self._given.keys().isdisjoint(detector.scans or ())
        ):
            self._dormant.remove(detector.name)
            return False
        return True

    def _scene_of(self, findings: dict[str, dict[int, Finding]], now: float) -> Scene:
        parts = self.fabric, self.timeline, self.progress, self._averages, self._selection
        return Scene(*parts, findings, self.silence, self._time, now, self.is_snapshot)

    def _without_exempt_findings(self, scene: Scene) -> Scene:
        """For the kinds that count their ports, as in "six ports of leaf01 discard packets"."""
        narrowed = {}
        for detector in self._detectors:
            if (found := self._findings.get(detector.name)) and detector.groups and may_be_exempt(scene, detector):
                covers = scene.view(Exemptions).covers
                narrowed[detector.name] = {row: each for row, each in found.items() if not covers(detector, row)}
        return self._scene_of(self._findings | narrowed, scene.now) if narrowed else scene
