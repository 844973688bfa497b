"""From findings on single ports to faults of cables, or of a part that several cables share."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.forwarding import last_loss
from collector.engine.analysis.grounds import LinkGrounds
from collector.engine.analysis.modules import module_in, serial_of
from collector.engine.analysis.optics import Verdict, faded_transmitter, optical_cause, optical_evidence
from collector.engine.analysis.shared_parts import Cable, Group, SharedParts
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Tuning
from collector.model.updates import Finding

Wording = Callable[[str, Finding], str]


def per_cable(scene: Scene, rows: list[int]) -> list[list[int]]:
    return grouped(rows, lambda row: min(ends(scene, [row])))


def by_cable(scene: Scene, findings: dict[int, Finding]) -> list[list[int]]:
    """The ends of each cable that have a finding, the earlier first."""
    return per_cable(scene, sorted(findings, key=lambda row: (findings[row].since, scene.fabric.endpoint(row))))


def ends(scene: Scene, rows: list[int]) -> list[int]:
    return [end for row in rows for end in (row, scene.peer(row)) if end != NONE]


def quality_faults(
    scene: Scene,
    findings: dict[int, Finding],
    settings: Tuning,
    wording: Wording,
    parts: SharedParts,
    lesser: Mapping[int, Finding] | None = None,
) -> Iterator[Fault]:
    """Cables with only a `lesser` finding make no fault, but join one whose part they share."""

    def judge(both: list[int], of: Mapping[int, Finding]) -> Verdict:
        low_db = float(settings.value("low_power_db", scene.traits(both[0])))
        verdicts = [
            faded_transmitter(scene, end)
            if LinkGrounds(of[end]).transmitter == scene.name(end)
            else optical_cause(scene, end, low_db)
            for end in both
        ]
        return max(verdicts, key=lambda verdict: verdict.confidence)

    def cables_of(of: dict[int, Finding]) -> list[Cable]:
        return [Cable(both, of[both[0]], partial(judge, both, of)) for both in by_cable(scene, of)]

    cables = cables_of(findings)
    if lesser and cables:
        taken = set(ends(scene, list(findings)))
        cables += cables_of({row: finding for row, finding in lesser.items() if row not in taken})
    for group in parts.group(scene, cables, settings.largest("hold_s")):
        if members := [findings[end] for each in group.cables for end in each.ends if end in findings]:
            first = group.cables[0]
            places = ends(scene, group.ports or first.ends[:1])
            seen_at = max(finding.seen_at for finding in members)
            in_bursts = all(LinkGrounds(finding).is_in_bursts for finding in members)
            yield Fault(
                first.ends[0],
                first.finding.since,
                seen_at,
                any(finding.critical for finding in members),
                partial(_account, scene, group, wording),
                also_at=places,
                loses_per_s=counted_loss(scene, places),
                quiet_s=seen_at - max(map(last_loss, members)) if in_bursts else None,
            )


def counted_loss(scene: Scene, places: list[int]) -> float:
    """NaN unless both ends of every cable count their errors, since each sees only what it receives."""
    rows = np.union1d(places, scene.fabric.peer[places])
    return float(np.where(scene.read("saturated", rows) > 0, np.nan, scene.read("error_rate", rows)).sum())


def _account(scene: Scene, group: Group, wording: Wording) -> Account:
    both, finding, verdict = group.cables[0].ends, group.cables[0].finding, group.cables[0].verdict
    row, fabric = both[0], scene.fabric
    symptom = wording(scene.name(row), finding)
    if "bad_lane" in finding.evidence:
        symptom += f" Lane {finding.evidence['bad_lane']} makes nearly all of the errors."
    if len(both) > 1:
        symptom += " The other direction is poor too."
    evidence = finding.evidence | optical_evidence(scene, row) | _whereabouts(scene, row) | {"part": verdict.part}
    if not group.ports:
        return Account(
            f"{symptom} {verdict.finding}", verdict.action, evidence, verdict.cause, verdict.confidence, both[1:]
        )

    rows, count = [each.ends[0] for each in group.cables], len(group.ports)
    device, names = fabric.node_of(group.ports[0]).name, ", ".join(fabric.port_names[each] for each in group.ports[:8])
    serials = {serial_of(fabric, port) for port in group.ports}
    if not verdict.light_is_normal:
        summary = f"{symptom} {verdict.finding} {names} of {device} share that fault."
        cause, confidence, action, part = verdict.cause, verdict.confidence, verdict.action, verdict.part
    else:
        cause, confidence = "shared_component", 2
        if len(serials) == 1 and None not in serials:
            summary = f"{symptom} {count} links of {device} that share a module are bad, with no loss of light."
            part = module_in(fabric, group.ports[0])
            action = f"Reseat {part}, which serves {names}. If the errors go on, replace it."
        else:
            summary = f"{symptom} {count} links of {device} went bad together, with no loss of light."
            part = f"what {names} of {device} share"
            action = f"Replace {part}: the breakout cable or twin-port module, or else the board."
    return Account(summary, action, evidence | {"links": count, "part": part}, cause, confidence, rows[1:], rows)


def _whereabouts(scene: Scene, row: int) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for prefix, end in (("", row), ("peer_", scene.peer(row))):
        if end != NONE:
            known[f"{prefix}module_serial"] = serial_of(scene.fabric, end)
            known[f"{prefix}rack"] = scene.fabric.node_of(end).rack
    return known
