"""What the network means for compute nodes: whether one is fit for work, and whether it failed a job."""

from typing import Any, Literal

import numpy as np

from collector.engine.alerts.drain import lies_outside
from collector.engine.analysis.fault import plural
from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric, Node
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Floats
from collector.topology.names import NameIndex

Fitness = Literal["healthy", "unhealthy", "unknown"]
Blame = Literal["yes", "no", "unknown"]
Document = dict[str, Any]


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
    witnesses = [node.index] if node.declaration else _neighbours(fabric, node)
    if not witnesses or not scene.reporting[witnesses].all():
        return "unknown", "It is silent." if node.declaration else "Neither it nor all its switches report.", own
    return "healthy", "No alert calls for draining it.", own


def _is_at(fabric: Fabric, alert: Alert, node: Node) -> bool:
    """The fault is on the node or one of its cables. The far end of a storm's root is only its first victim."""
    if implications(alert.kind).far_end_is_victim:
        return fabric.node(alert.device) is node
    ends = set(fabric.with_peers(node.rows).tolist())
    faulty = (end for place in alert.faulty if place.ongoing for end in place.ends)
    return any(fabric.node(end.device) is node or fabric.row(*end) in ends for end in faulty)


def _neighbours(fabric: Fabric, node: Node) -> list[int]:
    peers = fabric.peer[node.rows]
    return list(set(fabric.owner[peers[peers != NONE]].tolist()))


def unwatched_nodes(fabric: Fabric, watched_s: Floats, period_s: float, names: tuple[str, ...]) -> list[str]:
    """In the engine's thread. A node is watched by its agent or else by all its switches, and none may lapse."""
    lapsed = (watched_s < period_s - 1e-3) | ~fabric.monitored
    rows = np.flatnonzero(fabric.peer != NONE)
    near, far = fabric.owner[rows], fabric.owner[fabric.peer[rows]]

    def has_neighbour(which: Any) -> Any:
        return np.bincount(near[which[far]], minlength=len(lapsed)) > 0

    by_itself = ~lapsed & ~has_neighbour(lapsed & fabric.monitored)
    by_switches = ~fabric.monitored & has_neighbour(~lapsed) & ~has_neighbour(lapsed)
    watched = (by_itself | by_switches).tolist()
    return [name for name in names if not ((node := fabric.node(name)) and watched[node.index])]


def blame(names: tuple[str, ...], alerts: list[Document], unwatched: list[str]) -> tuple[Blame, str, list[Document]]:
    """Whether the network was at fault, given the alerts of the period. Returns those that touch the nodes."""
    hosts = NameIndex[bool]()
    for name in names:
        hosts.add(name, True)
    touching = [
        alert
        for alert in alerts
        if any(map(hosts.find, (alert["device"], alert["peer_device"] or "", *alert["hosts"])))
    ]
    harmful = [alert for alert in touching if _costs_traffic(alert)]
    if harmful:
        gravest = max(harmful, key=lambda alert: (not alert["superseded_by"], alert["severity"] == "critical"))
        return "yes", gravest["summary"], touching
    if unwatched:
        return "unknown", f"{plural(len(unwatched), 'node')} went unwatched for some of that time.", touching
    if blind := [alert for alert in touching if _blinds_ports(alert)]:
        return "unknown", blind[0]["summary"], touching
    return "no", "The nodes were watched throughout, and no fault that costs traffic touched them.", touching


def _costs_traffic(alert: Document) -> bool:
    implied = implications(alert["kind"])
    return not implied.blinds and (not implied.early_warning or alert["severity"] == "critical")


def _blinds_ports(alert: Document) -> bool:
    """A whole device that goes unseen shows in the time for which it was watched."""
    return implications(alert["kind"]).blinds and any(place["port"] for place in alert["faulty"])
