"""Devices, ports and cables, copied out of the fabric so that they can be read while the engine runs."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from collector.engine.alerts.health import FabricHealth, Health
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import ROLES
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import DOMAIN_CODES
from collector.model.alert import Alert, rfc3339
from collector.model.arrays import Floats, Ints
from collector.model.document import Document
from collector.model.figures import rounded
from collector.model.samples import Declaration, Endpoint, Port
from collector.model.updates import SIGNALS
from collector.topology.graph import Device
from collector.topology.names import natural_order, port_key

_WORDS = {health.value: health.word for health in Health}
_DOMAINS = list(DOMAIN_CODES)
_UNDECLARED = Port("")
_CHUNK = 2000
_OF_AN_ALERT = ("id", "kind", "severity", "summary")


class InventoryDevice(NamedTuple):
    name: str
    declaration: Declaration | None
    planned: Device | None
    rack: str | None


class Inventory:
    """Build it in the engine's thread. Its methods may then run in any other."""

    def __init__(self, scene: Scene, alerts: list[Alert]) -> None:
        fabric = scene.fabric
        self._nodes = [(i, n.name, n.declaration, n.planned, n.rack) for i, n in fabric.nodes.items() if not n.is_shard]
        self.owner, self.peer, self.position = fabric.owner.copy(), fabric.peer.copy(), fabric.position.copy()
        self.port_names = fabric.port_names.copy()
        self._names = fabric.names()
        self._port_aliases = {index: node.port_aliases for index, node in fabric.nodes.items() if node.port_aliases}
        self.reporting = scene.reporting
        self._role, self._time = fabric.role.copy(), fabric.time.copy()
        self._domain, self._length_m = fabric.domain.copy(), fabric.length_m.copy()
        self._speed = np.where(np.isnan(scene.last("speed_gbps")), fabric.planned_gbps, scene.last("speed_gbps"))
        self._health = FabricHealth(scene, alerts)

    @cached_property
    def members(self) -> dict[int, InventoryDevice]:
        nodes = sorted(self._nodes, key=lambda node: natural_order(node[1]))
        return {index: InventoryDevice._make(rest) for index, *rest in nodes}

    def declared(self, row: int) -> Port:
        declaration, position = self.members[self.owner[row]].declaration, int(self.position[row])
        return declaration.ports[position] if declaration and position != NONE else _UNDECLARED

    def endpoint(self, row: int) -> Endpoint:
        return Endpoint(self.members[self.owner[row]].name, self.port_names[row])

    def ends(self, row: int) -> Document:
        peer = int(self.peer[row])
        return {
            "device": self.members[self.owner[row]].name,
            "port": self.port_names[row],
            "peer_device": None if peer == NONE else self.members[self.owner[peer]].name,
            "peer_port": None if peer == NONE else self.port_names[peer],
        }

    def find_ports(self, words: str, device: int | None, limit: int) -> Ints:
        """Each word must occur in the device's name, the port's or the module's serial."""
        found = self._matching(words.lower().split(), list(self.members) if device is None else [device])
        return np.fromiter(islice(found, limit), np.intp)

    def signals(self, scene: Scene, rows: Ints) -> Floats:
        """In the engine's thread. Blank for a silent device, and for a row that has since gone to another port."""
        fabric = scene.fabric
        same = (fabric.owner[rows] == self.owner[rows]) & (fabric.position[rows] == self.position[rows])
        return np.where(same & self.reporting[self.owner[rows]], fabric.signals[:, rows], np.nan)

    def ports(self, rows: Ints, signals: Floats) -> Iterator[Document]:
        alerts = self._alerts_at(rows)
        for row, values in zip(rows.tolist(), signals.T.tolist(), strict=True):
            declared = self.declared(row)
            yield self.ends(row) | {
                "health": _WORDS[self._health.ports[row]],
                "alerts": [{name: getattr(alert, name) for name in _OF_AN_ALERT} for alert in alerts[row].values()],
                "rack": self.members[self.owner[row]].rack,
                "module_serial": declared.module_serial or None,
                "description": declared.description or None,
                "signals": {
                    name: rounded(value, 6) for name, value in zip(SIGNALS, values, strict=True) if math.isfinite(value)
                },
            }

    def devices(self) -> Iterator[Document]:
        for index, (name, declaration, planned, rack) in self.members.items():
            yield {
                "name": name,
                "role": ROLES[self._role[index]],
                "rack": rack,
                "rail": planned.rail if planned else None,
                "fabric": (declaration and declaration.fabric) or None,
                "planned": planned is not None,
                "reporting": bool(self.reporting[index]),
                "last_sample_at": rfc3339(self._time[index]) if self._time[index] > 0 else None,
                "ports": len(self.rows_of(index)),
                "health": _WORDS[self._health.devices[index]],
            }

    def cables(self, device: int | None = None) -> Ints:
        """One end of each cable, in an order that holds while others come and go."""
        if device is None:
            return np.flatnonzero(self.peer > np.arange(len(self.peer)))
        rows = self.rows_of(device)
        return np.unique(np.minimum(rows, self.peer[rows])[self.peer[rows] != NONE])

    def links(self, cables: Ints) -> Iterator[Document]:
        for start in range(0, len(cables), _CHUNK):
            rows = cables[start : start + _CHUNK]
            peers = self.peer[rows]
            columns = (
                rows,
                np.fmin(self._speed[rows], self._speed[peers]),
                np.maximum(self._domain[rows], self._domain[peers]),
                self._length_m[rows],
                np.maximum(self._health.ports[rows], self._health.ports[peers]),
            )
            for row, speed, domain, length, level in zip(*(column.tolist() for column in columns), strict=True):
                yield self.ends(row) | {
                    "speed_gbps": _number(speed),
                    "domain": _DOMAINS[domain],
                    "length_m": _number(length),
                    "health": _WORDS[level],
                }

    def rows_at(self, place: Endpoint) -> list[int]:
        """A whole device stands for all its ports."""
        if (node := self._names.find(place.device)) is None:
            return []
        if (aliased := self._port_aliases.get(node.index, {}).get(port_key(place.port))) is not None:
            return [aliased]
        own = self.rows_of(node.index).tolist()
        exact = [row for row in own if not place.port or self.port_names[row] == place.port]
        return exact or [row for row in own if port_key(self.port_names[row]) == port_key(place.port)]

    def rows_of(self, device: int) -> Ints:
        rows, starts = self._by_owner
        return rows[starts[device] : starts[device + 1]]

    @cached_property
    def _by_owner(self) -> tuple[Ints, Ints]:
        rows = np.argsort(self.owner, kind="stable")
        return rows, np.searchsorted(self.owner[rows], np.arange(len(self._role) + 1))

    def _alerts_at(self, rows: Ints) -> dict[int, dict[str, Alert]]:
        """By row and id, those that set a port's health."""
        found: dict[int, dict[str, Alert]] = {row: {} for row in rows.tolist()}
        for alert, marked in self._health.port_marks:
            for row in found.keys() & marked:
                found[row][alert.id] = alert
        return found

    def _matching(self, words: list[str], devices: list[int]) -> Iterator[int]:
        for index in devices:
            if (member := self.members.get(index)) is None:
                continue
            rows, name = self.rows_of(index).tolist(), member.name.lower()
            if wanted := [word for word in words if word not in name]:
                # One look at all the device's text passes over most devices.
                serials = [port.module_serial for port in member.declaration.ports] if member.declaration else []
                text = " ".join([*map(self.port_names.__getitem__, rows), *serials]).lower()
                if not all(word in text for word in wanted):
                    continue
                texts = ((row, f"{self.port_names[row]} {self.declared(row).module_serial}".lower()) for row in rows)
                rows = [row for row, text in texts if all(word in text for word in wanted)]
            yield from sorted(rows, key=lambda row: natural_order(self.port_names[row]))


def ends_of_cable(scene: Scene, end: Endpoint) -> list[Endpoint]:
    """As the fabric spells them, this one first. Empty if it has no such port."""
    row = scene.fabric.row(*end)
    return [] if row is None else [scene.fabric.endpoint(each) for each in (row, scene.peer(row)) if each != NONE]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 3)
