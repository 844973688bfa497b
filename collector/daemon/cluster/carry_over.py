"""From one journal to the next: after a single collector's time, or after the broker has lost its data.

The diagnoser with the latest store starts the new journal from it. The others drop what that journal does not have.
One that was away meanwhile may have a later store still, and then it first hands in what people had recorded.
"""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple, get_args

from collector.alerting.ledger import Ledger
from collector.model.alert import Alert
from collector.store.events import Event, Kind, alert_event
from collector.store.records import AlertQuery

Key = tuple[Kind, str]
LEADER, EXPIRY = "leader", "expiry"  # the keys of the two records of the kind "leader"
# Alerts have a table of their own, and each journal has its own leader.
_CARRIED_OVER: tuple[Kind, ...] = tuple(kind for kind in get_args(Kind) if kind not in ("alert", "leader"))
# Nothing can work these out again, whereas a fault that lasts is found anew.
_HANDED_IN: tuple[Kind, ...] = ("silence", "job", "repair", "modules", "retired")
_ENDED_UNSEEN = "It was no longer firing when this diagnoser rejoined its cluster. When it ended is not known."


class Freshness(NamedTuple):
    """How far a store has come. Compared in order."""

    term: int  # rises with each leader
    position: int  # in that leader's journal
    in_use: bool


def freshness(ledger: Ledger) -> Freshness:
    leader = ledger.store.record("leader", LEADER) or {}
    position = ledger.store.position(leader.get("journal", ""))
    return Freshness(leader.get("term", 0), position, bool(ledger.live.firing or ledger.live.silences.by_id))


def carried_over(ledger: Ledger, now: float) -> list[Event]:
    """Ended alerts and jobs stay behind: there are many, and nobody leads while they would be written."""
    events = [alert_event(ledger.alert(each["id"]) or each) for each in ledger.alerts(AlertQuery("firing"))]
    for kind in _CARRIED_OVER:
        events += ledger.stored_events(kind, ended_after=now if kind == "job" else 0.0)
    return events


def handed_in(ledger: Ledger, copied: Mapping[Key, Event], changed: Set[Key], now: float) -> list[Event]:
    """What puts right a journal that was started from an older store than this one.

    It has `copied` from that store. What has been `changed` since is later than either store.
    """
    events = []
    for kind in _HANDED_IN:
        own = {(kind, event.key): event for event in ledger.stored_events(kind)}
        wanted = {key: event for key, event in own.items() if key in copied or _is_carried_over(event, now)}
        events += [event for key, event in wanted.items() if key not in changed and event != copied.get(key)]
        events += [Event(*key, None) for key in copied if key[0] == kind and key not in own]
    return events


def _is_carried_over(event: Event, now: float) -> bool:
    return event.kind != "job" or event.ended_at is None or event.ended_at >= now


def left_behind(ledger: Ledger, in_journal: Set[Key], now: float) -> list[Event]:
    """The events that end what is open in the store, but not in the journal."""
    events = []
    for listed in ledger.alerts(AlertQuery("firing")):
        if ("alert", listed["id"]) not in in_journal:
            alert = Alert.from_json(ledger.alert(listed["id"]) or listed)
            events.append(
                alert_event(replace(alert, resolved_at=now, resolution=_ENDED_UNSEEN).to_json(with_series=True))
            )
    for kind in _CARRIED_OVER:
        keys = (event.key for event in ledger.stored_events(kind, ended_after=now))
        events += [Event(kind, key, None) for key in keys if (kind, key) not in in_journal]
    return events
