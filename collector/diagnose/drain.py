"""Whether a faulty link can be taken out now. Advice only: nothing here touches a switch or a scheduler."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pydantic import Field

from collector.diagnose.cabling import NONE
from collector.diagnose.fabric import HOST
from collector.diagnose.fault import device_place, plural
from collector.diagnose.scene import Scene
from collector.documents import Section
from collector.model.alert import Alert

_LINK_KINDS = {"bad_link", "link_degrading", "link_flapping", "link_down", "speed_mismatch", "miswired"}
# What makes a host unfit for new jobs. A link that is only degrading loses nothing yet.
_UNFIT_KINDS = (_LINK_KINDS - {"link_degrading"}) | {"pause_storm", "device_down"}
Advice = dict[str, Any]


class DrainSettings(Section):
    min_capacity: float = Field(0.5, ge=0, le=1)
    max_share: float = Field(0.02, ge=0, le=1)
    always_allowed: int = Field(4, ge=0)


def advise(scene: Scene, alerts: Iterable[tuple[Alert, int]], settings: DrainSettings) -> dict[str, Advice]:
    """By alert id. Earlier advice stands, since someone may be acting on it; then the gravest come first."""
    ranked = sorted(
        ((alert, place) for alert, place in alerts if alert.kind in _LINK_KINDS | _UNFIT_KINDS),
        key=lambda pair: (
            (pair[0].drain or {}).get("advice") not in ("take_out", "drain_host"),
            pair[0].severity != "critical",
            pair[0].kind == "link_degrading",
            pair[0].detected_at,
            pair[0].id,
        ),
    )
    if not ranked:
        return {}
    adviser = _Adviser(scene, settings)
    return {alert.id: advice for alert, place in ranked if (advice := adviser.advise(alert, place))}


def _advice(advice: str, safe: bool | None, reason: str, left: float | None = None, capped: bool = False) -> Advice:
    capacity_left = None if left is None else round(left, 3)
    return {"advice": advice, "safe": safe, "reason": reason, "capacity_left": capacity_left, "capped": capped}


class _Adviser:
    def __init__(self, scene: Scene, settings: DrainSettings) -> None:
        self._scene, self._fabric, self._settings = scene, scene.fabric, settings
        self._links: set[int] = set()
        self._hosts: set[int] = set()
        self._most_links = max(settings.always_allowed, int(settings.max_share * len(scene.fabric.uplinks)))
        self._most_hosts = max(settings.always_allowed, int(settings.max_share * (scene.fabric.role == HOST).sum()))

    def advise(self, alert: Alert, place: int) -> Advice | None:
        fabric = self._fabric
        if place < NONE:
            return self._for_host(alert, device_place(place)) if fabric.role[device_place(place)] == HOST else None
        if alert.kind not in _LINK_KINDS:
            return self._for_host(alert, int(fabric.owner[place])) if fabric.role[fabric.owner[place]] == HOST else None
        ends = [end for end in (place, self._scene.peer(place)) if end != NONE]
        if hosts := [int(fabric.owner[end]) for end in ends if fabric.role[fabric.owner[end]] == HOST]:
            return self._for_host(alert, hosts[0])
        if len(ends) < 2:
            return _advice("unknown", None, "The far end is not known, so the capacity left cannot be worked out.")
        return self._for_switch_link(alert, ends)

    def _for_host(self, alert: Alert, host: int) -> Advice:
        name = self._fabric.nodes[host].name
        if alert.kind not in _UNFIT_KINDS:
            return _advice("keep", False, f"Taking it out would cut a port of {name}. Repair it between jobs.")
        if host not in self._hosts and len(self._hosts) >= self._most_hosts:
            return self._capped(plural(self._most_hosts, "host"))
        self._hosts.add(host)
        return _advice("drain_host", False, f"{name} has no other path for this traffic. Drain it, then repair.") | {
            "host": name
        }

    def _for_switch_link(self, alert: Alert, ends: list[int]) -> Advice:
        fabric = self._fabric
        row = min(ends, key=lambda end: (fabric.role[fabric.owner[end]], end))
        node, tier = fabric.node_of(row), fabric.role[fabric.owner[fabric.peer[row]]]
        cabled = node.rows[fabric.peer[node.rows] != NONE]
        fellows = cabled[
            (fabric.role[fabric.owner[fabric.peer[cabled]]] == tier) & (fabric.domain[cabled] == fabric.domain[row])
        ]
        state, speed = self._scene.last("oper_up"), self._scene.last("speed_gbps")[fellows]
        down = (state[fellows] == 0) | (state[fabric.peer[fellows]] == 0)
        speed = np.nan_to_num(np.fmax(speed, fabric.planned_gbps[fellows]), nan=float(np.fmax.reduce(speed, initial=1)))
        gone = down | (fellows == row) | np.isin(fellows, list(self._links))
        left = float(speed[~gone].sum() / speed.sum())
        remains = f"{node.name} {int((~gone).sum())} of its {len(fellows)} such links ({left:.0%} of their capacity)"
        if alert.kind == "link_down" and down[fellows == row].any():
            return _advice("already_out", True, f"The link is down, which leaves {remains}.", left)
        if left < self._settings.min_capacity or not left:
            return _advice("keep", False, f"Counting links down or advised out, that would leave {remains}.", left)
        if len(self._links) >= 2 * self._most_links:
            return self._capped(plural(self._most_links, "link"), left)
        self._links.update(ends)
        return _advice("take_out", True, f"Safe to take out now: that leaves {remains}.", left)

    @staticmethod
    def _capped(limit: str, left: float | None = None) -> Advice:
        reason = f"Advice is capped at {limit} for the whole fabric. So many faults at once suggest a common cause."
        return _advice("keep", False, reason, left, capped=True)
