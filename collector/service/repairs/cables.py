"""What the engine knows now of a repaired cable, copied for use outside its thread."""

import math
from typing import NamedTuple

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.samples import Endpoint

_LATELY_S = 86_400.0  # the signal stops counting some days later


class CableState(NamedTuple):
    end: Endpoint
    peer: Endpoint | None
    reporting: list[Endpoint]  # the ends whose devices have declared them, silent or not
    interval_s: float
    enabled_at: float  # when an operator last changed an end, or its device restarted
    not_up: str  # why it is not known to be up now; empty if it is

    @property
    def ends(self) -> list[Endpoint]:
        return [self.end, self.peer] if self.peer else [self.end]


def cable_at(scene: Scene, end: Endpoint) -> CableState | None:
    fabric = scene.fabric
    if (row := fabric.row(*end)) is None:
        return None
    peer = scene.peer(row)
    rows = [each for each in (row, peer) if each != NONE and fabric.position[each] != NONE]
    enabled_for_s = {each: scene.value("enabled_for_s", each) for each in rows}
    changes = [scene.sampled_at(each) - age for each, age in enabled_for_s.items() if age < _LATELY_S]
    problems = [problem for each in rows if (problem := _not_up(scene, each))]
    return CableState(
        end=fabric.endpoint(row),
        peer=None if peer == NONE else fabric.endpoint(peer),
        reporting=[fabric.endpoint(each) for each in rows],
        interval_s=max(map(scene.interval, rows), default=0.0),
        enabled_at=max(changes, default=-math.inf),
        not_up=next(iter(problems), "") if rows else "Neither end reports.",
    )


def _not_up(scene: Scene, row: int) -> str:
    if scene.value("admin_up", row) == 0:
        return f"{scene.name(row)} is shut."
    if scene.value("oper_up", row) == 0:
        return f"{scene.name(row)} is down."
    if not scene.reporting[scene.fabric.owner[row]]:
        return f"{scene.name(row)} is not reporting."
    return ""
