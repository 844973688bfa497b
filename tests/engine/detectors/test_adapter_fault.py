from dataclasses import replace

import pytest

from collector.engine import Engine
from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent
from tests.facts import FATAL, blind, warm_with_facts, with_facts
from tests.harness import Clock, Collector
from tests.rig import Rig, warm

pytestmark = pytest.mark.slow

PORT = "gpu1 mlx5_0"


def hung():
    rig = warm_with_facts()
    rig.load(PORT, 0)
    rig.facts.log(PORT, rig.now + 3)
    return rig.run(10)


def test_a_fatal_line_raises_an_alert_at_once_while_the_port_still_reads_as_up():
    rig = hung()
    alert = rig.only
    assert (rig.seen, alert.cause, alert.started_at) == ([f"adapter_fault {PORT}"], "firmware", rig.now - 7)
    assert FATAL in alert.summary and alert.evidence["address"] == "0000:4f:00.0"
    alert = rig.run(3600).only
    assert (alert.severity, alert.resolved_at, alert.drain["advice"]) == ("critical", None, "drain_host")


def test_the_link_that_then_drops_is_the_same_alert():
    rig = hung()
    rig.run(30).both(PORT, oper_up=0)
    assert rig.run(1200).seen == [f"adapter_fault {PORT}"]
    assert rig.only.resolved_at is None


def test_a_link_that_stays_down_after_the_adapter_has_started_gets_its_own_alert():
    rig = hung()
    rig.both(PORT, oper_up=0)
    rig.run(100).facts.log(PORT, rig.now, "adapter_started")
    assert [each.kind for each in rig.run(300).alerts.values() if not each.resolved_at] == ["link_down"]


@pytest.mark.parametrize(("address", "alerts"), [("0000:4f:00.1", 1), ("0000:50:00.0", 2)])
def test_a_card_is_one_alert(address, alerts):
    rig = hung()
    rig.facts.log("gpu1 mlx5_1", rig.now, address=address)
    assert len(rig.run(60).seen) == alerts


def test_it_stands_for_the_pcie_errors_of_its_own_adapter_and_no_other():
    rig = hung()
    for place, address in ((PORT, "0000:4f:00.0"), ("gpu1 mlx5_1", "0000:5f:00.0")):
        rig.facts.set(place, pci_address=address)
        rig.facts.log(place, rig.now, "pcie_uncorrectable", address=address)
    assert rig.run(40).seen == [f"adapter_fault {PORT}", "pcie_degraded gpu1 mlx5_1"]


def test_it_ends_when_the_adapter_has_started_again():
    rig = hung()
    rig.run(100).facts.log(PORT, rig.now, "adapter_started")
    assert rig.run(150).only.resolved_at


def test_it_ends_when_the_port_carries_traffic_and_the_line_is_old():
    rig = hung()
    rig.heal()
    assert rig.run(400).only.resolved_at is None
    assert rig.run(230).only.resolved_at
    rig.load(PORT, 0)
    assert rig.run(600).only.resolved_at


def test_a_line_that_is_no_longer_stated_ends_nothing_but_a_reboot_does():
    rig = hung()
    rig.facts.by_device["gpu1"] = replace(rig.facts.by_device["gpu1"], events=())
    assert rig.run(1200).only.resolved_at is None
    before = rig.reports
    rig.reports = lambda: [replace(each, declaration=replace(each.declaration, boot_id="2")) for each in before()]
    assert rig.run(120).only.resolved_at


def test_a_fault_that_was_over_by_the_next_sample_is_still_told():
    rig = warm_with_facts()
    rig.facts.log(PORT, rig.now + 1)
    rig.facts.log(PORT, rig.now + 8, "adapter_started")
    assert rig.run(200).seen == [f"adapter_fault {PORT}"]
    assert rig.only.resolved_at


@pytest.mark.parametrize(
    ("kind", "load", "alerts"), [("firmware_fatal", 0, 1), ("firmware_fatal", 1e-6, 0), ("adapter_hot", 0, 0)]
)
def test_an_old_line_is_news_only_if_the_adapter_is_still_dead(kind, load, alerts):
    rig = warm_with_facts()
    rig.load(PORT, load)
    rig.run(20).facts.log(PORT, rig.now - 3600, kind)
    assert len(rig.run(100).seen) == alerts


def test_an_old_line_is_not_news_once_the_adapter_has_started_again():
    rig = warm_with_facts()
    rig.load(PORT, 0)
    rig.facts.log(PORT, rig.now - 3600)
    rig.run(30).facts.log(PORT, rig.now, "adapter_started")
    assert rig.run(100).seen == []


def test_a_fault_of_an_adapter_with_no_port_is_its_hosts_until_the_driver_starts_it():
    rig = warm_with_facts()
    for kind, state in (("probe_failed", "firing"), ("adapter_started", "resolved")):
        event = LogEvent(kind, rig.now, kind, "probe failed", "", "0000:40:00.0")
        rig.facts.by_device["gpu1"] = DeviceFacts({}, (*rig.facts.by_device["gpu1"].events, event))
        alert = rig.run(700).only
        assert (alert.device, alert.port, alert.cause, alert.state) == ("gpu1", None, "driver", state)
    assert "at 0000:40:00.0" in alert.summary


def test_a_restarted_collector_carries_on_the_same_alert():
    rig = hung().run(1200)
    checkpoints = rig.engine.ports.devices.checkpoints(list(rig.engine.ports.devices.reporters))
    rig.engine = Engine(rig.detectors, rig.topology)
    for checkpoint in checkpoints:
        rig.engine.restore(checkpoint)
    rig.engine.diagnoser.restore([rig.only], {}, None, rig.now)
    assert (rig.run(600).only.resolved_at, rig.only.stale) == (None, False)


def test_a_host_whose_log_is_not_read_is_blind():
    assert list(blind(warm(), "adapter_fault").values()) == [["gpu0", "gpu1", "gpu2", "gpu3"]]
    rig = warm_with_facts()
    rig.facts.by_device["gpu1"] = replace(rig.facts.by_device["gpu1"], events=None)
    assert list(blind(rig.run(10), "adapter_fault").values()) == [["gpu1"]]


def test_job_report_and_check_blame_a_failed_adapter_and_no_harmless_line_or_change(tmp_path):
    rig = with_facts(Rig(neighbors=True))

    def answers_after(samples):
        for _ in range(samples):
            collector.feed(rig.reports(), rig.now)
        job = collector.http.get("/api/v1/impact", params={"nodes": "gpu[0-3]", "since": "5m"}).json()
        report = collector.http.get("/api/v1/report", params={"since": "5m"}).json()
        check = collector.http.get("/api/v1/check", params={"node": "gpu1"}).json()
        return job["network_at_fault"], report["verdict"], check["status"]

    with Collector(tmp_path, clock=Clock(rig.now)) as collector:
        assert answers_after(33) == ("no", "pass", "healthy")
        rig.facts.set(PORT, mtu=9100)
        rig.facts.log(PORT, rig.now, "adapter_started")
        assert answers_after(2) == ("no", "pass", "healthy")
        rig.facts.log(PORT, rig.now)
        rig.load(PORT, 0)
        assert answers_after(3) == ("yes", "fail", "unhealthy")
