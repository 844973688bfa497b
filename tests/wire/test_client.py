"""The agent's client against a real collector."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from collector.model.samples import Port, Report
from collector.wire.client import backoff_delays
from tests.daemon.processes import Agents, DaemonProcess, plain_device, plain_report
from tests.harness import Clock, Collector
from tests.support import eventually, free_port

pytestmark = pytest.mark.slow

LEAF = plain_device("leaf01")


@pytest.fixture(autouse=True)
def _eager(monkeypatch):
    monkeypatch.setattr("collector.wire.client.backoff_delays", lambda: itertools.repeat(0.05))


def sample(agents, clock, times=1, device=LEAF, **values):
    for _ in range(times):
        clock.now += 10
        agents.submit([plain_report(device, clock.now, **values)])


def examined(collector, sequence):
    eventually(lambda: collector.service.port_side.admission.registrations["leaf01"].sequence == sequence)
    collector.feed()
    return collector.service.port_side.stage.tally["port_samples"]


def test_backoff_doubles_with_jitter_up_to_ten_seconds():
    delays = list(itertools.islice(backoff_delays(), 20))
    assert all(most / 2 <= delay <= most for delay, most in zip(delays, [0.5, 1, 2, 4, 8] + [10] * 15, strict=True))
    assert len(set(delays)) == 20


def test_only_what_is_on_disk_is_acknowledged_and_the_rest_is_sent_again(tmp_path):
    clock, address = Clock(), f"127.0.0.1:{free_port()}"
    with Agents([address], clock) as agents:
        with Collector(tmp_path, {"grpc": {"listen": address}}, clock=clock) as collector:
            sample(agents, clock, 25)
            assert examined(collector, 25) == 25 and agents.clients["leaf01"].acknowledged == 0
            collector.run(collector.service.port_side.checkpoint(everything=True))
            sample(agents, clock, 2)
            eventually(lambda: agents.clients["leaf01"].acknowledged == 25)
        sample(agents, clock, 3)
        with Collector(tmp_path, {"grpc": {"listen": address}}, clock=clock) as collector:
            assert examined(collector, 30) == 5 + 1 + 18  # the last that was acknowledged, and three minutes before it


def test_a_reconnect_to_the_same_collector_counts_nothing_twice(tmp_path):
    with Collector(tmp_path) as collector, Agents([collector.grpc_address], collector.clock) as agents:
        sample(agents, collector.clock, 5)
        examined(collector, 5)
        agents.disconnect()
        sample(agents, collector.clock, 2)
        agents.connect()
        assert examined(collector, 7) == 7 and not collector.service.port_side.stage.tally["out_of_order"]


def test_a_full_backlog_drops_its_oldest_and_both_ends_count_them(tmp_path):
    with Collector(tmp_path) as collector, Agents([collector.grpc_address], collector.clock, backlog_s=100) as agents:
        sample(agents, collector.clock, 3)
        examined(collector, 3)
        agents.disconnect()
        collector.run(collector.service.port_side.checkpoint(everything=True))
        sample(agents, collector.clock, 25)
        agents.connect()
        assert examined(collector, 28) == 3 + 10
        assert collector.service.port_side.grpc.dropped["by_agent"] == 15
        assert agents.clients["leaf01"].dropped == 18  # it was never told of the first three


def test_an_agent_moves_down_its_list_of_collectors(tmp_path):
    with Collector(tmp_path / "spare") as spare:
        first = f"127.0.0.1:{free_port()}"
        with Agents([f"127.0.0.1:{free_port()}", first, spare.grpc_address], spare.clock) as agents:
            with Collector(tmp_path / "first", {"grpc": {"listen": first}}, clock=spare.clock) as collector:
                sample(agents, spare.clock, 3)
                assert examined(collector, 3) == 3 and not spare.service.port_side.admission.registrations
            assert examined(spare, 3) == 3


def test_a_refused_report_does_not_hold_up_those_after_it(tmp_path):
    with Collector(tmp_path) as collector, Agents([collector.grpc_address], collector.clock) as agents:
        sample(agents, collector.clock, ber=math.nan)
        eventually(lambda: "is NaN" in agents.clients["leaf01"].last_error)
        sample(agents, collector.clock)
        assert examined(collector, 2) == 1


@pytest.mark.parametrize("part", ["report", "declaration"])
def test_an_oversized_message_is_named_at_both_ends_and_costs_no_other_report(tmp_path, caplog, part):
    with Collector(tmp_path) as collector, Agents([collector.grpc_address], collector.clock) as agents:
        reports = [plain_report(LEAF, collector.clock() - age) for age in (40, 30, 20, 10, 0)]
        for index in (1, 2):
            if part == "report":
                reports[index] = Report(LEAF, reports[index].time, np.full((1, 600_000), 2**63, np.uint64))
            else:
                reports[index] = plain_report(replace(LEAF, ports=(Port("p" * (5 << 20)),)), reports[index].time)
        agents.submit(reports)
        error = eventually(lambda: agents.clients["leaf01"].last_error)
        assert error.startswith("RESOURCE_EXHAUSTED") and "over the limit of 4 MiB" in error
        assert examined(collector, 5) == 3 and agents.clients["leaf01"].dropped == 2
        assert collector.service.port_side.grpc.refusals == {"limit": 1}
    assert [each for each in caplog.messages if each.startswith("refused leaf01") and "4 MiB" in each]


@pytest.mark.parametrize("is_cut_short", [False, True], ids=["given time to finish", "cut short"])
def test_the_cause_of_a_refusal_reaches_an_agent_that_is_busy_sending(tmp_path, monkeypatch, is_cut_short):
    if is_cut_short:
        monkeypatch.setattr("collector.sources.agents.grpc_server._LAST_WRITES_S", 0)
    with Collector(tmp_path, {"limits": {"ports": 8}}) as collector:
        for _ in range(10):
            with Agents([collector.grpc_address], collector.clock) as agents:
                agents.submit([plain_report(plain_device("leaf01", 64), collector.clock() - n) for n in range(80)])
                assert "limits.ports" in eventually(lambda: agents.clients["leaf01"].last_error)


def test_a_changed_declaration_is_sent_in_its_place_in_the_backlog(tmp_path):
    with Collector(tmp_path) as collector, Agents([collector.grpc_address], collector.clock) as agents:
        now = collector.clock()
        agents.submit([plain_report(plain_device("leaf01", ports), now + ports) for ports in (1, 2, 3)])
        assert examined(collector, 3) == 1 + 2 + 3


def test_an_agent_stops_when_told_to_just_as_its_collector_dies(tmp_path):
    devices = [plain_device(f"leaf{number}") for number in range(60)]
    with DaemonProcess(tmp_path) as daemon, Agents([daemon.grpc_address], daemon.clock) as agents:
        for turn in range(10):  # a race, so several tries
            agents.submit([plain_report(each, daemon.clock() + turn) for each in devices])
            agents.connect()
            daemon.wait_for(agents)
            daemon.kill()
            assert agents.disconnect() == 0
            daemon.start()
