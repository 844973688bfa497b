"""A change to the alert state. Each sets or removes one record, so applying one twice does no harm."""

import json
from typing import Any, Literal, NamedTuple, TypeAlias

from collector.model.alert import Alert
from collector.model.errors import InputError
from collector.store.upgrades import upgraded_alert, with_stretches

VERSION = 1
Kind: TypeAlias = Literal[
    "alert",
    "silence",
    "job",
    "repair",
    "modules",
    "setup",
    "pulled",
    "notice",
    "announced",
    "muted",
    "cursor",
    "shard",
    "retired",
    "leader",
    "memory",
    "progress",
    "drained",
    "redated",
]


class Event(NamedTuple):
    kind: Kind
    key: str
    data: dict[str, Any] | None  # None removes the record
    ended_at: float | None = None  # retention counts from here; None keeps it

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **self._asdict()}, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, encoded: bytes) -> "Event":
        document = json.loads(encoded)
        if document["version"] > VERSION:
            raise InputError(f"the journal has format {document['version']}, from a newer release; upgrade this one")
        if document["kind"] == "alert":
            document["data"] = with_stretches(upgraded_alert(document["data"]))
        return cls(*(document[name] for name in cls._fields))


def alert_event(alert: Alert) -> Event:
    return Event("alert", alert.id, alert.to_json(with_series=True), alert.resolved_at)
