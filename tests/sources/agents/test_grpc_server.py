"""The protocol, as an agent that someone else wrote meets it."""

import re
import sys
import time

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from collector.sources.common.clock_offset import ClockOffset
from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import MAX_MESSAGE_BYTES
from tests.daemon.processes import metric, plain_device, plain_report
from tests.harness import Collector
from tests.support import ROOT, eventually
from tests.wire import telemetry_pb2_grpc
from tests.wire.streams import RawStream

LEAF, SERVICE = plain_device("leaf01"), "fabricwatch.v1.TelemetryService"


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as collector:
        yield collector


def send_all(collector, reports, clock=None, agent_id="first"):
    with RawStream(collector.grpc_address, clock or collector.clock) as stream:
        stream.declare(reports[0].declaration, agent_id)
        for sequence, report in enumerate(reports, 1):
            stream.report(report, sequence)
        status = stream.finish()
    collector.feed()
    return status


def test_the_agent_in_the_manual_works(collector, monkeypatch):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "protocol.md").read_text(), re.DOTALL)
    monkeypatch.setitem(sys.modules, "telemetry_pb2", pb)
    monkeypatch.setitem(sys.modules, "telemetry_pb2_grpc", telemetry_pb2_grpc)
    collector.feed(at=time.time())
    exec(example.replace("127.0.0.1:9471", collector.grpc_address).replace("sleep(10)", "sleep(0.001)"), {})
    collector.feed()
    assert metric(collector.http, "port_samples_total") == 6


def test_health_and_reflection_are_served(collector):
    with grpc.insecure_channel(collector.grpc_address) as channel:
        for service in ("", SERVICE):
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert reply.status == health_pb2.HealthCheckResponse.SERVING
        described = ProtoReflectionDescriptorDatabase(channel)
        assert SERVICE in described.get_services()
        assert described.FindFileContainingSymbol(SERVICE).service[0].method[0].name == "Stream"


@pytest.mark.parametrize("skew_s", [3600, -3600])
def test_a_wrong_clock_is_reported_and_alerts_keep_the_collectors_time(collector, skew_s):
    def its_clock():
        return collector.clock() + skew_s

    send_all(collector, [plain_report(LEAF, its_clock() - age, ber=2e-4) for age in (20, 10, 0)], its_clock)
    assert [alert["detected_at"] for alert in collector.alerts()] == ["2026-01-01T00:00:00.000Z"]
    assert metric(collector.http, "device_clock_offset_seconds", device="leaf01") == -skew_s


def test_an_old_sample_is_not_taken_for_a_wrong_clock(collector):
    send_all(collector, [plain_report(LEAF, collector.clock() - age, ber=2e-4) for age in (320, 310, 300)])
    collector.advance(21)
    assert [alert["detected_at"] for alert in collector.alerts()] == ["2025-12-31T23:55:00.000Z"]


def test_a_sample_from_the_future_does_not_mask_later_ones(collector):
    send_all(collector, [plain_report(LEAF, collector.clock() + ahead) for ahead in (-10, 86_400, 0)])
    assert metric(collector.http, "reports_dropped_total", reason="from_the_future") == 1
    assert metric(collector.http, "port_samples_total") == 2


@pytest.mark.parametrize("unit", [1, 1e3, 1e6])
def test_a_send_time_in_another_unit_is_named(collector, unit):
    code, message = send_all(collector, [plain_report(LEAF, collector.clock())], lambda: collector.clock() * unit / 1e9)
    assert code == "INVALID_ARGUMENT" and "send_time_ns" in message and "check the unit" in message


def test_the_offset_follows_a_clock_that_is_set_and_ignores_delays():
    offset = ClockOffset()
    assert [offset.note(time, time + delay) for time, delay in ((0, 0.1), (10, 30), (50, 0.1))] == [0, 0, 0]
    assert {offset.note(time, time + 50, trusted=False) for time in range(60, 900, 10)} == {0}
    assert offset.note(1000 + 500, 1000) == -500
    assert offset.note(1010, 1010) == 0


def test_an_agent_that_restarts_under_the_same_id_is_still_heard(collector):
    for first_age in (50, 20):
        send_all(collector, [plain_report(LEAF, collector.clock() - first_age + step) for step in (0, 10, 20)])
    assert metric(collector.http, "port_samples_total") == 6


def test_a_half_open_stream_keeps_another_agent_out_for_three_intervals_only(collector):
    with RawStream(collector.grpc_address, collector.clock) as old:
        old.declare(LEAF)
        for sequence in (1, 2, 3):
            old.report(plain_report(LEAF, collector.clock() - 3 + sequence), sequence)
        eventually(lambda: collector.service.port_side.admission.registrations["leaf01"].sequence == 3)
        assert send_all(collector, [plain_report(LEAF, collector.clock())], agent_id="new")[0] == "ALREADY_EXISTS"
        collector.advance(31)
        assert send_all(collector, [plain_report(LEAF, collector.clock())], agent_id="new")[0] == "OK"
        old.report(plain_report(LEAF, collector.clock()), 4)
        assert old.finish()[0] == "ABORTED"


def test_an_oversized_message_is_refused(collector):
    with RawStream(collector.grpc_address, collector.clock) as stream:
        stream.declare(LEAF)
        stream.send(report=pb.Report(absent=bytes(MAX_MESSAGE_BYTES)))
        code, message = stream.finish()
    assert code == "RESOURCE_EXHAUSTED" and str(MAX_MESSAGE_BYTES) in message


@pytest.mark.parametrize("limit", ["devices", "ports"])
def test_a_limit_is_named_and_an_established_device_keeps_its_seat_while_away(tmp_path, limit):
    with Collector(tmp_path, {"limits": {limit: 1}}) as collector:
        for _ in range(2):
            send_all(collector, [plain_report(LEAF, collector.clock() - age) for age in (20, 10, 0)])
            collector.run(collector.service.port_side.forget_evicted())
            collector.advance(600)
        code, message = send_all(collector, [plain_report(plain_device("leaf02"), collector.clock())])
        assert code == "RESOURCE_EXHAUSTED" and f"limits.{limit}" in message


def test_a_planned_device_is_missed_after_a_single_report(tmp_path):
    (plan := tmp_path / "plan.csv").write_text("device,port,peer_device,peer_port\nleaf01,swp1,spine01,swp1\n")
    with Collector(tmp_path, {"topology": [plan]}) as collector:
        for name in ("leaf01", "stranger"):
            send_all(collector, [plain_report(plain_device(name), collector.clock())])
        for _ in range(8):
            collector.advance(5)
            collector.run(collector.service.port_side.forget_evicted())
        assert [(alert["kind"], alert["device"]) for alert in collector.alerts()] == [("device_silent", "leaf01")]
