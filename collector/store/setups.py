"""How each device was cabled and watched in the past, so that today's setup does not vouch for an earlier time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.signal_names import RETRANSMISSIONS
from collector.model.document import Document
from collector.model.samples import Endpoint
from collector.store.events import Event
from collector.store.records import RecordStore
from collector.topology.ends import same_end

_MOST_CHANGES = 500  # of a device; what it was like before the last so many is not known
_PRESENT, _PAST = "present:", "past:"
_PEER, _IGNORED, _UNCOUNTED = "peer", "ignored", "retransmissions_uncounted"
_Facts = dict[tuple[str, str], Any]  # by port and name


class PastFact(NamedTuple):
    """One fact of a port, or with an empty port of its device, that has since changed."""

    port: str
    fact: str
    value: Any
    since: float
    until: float


class SetupNotes:
    """A device has a record of its present facts and, once one has changed, another of its past ones."""

    def __init__(self, store: RecordStore) -> None:
        self._store = store
        self._noted: dict[str, Any] = {}  # by device, the declaration with which it was noted
        self._ports = np.empty((3, 0), np.int32)

    def changes(self, scene: Scene) -> tuple[list[int], list[Event]]:
        """In the engine's thread: the devices to note anew, and the events that forget those which have gone."""
        fabric = scene.fabric
        ports, before = np.array([fabric.owner, fabric.peer, scene.ignored], np.int32), self._ports
        known = min(ports.shape[1], before.shape[1])
        differs = np.r_[(ports[:, :known] != before[:, :known]).any(axis=0), np.ones(ports.shape[1] - known, bool)]
        noted, self._ports = self._noted, ports
        nodes = [node for node in fabric.nodes.values() if node.declaration]
        self._noted = {node.name: node.declaration for node in nodes}
        moved = set(np.unique(fabric.owner[differs]).tolist())
        changed = [node.index for node in nodes if node.index in moved or noted.get(node.name) is not node.declaration]
        return changed, [Event("setup", _PRESENT + name, None) for name in noted.keys() - self._noted]

    def events(self, present: dict[str, _Facts], now: float) -> Iterator[Event]:
        """What to store of the answer of `facts_of`. It blocks."""
        for device, facts in present.items():
            stored = self._store.record("setup", _PRESENT + device)
            record, ended = _brought_up_to_date(stored, facts, now)
            if ended:
                past = self._store.record("setup", _PAST + device) or {"spells": [], "known_since": 0.0}
                spells = [*past["spells"], *ended]
                known_since = spells[-_MOST_CHANGES - 1][-1] if len(spells) > _MOST_CHANGES else past["known_since"]
                kept = {"device": device, "spells": spells[-_MOST_CHANGES:], "known_since": known_since}
                yield Event("setup", _PAST + device, kept, now)
            if record != stored:
                yield Event("setup", _PRESENT + device, record)


class PastSetup:
    """What was otherwise in a period than it is today."""

    def __init__(self, store: RecordStore, since: float, until: float) -> None:
        """It blocks."""
        records, lost_until = store.records_starting("setup", _PAST), store.alerts_lost_until()
        self.alerts_lost_until = lost_until if lost_until > since else None
        spells = [
            (Endpoint(record["device"], spell.port), spell)
            for record in records
            for spell in map(PastFact._make, record["spells"])
            if spell.since < until and spell.until > since
        ]
        self.ignored = {end for end, spell in spells if spell.fact == _IGNORED}
        self.forgotten = {record["device"] for record in records if record["known_since"] > since}
        self.without_retransmissions = {end.device for end, spell in spells if spell.fact == _UNCOUNTED}
        # For a cable that was moved within the period, the move itself shows as a drop.
        self.far_ends = {
            end: Endpoint(*spell.value) for end, spell in spells if spell.fact == _PEER and spell.until >= until
        }

    def was_elsewhere(self, near: Endpoint, far: Endpoint) -> bool:
        return near.device in self.forgotten or not same_end(self.far_ends.get(near, far), far)


def facts_of(scene: Scene, devices: list[int]) -> dict[str, _Facts]:
    fabric, found = scene.fabric, {}
    for node in filter(None, map(fabric.nodes.get, devices)):
        facts: _Facts = {}
        for row in node.declared_rows.tolist():
            port = fabric.port_names[row]
            if (peer := scene.peer(row)) != NONE:
                facts[port, _PEER] = list(fabric.endpoint(peer))
            if scene.ignored[row]:
                facts[port, _IGNORED] = True
        if node.declaration and not any(column.name in RETRANSMISSIONS for column in node.declaration.columns):
            facts["", _UNCOUNTED] = True
        found[node.name] = facts
    return found


def _brought_up_to_date(stored: Document | None, present: _Facts, now: float) -> tuple[Document, list[PastFact]]:
    """What is seen first is taken to have been so before. A far end that is not known for a while is no move."""
    earlier = {(port, fact): (value, since) for port, fact, value, since in stored["facts"]} if stored else {}
    ended = []
    facts = {key: (value, now if stored and key[1] != _PEER else 0.0) for key, value in present.items()}
    for key, (value, since) in earlier.items():
        if present.get(key, value if key[1] == _PEER else None) == value:
            facts[key] = value, since
        else:
            ended.append(PastFact(*key, value, since, now))
            facts |= {key: (present[key], now)} if key in present else {}
    return {"facts": [[*key, *each] for key, each in sorted(facts.items())]}, ended
