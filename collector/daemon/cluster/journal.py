"""All alert state, as one stream that only the latest leader can add to. SQLite is its projection."""

import asyncio
import hashlib
import logging
import zlib
from collections.abc import AsyncIterator, Callable

from collector.alerting.ledger import Ledger, NotSaved
from collector.daemon.cluster.broker import BROKER_ERRORS, Broker, describe
from collector.daemon.cluster.carry_over import (
    EXPIRY,
    LEADER,
    Freshness,
    Key,
    carried_over,
    freshness,
    handed_in,
    left_behind,
)
from collector.daemon.cluster.streams import JOURNAL, MAX_MESSAGE_BYTES, RECORD, Stream, StreamMessage
from collector.model.document import Document
from collector.model.errors import InputError
from collector.store.events import Event

log = logging.getLogger(__name__)


class ClusterJournal:
    """Each record has a subject, which keeps its latest event. Each write names the sequence that it must follow."""

    def __init__(
        self,
        broker: Broker,
        replicas: int,
        ledger: Ledger,
        may_write: Callable[[], bool],
        on_followed: Callable[[list[Event]], None],
    ) -> None:
        self._broker, self._ledger, self._may_write, self._on_followed = broker, ledger, may_write, on_followed
        self._stream = Stream(broker, JOURNAL, replicas)
        self._identity, self._position = "", 0
        self.is_whole = False  # some leader has filled it from its store
        self._seen: set[Key] | None = None  # the records of a journal that is being read whole
        self._leading, self._lock = False, asyncio.Lock()

    async def follow(self, now: float, to_lead: bool = False) -> None:
        """Project all that others have written. Whoever does so is no longer the leader."""
        async with self._lock:
            self._leading = False
            last = await self._stream.attach()
            if self._identity != self._stream.identity:
                self._position = await asyncio.to_thread(self._ledger.store.position, self._stream.identity)
                self._identity, self.is_whole = self._stream.identity, self._position > 0
                self._seen = None if self._position else set()
            if not self.is_whole:
                leader = await self._leader_record(LEADER)
                if not (to_lead or (leader and leader.get("whole", True))):
                    return  # half of an older store's records must not replace ours
                last = await self._hand_in(leader, last, now)
            elif self._seen is None and self._position < last and await self._has_missed_deletions():
                self._position, self._seen = 0, set()
            while (self._position < last or self._seen) and (stored := await self._stream.after(self._position)):
                await self._project([_read(each) for each in stored], stored[-1].sequence)
                self._position = stored[-1].sequence
            self._position = max(self._position, last)  # the last message may have been deleted
            if self._seen is not None and self.is_whole:
                events = await asyncio.to_thread(left_behind, self._ledger, self._seen, now)
                self._seen = None
                await self._project(events, self._position)

    async def lead(self, name: str, now: float) -> None:
        """Catch up, then write. From that write on, the sequence that any earlier leader expects is wrong."""
        await self.follow(now, to_lead=True)
        own = await asyncio.to_thread(freshness, self._ledger)
        leader: Document = {"name": name, "since": now, "term": own.term + 1, "journal": self._identity}
        if self.is_whole:
            before = await asyncio.to_thread(self._ledger.store.record, "leader", LEADER) or {}
            events = [Event("leader", LEADER, before | leader)]
        else:
            records = await asyncio.to_thread(carried_over, self._ledger, now)
            origin = {"started_from": own, "copied_up_to": self._position + 1 + len(records)}
            events = [Event("leader", LEADER, leader | {"whole": False}), *records]
            events.append(Event("leader", LEADER, leader | origin))
        self._leading = True
        position = await self.append(events)
        self.is_whole, self._seen = True, None
        await self._ledger.project(events, position)

    async def append(self, events: list[Event]) -> tuple[str, int]:
        async with self._lock:
            position = self._position
            try:
                # One at a time: sent together, a later one could find its sequence made right by the new leader's.
                for event in events:
                    if not (self._leading and self._may_write()):
                        raise ConnectionError("the lease has run out")
                    position = await self._write(event, position)
            except BROKER_ERRORS as error:
                # Part of it may have been written. Following the journal again will show which.
                self._leading = False
                self._ledger.stand_by()
                raise NotSaved(f"the journal did not confirm the change: {describe(error)}") from None
            self._position = position
            return self._identity, position

    async def yield_if_overtaken(self) -> None:
        """A leader that has nothing to write would not notice that a diagnoser has handed in records."""
        async with self._lock:
            if await self._stream.attach() != self._position:
                self._leading = False
                self._ledger.stand_by()

    async def expire(self, ended_before: float) -> None:
        """A limit on the stream's age would take open records too."""
        if due := [sequence async for sequence in self._ended(ended_before)]:
            # First, so that a diagnoser which has not come that far knows to read the whole journal.
            before = (await self._leader_record(EXPIRY)).get("up_to", 0)
            await self._ledger.commit([Event("leader", EXPIRY, {"up_to": max(before, due[-1])})])
        for sequence in due:
            await self._stream.delete(sequence)

    async def _ended(self, before: float) -> AsyncIterator[int]:
        async for stored in self._messages():
            if stored.time >= before:
                return
            event = _read(stored)
            if event.data is None or (event.ended_at is not None and event.ended_at < before):
                yield stored.sequence

    async def _messages(self) -> AsyncIterator[StreamMessage]:
        position = 0
        while stored := await self._stream.after(position):
            for each in stored:
                yield each
            position = stored[-1].sequence

    async def _write(self, event: Event, position: int) -> int:
        if not (data := _packed(event)):
            return position
        headers = {"Nats-Expected-Last-Sequence": str(position)}
        return (await self._broker.jetstream.publish(_subject(event), data, headers=headers)).seq

    async def _leader_record(self, key: str) -> Document:
        stored = await self._stream.latest(_subject(Event("leader", key, None)))
        return (_read(stored).data or {}) if stored else {}

    async def _has_missed_deletions(self) -> bool:
        return bool(self._position < (await self._leader_record(EXPIRY)).get("up_to", 0))

    async def _hand_in(self, leader: Document, position: int, now: float) -> int:
        """Returns the journal's last sequence. After a write here the leader has to read again, as any deposed one."""
        own = await asyncio.to_thread(freshness, self._ledger)
        known = await asyncio.to_thread(self._ledger.store.record, "leader", LEADER) or {}
        is_new = known.get("journal") != self._identity  # or else it stopped while it was reading this one
        if not (is_new and "started_from" in leader and own > Freshness(*leader["started_from"])):
            return position
        copied, changed = dict[Key, Event](), set[Key]()
        async for stored in self._messages():
            event, position = _read(stored), max(position, stored.sequence)
            if stored.sequence <= leader["copied_up_to"]:
                copied[event.kind, event.key] = event
            else:
                copied.pop((event.kind, event.key), None)
                changed.add((event.kind, event.key))
        for event in await asyncio.to_thread(handed_in, self._ledger, copied, changed, now):
            position = await self._write(event, position)
        return position

    async def _project(self, events: list[Event], sequence: int) -> None:
        """The store has no position in a new journal until it agrees with it, so a restart reads all of it again."""
        if self._seen is not None:
            self._seen.update((event.kind, event.key) for event in events)
            if any(event.kind == "leader" and not _is_unfinished(event) for event in events):
                self.is_whole = True
        events = [event for event in events if not _is_unfinished(event)]
        await self._ledger.project(events, (self._identity, sequence) if self._seen is None else None)
        self._on_followed(events)


