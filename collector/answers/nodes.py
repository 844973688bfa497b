"""Whether a node's network is fit for work, and whether it has proved so since its last fault."""

import sqlite3
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from collector.answers.view import FabricView
from collector.engine.alerts.drain import lies_outside, over_cap_note
from collector.engine.alerts.drain_cap import DrainCap, HostAdvice
from collector.engine.alerts.health import Health, health_without_alerts
from collector.engine.analysis.fleet_wide import spares_hosts
from collector.engine.analysis.link_faults import ends
from collector.engine.analysis.missing_ports import missing_ports
from collector.engine.analysis.relevance import is_outside_fabric, shut_end
from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric, Node
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert, rfc3339, unix_seconds
from collector.model.arrays import Bools, Ints
from collector.model.document import Document
from collector.model.repairs import Repair, standing
from collector.model.wording import some_of
from collector.store.records import AlertQuery

Fitness = Literal["healthy", "unhealthy", "unknown"]


class NodeVerdict(NamedTuple):
    status: Fitness
    reason: str
    alerts: Sequence[Alert] = ()  # firing at the node or on its cables
    advice: HostAdvice | None = None
    resume_first: Sequence[str] = ()  # the nodes whose places it waits for
    why_soaking: str | None = None
    has_served_soak: bool = False

    @property
    def is_displaced(self) -> bool:
        """It is to be resumed for want of a place, not because it has proved well."""
        return self.advice == "resume" and not self.has_served_soak

    @property
    def why_unverified(self) -> str | None:
        return self.why_soaking if self.status == "healthy" else self.reason

    @property
    def verified(self) -> bool:
        return self.why_unverified is None


_DISPLACED = "It has lost its place under the drain cap, so resume it."


def check_node(scene: Scene, firing: list[Alert], drain_cap: DrainCap, name: str) -> NodeVerdict:
    """In the engine's thread. Only a place under the drain cap makes a node unhealthy."""
    fabric, node = scene.fabric, scene.fabric.node(name)
    if node is None:
        advice = drain_cap.advice(name, scene.now)
        return NodeVerdict("unknown", "No agent, neighbour or topology names this node.", advice=advice)
    unfit, advice = drain_cap.unfit.get(node.name), drain_cap.advice(node.name, scene.now)
    gravest = next((alert for alert in firing if alert.id == unfit.alert_id), None) if unfit else None
    own = [
        alert
        for alert in firing
        if alert is gravest or ((alert.device == node.name or node.name in alert.hosts) and _is_at(fabric, alert, node))
    ]
    fault = gravest.summary if gravest else "Its alert has only just ended."
    if advice == "drain":
        return NodeVerdict("unhealthy", fault, own, advice)
    if advice in ("wait", "over_cap"):
        in_the_way = drain_cap.in_the_way_of(node.name)
        if advice == "over_cap":
            why = over_cap_note(drain_cap, [node.name, *(host for host in drain_cap.over_cap if host != node.name)])
        else:
            why = f"It is unfit, and is drained once {some_of(in_the_way, 8) or 'another node'} has been resumed."
        return NodeVerdict("unknown", f"{fault} {why}", own, advice, in_the_way)
    if doubt := (f"{fault} It is still unfit." if unfit else _unadvised(scene, own) or _doubt(scene, node)):
        return NodeVerdict("unknown", f"{doubt} {_DISPLACED}" if advice == "resume" else doubt, own, advice)
    reason = "Its links are seen to be up, and no alert calls for draining it."
    if advice == "resume":
        reason += f" Its soak is cut short. {_DISPLACED}"
    return NodeVerdict("healthy", reason, own, advice)


def with_soak(healthy: NodeVerdict, view: FabricView, device: str, soak_s: float) -> NodeVerdict:
    """Adds whether the node's cables have soaked since their last repair or alert. It blocks."""
    recent = AlertQuery(device=device, since=view.clock() - soak_s)
    try:
        why = _why_soaking(view.repairs.of([device]), view.ledger.alerts(recent), soak_s)
    except sqlite3.Error:  # a prolog must get its answer all the same
        why = "Its repairs and past alerts cannot be read."
    if why:
        return healthy._replace(why_soaking=why)
    return healthy._replace(has_served_soak=True, advice="resume" if healthy.advice == "stay_out" else healthy.advice)


