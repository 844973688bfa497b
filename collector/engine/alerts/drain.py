"""Whether a faulty link or host can be taken out now. Advice only: nothing here touches a switch or a scheduler."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from collector.engine.alerts.compose import faulty_rows
from collector.engine.alerts.drain_cap import DrainCap, Unfit
from collector.engine.alerts.harm import HostHarm, hosts_at, unfit_hosts
from collector.engine.alerts.health import Health, health_without_alerts
from collector.engine.analysis.fault import grouped
from collector.engine.analysis.fleet_wide import spares_hosts
from collector.engine.analysis.relevance import is_outside_fabric, shut_end
from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Bools, Ints
from collector.model.wording import plural, some_of
from collector.parsing.documents import Section

Advice = dict[str, Any]
_MOST_NAMED = 40


class DrainSettings(Section):
    min_capacity: float = Field(0.5, ge=0, le=1)
    max_share: float = Field(0.02, ge=0, le=1)
    always_allowed: int = Field(4, ge=0)


class _Instruction(NamedTuple):
    advice: str
    safe: bool | None
    headline: str

    def because(self, reason: str, left: float | None = None, capped: bool = False) -> Advice:
        capacity_left = None if left is None else round(left, 3)
        fields = {"reason": reason, "capacity_left": capacity_left, "capped": capped}
        return self._asdict() | fields | {"hosts": [], "over_cap": []}


_TAKE_OUT = _Instruction("take_out", True, "Safe to take out now")
_ALREADY_OUT = _Instruction("already_out", True, "Already out of service")
_KEEP = _Instruction("keep", False, "Do not take it out now")
_BETWEEN_JOBS = _Instruction("keep", False, "Repair it between jobs")
_LET_SOAK = _Instruction("keep", False, "Let the repair soak")
_OVER_CAP = _Instruction("keep", False, "The drain cap is reached")
_UNKNOWN = _Instruction("unknown", None, "Not known whether it can be taken out")
_DRAIN_FIRST = _Instruction("drain_host", False, "Drain the host first")
_KEEP_JOBS_AWAY = _Instruction("drain_host", False, "Keep new jobs away")
_SHUT_AND_DRAIN = _Instruction("drain_host", True, "Shut the port now, then drain the host")
_SHUT = _Instruction("take_out", True, "Shut the port now")
_UNSEEN = "The link is not being reported, so its state is not known."


def advise(
    scene: Scene, alerts: Iterable[tuple[Alert, int]], settings: DrainSettings, drain_cap: DrainCap
) -> dict[str, Advice]:
    """By alert id. An alert's place is NONE if the fabric lacks it.

    Earlier advice on a link stands, since someone may be acting on it; then the gravest come first.
    """
    ranked = sorted(
        ((alert, place) for alert, place in alerts if _needs_advice(alert) and not lies_outside(scene, alert)),
        key=lambda pair: (
            (pair[0].drain or {}).get("advice") != "take_out",
            pair[0].severity != "critical",
            implications(pair[0].kind).early_warning,
            pair[0].detected_at,
            pair[0].id,
        ),
    )
    harms = {alert.id: unfit_hosts(scene, alert) for alert, _ in ranked}
    most_hosts = max(settings.always_allowed, int(settings.max_share * (scene.fabric.role == HOST).sum()))
    drain_cap.allot(scene, _gravest_by_host(scene, [alert for alert, _ in ranked], harms), most_hosts)
    if not ranked:
        return {}
    links, advice = _LinkAdviser(scene, settings), {}
    for alert, place in ranked:
        if harms[alert.id]:
            advice[alert.id] = _for_hosts(scene, alert, sorted(harms[alert.id]), drain_cap)
        elif place == NONE:
            advice[alert.id] = _UNKNOWN.because(_UNSEEN)
        elif implications(alert.kind).given(alert.cause).takes_out_cable:
            advice[alert.id] = links.advise(alert, np.array(faulty_rows(scene.fabric, alert) or [place]))
    return advice


def over_cap_note(drain_cap: DrainCap, hosts: list[str]) -> str:
    note = f"Draining is capped at {plural(drain_cap.cap, 'host')}. Unfit, and still in service: {_named(hosts)}."
    if drain_cap.stuck:
        note += f" To free a place, resume {_named(drain_cap.stuck)} by hand, after `fabricwatch check --verified`."
    return note


def lies_outside(scene: Scene, alert: Alert) -> bool:
    """All that has the fault is outside the fabric."""
    own = scene.fabric.row(alert.device, alert.port) if alert.port else None
    if own is None or not is_outside_fabric(scene, own):
        return False
    return all(is_outside_fabric(scene, row) for row in faulty_rows(scene.fabric, alert))


def _needs_advice(alert: Alert) -> bool:
    implied = implications(alert.kind)
    can_wait = alert.cause in implied.upkeep_causes or spares_hosts(alert)
    return (implied.takes_out_cable or implied.drains_host or implied.hides_dead_links) and not can_wait


def _named(hosts: list[str]) -> str:
    return some_of(hosts, _MOST_NAMED)


def _gravest_by_host(scene: Scene, alerts: list[Alert], harms: Mapping[str, dict[str, HostHarm]]) -> dict[str, Unfit]:
    """A host that is off does no harm, whatever else is wrong with it."""
    found: dict[str, list[Unfit]] = {}
    for alert in alerts:
        for host, harm in harms[alert.id].items():
            found.setdefault(host, []).append(Unfit(harm, alert.detected_at, alert.id))
    gravest = {}
    for host, faults in found.items():
        node, least = scene.fabric.node(host), min(faults)
        is_off = least.harm == HostHarm.OFF and not (node and scene.reporting[node.index])
        gravest[host] = least if is_off else max(faults, key=lambda each: (each.harm, -each.since))
    return gravest


def _is_seen(scene: Scene, alert: Alert, rows: Ints) -> bool:
    """An end of each of these cables reports."""
    fabric, peers = scene.fabric, scene.fabric.peer[rows]
    reports = scene.reporting[fabric.owner[rows]] | ((peers != NONE) & scene.reporting[fabric.owner[peers]])
    return bool(not alert.stale and len(rows) and reports.all())


def _for_hosts(scene: Scene, alert: Alert, hosts: list[str], drain_cap: DrainCap) -> Advice:
    implied = implications(alert.kind).given(alert.cause)
    placed, over_cap = ([host for host in hosts if (host in drain_cap.placed) == wanted] for wanted in (True, False))
    is_seen = _is_seen(scene, alert, np.array(faulty_rows(scene.fabric, alert), np.intp))
    who = _named(placed)
    if alert.cause in implied.shuts_port_causes:
        instruction = _SHUT_AND_DRAIN if placed else _SHUT
        reason = "Shutting the port frees the fabric." + (f" Then drain {who}." if placed else "")
    elif not placed:
        is_down = implied.takes_out_cable and implied.downs_links and not alert.clearing
        instruction, reason = (_ALREADY_OUT, "It is down, so it can be repaired now.") if is_down else (_OVER_CAP, "")
    elif alert.left_to_soak:
        instruction, reason = _KEEP_JOBS_AWAY, f"Keep {who} drained while the repair soaks."
    elif implications(alert.kind).downs_links:
        instruction, reason = _KEEP_JOBS_AWAY, f"Jobs cannot route around this. Drain {who}. The repair need not wait."
    else:
        instruction, reason = _DRAIN_FIRST, f"Jobs cannot route around this. Drain {who}, then repair."
    if instruction.safe and not is_seen:
        instruction, reason = (_KEEP_JOBS_AWAY, f"{_UNSEEN} Drain {who}.") if placed else (_UNKNOWN, _UNSEEN)
    if in_the_way := next(filter(None, map(drain_cap.in_the_way_of, placed)), None):
        reason += f" Under the drain cap, {_named(in_the_way)} must be resumed to make room."
    if over_cap:
        reason = f"{reason} {over_cap_note(drain_cap, over_cap)}".strip()
    return instruction.because(reason, capped=bool(over_cap)) | {"hosts": placed, "over_cap": over_cap}


class _Capacity(NamedTuple):
    """The share that a switch would keep toward one tier."""

    seen: float
    at_best: float  # if the links that are not being reported are up
    wording: str


class _LinkAdviser:
    """For cables whose fault drains no host."""

    def __init__(self, scene: Scene, settings: DrainSettings) -> None:
        self._scene, self._fabric, self._settings = scene, scene.fabric, settings
        self._links: set[int] = set()
        self._most_links = max(settings.always_allowed, int(settings.max_share * len(scene.fabric.uplinks)))

    def advise(self, alert: Alert, rows: Ints) -> Advice:
        """One alert can stand for several cables, and its repair takes out all of them."""
        fabric, scene = self._fabric, self._scene
        if alert.left_to_soak:
            return _LET_SOAK.because("The link must stay in service for its soak to prove anything.")
        if hosts := hosts_at(fabric, fabric.with_peers(rows)):
            return _BETWEEN_JOBS.because(f"Jobs can run, but the work would cut a port of {some_of(hosts, 1)}.")
        if NONE in fabric.peer[rows]:
            return _UNKNOWN.because("The far end is not known, so the capacity left cannot be worked out.")
        if not _is_seen(scene, alert, rows):
            return _UNKNOWN.because(_UNSEEN)
        return self._for_switch_links(alert, set(fabric.with_peers(rows).tolist()))

    def _for_switch_links(self, alert: Alert, ends: set[int]) -> Advice:
        fabric, scene = self._fabric, self._scene
        tier = {end: fabric.role[fabric.owner[end]] for end in ends}
        lower_ends = sorted(end for end in ends if tier[end] <= tier[scene.peer(end)])
        gone = [*ends, *self._links]
        capacities = [self._left(group[0], gone) for group in grouped(lower_ends, fabric.owner.__getitem__)]
        left, _, remains = min(capacities)
        cables = [[end for end in (row, scene.peer(row)) if scene.reporting[fabric.owner[end]]] for row in lower_ends]
        is_down = all(0 in scene.last("oper_up")[cable] for cable in cables)
        is_shut = all(shut_end(scene, cable[0]) in cable for cable in cables)
        if is_shut or (is_down and implications(alert.kind).downs_links):
            return _ALREADY_OUT.because(f"It is down, which leaves {remains}.", left)
        if not self._is_enough(min(each.at_best for each in capacities)):
            return _KEEP.because(f"Counting links down or advised out, that would leave {remains}.", left)
        if not self._is_enough(left):
            return _UNKNOWN.because(f"Some links are not being reported. Without them, that would leave {remains}.")
        if len(self._links | ends) > 2 * self._most_links:
            limit = f"Advice is capped at {plural(self._most_links, 'link')} for the whole fabric."
            return _KEEP.because(f"{limit} So many faults at once suggest a common cause.", left, capped=True)
        self._links |= ends
        return _TAKE_OUT.because(f"Safe to take out now: that leaves {remains}.", left)

    def _is_enough(self, share: float) -> bool:
        return share > 0 and share >= self._settings.min_capacity

    def _left(self, row: int, gone: list[int]) -> _Capacity:
        fabric, node = self._fabric, self._fabric.node_of(row)
        cabled = node.rows[fabric.peer[node.rows] != NONE]
        same_tier = fabric.role[fabric.owner[fabric.peer[cabled]]] == fabric.role[fabric.owner[fabric.peer[row]]]
        fellows = cabled[same_tier & (fabric.domain[cabled] == fabric.domain[row])]
        state, speed = self._scene.last("oper_up"), self._scene.last("speed_gbps")[fellows]
        possible = (state[fellows] != 0) & (state[fabric.peer[fellows]] != 0) & ~np.isin(fellows, gone)
        kept = possible & (self._is_seen_up(fellows) | self._is_seen_up(fabric.peer[fellows]))
        speed = np.nan_to_num(np.fmax(speed, fabric.planned_gbps[fellows]), nan=float(np.fmax.reduce(speed, initial=1)))
        left, at_best = (float(speed[each].sum() / speed.sum()) for each in (kept, possible))
        wording = f"{node.name} {int(kept.sum())} of its {len(fellows)} such links ({left:.0%} of their capacity)"
        return _Capacity(left, at_best, wording)

    def _is_seen_up(self, rows: Ints) -> Bools:
        scene = self._scene
        reporting = scene.reporting[self._fabric.owner[rows]]
        is_well = health_without_alerts(reporting, lambda signal: scene.last(signal)[rows]) == Health.OK
        return np.asarray(is_well | (reporting & (scene.last("oper_up")[rows] == 1)))
