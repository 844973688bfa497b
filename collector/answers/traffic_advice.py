"""What costs jobs a little all the time, and is no fault. It goes into the report, and raises no alert."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from collector.engine.analysis.load_change import SATURATED
from collector.engine.analysis.pause_graph import SPREADING
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Bools, Floats
from collector.model.wording import plural

Topic = Literal["uneven_hashing", "back_pressure", "full_link"]
_OF_TRAFFIC = ("pfc_deadlock", "pause_storm", "ecn_ineffective", "uplink_imbalance", "congestion", "lossless_drops")
_BUSY, _UNEVEN = 0.65, 1.4


class TrafficAdvice(BaseModel):
    topic: Topic
    device: str = Field(description="Of the port at which it is most marked")
    port: str
    ports: int = Field(description="How many ports show it")
    summary: str
    action: str


def traffic_advice(scene: Scene, firing: Iterable[Alert]) -> list[TrafficAdvice]:
    """From the last minutes. Each topic is told once, and leaves out the ports that an alert accounts for."""
    fabric, advice = scene.fabric, []
    load, pausing = scene.loads.means("tx_utilization"), scene.loads.means("pausing")
    is_free = (fabric.owner != NONE) & (fabric.role[fabric.owner] > HOST) & scene.fresh[fabric.owner] & ~scene.ignored
    is_free[fabric.with_peers(np.array(_rows_of(scene, firing), np.intp))] = False

    def advise(topic: Topic, shows: Bools, level: Floats, summary: str, action: str) -> None:
        if len(rows := np.flatnonzero(shows & is_free)):
            worst = int(rows[level[rows].argmax()])
            summary = summary.format(port=scene.name(worst), level=level[worst])
            summary += f" The same goes for {plural(len(rows) - 1, 'more port')}." if len(rows) > 1 else ""
            device, port = fabric.endpoint(worst)
            advice.append(
                TrafficAdvice(topic=topic, device=device, port=port, ports=len(rows), summary=summary, action=action)
            )

    uneven = _is_busiest_by_far(scene, load)
    advise(
        "uneven_hashing",
        uneven,
        load,
        "{port} is {level:.0%} full, far more than its switch's other uplinks, as a few large flows hash unevenly.",
        "Give each connection more queue pairs (NCCL_IB_QPS_PER_CONNECTION), or turn on adaptive routing.",
    )
    advise(
        "back_pressure",
        pausing >= SPREADING,
        pausing,
        "{port} pauses its sender {level:.0%} of the time, which also holds up traffic that is bound elsewhere.",
        "Lower the ECN thresholds, or spread the load, so that senders slow down before they are paused."
        if (scene.last("ecn_share") > 0).any()
        else "No switch reports an ECN mark. With ECN and DCQCN on, senders slow down before they are paused.",
    )
    advise(
        "full_link",
        (load >= SATURATED) & ~uneven,
        load,
        "{port} is {level:.0%} full, so it limits whatever uses it.",
        "If a job's traffic shares this link, move or stagger the other traffic.",
    )
    return advice


def _rows_of(scene: Scene, firing: Iterable[Alert]) -> list[int]:
    alerts = [alert for alert in firing if alert.kind in _OF_TRAFFIC]
    ends = {end for alert in alerts for end in ((alert.device, alert.port), *alert.affected)}
    rows = [row for device, port in ends if port and (row := scene.fabric.row(device, port)) is not None]
    wholly = (scene.fabric.node(device) for device, port in ends if not port)
    return rows + [row for node in wholly if node for row in node.ports.values()]


def _is_busiest_by_far(scene: Scene, load: Floats) -> Bools:
    rows = scene.fabric.uplinks
    rows = rows[(load[rows] >= 0) & (scene.last("oper_up")[rows] != 0)]
    devices, is_uneven = scene.fabric.owner[rows], np.zeros(len(load), bool)
    others, others_load = scene.device_sum(rows)[devices] - 1, scene.device_sum(rows, load[rows])[devices] - load[rows]
    is_uneven[rows] = (load[rows] >= _BUSY) & (others > 0) & (load[rows] * others >= _UNEVEN * others_load)
    return is_uneven
