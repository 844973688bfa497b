"""From findings on single ports to faults of cables, or of a part that several cables share."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault, connected, grouped
from collector.engine.analysis.optics import optical_cause, optical_evidence
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Tuning
from collector.model.arrays import Ints
from collector.model.updates import Finding

_TOGETHER_S = 45.0
_NUMBERED = re.compile(r"(.*?)(\d{1,9})")
Wording = Callable[[str, Finding], str]


def by_cable(scene: Scene, findings: dict[int, Finding]) -> list[list[int]]:
    """The ends of each cable that have a finding, the earlier first."""
    order = sorted(findings, key=lambda row: (findings[row].since, scene.fabric.endpoint(row)))
    return grouped(order, lambda row: row if scene.peer(row) == NONE else min(row, scene.peer(row)))


def ends(scene: Scene, rows: list[int]) -> list[int]:
    return [end for row in rows for end in (row, scene.peer(row)) if end != NONE]


def quality_faults(scene: Scene, findings: dict[int, Finding], settings: Tuning, wording: Wording) -> Iterator[Fault]:
    def low_db(row: int) -> float:
        return float(settings.value("low_power_db", scene.traits(row)))

    cables = {both[0]: both for both in by_cable(scene, findings)}
    for group in _sharing_a_part(scene, findings, list(cables), low_db):
        members = [findings[end] for row in group for end in cables[row]]
        yield Fault(
            group[0],
            findings[group[0]].since,
            max(finding.seen_at for finding in members),
            any(finding.critical for finding in members),
            partial(_account, scene, findings[group[0]], group, cables[group[0]], low_db(group[0]), wording),
            also_at=ends(scene, group),
        )


def _account(
    scene: Scene, finding: Finding, group: list[int], both: list[int], low_db: float, wording: Wording
) -> Account:
    row = group[0]
    verdict = max((optical_cause(scene, end, low_db) for end in both), key=lambda verdict: verdict.confidence)
    symptom = wording(scene.name(row), finding)
    if "bad_lane" in finding.evidence:
        symptom += f" Lane {finding.evidence['bad_lane']} makes nearly all of the errors."
    if len(both) > 1:
        symptom += " The other direction has errors too."
    evidence = finding.evidence | optical_evidence(scene, row)
    if len(group) == 1:
        return Account(
            f"{symptom} {verdict.finding}", verdict.action, evidence, verdict.cause, verdict.confidence, both[1:]
        )
    near = len({scene.fabric.owner[each] for each in group}) == 1
    ports = [each if near else scene.peer(each) for each in group]
    device, names = scene.fabric.node_of(ports[0]).name, ", ".join(scene.fabric.port_names[each] for each in ports[:8])
    return Account(
        f"{symptom} {len(group)} links of {device} went bad together, with no loss of light.",
        f"Replace what {names} of {device} share: the breakout cable or twin-port module, or else the board.",
        evidence | {"links": len(group)},
        "shared_component",
        2,
        affected=group[1:],
        faulty=group,
    )


def _sharing_a_part(
    scene: Scene, findings: dict[int, Finding], rows: list[int], low_db: Callable[[int], float]
) -> Iterator[list[int]]:
    """Links of one device that fail together with normal light: three of them, or two in neighbouring cages."""
    fabric, left = scene.fabric, dict.fromkeys(rows)
    for end_of in (int, scene.peer):
        owners = {row: int(fabric.owner[end_of(row)]) for row in left if end_of(row) != NONE}
        for same_device in grouped(owners, owners.get):
            if len(same_device) < 2:
                continue
            unexplained = [row for row in same_device if optical_cause(scene, row, low_db(row)).confidence <= 1]
            for group in connected(unexplained, lambda row: _moments(findings[row].since)):
                if len(group) > 2 or (
                    len(group) == 2 and _adjacent(*(fabric.port_names[end_of(row)] for row in group))
                ):
                    # A neighbour that the part hurts less takes longer to count.
                    names = [fabric.port_names[end_of(row)] for row in group]
                    group += [
                        row
                        for row in unexplained
                        if row not in group and any(_adjacent(name, fabric.port_names[end_of(row)]) for name in names)
                    ]
                    if group := [row for row in group if row in left]:
                        yield group
                    left = {row: None for row in left if row not in group}
    yield from ([row] for row in left)


def _moments(time: float) -> tuple[int, int]:
    return int(time // _TOGETHER_S), int(time // _TOGETHER_S) + 1


def _adjacent(one: str, other: str) -> bool:
    first, second = _NUMBERED.fullmatch(one), _NUMBERED.fullmatch(other)
    return bool(first and second and first[1] == second[1] and abs(int(first[2]) - int(second[2])) == 1)


def link_symptoms(scene: Scene, places: list[int]) -> dict[str, Callable[[], Ints]]:
    """A link that is lost or slow drops what was queued for it, and pushes its load onto the switches' other links."""

    def nearby() -> Ints:
        devices = np.unique(scene.fabric.owner[places])
        uplinks = scene.fabric.uplinks[np.isin(scene.fabric.owner[scene.fabric.uplinks], devices)]
        return np.union1d(scene.fabric.with_peers(uplinks), places)

    own = np.array(places).copy
    return {"congestion": nearby, "uplink_imbalance": nearby, "lossless_drops": own, "latency": own}
