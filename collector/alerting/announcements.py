"""Works out what the receivers must be told. It compares states, so it makes good what a crash cut short."""

from operator import attrgetter
from typing import Literal

from collector.alerting.live_state import LiveState
from collector.alerting.outbox import ONLY_FOR, Notice, OutboxCursor
from collector.model.document import Document
from collector.store.events import Event, Kind
from collector.store.sequences import Sequences

MOST_NOTICES = 10_000  # of each severity, not counting the pages of what still fires
_LISTED_IN_NOTICE = 100


def announcements(
    live: LiveState, changed: list[Document], receivers: list[str], sequences: Sequences, now: float
) -> tuple[list[Event], list[Notice]]:
    """The events that bring the outbox in line with what fires unsilenced, once `changed` is applied.

    With them come the notices that are dropped undelivered, for want of room.
    It runs in a thread, and a deposed diagnoser's state may change meanwhile, so it loops over copies.
    """
    if not receivers:
        return [], []
    outbox, latest = _OutboxChanges(live, sequences, now), {alert["id"]: alert for alert in changed}
    for receiver in receivers:
        if receiver not in live.cursors:
            outbox.add_receiver(receiver)
    for key, alert in (live.muted | live.announced | live.firing | latest).items():
        outbox.follow(alert, is_over=alert["state"] == "resolved" or not (key in live.firing or key in latest))
    dropped = outbox.prune(receivers)
    return outbox.events, dropped


class _OutboxChanges:
    def __init__(self, live: LiveState, sequences: Sequences, now: float) -> None:
        self.events: list[Event] = []
        self._live, self._now, self._sequences = live, now, sequences

    def add_receiver(self, receiver: str) -> None:
        """A new receiver gets what is still in the outbox, and whatever else is firing."""
        live = self._live
        self.events.append(_at_the_start(live).stored(receiver))
        queued = {notice.alert["id"] for notice in list(live.notices.values()) if ONLY_FOR not in notice.alert}
        for key, told in list(live.announced.items()):
            if key not in queued:
                self._tell("firing", live.firing.get(key, told) | {"severity": told["severity"], ONLY_FOR: receiver})

    def follow(self, alert: Document, is_over: bool) -> None:
        live, key = self._live, alert["id"]
        told, muted = live.announced.get(key), live.muted.get(key)
        is_wanted = not live.silences.holding_back(alert, self._now)
        if told and not is_over and (not is_wanted or told["severity"] != alert["severity"]):
            self._tell("ended", alert | {"severity": told["severity"], "silenced": not is_wanted})
            told, muted = None, None if is_wanted else told
        if is_wanted and not told and (not is_over or not (key in live.firing or muted)):
            self._tell("firing", alert)
            told, muted = alert, None
        if is_over and (last_told := told or muted):
            self._tell("resolved", alert | {"severity": last_told["severity"], "state": "resolved"})
            told = muted = None
        self._record("announced", key, live.announced.get(key), told)
        self._record("muted", key, live.muted.get(key), muted)

    def prune(self, receivers: list[str]) -> list[Notice]:
        """Remove what every receiver has taken, and what there is no room for. Returns the second."""
        live = self._live
        notices, cursors = live.notices.copy(), live.cursors.copy()
        owed = {
            notice.sequence: notice
            for receiver in receivers
            for notice in live.owed(receiver, cursors.get(receiver, _at_the_start(live)))
        }
        dropped = _beyond_the_cap(sorted(owed.values(), key=attrgetter("sequence")))
        self.events += [each.removed() for each in (*dropped, *(notices[key] for key in notices if key not in owed))]
        self.events += [Event("cursor", receiver, None) for receiver in cursors.keys() - receivers]
        return dropped

    def _tell(self, event: Literal["firing", "resolved", "ended"], alert: Document) -> None:
        sequence = self._sequences.take(above=self._live.last_sequence)
        self.events.append(Notice(sequence, self._now, event, _brief(alert)).stored())

    def _record(self, kind: Kind, key: str, before: Document | None, after: Document | None) -> None:
        if after is not before:
            self.events.append(Event(kind, key, after and _brief(after)))


def _at_the_start(live: LiveState) -> OutboxCursor:
    """A receiver that was removed and added again may have seen any number so far."""
    return OutboxCursor(0, (), live.last_sequence, 0)


def _beyond_the_cap(notices: list[Notice]) -> list[Notice]:
    """The oldest go, and first those that a later notice of their alert has put out of date."""
    latest = {(each.alert["id"], each.alert.get(ONLY_FOR)): each.sequence for each in notices}
    current = set(latest.values())
    dropped = []
    for is_critical in (False, True):
        spare = [
            each
            for each in notices
            if each.is_critical == is_critical and not (each.event == "firing" and each.sequence in current)
        ]
        dropped += sorted(spare, key=lambda each: each.sequence in current)[:-MOST_NOTICES]
    return dropped


def _brief(alert: Document) -> Document:
    lists = {name: alert[name][:_LISTED_IN_NOTICE] for name in ("affected", "faulty", "hosts") if name in alert}
    return {name: value for name, value in alert.items() if name not in ("series", "stretches")} | lists
