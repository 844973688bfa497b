"""History in a cluster: it crosses the broker, and each diagnoser keeps its own."""

import json
import zlib
from contextlib import ExitStack, closing
from functools import partial

import pytest

from collector.daemon.cluster import codec
from collector.daemon.cluster.packer import Packer
from collector.daemon.cluster.unpacker import Unpacker
from collector.engine import Engine
from collector.model.errors import InputError
from collector.store.history.history import History
from tests.harness import Clock, Collector
from tests.rig import START, Rig
from tests.support import eventually

PORT = "leaf0 swp1"


def with_header(message, change):
    body = zlib.decompress(message[1:])
    end = 4 + int.from_bytes(body[:4], "little")
    header = json.loads(body[4:end])
    change(header)
    text = json.dumps(header).encode()
    return message[:1] + zlib.compress(len(text).to_bytes(4, "little") + text + body[end:])


def messages_of_two_drops(rig):
    stage, packer = Engine().ports, Packer()
    for rise in (0, 0, 0, 1, 0, 1):
        rig.bump(PORT, link_downs=rise)
        rig.bump("gpu1 mlx5_1", crc_errors=77 * rise)
        for update in stage.step(rig.reports(), rig.now):
            yield from (message for _, message in packer.pack(update))


@pytest.mark.anyio
@pytest.mark.parametrize("interval", [1, 600])
async def test_a_shards_messages_give_each_count(tmp_path, interval):
    rig, unpacker = Rig(interval=interval), Unpacker(None)
    with closing(History(tmp_path, lambda: rig.now)) as history:
        for message in messages_of_two_drops(rig):
            history.record((await unpacker.unpack("pod", message)).update)
        events = history.events(START + interval, rig.now)
    expected = [["gpu1", "mlx5_1", "errors", 77], ["leaf0", "swp1", "flap", 1]]
    assert events[["device", "port", "kind", "count"]].values.tolist() == expected * 2


@pytest.mark.anyio
async def test_messages_without_a_tally_leave_their_time_unwatched_and_not_quiet(tmp_path):
    rig, unpacker = Rig(), Unpacker(None)
    with closing(History(tmp_path, lambda: rig.now)) as history:
        for message in messages_of_two_drops(rig):
            message = with_header(message, lambda header: [header.pop(name) for name in ("spans_s", "rises")])
            history.record((await unpacker.unpack("pod", message)).update)
        assert history.watched_s(START, rig.now)["leaf0"] == 0


@pytest.mark.parametrize(
    "wrong",
    [
        {"spans_s": [10.0]},
        {"rises": {"flap": {"ports": [32], "counts": [1]}}},
        {"rises": {"flap": {"ports": [1, 2], "counts": [1]}}},
        {"rises": {"flap": {"ports": [1], "counts": [-1]}}},
    ],
)
def test_a_tally_that_does_not_fit_its_message_is_refused(wrong):
    message = next(messages_of_two_drops(Rig()))
    with pytest.raises(InputError, match="malformed"):
        codec.decode(with_header(message, lambda header: header.update(wrong)))


class Site:
    """Two shards and their diagnosers, beside one collector that gets the same reports."""

    def __init__(self, nats, stack):
        self.rig, self.clock, self._nats, self._stack = Rig(neighbors=True), Clock(START), nats, stack
        self._running = {}
        self.single = stack.enter_context(Collector(nats.folder / "single", clock=self.clock))
        self.first = self.start("first")
        eventually(lambda: self.first.service.fabric_side.ledger.writable)
        self.second = self.start("second")
        self._hosts, self._switches = self.start("hosts", "shard"), self.start("switches", "shard")

    def start(self, name, role="diagnoser"):
        self._running[name] = running = self._stack.enter_context(ExitStack())
        config = {"cluster": self._nats.settings(role, name, lease_s=5)}
        return running.enter_context(Collector(self._nats.folder / name, config, clock=self.clock))

    def stop(self, name):
        self._running.pop(name).close()

    def play(self, *drops):
        for rise in drops:
            self.rig.bump(PORT, both=True, link_downs=rise)
            reports = self.rig.reports()
            self.single.feed(reports, self.rig.now)
            self._hosts.feed([each for each in reports if each.declaration.device.startswith("gpu")])
            self._switches.feed([each for each in reports if not each.declaration.device.startswith("gpu")])

    def expect_the_same(self, diagnoser, drops):
        def answer(collector):
            return collector.http.get("/api/v1/ports/history", params={"device": "leaf0", "port": "swp1"}).json()

        expected = answer(self.single)
        assert expected["totals"]["flap"] == expected["peer"]["totals"]["flap"] == drops
        eventually(lambda: answer(diagnoser) == expected)


@pytest.fixture
def site(nats):
    with ExitStack() as stack:
        site = Site(nats, stack)
        site.play(0, 0, 0, 1, 0)
        yield site


@pytest.mark.needs("nats-server")
def test_a_cluster_answers_as_one_collector_does_before_and_after_a_failover(site):
    site.expect_the_same(site.first, drops=1)
    site.stop("first")
    site.play(1, 0)
    eventually(lambda: site.second.service.fabric_side.ledger.writable)
    site.expect_the_same(site.second, drops=2)


@pytest.mark.needs("nats-server")
def test_a_diagnoser_that_was_away_gets_what_it_missed_from_the_broker(site):
    site.expect_the_same(site.second, drops=1)
    site.stop("second")
    site.play(1, 0)
    site.expect_the_same(site.first, drops=2)
    # As if the warm-up's time had passed, so that the diagnosis needs none of these updates.
    role = site.first.daemon.role
    missed, role._feed.mark = role._taken, partial(lambda mark, done, _: mark(done, 0), role._feed.mark)
    eventually(lambda: role._feed.bookmark.warm_from >= missed)
    second = site.start("second")
    site.play(0)
    site.expect_the_same(second, drops=2)
