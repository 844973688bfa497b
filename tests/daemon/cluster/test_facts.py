"""Settings and log events across the broker."""

from contextlib import ExitStack

import pytest

from collector.daemon.cluster import codec
from collector.daemon.cluster.packer import Packer
from collector.daemon.cluster.unpacker import Unpacker
from collector.engine import Engine
from tests.daemon.cluster.test_history import Site, with_header
from tests.facts import FATAL, with_facts
from tests.rig import Rig
from tests.support import eventually


class Shard:
    def __init__(self):
        self.rig, self._stage, self.packer = with_facts(Rig()), Engine().ports, Packer()

    def message(self):
        (update,) = self._stage.step(self.rig.reports(), self.rig.now)
        return next(self.packer.pack(update))[1]

    async def ask(self, shard, devices):
        return self.packer.declarations(devices)


async def facts_in(unpacker, message):
    update = (await unpacker.unpack("pod", message)).update
    return {each.device: facts for each, facts in zip(update.declarations, update.facts, strict=False) if facts}


@pytest.mark.anyio
async def test_facts_go_along_on_change_and_a_late_diagnoser_has_them_all_within_a_minute():
    shard = Shard()
    shard.message()
    unpacker = Unpacker(shard.ask)
    shard.rig.facts.log("gpu1 mlx5_0", shard.rig.now)
    message = shard.message()
    assert list(codec.decode(message).header.facts) == ["gpu1"]
    learned = [await facts_in(unpacker, each) for each in (message, *(shard.message() for _ in range(6)))]
    assert list(learned[0]) == ["gpu1"] and learned[5] == shard.rig.facts.by_device
    assert learned[6]["gpu1"] is learned[0]["gpu1"]


@pytest.mark.anyio
async def test_facts_lapse_when_a_shard_stops_sending_them():
    shard, unpacker = Shard(), Unpacker(None)
    assert await facts_in(unpacker, shard.message())
    shard.rig.facts.by_device.clear()
    assert [await facts_in(unpacker, shard.message()) for _ in range(18)][-1] == {}


@pytest.mark.anyio
async def test_unreadable_facts_cost_only_themselves():
    message = with_header(Shard().message(), lambda header: header["facts"].update(gpu1="not a message"))
    assert len(await facts_in(Unpacker(None), message)) == 7


@pytest.mark.needs("nats-server")
def test_a_cluster_raises_each_alert_and_records_each_line_once_across_a_failover(nats):
    def alerts(diagnoser):
        return sorted((each["kind"], each["device"], each["state"], each["id"]) for each in diagnoser.alerts())

    def notes(diagnoser):
        reply = diagnoser.http.get("/api/v1/ports/history", params={"device": "gpu1", "port": "mlx5_0"}).json()
        return [each["detail"] for each in reply["events"] if each["kind"] != "unwatched"]

    with ExitStack() as stack:
        site = Site(nats, stack)
        rig = with_facts(site.rig)
        site.play(0, 0, 0)
        rig.facts.log("gpu1 mlx5_0", rig.now + 1)
        rig.facts.set("gpu2 mlx5_1", mtu=1500)
        site.play(*[0] * 12)
        eventually(lambda: len(alerts(site.first)) == 2)
        raised = alerts(site.first)
        assert [each[:3] for each in raised] == [
            ("adapter_fault", "gpu1", "firing"),
            ("misconfigured", "gpu2", "firing"),
        ]
        site.stop("first")
        eventually(lambda: site.second.service.fabric_side.ledger.writable)
        rig.facts.set("gpu1 mlx5_0", mtu=9100)
        site.play(*[0] * 7)
        eventually(lambda: notes(site.second) == [FATAL, "MTU: 9000 -> 9100"])
        assert alerts(site.second) == raised
