import asyncio
import os
import time
from contextlib import AsyncExitStack
from typing import get_args

import pytest

from collector.alerting.ledger import Ledger, NotSaved
from collector.daemon.cluster.broker import BROKER_ERRORS, Broker
from collector.daemon.cluster.journal import ClusterJournal
from collector.daemon.cluster.streams import JOURNAL
from collector.model.component_health import ComponentHealth
from collector.service.config import ClusterSettings
from collector.store.events import Event, Kind
from collector.store.records import RecordStore
from sim_agents.local_cluster import LocalCluster

pytestmark = [pytest.mark.needs("nats-server"), pytest.mark.anyio]


async def patiently(attempt):
    async with asyncio.timeout(90):
        while True:
            try:
                return await attempt()
            except (NotSaved, *BROKER_ERRORS):
                await asyncio.sleep(0.1)


@pytest.fixture
async def writer():
    """Makes a ledger whose lease never runs out, so that only the journal can stop it."""
    async with AsyncExitStack() as stack:

        async def make(cluster, name, leads=True):
            (folder := cluster.folder / name).mkdir()
            broker, store = (
                Broker(ClusterSettings(**cluster.settings("diagnoser", name)), ComponentHealth()),
                RecordStore(folder),
            )
            stack.callback(store.close)
            stack.push_async_callback(asyncio.wait, [task := asyncio.create_task(broker.run())])
            stack.callback(task.cancel)
            ledger = Ledger(store, ComponentHealth(), time.time, [], lambda events: journal.append(events))
            journal = ledger.stream = ClusterJournal(
                broker, len(cluster.nodes), ledger, lambda: True, lambda events: None
            )
            ledger.broker = broker
            await patiently(lambda: journal.lead(name, time.time()) if leads else journal.follow(time.time()))
            ledger.writable = leads
            return ledger

        yield make


def repair(key, ended_at=None, **data):
    return Event("repair", key, {"key": key, **data}, ended_at)


def keys(ledger):
    return [event.key for event in ledger.store.records("repair")]


async def test_a_deposed_leader_commits_nothing_to_a_replicated_journal(tmp_path, writer):
    with LocalCluster(tmp_path) as cluster:
        cluster.start(*cluster.nodes)
        old = await writer(cluster, "old")
        await old.commit([repair("before")])
        new = await writer(cluster, "new")
        with pytest.raises(NotSaved, match="wrong last sequence"):
            await old.commit([repair("late 1"), repair("late 2"), repair("late 3")])
        assert not old.writable
        await new.commit([repair("after")])
        await old.stream.follow(time.time())
        assert keys(old) == keys(new) == keys(await writer(cluster, "fresh", leads=False)) == ["after", "before"]


async def test_ended_records_leave_the_journal_and_open_ones_stay(nats, writer):
    ledger, now = await writer(nats, "leader"), time.time()
    await ledger.commit([repair("open"), repair("ends later", now + 9000), repair("removed"), repair("ended", now)])
    await ledger.commit([Event("repair", "removed", None)])
    await ledger.stream.expire(now - 100)
    assert keys(await writer(nats, "early", leads=False)) == ["ended", "ends later", "open"]
    await ledger.stream.expire(now + 1000)
    assert keys(await writer(nats, "late")) == ["ends later", "open"]


async def test_any_key_and_any_size_of_record_gets_through(nats, writer):
    ledger, names = await writer(nats, "leader"), [os.urandom(16).hex() for _ in range(60_000)]
    await ledger.commit([repair("a.b *\n>é", affected=names)])
    record = (await writer(nats, "standby", leads=False)).store.record("repair", "a.b *\n>é")
    assert record["affected"] == names[:30_000]


PLAIN_KINDS = sorted(set(get_args(Kind)) - {"alert", "leader", "silence", "job", "notice", "cursor"})


async def test_a_store_that_missed_the_end_of_a_lost_journal_drops_what_the_next_one_lacks(nats, writer):
    leader, now = await writer(nats, "leader"), time.time()
    await leader.commit(Event(kind, key, {"old": True}) for kind in PLAIN_KINDS for key in ("gone", "kept", "ended"))
    stale = await writer(nats, "stale", leads=False)
    await leader.commit(Event(kind, "gone", None) for kind in PLAIN_KINDS)
    await leader.commit(Event(kind, "ended", {"old": False}, now - 1) for kind in PLAIN_KINDS)
    await leader.broker.jetstream.delete_stream(JOURNAL.name)
    await leader.stream.lead("leader", now)
    await stale.stream.follow(now)
    for kind in PLAIN_KINDS:
        assert stale.records(kind) == {"kept": {"old": True}, "ended": {"old": False}}, kind


async def test_a_journal_that_was_only_half_filled_costs_no_store_its_records(nats, writer):
    first, now = await writer(nats, "first"), time.time()
    await first.commit(repair(key) for key in "abcd")
    second = await writer(nats, "second", leads=False)
    await first.broker.jetstream.delete_stream(JOURNAL.name)
    first.stream._may_write = iter([True, True, False]).__next__
    with pytest.raises(NotSaved):
        await first.stream.lead("first", now)
    await second.stream.lead("second", now)
    assert keys(second) == keys(await writer(nats, "fresh", leads=False)) == list("abcd")


async def test_a_later_store_hands_in_what_a_journal_started_from_an_older_one_lacks(nats, writer):
    later, now = await writer(nats, "later"), time.time()
    await later.commit(repair(key) for key in ("edited", "edited twice", "removed", "same"))
    older = await writer(nats, "older", leads=False)
    await later.commit([repair("added"), repair("edited", by="later"), repair("edited twice", by="later")])
    await later.commit([Event("repair", "removed", None)])
    await later.broker.jetstream.delete_stream(JOURNAL.name)
    await older.stream.lead("older", now)
    older.writable = True
    await older.commit([repair("edited twice", by="older"), repair("new")])

    await later.stream.follow(now)
    expected = {"added": None, "edited": "later", "edited twice": "older", "new": None, "same": None}
    assert {key: data.get("by") for key, data in later.records("repair").items()} == expected
    await older.stream.yield_if_overtaken()
    assert not older.writable
    await older.stream.lead("older", now)
    fresh = await writer(nats, "fresh", leads=False)
    assert older.records("repair") == fresh.records("repair") == later.records("repair")


async def test_a_diagnoser_that_was_away_while_records_left_the_journal_drops_them_too(nats, writer):
    leader, now = await writer(nats, "leader"), time.time()
    await leader.commit(repair(key) for key in ("ended", "open", "removed"))
    away = await writer(nats, "away", leads=False)
    await leader.commit([Event("repair", "removed", None), repair("ended", now), repair("new")])
    await leader.stream.expire(now + 1000)
    await away.stream.follow(now + 1000)
    assert keys(away) == ["new", "open"]
