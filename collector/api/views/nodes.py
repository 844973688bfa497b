"""Whether a node's network is fit for work, and whether it has proved so since its last fault."""

import asyncio
import sqlite3
from typing import Literal, NamedTuple

import numpy as np

from collector.engine.alerts.drain import lies_outside
from collector.engine.alerts.health import Health, health_without_alerts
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
from collector.service.fabric_side import FabricSide
from collector.store.records import AlertQuery

Fitness = Literal["healthy", "unhealthy", "unknown"]


class NodeVerdict(NamedTuple):
    status: Fitness
    reason: str
    alerts: list[Alert]  # firing at the node or on its cables
    why_unverified: str | None

    @property
    def verified(self) -> bool:
        return self.why_unverified is None


async def judge_node(fabric_side: FabricSide, name: str, soak_s: float) -> NodeVerdict:
    """The whole answer of `check`."""
    diagnoser = fabric_side.diagnoser
    (status, reason, alerts), device = await fabric_side.look(
        lambda scene: (check_node(scene, diagnoser.alerts.firing, name), diagnoser.name_of(name))
    )
    if not fabric_side.ledger.writable:
        status, reason, alerts = "unknown", "This diagnoser is on standby.", []

    def read_past() -> str | None:
        recent = AlertQuery(device=device, since=fabric_side.clock() - soak_s)
        try:
            return _why_unverified(fabric_side.repairs.of([device]), fabric_side.ledger.alerts(recent), soak_s)
        except sqlite3.Error:  # a prolog must get its answer all the same
            return "Its repairs and past alerts cannot be read."

    return NodeVerdict(status, reason, alerts, await asyncio.to_thread(read_past) if status == "healthy" else reason)


def check_node(scene: Scene, firing: list[Alert], name: str) -> tuple[Fitness, str, list[Alert]]:
    """In the engine's thread. Only drain advice makes a node unhealthy, so that its cap holds for the scheduler too."""
    fabric, node = scene.fabric, scene.fabric.node(name)
    if node is None:
        return "unknown", "No agent, neighbour or topology names this node.", []
    own = [
        alert
        for alert in firing
        if (alert.device == node.name or node.name in alert.hosts) and _is_at(fabric, alert, node)
    ]
    for alert in own:
        if alert.drain and node.name in alert.drain.get("hosts", ()):
            return "unhealthy", alert.summary, own
    for alert in own:
        if implications(alert.kind).drains_host and not lies_outside(scene, alert):
            why = alert.drain["reason"] if alert.drain and alert.drain["capped"] else "Draining is not advised."
            return "unknown", f"{alert.summary} {why}", own
    if doubt := _doubt(scene, node):
        return "unknown", doubt, own
    return "healthy", "Its links are seen to be up, and no alert calls for draining it.", own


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


def _why_unverified(repairs: list[Repair], alerts: list[Document], soak_s: float) -> str | None:
    """Of a healthy node, given its repairs, and its alerts that fired within the last `soak_s`."""
    for repair in standing(repairs):
        if repair.status != "verified":
            outcome = "is still soaking" if repair.status == "soaking" else "did not hold"
            return f"The repair at {repair.device} {repair.port} {outcome}."
    for alert in alerts:
        if alert["port"] and implications(alert["kind"]).given(alert["cause"]).fails_cable:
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
