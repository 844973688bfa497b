import pytest

from collector.sources.agents.probe_rings import Rings
from collector.wire import telemetry_pb2 as pb
from collector.wire.probing import decode_plan, encode_offer
from tests.daemon.processes import plain_device
from tests.harness import Collector
from tests.support import eventually
from tests.wire.streams import RawStream

NOT_ONE_HOST = [
    *("224.0.0.1", "255.255.255.255", "0.0.0.0", "127.0.0.1", "169.254.0.1"),
    *("ff02::1", "::", "::1", "fe80::1", "::ffff:192.0.2.1", "2001:db8::1%eth0", "gpu1", ""),
]


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        yield collector


def peers_of(rings, address, fabric="", port="eth0"):
    return {peer.address for peer in rings.exchange(address, fabric, address, {port: address}, 0, 0)[port]}


def ask(stream, **offer):
    stream.send(probe_offer=encode_offer(offer))
    return {port: [peer.address for peer in peers] for port, peers in decode_plan(next(stream.call).probe_plan).items()}


@pytest.mark.parametrize("hosts", [1, 2, 3, 5, 40])
def test_each_port_has_up_to_four_peers_who_have_it_too(hosts):
    rings, addresses = Rings(), [f"192.0.2.{number + 1}" for number in range(hosts)]
    for _ in range(2):
        peers = {address: peers_of(rings, address) for address in addresses}
    assert {len(each) for each in peers.values()} == {min(hosts - 1, 4)}
    assert all(address in peers[peer] for address in addresses for peer in peers[address])


def test_fabrics_rails_and_address_families_are_kept_apart():
    rings = Rings()
    peers_of(rings, "192.0.2.1")
    assert not peers_of(rings, "192.0.2.2", fabric="storage")
    assert not peers_of(rings, "192.0.2.3", port="eth1")
    assert not peers_of(rings, "2001:db8::1")
    assert peers_of(rings, "192.0.2.4") == {"192.0.2.1"}


def test_the_collector_names_a_peer_while_it_offers_its_port_and_its_stream_lasts(collector):
    with RawStream(collector.grpc_address, collector.clock) as one:
        one.declare(plain_device("gpu1"))
        with RawStream(collector.grpc_address, collector.clock) as two:
            two.declare(plain_device("gpu2"))
            assert ask(one, swp1="192.0.2.1") == {}
            assert ask(two, swp1="192.0.2.2") == {"swp1": ["192.0.2.1"]}
            assert ask(two) == ask(one, swp1="192.0.2.1") == {}
            ask(two, swp1="192.0.2.2")
            assert ask(one, swp1="192.0.2.1") == {"swp1": ["192.0.2.2"]}
        eventually(lambda: ask(one, swp1="192.0.2.1") == {})


@pytest.mark.parametrize("address", NOT_ONE_HOST)
def test_an_address_that_is_not_one_other_hosts_is_refused_by_the_collector_and_by_the_agent(collector, address):
    with RawStream(collector.grpc_address, collector.clock) as stream:
        stream.declare(plain_device("gpu3"))
        stream.send(probe_offer=encode_offer({"swp1": address}))
        code, message = stream.finish()
    assert code == "INVALID_ARGUMENT" and "probe address of swp1" in message
    assert decode_plan(pb.ProbePlan(peers=[pb.ProbePeer(port="swp1", address=address)])) == {"swp1": []}


def test_too_many_ports_are_refused_and_too_many_peers_are_left_out(collector):
    addresses = [f"192.0.2.{number}" for number in range(1, 66)]
    with RawStream(collector.grpc_address, collector.clock) as stream:
        stream.declare(plain_device("gpu4"))
        stream.send(probe_offer=encode_offer({address: address for address in addresses}))
        assert stream.finish() == ("INVALID_ARGUMENT", "a device may probe from 64 ports at most, not 65")
    plan = pb.ProbePlan(peers=[pb.ProbePeer(port="swp1", address=address) for address in addresses])
    assert len(decode_plan(plan)["swp1"]) == 4
