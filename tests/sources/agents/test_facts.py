"""Settings and log events on the wire, as an agent that someone else wrote may send them."""

import pytest

from collector.wire import telemetry_pb2 as pb
from tests.daemon.processes import metric, plain_device, plain_report
from tests.harness import Collector
from tests.wire.streams import RawStream

LEAF = plain_device("leaf01")


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as collector:
        yield collector


def event(time, **fields):
    return pb.LogEvent(**{"id": "1", "time_ns": round(time * 1e9), "kind": "new", "port": "swp1", **fields})


def stream(collector, *all_facts, ahead_s=0, device=LEAF):
    with RawStream(collector.grpc_address, lambda: collector.clock() + ahead_s) as raw:
        raw.declare(device)
        for facts in all_facts:
            raw.send(facts=facts)
        raw.report(plain_report(device, collector.clock() + ahead_s), 1)
        status = raw.finish()
    collector.feed()
    return status


def facts_in(collector):
    return collector.in_engine(lambda: list(collector.service.fabric_side.stage.fabric.facts.values()))


def test_events_come_onto_our_clock_as_plain_text_and_what_is_unknown_is_left_out(collector):
    now, given = collector.clock(), [("swp1", "mtu", "09000"), ("swp9", "mtu", "1"), ("swp1", "later", "x")]
    settings = [pb.Setting(port=port, name=name, value=value) for port, name, value in given]
    events = [event(now + 3600 - 5, text="\x1b[2J\n" + "x" * 5000)]
    assert stream(collector, pb.Facts(settings=settings, reads_log=True, events=events), ahead_s=3600)[0] == "OK"
    (facts,) = facts_in(collector)
    assert facts.settings == {("swp1", "mtu"): "9000"}
    assert (facts.events[0].time, facts.events[0].text) == (pytest.approx(now - 5, abs=0.1), "?[2J?" + "x" * 251)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"settings": [pb.Setting(port="swp1", name="mtu", value="jumbo")]}, "not a whole number"),
        ({"settings": [pb.Setting(port="swp1", name="netdev", value="a\nb")]}, "printable"),
        ({"events": [event(1.8e9)] * 65}, "64 log events"),
        ({"events": [event(1.8e9, id="")]}, "needs an id"),
        ({"events": [event(1.8)]}, "not Unix nanoseconds"),
    ],
)
def test_bad_facts_are_refused_with_their_cause(collector, fields, cause):
    code, detail = stream(collector, pb.Facts(reads_log=True, **fields))
    assert code == "INVALID_ARGUMENT" and cause in detail


def test_a_flood_of_facts_ends_only_its_own_stream(collector):
    large = pb.Facts(settings=[pb.Setting(name="later")] * 30_000)
    assert stream(collector, *[large] * 9)[0] == "RESOURCE_EXHAUSTED"
    assert stream(collector, device=plain_device("leaf02"))[0] == "OK"
    assert metric(collector.http, "port_samples_total") == 1 and facts_in(collector) == []
