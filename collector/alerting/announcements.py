"""Works out what the receivers must be told. It compares states, so it makes good what a crash cut short."""

from typing import Literal

from collector.alerting.live_state import ONLY_FOR, LiveState, Notice
from collector.model.document import Document
from collector.store.events import Event, Kind

MOST_NOTICES = 10_000
_LISTED_IN_NOTICE = 100


def announcements(live: LiveState, changed: list[Document], receivers: list[str], now: float) -> list[Event]:
    """The events that bring the outbox in line with what fires unsilenced, once `changed` is applied.

    It runs in a thread, and a deposed diagnoser's state may change meanwhile, so it loops over copies.
    """
    if not receivers:
        return []
    outbox, latest = _Outbox(live, now), {alert["id"]: alert for alert in changed}
    for receiver in receivers:
        if receiver not in live.cursors:
            outbox.greet(receiver)
    for key, alert in (live.muted | live.announced | live.firing | latest).items():
        outbox.follow(alert, is_over=alert["state"] == "resolved" or not (key in live.firing or key in latest))
    outbox.prune(receivers)
    return outbox.events


class _Outbox:
    def __init__(self, live: LiveState, now: float) -> None:
        self.events: list[Event] = []
        self._live, self._now, self._sequence = live, now, live.last_sequence

    def greet(self, receiver: str) -> None:
        """A new receiver gets what is still in the outbox, and whatever else is firing."""
        live = self._live
        self.events.append(Event("cursor", receiver, {"sequence": min(live.notices, default=self._sequence + 1) - 1}))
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

    def prune(self, receivers: list[str]) -> None:
        live = self._live
        done = max(min(live.cursors.get(each, 0) for each in receivers), self._sequence - MOST_NOTICES)
        self.events += [Event("notice", f"{each:016d}", None) for each in list(live.notices) if each <= done]
        self.events += [Event("cursor", receiver, None) for receiver in live.cursors.keys() - receivers]

    def _tell(self, event: Literal["firing", "resolved", "ended"], alert: Document) -> None:
        self._sequence += 1
        notice = Notice(self._sequence, self._now, event, _brief(alert))
        self.events.append(Event("notice", f"{self._sequence:016d}", notice._asdict()))

    def _record(self, kind: Kind, key: str, before: Document | None, after: Document | None) -> None:
        if after is not before:
            self.events.append(Event(kind, key, after and _brief(after)))


def _brief(alert: Document) -> Document:
    lists = {name: alert[name][:_LISTED_IN_NOTICE] for name in ("affected", "faulty", "hosts") if name in alert}
    return {name: value for name, value in alert.items() if name != "series"} | lists
