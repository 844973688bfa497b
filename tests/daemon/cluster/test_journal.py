import asyncio
import os
import time
from contextlib import AsyncExitStack

import pytest

from collector.alerting.ledger import Ledger, NotSaved
from collector.daemon.cluster.broker import BROKER_ERRORS, Broker
from collector.daemon.cluster.journal import Journal
from collector.model.component_health import ComponentHealth
from collector.service.config import ClusterSettings
from collector.store.events import Event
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
            journal = ledger.stream = Journal(broker, len(cluster.nodes), ledger, lambda: True, lambda events: None)
            await patiently(lambda: journal.lead(name, time.time()) if leads else journal.follow())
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
        await old.stream.follow()
        assert keys(old) == keys(new) == keys(await writer(cluster, "fresh", leads=False)) == ["after", "before"]


async def test_ended_records_leave_the_journal_and_open_ones_stay(nats, writer):
    ledger, now = await writer(nats, "leader"), time.time()
    await ledger.commit([repair("open"), repair("ends later", now + 9000), repair("removed"), repair("ended", now)])
    await ledger.commit([Event("repair", "removed", None)])
    await ledger.stream.expire(now - 100)
    assert keys(await writer(nats, "early", leads=False)) == ["ended", "ends later", "open"]
    await ledger.stream.expire(now + 1000)
    # The last message is gone too, and its sequence is still the one to expect.
    assert keys(await writer(nats, "late")) == ["ends later", "open"]


async def test_any_key_and_any_size_of_record_gets_through(nats, writer):
    ledger, names = await writer(nats, "leader"), [os.urandom(16).hex() for _ in range(60_000)]
    await ledger.commit([repair("a.b *\n>é", affected=names)])
    record = (await writer(nats, "standby", leads=False)).store.record("repair", "a.b *\n>é")
    assert record["affected"] == names[:30_000]
