"""Each bad agent is told what is wrong, and the others carry on."""

import math

import pytest

from collector.sources.agents.admission import MESSAGE_BURST
from collector.wire.codec import encode_report
from tests.daemon.processes import Agents, DaemonProcess, metric, plain_device, plain_report
from tests.support import eventually
from tests.wire.streams import RawStream

HONEST, OTHER = plain_device("leaf01", ports=2), plain_device("leaf02", ports=2)


def sample(daemon, agents, devices, times=1, ber=1e-9):
    for _ in range(times):
        daemon.set_clock(daemon.clock() + 10)
        agents.submit([plain_report(each, daemon.clock(), ber) for each in devices])
        daemon.wait_for(agents)


def claims_a_taken_device(stream, now):
    stream.declare(HONEST, "rival")
    stream.report(plain_report(HONEST, now + 5), 1)


def sends_a_matrix_of_another_size(stream, now):
    stream.declare(OTHER)
    stream.report(plain_report(plain_device("leaf02", ports=3), now), 1)


def sends_nan(stream, now):
    stream.declare(OTHER)
    stream.report(plain_report(OTHER, now, ber=math.nan), 1)


def sends_milliseconds(stream, now):
    stream.declare(OTHER)
    report = encode_report(plain_report(OTHER, now), 1)
    report.sample_time_ns = round(now * 1000)
    stream.send(report=report)


def does_not_declare(stream, now):
    stream.report(plain_report(OTHER, now), 1)


def changes_its_name(stream, _):
    stream.declare(OTHER)
    stream.declare(plain_device("leaf03"))


def floods(stream, now):
    stream.declare(OTHER)
    for _ in range(int(MESSAGE_BURST) + 1):
        stream.report(plain_report(OTHER, now), 1)


def declares_without_end(stream, _):
    for ports in range(1, 200):
        stream.declare(plain_device("leaf02", ports))


@pytest.mark.parametrize(
    ("misbehave", "status", "cause", "reason"),
    [
        (claims_a_taken_device, "ALREADY_EXISTS", "another agent is streaming leaf01", "conflict"),
        (sends_a_matrix_of_another_size, "INVALID_ARGUMENT", "9 values; 2 ports x 3 columns need 6", "malformed"),
        (sends_nan, "INVALID_ARGUMENT", "pre_fec_ber of port swp1 is NaN", "malformed"),
        (sends_milliseconds, "INVALID_ARGUMENT", "not Unix nanoseconds", "malformed"),
        (does_not_declare, "INVALID_ARGUMENT", "must begin with a declaration", "malformed"),
        (changes_its_name, "INVALID_ARGUMENT", "this stream is for leaf02", "malformed"),
        (floods, "RESOURCE_EXHAUSTED", "rate limit of 10 reports a second", "rate"),
        (declares_without_end, "RESOURCE_EXHAUSTED", "a declaration every 2 s", "rate"),
    ],
)
def test_a_bad_agent_is_told_why_and_harms_nobody(tmp_path, misbehave, status, cause, reason):
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        sample(daemon, agents, [HONEST], 3)
        with RawStream(daemon.grpc_address, daemon.clock) as stream:
            misbehave(stream, daemon.clock())
            code, message = stream.finish()
        assert code == status and cause in message

        sample(daemon, agents, [HONEST], 3, ber=2e-4)
        assert [(each["kind"], each["device"]) for each in daemon.alerts()] == [("bad_link", "leaf01")]
        assert agents.clients["leaf01"].last_error is None and not daemon.problems()
        assert metric(daemon.http, "streams_refused_total", reason=reason) == 1


def pass_by(daemon, device, reports):
    with RawStream(daemon.grpc_address, daemon.clock) as stream:
        stream.declare(device)
        for sequence in range(1, reports + 1):
            stream.report(plain_report(device, daemon.clock() - reports + sequence), sequence)
        return stream.finish()


@pytest.mark.parametrize("limits", [{"devices": 10}, {"ports": 40}])
@pytest.mark.parametrize("reports", [1, 5])
def test_names_that_churn_lock_nobody_out(tmp_path, limits, reports):
    with DaemonProcess(tmp_path, {"limits": limits}) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        sample(daemon, agents, [HONEST], 3)
        for number in range(60):
            assert pass_by(daemon, plain_device(f"pod-{number}", ports=4), reports)[0] == "OK"
        sample(daemon, agents, [HONEST, OTHER])
        daemon.control("checkpoint")
        daemon.control("sweep")
        assert [client.last_error for client in agents.clients.values()] == [None, None]
        eventually(lambda: metric(daemon.http, "ports") <= 40)


def test_names_that_churn_raise_no_alert_and_leave_nothing_behind(tmp_path):
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        for tick in range(20):
            for name in (f"pod-{tick}", f"leaf01.pod-{tick}") if tick < 14 else ():
                pass_by(daemon, plain_device(name), reports=tick % 3)
            sample(daemon, agents, [HONEST])
            daemon.control("checkpoint")
            daemon.control("sweep")
        assert not daemon.alerts()
        assert list(daemon.control("examine")) == ["leaf01"]
        assert metric(daemon.http, "ports") == 2
        assert daemon.terminate() == 0
        assert list(daemon.start().control("examine")) == ["leaf01"]
