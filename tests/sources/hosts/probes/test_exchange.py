"""Exchanges and the collector's rings together, on a network that is a function call."""

from collections import Counter

import pytest

from collector.sources.agents.probe_rings import Rings
from collector.sources.hosts.probes.exchange import Exchange
from collector.wire.probing import NamedPeer

ONE, TWO, STRANGER = "192.0.2.1", "192.0.2.2", "192.0.2.99"
WIRE_NS, HELD_NS = 60_000, 5_000_000


class Rail:
    """Each host offers its port every 10 s, at a moment of its own."""

    def __init__(self, hosts=8):
        self.rings, self.now, self.packets = Rings(), 0, Counter()
        self.hosts = {f"192.0.2.{number}": Exchange() for number in range(1, hosts + 1)}
        self.dropping, self.queues_ns = set(), Counter()

    def run(self, seconds):
        for _ in range(seconds):
            self.now += 1
            for address, exchange in self.hosts.items():
                if (self.now + int(address.split(".")[-1])) % 10 == 0:
                    exchange.follow(self.offer(address), self.now)
                for peer in exchange.addresses:
                    self._probe(address, peer)
        return self

    def offer(self, address):
        return self.rings.exchange(address, "", address, {"eth0": address}, self.now, self.now)["eth0"]

    def losers(self):
        return {address: exchange.lost for address, exchange in self.hosts.items() if exchange.lost}

    def _probe(self, address, peer):
        if not (probe := self.hosts[address].probe(peer, self.now, 0)):
            return
        self.packets[peer] += 1
        way_ns = WIRE_NS + self.queues_ns[address] + self.queues_ns[peer]
        reaches = peer in self.hosts and not self.dropping & {address, peer}
        if reaches and (answer := self.hosts[peer].receive(address, probe, way_ns, self.now, way_ns + HELD_NS)):
            self.hosts[address].receive(peer, answer, 2 * way_ns + HELD_NS, self.now, 0)


def pair():
    one, two = Exchange(), Exchange()
    one.follow([NamedPeer(TWO, 2, 0)], 0)
    two.follow([NamedPeer(ONE, 1, 0)], 0)
    return one, two


def test_a_healthy_rail_loses_nothing_and_the_peers_own_time_is_no_part_of_a_round_trip():
    rail = Rail().run(100)
    assert rail.losers() == {}
    assert all(250 < each.sent <= 400 and each.round_trip_us(90) == 120 for each in rail.hosts.values())


def test_a_port_that_drops_loses_as_many_as_its_four_peers_together():
    rail = Rail().run(50)
    rail.dropping = {ONE}
    rail.run(60).dropping = set()
    assert rail.run(30).losers() == {ONE: 240} | dict.fromkeys(rail.hosts[ONE].addresses, 60)


def test_a_queue_shows_at_its_own_port_alone():
    rail = Rail().run(50)
    rail.queues_ns[ONE] = 500_000
    rail.run(10)
    assert [each.round_trip_us(51) for each in rail.hosts.values()] == [1120] + [120] * 7


@pytest.mark.parametrize("away_s", [0, 3, 15, 100])
@pytest.mark.parametrize("stream_closes", [True, False])
def test_a_peer_that_goes_away_or_restarts_is_not_loss(away_s, stream_closes):
    rail = Rail().run(53)
    del rail.hosts[ONE]
    if stream_closes:
        rail.rings.leave(ONE)
    rail.run(away_s).rings.leave(ONE)
    rail.hosts[ONE] = Exchange()
    assert rail.run(60).losers() == {}
    assert rail.hosts[ONE].sent > 100


def test_loss_is_still_counted_after_the_collector_restarts():
    rail = Rail().run(50)
    rail.dropping, rail.rings = {ONE}, Rings()
    assert rail.run(100).hosts[ONE].lost > 200


def test_an_address_that_never_answers_is_soon_left_alone_however_often_it_is_declared():
    rail = Rail(hosts=2).run(20)
    for _ in range(29):
        rail.rings.leave(STRANGER)
        rail.offer(STRANGER)
        rail.run(10)
    assert rail.packets[STRANGER] == 2 * 15
    assert (rail.losers(), rail.hosts[ONE].unreachable) == ({}, [STRANGER])


def test_an_address_that_begins_to_answer_is_found_again():
    rail = Rail(hosts=2)
    rail.dropping = {ONE}
    rail.run(100).dropping = set()
    assert rail.hosts[ONE].sent == 0
    assert rail.run(300).hosts[ONE].sent > 30
    assert rail.losers() == {}


def test_only_a_named_peers_probe_is_answered_and_with_no_more_bytes():
    one, two = pair()
    probe = one.probe(TWO, 1, 0)
    answer = two.receive(ONE, probe, 0, 1, 0)
    assert len(answer) == len(probe)
    assert two.receive(STRANGER, probe, 0, 1, 0) is None
    assert one.probe(STRANGER, 1, 0) is None
    for packet in (b"", probe[:-1], probe + b"\0", bytes(len(probe)), answer):
        assert two.receive(ONE, packet, 0, 1, 0) is None


def test_answers_are_bounded_in_rate():
    one, two = pair()
    probe = one.probe(TWO, 1, 0)
    answers = [two.receive(ONE, probe, 0, step / 1000, 0) for step in range(10_000)]
    assert sum(map(bool, answers)) == 30 + 19


def test_a_round_trip_too_short_for_software_to_time_reads_as_the_least():
    one, two = pair()
    one.receive(TWO, two.receive(ONE, one.probe(TWO, 1, 0), 0, 1, 0), 40_000, 1, 0)
    assert one.round_trip_us(0) == 100


def test_an_echo_or_an_answer_to_another_probe_is_no_answer():
    (one, two), (other, _) = pair(), pair()
    one.receive(TWO, one.probe(TWO, 1, 0), 1000, 1, 0)
    one.receive(TWO, two.receive(ONE, other.probe(TWO, 1, 0), 0, 1, 0), 1000, 1, 0)
    assert one.round_trip_us(0) is None
