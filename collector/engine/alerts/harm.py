"""Which hosts a fault makes unfit for jobs, and how much harm each would do if it stayed in service."""

from enum import IntEnum

import numpy as np

from collector.engine.alerts.compose import faulty_devices, faulty_rows
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, Fabric, Node
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Bools, Ints

_LASTING_S = 18.0  # a link that is down for less is retraining


class HostHarm(IntEnum):
    """From the least to the gravest."""

    OFF = 0  # it takes no jobs, drained or not
    SOAKING = 1  # its fault has ended, and may return
    WARNING = 2
    LOST_FRAMES = 3
    DEAD_LINK = 4  # every job on it fails
    STORM = 5  # it stalls other hosts' jobs too


def unfit_hosts(scene: Scene, alert: Alert) -> dict[str, HostHarm]:
    fabric, implied = scene.fabric, implications(alert.kind)
    rows = np.array(faulty_rows(fabric, alert), np.intp)
    if not implied.drains_host:
        if not (implied.hides_dead_links and len(rows)):
            return {}
        planned = fabric.planned[rows]
        ends = fabric.with_peers(np.append(rows, planned[planned != NONE]))
        is_dead = (scene.last("down_for_s")[ends] >= _LASTING_S) | (scene.last("subnet_active")[ends] == 0) & _reads(
            scene, "oper_up", ends, 1
        )
        return _cut_off(scene, ends[is_dead])
    if implied.downs_devices and alert.port is None:
        return _of_dead_devices(scene, alert)
    harm = HostHarm.LOST_FRAMES if alert.severity == "critical" else HostHarm.WARNING
    if implied.downs_links:
        harm = HostHarm.WARNING if alert.clearing else HostHarm.DEAD_LINK
    elif implied.spreads_pauses and alert.severity == "critical":
        harm = HostHarm.STORM
    # By name too, since the port of an adapter that has vanished may have left the fabric.
    hosts = [node.name for node in faulty_devices(fabric, alert) if fabric.role[node.index] == HOST]
    if implied.takes_out_cable:
        hosts += hosts_at(fabric, fabric.with_peers(rows))
    return dict.fromkeys(hosts, harm)


def hosts_at(fabric: Fabric, rows: Ints) -> list[str]:
    devices = np.unique(fabric.owner[rows])
    return sorted(fabric.nodes[index].name for index in devices[fabric.role[devices] == HOST].tolist())


def lacks_a_link(scene: Scene, host: Node) -> bool:
    """One of its cables in the fabric is down or shut, which raises no alert while someone works on it."""
    rows = scene.fabric.with_peers(host.rows[scene.fabric.peer[host.rows] != NONE])
    is_out = _reads(scene, "oper_up", rows, 0) | _reads(scene, "admin_up", rows, 0)
    return any(not is_outside_fabric(scene, row) for row in rows[is_out].tolist())


def is_running(scene: Scene, host: Node) -> bool:
    """It reports, or a switch has a link to it."""
    peers = scene.fabric.peer[host.rows]
    return bool(scene.reporting[host.index] or _reads(scene, "oper_up", peers[peers != NONE], 1).any())


def _reads(scene: Scene, signal: str, rows: Ints, value: int) -> Bools:
    return np.asarray(scene.reporting[scene.fabric.owner[rows]] & (scene.last(signal)[rows] == value))


def _of_dead_devices(scene: Scene, alert: Alert) -> dict[str, HostHarm]:
    """The hosts among them, and the hosts that have lost a link to a switch among them."""
    fabric, harms = scene.fabric, dict[str, HostHarm]()
    devices = faulty_devices(fabric, alert)
    for switch in (node for node in devices if fabric.role[node.index] != HOST):
        far = fabric.peer[switch.rows]
        far = far[far != NONE]
        is_lost = _reads(scene, "oper_up", far, 0)
        # A host without an agent cannot say so itself. Its link is back when the switch's other links are.
        if is_lost.sum() > _reads(scene, "oper_up", far, 1).sum():
            is_lost |= ~scene.reporting[fabric.owner[far]]
        harms |= _cut_off(scene, far[is_lost])
    return harms | {node.name: HostHarm.OFF for node in devices if fabric.role[node.index] == HOST}


def _cut_off(scene: Scene, dead_rows: Ints) -> dict[str, HostHarm]:
    rows = np.array([row for row in dead_rows.tolist() if not is_outside_fabric(scene, row)], np.intp)
    return dict.fromkeys(hosts_at(scene.fabric, scene.fabric.with_peers(rows)), HostHarm.DEAD_LINK)
