"""The one path by which alert state changes: the cluster's journal if there is one, then SQLite, then memory."""

import asyncio
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from collector.alerting.announcements import announcements
from collector.alerting.live_state import LiveState
from collector.alerting.outbox import Notice
from collector.engine.analysis.timers import RETURNS, SAME_FAULT
from collector.model.alert import Alert
from collector.model.component_health import ComponentHealth
from collector.model.document import Document
from collector.model.wording import plural, some_of
from collector.store.events import Event, Kind, alert_event
from collector.store.records import AlertQuery, RecordStore, order, without_series
from collector.store.sequences import Sequences

_LIVE_KINDS: tuple[Kind, ...] = ("silence", "job", "announced", "muted", "cursor", "notice")
_RETRY_S = 2.0
_MOST_UNSAVED = 50_000


class NotSaved(Exception):
    """A change could not be made durable, so it must not be confirmed."""


# Writes events to a cluster's journal. Returns the position reached, or raises NotSaved.
Append = Callable[[list[Event]], Awaitable[tuple[str, int]]]


class Ledger:
    """Use it from the event loop, except for the queries, which block and may run in any thread."""

    def __init__(
        self,
        store: RecordStore,
        health: ComponentHealth,
        clock: Callable[[], float],
        receivers: list[str],
        journal: Append | None = None,
    ) -> None:
        self.store, self.live, self.journal = store, LiveState(), journal
        self.writable = journal is None  # a diagnoser starts on standby
        self.times_deposed = 0
        self.sequences = Sequences(store.path.parent)
        self.listeners: list[Callable[[], None]] = []
        self._health, self._clock, self.receivers = health, clock, receivers
        self._pending: dict[tuple[str, str], Event] = {}
        self._unsaved: dict[tuple[str, str], Event] = {}
        self._changes = Counter[Kind]()
        self._lock, self._wanted = asyncio.Lock(), asyncio.Event()
        self._announced_at, self._has_news = -math.inf, False
        self.live.apply(map(alert_event, store.alerts(AlertQuery(state="firing"))))
        for kind in _LIVE_KINDS:
            self.live.apply(store.records(kind, ended_after=clock()))
        health.report("store", None)

    def offer(self, events: Iterable[Event]) -> None:
        """Commit soon. A later event for the same record replaces one that is still waiting."""
        if self.writable:
            offered: dict[tuple[str, str], Event] = {(event.kind, event.key): event for event in events}
            self._pending |= offered
            self._has_news |= {kind for kind, _ in offered} != {"cursor"}
            self._wanted.set()

    async def commit(self, events: Iterable[Event] = ()) -> None:
        """Returns once these events, and all offered before them, are durable."""
        self.refuse_on_standby()
        self.offer(events)
        # Shielded, or a client that hangs up could leave the journal ahead of the store.
        await asyncio.shield(self._flush())

    def refuse_on_standby(self) -> None:
        if not self.writable:
            raise NotSaved("this diagnoser is on standby; ask the active one")

    async def run(self) -> None:
        """Also wakes by itself, to retry a failed write and to notice a silence that has run out."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S):
                    await self._wanted.wait()
            self._wanted.clear()
            with suppress(NotSaved):
                if self.writable:
                    await self._flush()

    def stand_by(self) -> None:
        self.writable, self._pending = False, {}
        self.times_deposed += 1
        self.sequences.start_afresh()

    def note_dropped(self, notices: list[Notice], why: str) -> None:
        """It shows in /readyz for a while, and in the log."""
        if notices:
            named = [each.describe() for each in sorted(notices, key=lambda each: not each.is_critical_page)[:3]]
            problem = f"{plural(len(notices), 'notification')} dropped, as {why}: {some_of(named, 3, len(notices))}"
            self._health.report_attempt("outbox", problem, self._clock())
        elif "outbox" in self._health.problems:
            self._health.report_attempt("outbox", None, self._clock())

    async def project(self, events: list[Event], position: tuple[str, int] | None = None) -> bool:
        """Apply events that the journal holds. False if the disk would not take them."""
        unsaved = self._unsaved | {(event.kind, event.key): event for event in events}
        try:
            await asyncio.to_thread(self.store.apply, list(unsaved.values()), position)
            self._unsaved = {}
            self._health.report("store", None)
        except (sqlite3.Error, OSError) as error:
            self._unsaved = dict(list(unsaved.items())[-_MOST_UNSAVED:])
            self._health.report("store", f"alerts are held in memory only: {error}")
        self._changes.update(event.kind for event in events)
        self.live.apply(events)
        for listener in self.listeners:
            listener()
        return not self._unsaved

    def alerts(self, query: AlertQuery) -> list[Document]:
        held = {key: event.data for (kind, key), event in self._unsaved.items() if kind == "alert" and event.data}
        if not held:
            return self.store.alerts(query)
        stored = self.store.alerts(replace(query, limit=query.limit and query.limit + len(held)))
        merged = [each for each in stored if each["id"] not in held]
        merged += [without_series(each) for each in held.values() if query.matches(each)]
        return sorted(merged, key=order, reverse=True)[: query.limit]

    def alert(self, alert_id: str) -> Document | None:
        held = self._unsaved.get(("alert", alert_id))
        return held.data if held else self.store.alert(alert_id)

    def recent_alerts(self) -> list[Alert]:
        """What the lifecycle needs in order to carry on."""
        found = {each["id"]: each for each in self.alerts(AlertQuery(since=self._clock() - RETURNS.seconds))}
        # Charts are large, and those of alerts that ended earlier are drawn anew if they reopen.
        for each in self.alerts(AlertQuery(since=self._clock() - 2 * SAME_FAULT.seconds)):
            found[each["id"]] = self.alert(each["id"]) or each
        return [Alert.from_json(each) for each in found.values()]

    def revision(self, kind: Kind) -> int:
        """It rises whenever the records of that kind may have changed."""
        return self._changes[kind] + self.store.expiries

    def records(self, kind: Kind) -> dict[str, Document | None]:
        """By key, with those that the disk has yet to take."""
        return {event.key: event.data for event in self.stored_events(kind)}

    def stored_events(self, kind: Kind, ended_after: float = 0.0) -> list[Event]:
        """The latest of each record, with those that the disk has yet to take."""
        held = [event for event in self._unsaved.values() if event.kind == kind]
        return list({event.key: event for event in self.store.records(kind, ended_after) + held}.values())

    async def _flush(self) -> None:
        async with self._lock:
            if not self.writable:
                raise NotSaved("this diagnoser has lost its lease")
            taken, self._pending = self._pending, {}
            # A journal may take only the first few, and must not claim progress whose alerts it lacks.
            events = sorted(taken.values(), key=lambda event: event.kind == "progress")
            events += await self._announce(events)
            if not (events or self._unsaved):
                return
            try:
                position = await self.journal(events) if self.journal else None
            except NotSaved:
                # Or a commit that waits behind this one would find nothing to do, and confirm what was lost.
                self._pending = taken | self._pending if self.writable else {}
                raise
            if not await self.project(events, position) and not self.journal:
                raise NotSaved("the store cannot be written; the change is in force, but a restart would lose it")

    async def _announce(self, events: list[Event]) -> list[Event]:
        """Each notification moves a cursor. To look at every alert for each would slow a flood to a trickle."""
        if all(event.kind == "cursor" for event in events):
            if not self._has_news and time.monotonic() - self._announced_at < _RETRY_S:
                return []
            self._has_news = False  # not sooner, as a silence counts only once it is applied
        changed = [event.data for event in events if event.kind == "alert" and event.data]
        self.live.silences.tidy(self.live.firing, self._clock())
        # In a thread, as thousands of new alerts take seconds to match.
        announced, dropped = await asyncio.to_thread(
            announcements, self.live, changed, self.receivers, self.sequences, self._clock()
        )
        self.note_dropped(dropped, "the outbox is full")
        self._announced_at = time.monotonic()
        return announced
