"""The live part of the alert state, held in memory so that paging goes on when the disk is full."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from collector.alerting.silences import Silence
from collector.model.jobs import Job
from collector.store.events import Event

Document = dict[str, Any]
MOST_NOTICES = 10_000
_LISTED_IN_NOTICE = 100


class Notice(NamedTuple):
    """An entry of the outbox. `ended` is for an alert that fires on, but silenced or at another severity."""

    sequence: int
    at: float
    event: Literal["firing", "resolved", "ended"]
    alert: Document


class LiveState:
    def __init__(self) -> None:
        self.firing: dict[str, Document] = {}
        self.silences: dict[str, Silence] = {}
        self.jobs: dict[str, Job] = {}  # running ones
        self.announced: dict[str, Document] = {}  # as the receivers were last told of them
        self.notices: dict[int, Notice] = {}
        self.cursors: dict[str, int] = {}  # by receiver, the last notice that it has taken
        self._last_sequence = 0

    def apply(self, events: Iterable[Event]) -> None:
        for kind, key, data, ended_at in events:
            if kind == "alert":
                _put(self.firing, key, None if ended_at is not None else data)
            elif kind == "silence":
                _put(self.silences, key, data and Silence(**data))
            elif kind == "job":
                _put(self.jobs, key, job_from(data) if data and ended_at is None else None)
            elif kind == "announced":
                _put(self.announced, key, data)
            elif kind == "cursor":
                _put(self.cursors, key, data and data["sequence"])
                self._last_sequence = max(self._last_sequence, self.cursors.get(key, 0))
            elif kind == "notice":
                _put(self.notices, int(key), data and Notice(**data))
                self._last_sequence = max(self._last_sequence, int(key))

    def silences_of(self, alert: Document, now: float) -> list[str]:
        return [silence.id for silence in self.silences.values() if silence.covers(alert, now)]

    def owed(self, receiver: str) -> list[Notice]:
        cursor = self.cursors.get(receiver, 0)
        return [self.notices[sequence] for sequence in sorted(self.notices) if sequence > cursor]

    def announcements(self, changed: list[Document], receivers: list[str], now: float) -> list[Event]:
        """The events that bring the outbox in line with what fires unsilenced, once `changed` is applied.

        It compares states and not changes, so whatever a crash or a failover cut short is made good the next time.
        """
        self.silences = {key: each for key, each in self.silences.items() if each.ends_at > now}
        if not receivers:
            return []
        alerts, events = self.announced | self.firing | {alert["id"]: alert for alert in changed}, list[Event]()
        lost = self.announced.keys() - self.firing.keys() - {alert["id"] for alert in changed}
        sequence = self._last_sequence

        def tell(event: Literal["firing", "resolved", "ended"], alert: Document) -> None:
            nonlocal sequence
            sequence += 1
            events.append(Event("notice", f"{sequence:016d}", Notice(sequence, now, event, _brief(alert))._asdict()))

        for key, alert in alerts.items():
            told, over = self.announced.get(key), key in lost or alert["state"] == "resolved"
            wanted = not self.silences_of(alert, now)
            if told and not over and (not wanted or told["severity"] != alert["severity"]):
                tell("ended", alert | {"severity": told["severity"], "silenced": not wanted})
                told = None
            if wanted and not told and (not over or key not in self.firing):
                tell("firing", alert)
                told = alert
            if told and over:
                tell("resolved", alert | {"severity": told["severity"], "state": "resolved"})
                told = None
            if told is not self.announced.get(key):
                events.append(Event("announced", key, told and _brief(told)))
        done = max(min(self.cursors.get(each, 0) for each in receivers), sequence - MOST_NOTICES)
        return events + [Event("notice", f"{each:016d}", None) for each in self.notices if each <= done]


def job_from(data: Document) -> Job:
    return replace(Job(**data), nodes=tuple(data["nodes"]))


def _brief(alert: Document) -> Document:
    lists = {name: alert[name][:_LISTED_IN_NOTICE] for name in ("affected", "faulty", "hosts") if name in alert}
    return {name: value for name, value in alert.items() if name != "series"} | lists


def _put(records: dict[Any, Any], key: Any, value: Any) -> None:
    if value is None:
        records.pop(key, None)
    else:
        records[key] = value
