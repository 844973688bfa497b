"""Whether a faulty link can be taken out now. Advice only: nothing here touches a switch or a scheduler."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.alerts.compose import faulty_rows
from collector.engine.analysis.fault import grouped
from collector.engine.analysis.relevance import is_outside_fabric, shut_end
from collector.engine.detectors.registry import implications
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.wording import plural
from collector.parsing.documents import Section

Advice = dict[str, Any]


class DrainSettings(Section):
    min_capacity: float = Field(0.5, ge=0, le=1)
    max_share: float = Field(0.02, ge=0, le=1)
    always_allowed: int = Field(4, ge=0)


def advise(scene: Scene, alerts: Iterable[tuple[Alert, int]], settings: DrainSettings) -> dict[str, Advice]:
    """By alert id. Earlier advice stands, since someone may be acting on it; then the gravest come first."""
    ranked = sorted(
        ((alert, place) for alert, place in alerts if _needs_advice(alert) and not lies_outside(scene, alert)),
        key=lambda pair: (
            (pair[0].drain or {}).get("advice") not in ("take_out", "drain_host"),
            pair[0].severity != "critical",
            implications(pair[0].kind).early_warning,
            pair[0].detected_at,
            pair[0].id,
        ),
    )
    if not ranked:
        return {}
    adviser = _Adviser(scene, settings)
    return {alert.id: advice for alert, place in ranked if (advice := adviser.advise(alert, place))}


def most_hosts(scene: Scene, settings: DrainSettings) -> int:
    """How many may be drained at once."""
    return max(settings.always_allowed, int(settings.max_share * (scene.fabric.role == HOST).sum()))


def lies_outside(scene: Scene, alert: Alert) -> bool:
    """All that has the fault is outside the fabric."""
    own = scene.fabric.row(alert.device, alert.port) if alert.port else None
    if own is None or not is_outside_fabric(scene, own):
        return False
    return all(is_outside_fabric(scene, row) for row in faulty_rows(scene.fabric, alert))


def _needs_advice(alert: Alert) -> bool:
    implied = implications(alert.kind)
    return implied.takes_out_cable or implied.drains_host


def _advice(advice: str, safe: bool | None, reason: str, left: float | None = None, capped: bool = False) -> Advice:
    capacity_left = None if left is None else round(left, 3)
    fields = {"advice": advice, "safe": safe, "reason": reason, "capacity_left": capacity_left, "capped": capped}
    return fields | {"hosts": []}


class _Adviser:
    def __init__(self, scene: Scene, settings: DrainSettings) -> None:
        self._scene, self._fabric, self._settings = scene, scene.fabric, settings
        self._links: set[int] = set()
        self._hosts: set[int] = set()
        self._most_links = max(settings.always_allowed, int(settings.max_share * len(scene.fabric.uplinks)))
        self._most_hosts = most_hosts(scene, settings)

    def advise(self, alert: Alert, place: int) -> Advice | None:
        """One alert can stand for several cables or hosts, and its repair takes out all of them."""
        fabric, places = self._fabric, [each for each in alert.faulty if each.ongoing]
        if not implications(alert.kind).given(alert.cause).takes_out_cable:
            nodes = [fabric.node(each.device) for each in places]
            return self._for_hosts(alert, {node.index for node in nodes if node and fabric.role[node.index] == HOST})
        rows = np.array(faulty_rows(fabric, alert) or [place])
        devices = fabric.owner[fabric.with_peers(rows)]
        if hosts := set(devices[fabric.role[devices] == HOST].tolist()):
            return self._for_hosts(alert, hosts)
        if NONE in fabric.peer[rows]:
            return _advice("unknown", None, "The far end is not known, so the capacity left cannot be worked out.")
        return self._for_switch_links(alert, set(fabric.with_peers(rows).tolist()))

    def _for_hosts(self, alert: Alert, hosts: set[int]) -> Advice | None:
        if not hosts:
            return None
        names = sorted(self._fabric.nodes[host].name for host in hosts)
        who = names[0] + (f" and {plural(len(names) - 1, 'other host')}" if len(names) > 1 else "")
        if not implications(alert.kind).drains_host:
            return _advice("keep", False, f"Taking it out would cut a port of {who}. Repair it between jobs.")
        if len(self._hosts | hosts) > self._most_hosts:
            return self._capped(plural(self._most_hosts, "host"))
        self._hosts |= hosts
        storm = implications(alert.kind).spreads_pauses
        first = "Free the fabric now." if storm else "Jobs cannot route around this."
        return _advice("drain_host", False, f"{first} Drain {who}, then repair.") | {"hosts": names}

    def _for_switch_links(self, alert: Alert, ends: set[int]) -> Advice:
        fabric, state = self._fabric, self._scene.last("oper_up")
        tier = {end: fabric.role[fabric.owner[end]] for end in ends}
        lower_ends = sorted(end for end in ends if tier[end] <= tier[self._scene.peer(end)])
        gone = [*ends, *self._links]
        left, remains = min(self._left(group[0], gone) for group in grouped(lower_ends, fabric.owner.__getitem__))
        is_down = all(0 in state[[end, fabric.peer[end]]] for end in lower_ends)
        is_shut = all(shut_end(self._scene, end) is not None for end in lower_ends)
        if is_shut or (is_down and implications(alert.kind).downs_links):
            return _advice("already_out", True, f"It is down, which leaves {remains}.", left)
        if left < self._settings.min_capacity or not left:
            return _advice("keep", False, f"Counting links down or advised out, that would leave {remains}.", left)
        if len(self._links | ends) > 2 * self._most_links:
            return self._capped(plural(self._most_links, "link"), left)
        self._links |= ends
        return _advice("take_out", True, f"Safe to take out now: that leaves {remains}.", left)

    def _left(self, row: int, gone: list[int]) -> tuple[float, str]:
        """The share of capacity that the port's switch would keep toward the same tier, and that in words."""
        fabric, node = self._fabric, self._fabric.node_of(row)
        cabled = node.rows[fabric.peer[node.rows] != NONE]
        same_tier = fabric.role[fabric.owner[fabric.peer[cabled]]] == fabric.role[fabric.owner[fabric.peer[row]]]
        fellows = cabled[same_tier & (fabric.domain[cabled] == fabric.domain[row])]
        state, speed = self._scene.last("oper_up"), self._scene.last("speed_gbps")[fellows]
        kept = (state[fellows] != 0) & (state[fabric.peer[fellows]] != 0) & ~np.isin(fellows, gone)
        speed = np.nan_to_num(np.fmax(speed, fabric.planned_gbps[fellows]), nan=float(np.fmax.reduce(speed, initial=1)))
        left = float(speed[kept].sum() / speed.sum())
        return left, f"{node.name} {int(kept.sum())} of its {len(fellows)} such links ({left:.0%} of their capacity)"

    @staticmethod
    def _capped(limit: str, left: float | None = None) -> Advice:
        reason = f"Advice is capped at {limit} for the whole fabric. So many faults at once suggest a common cause."
        return _advice("keep", False, reason, left, capped=True)
