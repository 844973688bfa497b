"""A change to the alert state. Each sets or removes one record, so applying one twice does no harm."""

import json
from typing import Any, Literal, NamedTuple, TypeAlias

from collector.model.alert import Alert
from collector.store.database import refuse_newer
from collector.store.upgrades import upgraded_alert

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
        refuse_newer("the journal", document["version"], VERSION)
        if document["kind"] == "alert":
            document["data"] = upgraded_alert(document["data"])
        return cls(*(document[name] for name in cls._fields))


def alert_event(alert: Alert) -> Event:
    return Event("alert", alert.id, alert.to_json(with_series=True), alert.resolved_at)
