import asyncio
from contextlib import asynccontextmanager

import pytest

from collector.daemon.cluster.broker import Broker
from collector.daemon.cluster.lease import BUCKET, Lease
from collector.daemon.cluster.streams import JOURNAL, Stream
from collector.model.component_health import ComponentHealth
from collector.model.tasks import cancel
from collector.service.config import ClusterSettings
from sim_agents.local_cluster import LocalCluster
from tests.daemon.cluster.test_journal import patiently

pytestmark = [pytest.mark.needs("nats-server"), pytest.mark.anyio]


@asynccontextmanager
async def holding(cluster, **changes):
    settings = ClusterSettings(**cluster.settings("diagnoser", "only", **changes))
    broker = Broker(settings, ComponentHealth())
    lease = Lease(broker, settings)
    lease.wanted, tasks = True, [asyncio.create_task(each.run()) for each in (broker, lease)]
    try:
        async with asyncio.timeout(90):
            while not lease.held:
                await asyncio.sleep(0.05)
        await patiently(Stream(broker, JOURNAL, settings.replicas).attach)
        yield broker
        await lease.release()
    finally:
        await cancel(*tasks)


async def config_of(broker, stream):
    return (await patiently(lambda: broker.jetstream.stream_info(stream))).config


async def test_a_changed_lease_setting_is_applied_by_the_next_holder(nats):
    for lease_s in (30, 5, 20):
        async with holding(nats, lease_s=lease_s) as broker:
            assert (await config_of(broker, f"KV_{BUCKET}")).max_age == lease_s


async def test_streams_get_the_copies_that_a_changed_config_asks_for(tmp_path):
    with LocalCluster(tmp_path) as cluster:
        cluster.start(*cluster.nodes)
        for replicas in (1, 3):
            async with holding(cluster, replicas=replicas) as broker:
                for stream in (JOURNAL.name, f"KV_{BUCKET}"):
                    assert (await config_of(broker, stream)).num_replicas == replicas