def _is_unfinished(event: Event) -> bool:
    """Its leader had only begun to fill the journal from its store."""
    return event.kind == "leader" and not (event.data or {}).get("whole", True)


def _subject(event: Event) -> str:
    return f"{RECORD}{event.kind}.{hashlib.blake2b(event.key.encode(), digest_size=16).hexdigest()}"


def _packed(event: Event) -> bytes | None:
    data = zlib.compress(event.encode())
    if len(data) <= MAX_MESSAGE_BYTES:
        return data
    lists = {name: each for name, each in (event.data or {}).items() if isinstance(each, list | tuple) and each}
    if not (lists and event.data):
        log.error("the %s record %.40r is too large for the journal, and stays on this diagnoser", *event[:2])
        return None
    name = max(lists, key=lambda name: len(lists[name]))
    log.error("the %s record %.40r is too large for the journal; other diagnosers get half its %s", *event[:2], name)
    return _packed(event._replace(data=event.data | {name: lists[name][: len(lists[name]) // 2]}))


def _read(stored: StreamMessage) -> Event:
    try:
        return Event.decode(zlib.decompress(stored.data))
    except InputError:
        raise
    except (zlib.error, ValueError, KeyError, TypeError):
        raise InputError(f"message {stored.sequence} of the journal is not an event; delete it") from None
