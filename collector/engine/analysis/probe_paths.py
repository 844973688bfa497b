"""Which other faults explain lost probes."""

from dataclasses import replace

import numpy as np

from collector.engine.analysis.fault import Fault
from collector.engine.analysis.retransmits import can_lose_packets
from collector.engine.analysis.spread import REVISES
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints

KIND = "probe_loss"


def with_probe_loss(scene: Scene, faults: list[Fault], kind: str, downs_links: bool) -> list[Fault]:
    """A fault at a host explains the loss that is placed there. One between switches, or a storm, explains any."""
    if kind == KIND or not scene.findings(KIND):
        return faults
    losing, joined = np.array(list(scene.findings(KIND))), []
    for fault in faults:
        if can_lose_packets(scene, fault, downs_links):
            is_storm = REVISES in fault.explains
            rows = _rows_of(scene, fault) if _touches_host(scene, fault.place) and not is_storm else losing
            fault = replace(fault, explains={**fault.explains, KIND: rows.copy})
        joined.append(fault)
    return joined


def _rows_of(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each of its cables."""
    fabric, places = scene.fabric, (fault.place, *fault.also_at)
    rows = [fabric.nodes[device_place(place)].rows if place < NONE else [place] for place in places if place != NONE]
    return fabric.with_peers(np.concatenate(rows).astype(np.intp))


def _touches_host(scene: Scene, place: int) -> bool:
    fabric = scene.fabric
    devices = [device_place(place)] if place < NONE else fabric.owner[fabric.with_peers(np.array([place]))]
    return bool((fabric.role[devices] == HOST).any())
