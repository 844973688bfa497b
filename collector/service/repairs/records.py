"""Repairs as the ledger holds them."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from collector.model.repairs import Repair
from collector.store.events import Event

Records = Mapping[str, dict[str, Any] | None]
_FIELDS = {each.name for each in fields(Repair)}


def repair_id(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def repair_event(repair: Repair) -> Event:
    return Event("repair", repair.id, asdict(repair), repair.decided_at)


def read_repairs(records: Records) -> list[Repair]:
    """Oldest first. A record from before repairs had ids is a change of serial, and gives way to its rewritten form."""
    repairs: dict[str, Repair] = {}
    for key, data in records.items():
        if data and "id" in data:
            repairs[key] = Repair(**{name: data[name] for name in _FIELDS & data.keys()})
        elif data:
            repairs.setdefault(repair_id(key), Repair(id=repair_id(key), action="replaced_module", **data))
    return sorted(repairs.values(), key=lambda repair: (repair.at, repair.recorded_at or 0, repair.id))


def rewritten(repairs: list[Repair], records: Records) -> list[Event]:
    """The events that store these repairs, and remove the keys that they had before they had ids."""
    ids = {repair.id for repair in repairs}
    former = [key for key, data in records.items() if data and "id" not in data and repair_id(key) in ids]
    return [*map(repair_event, repairs), *(Event("repair", key, None) for key in former)]
