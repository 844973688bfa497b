"""The live part of the alert state, held in memory so that paging goes on when the disk is full."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from collector.alerting.outbox import Notice, OutboxCursor
from collector.alerting.silences import Silence, Silences
from collector.model.document import Document
from collector.model.jobs import Job
from collector.store.events import Event


class LiveState:
    def __init__(self) -> None:
        self.firing: dict[str, Document] = {}
        self.silences = Silences()
        self.jobs: dict[str, Job] = {}  # running ones
        self.announced: dict[str, Document] = {}  # as the receivers were last told of them
        self.muted: dict[str, Document] = {}  # announced and then silenced, so that their end is still owed
        self.notices: dict[int, Notice] = {}
        self.cursors: dict[str, OutboxCursor] = {}  # by receiver
        self.last_sequence = 0
        self.outbox_changes = 0

    def apply(self, events: Iterable[Event]) -> None:
        for kind, key, data, ended_at in events:
            if kind == "alert":
                _put(self.firing, key, None if ended_at is not None else data)
            elif kind == "silence":
                self.silences.put(key, Silence(**data) if data else None)
            elif kind == "job":
                _put(self.jobs, key, job_from(data) if data and ended_at is None else None)
            elif kind == "announced":
                _put(self.announced, key, data)
            elif kind == "muted":
                _put(self.muted, key, data)
            elif kind == "cursor":
                cursor = OutboxCursor.from_json(data) if data else None
                _put(self.cursors, key, cursor)
                self.last_sequence = max(self.last_sequence, cursor.highest if cursor else 0)
            elif kind == "notice":
                _put(self.notices, int(key), data and Notice(**data))
                self.last_sequence = max(self.last_sequence, int(key))
                self.outbox_changes += 1

    def owed(self, receiver: str, cursor: OutboxCursor) -> list[Notice]:
        """Oldest first."""
        notices = sorted(self.notices.copy().items())
        return [each for sequence, each in notices if not cursor.has_taken(sequence) and each.is_for(receiver)]


def job_from(data: Document) -> Job:
    return replace(Job(**data), nodes=tuple(data["nodes"]))


def _put(records: dict[Any, Any], key: Any, value: Any) -> None:
    if value is None:
        records.pop(key, None)
    else:
        records[key] = value
