"""A real Prometheus on loopback, and the two halves of a cluster without their broker."""

import subprocess
from contextlib import contextmanager
from functools import partial

import httpx
from prometheus_client.parser import text_string_to_metric_families

from collector.daemon.cluster import shard_role
from collector.engine import Engine
from collector.service.fabric_side import FabricSide
from collector.service.port_side import PortSide
from collector.service.running import Service
from tests.support import eventually, free_port, running


def families(collector):
    return list(text_string_to_metric_families(collector.http.get("/metrics").raise_for_status().text))


def samples(collector, name=None):
    every = [sample for family in families(collector) for sample in family.samples]
    return [sample for sample in every if name is None or sample.name == f"fabricwatch_{name}"]


def by_port(collector, name):
    return {(each.labels["device"], each.labels["port"]): each.value for each in samples(collector, f"port_{name}")}


class Prometheus:
    def __init__(self, client):
        self._client = client

    def get(self, path, **parameters):
        reply = self._client.get(f"/api/v1/{path}", params=parameters).json()
        assert reply["status"] == "success", (reply, parameters)
        return reply["data"]

    def query(self, expression, **parameters):
        return self.get("query", query=expression, **parameters)["result"]


@contextmanager
def prometheus(config, storage):
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={config}", f"--storage.tsdb.path={storage}", f"--web.listen-address={address}"]
    with (
        running(["prometheus", *flags], stderr=subprocess.DEVNULL),
        httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as client,
    ):
        eventually(lambda: client.get("/-/ready").is_success)
        yield Prometheus(client)


class Shard(shard_role.Shard):
    """Keeps its updates for the test to carry over."""

    def __init__(self, runtime):
        self.updates, self._port_side = [], PortSide(runtime, Engine().ports, self)
        self.service, self.start = Service(runtime, self._port_side), self._port_side.start

    def take(self, updates, now):
        self.updates += updates

    async def make_durable(self):
        pass


class Diagnoser:
    def __init__(self, runtime):
        side = FabricSide(runtime, Engine().diagnoser)
        self.service, self.step = Service(runtime, fabric_side=side), side.take

    async def start(self):
        self.service.fabric_side.start()


def _drained(shard):
    updates, shard.updates = shard.updates, []
    return updates


def feed_cluster(shards, diagnoser, reports, now):
    updates = []
    for index, shard in enumerate(shards):
        shard.feed([each for each in reports if int(each.declaration.device[-1]) % len(shards) == index], now)
        updates += shard.in_engine(partial(_drained, shard.daemon.role))
    diagnoser.feed(updates, now)
