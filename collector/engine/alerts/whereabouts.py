"""Whether an alert's place is still there. A port that has only stopped giving values has not gone."""

import math
from dataclasses import dataclass, field
from typing import Any

from collector.engine.analysis.fault import Fault
from collector.engine.analysis.host_adapters import KIND as ADAPTER_MISSING
from collector.engine.analysis.relevance import shut_end
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Node
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.lateness import overdue_after
from collector.model.updates import is_watched
from collector.topology.names import natural_order

# A new port that gives values beside the old one for longer than this, and three samples, has not taken its place.
_OVERLAP_S = 600.0
_MOST_NAMED = 8
_STORED_MISSING_ADAPTER = "missing_adapter"  # the cause of such a `link_down` in a store of the first release


@dataclass(slots=True)
class Whereabouts:
    was_planned: bool = False
    fell_mute: bool = False  # the port stopped giving values while its device still listed it
    ports: set[str] | None = None  # those of its device that have given values beside it
    _newcomers: dict[str, float] = field(default_factory=dict)  # other ports, with when each first gave values
    _looked_at: float = -math.inf
    _port_is_gone: str | None = None

    def to_json(self) -> dict[str, Any]:
        ports = None if self.ports is None else sorted(self.ports)
        return {"was_planned": self.was_planned, "fell_mute": self.fell_mute, "ports": ports}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Whereabouts":
        return cls(
            stored["was_planned"], stored["fell_mute"], None if stored["ports"] is None else set(stored["ports"])
        )

    def why_gone(self, scene: Scene, alert: Alert, place: int | None) -> tuple[str, float] | None:
        """Call it for each scene. Gives the reason, and the time up to which that is known to hold."""
        node = scene.fabric.node(alert.device)
        is_planned = _is_planned(scene, node, alert, place)
        self.was_planned |= is_planned
        if node is None or not scene.reporting[node.index]:
            # After a restart, a device that has yet to report still has its declaration, and is awaited.
            is_awaited = node is not None and scene.timeline.knows(node.name)
            reason = None if is_awaited or scene.time == -math.inf else self.left_plan(scene, alert, place)
            return (reason, scene.time) if reason else None
        sampled_at = float(scene.fabric.time[node.index])
        if alert.port and sampled_at > self._looked_at:
            self._looked_at = sampled_at
            self._port_is_gone = self._look_for_port(scene, node, alert, place, is_planned)
        return (self._port_is_gone, sampled_at) if self._port_is_gone else None

    def left_plan(self, scene: Scene, alert: Alert, place: int | None) -> str | None:
        if not self.was_planned or _is_planned(scene, scene.fabric.node(alert.device), alert, place):
            return None
        if not (scene.fabric.planned != NONE).any():
            return None  # a plan that is missing has taken nothing out
        return f"{alert.place_name} was taken out of the plan."

    def _look_for_port(self, scene: Scene, node: Node, alert: Alert, place: int | None, is_planned: bool) -> str | None:
        fabric, rows = scene.fabric, node.declared_rows
        live = rows[is_watched(lambda signal: scene.last(signal)[rows])].tolist()
        names = {fabric.port_names[row] for row in live}
        is_declared = place is not None and fabric.position[place] != NONE
        if self.ports is None:
            self.ports = names
        self._newcomers = {name: self._newcomers.get(name, self._looked_at) for name in names - self.ports}
        if place is not None and place in live:
            patience_s = _OVERLAP_S + 3 * fabric.interval[node.index]
            self.ports |= {name for name, since in self._newcomers.items() if self._looked_at - since > patience_s}
            self.ports.add(fabric.port_names[place])
            self.fell_mute = False
            return None
        self.fell_mute |= bool(is_declared)
        if alert.port not in self.ports and not is_declared and place is not None:
            return None  # only a plan or a neighbour ever called it so
        if self._newcomers:
            successors = ", ".join(sorted(self._newcomers, key=natural_order)[:_MOST_NAMED])
            return f"{alert.device} {alert.port} was renamed or broken out: the device reports {successors} instead."
        # An agent that restarts forgets the adapter that it had lost. Only a plan can say that it is not wanted.
        is_of_an_adapter = alert.kind == ADAPTER_MISSING or alert.cause == _STORED_MISSING_ADAPTER
        is_wanted = is_planned or (is_of_an_adapter and not self.was_planned)
        return None if self.fell_mute or is_wanted else f"{alert.device} no longer has a port {alert.port}."


def is_left_over(scene: Scene, fault: Fault) -> bool:
    """A detector keeps its case until a sample speaks against it, which a shut or mute port never does."""
    row = fault.place
    if row < NONE or scene.sampled_at(row) - fault.seen_at <= overdue_after(scene.interval(row)):
        return False
    return shut_end(scene, row) is not None or not is_watched(lambda signal: scene.last(signal)[[row]]).any()


def _is_planned(scene: Scene, node: Node | None, alert: Alert, place: int | None) -> bool:
    if alert.port:
        return place is not None and bool(scene.fabric.planned[place] != NONE)
    return bool(node and node.planned)
