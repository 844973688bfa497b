"""Saved readings as one scene of the fabric stage, so that `inspect` states the faults that the collector would."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from collector.engine.analysis.fault import Account, Fault, Grade, Proof
from collector.engine.detectors.coverage import Coverage
from collector.engine.detectors.exemptions import Exemptions
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.scene import Scene
from collector.engine.fabric_stage import Diagnosis
from collector.engine.ports.batch import Batch
from collector.engine.selectors import Ignored
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Floats
from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Endpoint
from collector.model.updates import SIGNAL, SIGNALS, Finding, Update
from collector.model.wording import plural
from collector.topology.graph import Topology

_Devices = Sequence[tuple[Declaration, DeviceFacts | None]]
_LONG_S = 1e6  # for which whatever a snapshot shows is taken to have lasted
_ACTION = "Run inspect again on a new reading. If it says the same, follow the runbook of {kind}."


class SavedSignals(NamedTuple):
    """What the port stage made of the readings. Several readings may be of one port."""

    snapshot: Batch | None  # None where there is no reading
    proofs: Sequence[Proof]
    findings: Sequence[Finding]  # whose `port` is a position among the readings


class SnapshotDiagnoser(Diagnoser):
    def __init__(
        self,
        detectors: Mapping[str, Tuning] | None = None,
        topology: Topology | None = None,
        ignore: Sequence[Ignored] = (),
    ) -> None:
        super().__init__(detectors)
        self.stage.retune(detectors or {}, ignore)
        self.stage.is_snapshot = True
        if topology:
            self.set_topology(topology)

    def diagnose(
        self, devices: _Devices, places: Sequence[Endpoint], saved: SavedSignals, now: float
    ) -> tuple[list[Alert], Coverage]:
        """`places` has the port of each reading."""
        now = max([now, *(event.time + 1 for _, facts in devices if facts for event in (facts.events or ())[-1:])])
        if devices:
            self.take(self._update(devices, places, saved, now), now)
        for scene, diagnosis in self.stage.advance(now, everything=True):
            self._add_proven(scene, diagnosis, places, saved)
            self._lifecycle.reconcile(scene, diagnosis)
        scene = self.stage.scene(now)
        alerts = list(self.alerts.firing)
        return alerts, Coverage(scene, self.detectors.values(), scene.fabric.monitored)

    def _update(self, devices: _Devices, places: Sequence[Endpoint], saved: SavedSignals, now: float) -> Update:
        ends = [(Endpoint(each.device, port.name), at) for each, _ in devices for at, port in enumerate(each.ports)]
        columns = {end: column for column, (end, _) in enumerate(ends)}
        of_readings = np.array([columns[place] for place in places], np.intp)
        summary = _summary(saved.snapshot, of_readings, len(ends))
        findings = [
            each._replace(
                device=places[each.port].device, port=ends[of_readings[each.port]][1], since=now - _LONG_S, seen_at=now
            )
            for each in saved.findings
        ]
        # Each port has one finding of a kind.
        findings = list({each[:3]: each for each in findings}.values())
        has_speed = {ends[column][0].device for column in np.flatnonzero(summary[SIGNAL["speed_gbps"]] > 0).tolist()}
        declarations = [self._declared(each, each.device in has_speed) for each, _ in devices]
        facts = [each for _, each in devices]
        return Update("", now, now, declarations, np.full(len(devices), now), summary, findings, None, facts)

    def _declared(self, declaration: Declaration, has_speed: bool) -> Declaration:
        """The role that saved output suggests gives way to the plan's."""
        node = self.stage.fabric.node(declaration.device)
        role = (node and node.planned and node.planned.role) or declaration.role
        return replace(declaration, role=role, columns=(Column("speed_gbps"),) * has_speed)

    def _add_proven(self, scene: Scene, diagnosis: Diagnosis, places: Sequence[Endpoint], saved: SavedSignals) -> None:
        """A detector that needs more of the fabric to place a fault leaves it unsaid, though a reading proves it."""
        stated = {(kind, place) for kind, faults in diagnosis.items() for fault in faults for place in fault.places}
        unsaid: dict[str, dict[int, Proof]] = {}
        for proof in sorted(saved.proofs, key=lambda each: -each.grade):
            is_fault = proof.kind in diagnosis and proof.is_fault and proof.grade >= Grade.SUSPECT
            row = scene.fabric.row(*places[proof.port]) if is_fault else None
            if row is not None and (proof.kind, row) not in stated and self._is_judged(scene, proof.kind, row):
                unsaid.setdefault(proof.kind, {}).setdefault(row, proof)
        for kind, by_row in unsaid.items():
            groups = [[row] for row in by_row]
            if saved.snapshot and self.detectors[kind].implies.spreads_pauses:  # one root pauses many ports
                pausing = np.nan_to_num(saved.snapshot["pausing_timed"])
                groups = [[row for row, _ in sorted(by_row.items(), key=lambda pair: -pausing[pair[1].port])]]
            for rows in groups:
                account, is_down = partial(_account, scene, rows, by_row[rows[0]]), scene.value("oper_up", rows[0]) == 0
                diagnosis[kind].append(Fault(rows[0], scene.time, scene.time, is_down, account, extent=rows.copy))

    def _is_judged(self, scene: Scene, kind: str, row: int) -> bool:
        detector = self.detectors[kind]
        return detector.settings.ever_enabled and not scene.view(Exemptions).covers(detector, row)


def _summary(snapshot: Batch | None, columns: np.ndarray, ports: int) -> Floats:
    """Where readings of one port differ, the lower state counts, and the higher of any other signal."""
    summary = np.full((len(SIGNALS), ports), np.nan, np.float32)
    for name, values in snapshot.items() if snapshot else ():
        if name in SIGNAL:
            is_better_high = name in ("oper_up", "subnet_active") or name.endswith(("_dbm", "margin_db"))
            (np.fmin if is_better_high else np.fmax).at(summary[SIGNAL[name]], columns, np.minimum(values, 1e30))
    state = summary[SIGNAL["oper_up"]]
    summary[SIGNAL["enabled_for_s"]] = np.where(np.isnan(state), np.nan, _LONG_S)
    summary[SIGNAL["was_up"]] = state
    summary[SIGNAL["down_for_s"]] = np.where((state == 0) & (summary[SIGNAL["admin_up"]] != 0), _LONG_S, np.nan)
    return summary


def _account(scene: Scene, rows: list[int], proof: Proof) -> Account:
    summary = f"{scene.name(rows[0])}: {proof.text[0].lower()}{proof.text[1:].removesuffix('.')}."
    summary += f" It also shows at {plural(len(rows) - 1, 'other port')}." * (len(rows) > 1)
    return Account(summary, proof.action or _ACTION.format(kind=proof.kind), {}, proof.cause, affected=rows[1:])