def _unadvised(scene: Scene, alerts: list[Alert]) -> str | None:
    """A fault at a switch, or one that has spread to the node since the advice was last revised."""
    grave = (alert for alert in alerts if implications(alert.kind).given(alert.cause).drains_host)
    faults = (alert for alert in grave if not (lies_outside(scene, alert) or spares_hosts(alert)))
    return next((f"{alert.summary} Draining is not advised." for alert in faults), None)


def _links_in_use(scene: Scene, node: Node) -> list[int]:
    """Its ports in the fabric that should carry traffic. One with no known cable counts while it is enabled."""
    fabric, rows = scene.fabric, node.rows
    has_served = (scene.last("was_up")[rows] == 1) & (scene.last("admin_up")[rows] != 0)
    # A source may give a port's counters, and never its state.
    has_served |= np.isnan(scene.last("was_up")[rows]) & _is_well(scene, rows)
    return [row for row in rows[(fabric.peer[rows] != NONE) | has_served].tolist() if not is_outside_fabric(scene, row)]


def _is_well(scene: Scene, rows: Ints) -> Bools:
    reporting = scene.reporting[scene.fabric.owner[rows]]
    return np.asarray(health_without_alerts(reporting, lambda signal: scene.last(signal)[rows]) == Health.OK)


def _doubt(scene: Scene, node: Node) -> str | None:
    """What keeps a node without an alert from being called healthy."""
    if scene.ignored_devices[node.index]:
        return f"The config ignores {node.name}."
    if node.declaration and not scene.reporting[node.index]:
        return "It is silent."
    rows = _links_in_use(scene, node)
    if not rows:
        return "None of its links in the fabric is known to be up."
    if len(missing := missing_ports(scene, np.array(rows))):
        return f"It does not report {scene.fabric.port_names[missing[0]]}, which the plan expects."
    return next(filter(None, (_doubt_of_link(scene, row) for row in rows)), None)


def _doubt_of_link(scene: Scene, row: int) -> str | None:
    if scene.ignored[row]:
        return f"The config ignores {scene.name(row)}."
    both = [end for end in ends(scene, [row]) if scene.reporting[scene.fabric.owner[end]]]
    if not both:
        return "Neither it nor all its switches report."
    if (shut := shut_end(scene, row)) is not None:
        return f"{scene.name(shut)} is disabled."
    for end in both:
        if scene.value("oper_up", end) == 0 or scene.value("subnet_active", end) == 0:
            return f"{scene.name(end)} is down."
        if scene.value("was_up", end) == 1 and end == row and np.isnan(scene.value("oper_up", end)):
            return f"{scene.name(end)} has stopped giving values."
    if not _is_well(scene, np.array(both)).any():
        return f"No end of the link at {scene.name(row)} gives values that can be trusted."
    return None


def _why_soaking(repairs: list[Repair], alerts: list[Document], soak_s: float) -> str | None:
    for repair in standing(repairs):
        if repair.status != "verified":
            outcome = "is still soaking" if repair.status == "soaking" else "did not hold"
            return f"The repair at {repair.device} {repair.port} {outcome}."
    for alert in alerts:
        implied = implications(alert["kind"]).given(alert["cause"])
        if alert["port"] and implied.fails_cable and (implied.drains_host or implied.early_warning):
            what = f"The {alert['kind']} alert at {alert['device']} {alert['port']}"
            if not alert["resolved_at"]:
                return f"{what} is firing."
            return f"{what} has ended, and the link soaks until {rfc3339(unix_seconds(alert['resolved_at']) + soak_s)}."
    return None


def _is_at(fabric: Fabric, alert: Alert, node: Node) -> bool:
    """The fault is on the node or one of its cables. The far end of a storm's root is only its first victim."""
    if implications(alert.kind).far_end_is_victim:
        return fabric.node(alert.device) is node
    ends = set(fabric.with_peers(node.rows).tolist())
    faulty = (end for place in alert.faulty if place.ongoing for end in place.ends)
    return any(fabric.node(end.device) is node or fabric.row(*end) in ends for end in faulty)
