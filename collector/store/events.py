"""A change to the alert state. Each sets or removes one record, so applying one twice does no harm."""

import json
from typing import Literal, NamedTuple, TypeAlias

from collector.model.alert import unix_seconds
from collector.model.document import Document
from collector.store.database import refuse_newer
from collector.store.upgrades import upgraded_alert

VERSION = 1
Kind: TypeAlias = Literal[
    "alert",
    "silence",
    "job",
    "cost",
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
    data: Document | None  # None removes the record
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


def alert_event(alert: Document) -> Event:
    return Event("alert", alert["id"], alert, alert["resolved_at"] and unix_seconds(alert["resolved_at"]))
