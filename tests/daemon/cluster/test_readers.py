import time
from contextlib import ExitStack

import anyio
import pytest
import yaml
from anyio.from_thread import start_blocking_portal

from collector.daemon.cluster.duties import DutiesReply, Offer
from collector.daemon.cluster.readers import HAND_OVER_AFTER_S, Readers
from collector.engine.fabric.timeline import Duties
from collector.model.samples import Column, Declaration, Port, Report
from sim_agents.gnmi_target import SwitchTargets
from tests.sources.infiniband.fabrics import ufm_csv
from tests.sources.infiniband.test_ufm import ufm  # noqa: F401
from tests.support import eventually

PATIENCE_S = 120


def reply(*, reading=(), waiting=(), group="pod"):
    offers = {name: Offer(name=name, is_reading=name in reading) for name in (*reading, *waiting)}
    return DutiesReply(duties=Duties(list(offers), []), now=0, group=group, offers=offers)


def told_to_read(readers, now, **replies):
    return {shard: orders.read for shard, orders in readers.orders("abc", replies, now).items() if orders.read}


def test_a_source_goes_to_the_first_shard_by_name_once_all_have_had_time_to_answer():
    readers, idle = Readers(), reply(waiting=["sw"])
    assert told_to_read(readers, 0, b=idle) == {}
    assert told_to_read(readers, HAND_OVER_AFTER_S, b=idle, a=idle) == {"a": ["sw"]}


def test_a_source_moves_only_after_a_lasting_silence_and_does_not_move_back():
    readers, idle, busy = Readers(), reply(waiting=["sw"]), reply(reading=["sw"])
    assert told_to_read(readers, 0, a=busy, b=idle) == {"a": ["sw"]}
    assert told_to_read(readers, 5, b=idle) == {}
    assert told_to_read(readers, 10, a=idle, b=idle) == {"a": ["sw"]}  # it has restarted
    assert told_to_read(readers, 15) == told_to_read(readers, 100, b=idle) == {}  # we could hear nobody
    assert told_to_read(readers, 100 + HAND_OVER_AFTER_S, b=idle) == {"b": ["sw"]}
    orders = readers.orders("ab", {"a": busy, "b": busy}, 120)  # it was only frozen
    assert (orders["a"].leave, orders["b"].read) == (["sw"], ["sw"])


def test_groups_share_nothing():
    east, west = reply(reading=["local"], group="east"), reply(reading=["local"], group="west")
    assert told_to_read(Readers(), 0, a=east, b=west) == {"a": ["local"], "b": ["local"]}


def test_a_shard_is_charged_only_with_what_no_other_can_take_over():
    readers = Readers()
    readers.orders("ab", {"a": reply(reading=["both", "own"]), "b": reply(waiting=["both"])}, 0)
    assert readers.duties(["b"])["a"].targets == ["own"]
    assert readers.duties([])["a"].targets == ["both", "own"]


class Switch:
    """Serves gNMI, with a new sample at each `sample`."""

    def __init__(self, portal):
        columns = tuple(map(Column, ("oper_up", "rx_bytes", "crc_errors")))
        self._declaration, self.errors = Declaration("sw1", (Port("swp1"),), columns, 1.0), 0
        self._portal, self.targets = portal, SwitchTargets("127.0.0.1:0", ["sw1"])
        portal.call(self.targets.start)
        portal.call(self._sample)
        portal.start_task_soon(self._keep_sampling)

    def _sample(self):
        values = {"oper_up": 1, "rx_bytes": int(time.time()) * 1000, "crc_errors": self.errors}
        self.targets.publish(Report.from_values(self._declaration, time.time(), [values]))

    async def _keep_sampling(self):
        while True:
            await anyio.sleep(1)
            self._sample()


@pytest.mark.needs("nats-server")
def test_a_lost_shards_switch_and_server_are_read_by_its_partner_alone_and_counted_once(nats, ufm):  # noqa: F811
    def reads(shard):
        ufm.body = ufm_csv(time.time())
        metrics = nats.get(shard, "/metrics").text
        return 'gnmi_target_up{target="sw1"} 1' in metrics, 'source_devices{source="ufm_1"} 5' in metrics

    def waits(shard):
        (target,) = nats.get(shard, "/api/v1/targets").json()["targets"]
        return target["standby"] and reads(shard) == (False, False) and nats.status(shard) == "ready"

    def counted():
        past = nats.get("only", "/api/v1/ports/history?device=sw1&port=swp1").json()
        return sum(event["count"] for event in past["events"] if event["kind"] == "errors")

    def alerts():
        return nats.get("only", "/api/v1/alerts").json()["alerts"]

    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        stack.callback(portal.call, portal.stop, True)
        switch = Switch(portal)
        stack.callback(portal.call, switch.targets.stop)
        sources = yaml.safe_load(switch.targets.config_snippet()) | {"ufm": ufm.url}
        for shard in ("pod-a", "pod-b"):
            nats.add("shard", shard, sources, failover_group="pod")
        nats.add("diagnoser", "only", lease_s=5)
        nats.start("only", "pod-a")
        eventually(lambda: reads("pod-a") == (True, True), PATIENCE_S)
        nats.start("pod-b")
        eventually(lambda: waits("pod-b"), PATIENCE_S)
        switch.errors = 7
        eventually(lambda: counted() == 7, PATIENCE_S)

        nats.stop("pod-a")
        eventually(lambda: reads("pod-b") == (True, True), PATIENCE_S)
        (lost,) = eventually(lambda: [each for each in alerts() if each["kind"] == "shard_lost"], PATIENCE_S)
        assert "did not fail over" not in lost["summary"]
        nats.start("pod-a")
        eventually(lambda: all(each["resolved_at"] for each in alerts() if each["id"] == lost["id"]), PATIENCE_S)
        switch.errors = 10
        eventually(lambda: counted() >= 10, PATIENCE_S)
        assert counted() == 10 and waits("pod-a") and len(switch.targets._listeners["sw1"]) == 1
        assert not [each for each in alerts() if each["kind"] == "device_silent" and each["device"] == "sw1"]
