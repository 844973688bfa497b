"""What the map needs of the fabric and its alerts, copied in the engine's thread."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from collector.engine.alerts.health import FabricHealth, Health, Mark
from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import ROLES, Fabric, Node
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Ints
from collector.model.document import Document

Reach = dict[int, tuple[int | None, int | None]]  # by victim: who pauses it, and its hops from the root, if known
Origin = Literal["root", "cycle", "suspect"]  # what a storm's own device is known to be
MOST_TRACED = 16  # each takes the engine a few milliseconds. Of any further storm, only the root is drawn.


class MappedDevice(NamedTuple):
    name: str
    tier: str
    rail: int | None = None
    rack: str | None = None
    health: Health = Health.OK


@dataclass(frozen=True, slots=True)
class Storm:
    alert_id: str
    root: int
    reach: Reach
    origin: Origin = "root"
    is_traced: bool = True


@dataclass(frozen=True, slots=True)
class Snapshot:
    devices: dict[int, MappedDevice]
    cables: Ints  # one row per cable: the devices at its two ends
    marks: Sequence[Mark] = ()
    storms: Sequence[Storm] = ()
    focus: str | None = None  # the alert that the map is about, if it is about one


def take_snapshot(scene: Scene, firing: Sequence[Alert], traced: Sequence[Document], focus: str | None) -> Snapshot:
    fabric, ends = scene.fabric, scene.fabric.cables()
    judged = FabricHealth(scene, firing)
    roles, health = fabric.role.tolist(), judged.devices.tolist()
    devices = {
        index: MappedDevice(node.name, ROLES[roles[index]] or "other", _rail(node), node.rack, Health(health[index]))
        for index, node in fabric.nodes.items()
        if not node.is_shard
    }
    cables = np.column_stack([fabric.owner[ends], fabric.owner[fabric.peer[ends]]])
    roots = _placed(fabric, [alert for alert in traced if implications(alert["kind"]).spreads_pauses])
    storms = [
        Storm(alert["id"], root, _reach(fabric, alert, root), _origin(alert)) for alert, root in roots[:MOST_TRACED]
    ]
    storms += [Storm(alert["id"], root, {}, _origin(alert), is_traced=False) for alert, root in roots[MOST_TRACED:]]
    marks = sorted(judged.marks, key=lambda mark: mark.alert_id == focus)  # the last on a place is the one drawn
    return Snapshot(devices, cables, marks, storms, focus)


def _rail(node: Node) -> int | None:
    return node.planned.rail if node.planned else None


def _placed(fabric: Fabric, alerts: Sequence[Document]) -> list[tuple[Document, int]]:
    """With their devices, the gravest first."""
    order = sorted(alerts, key=lambda alert: (alert["severity"] != "critical", alert["detected_at"]))
    return [(alert, node.index) for alert in order if (node := fabric.node(alert["device"])) and not node.is_shard]


def _reach(fabric: Fabric, alert: Document, root: int) -> Reach:
    """A victim port is paused by the far end of its cable. This goes by the alert, so it works after the storm too."""
    paused_by: dict[int, list[int]] = defaultdict(list)
    victims = set()
    for each in alert["affected"]:
        if (row := fabric.row(each["device"], each["port"] or "")) is not None:
            victims.add(victim := int(fabric.owner[row]))
            if fabric.peer[row] != NONE:
                paused_by[int(fabric.owner[fabric.peer[row]])].append(victim)
    reach: Reach = {}
    queue = deque([(root, 0)])
    while queue:
        source, hops = queue.popleft()
        for victim in paused_by[source]:
            if victim != root and victim not in reach:
                reach[victim] = (source, hops + 1)
                queue.append((victim, hops + 1))
    return reach | dict.fromkeys(victims - reach.keys() - {root}, (None, None))


def _origin(alert: Document) -> Origin:
    if "cycle" in alert["evidence"]:
        return "cycle"
    return "root" if alert["evidence"].get("root_confirmed") else "suspect"
