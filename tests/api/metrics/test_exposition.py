import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.api.metrics.scraping import by_port, families, prometheus, samples
from tests.harness import Collector
from tests.support import ROOT, eventually, free_port

pytestmark = pytest.mark.slow

GOLDEN = Path(__file__).with_name("families.txt")
ADDED_IN_A_CLUSTER = {
    "shard": {
        "fabricwatch_shard_backlog_bytes",
        "fabricwatch_shard_dropped_updates_total",
        "fabricwatch_shard_published_bytes_total",
    },
    "diagnoser": {
        "fabricwatch_updates_lag_seconds",
        "fabricwatch_updates_read_bytes_total",
        "fabricwatch_updates_refused_total",
        "fabricwatch_updates_undeclared_total",
    },
}
HOSTILE = ["<img src=x onerror=alert(1)>", "=1+1", 'a"} 1\nfabricwatch_forged{b="', "back\\slash\\", "100%s é"]
COLUMNS = tuple(map(Column, ("oper_up", "crc_errors", "symbol_errors", "xmit_wait_ticks")))
FIRMWARE = DeviceFacts({("1", "firmware"): "28.43.2026"})


def report(collector, declaration, errors=0, **fields):
    values = [{"oper_up": 1, "crc_errors": errors, "symbol_errors": 0, "xmit_wait_ticks": 0}] * len(declaration.ports)
    now = collector.clock.now + 10
    offset = fields.get("clock_offset", 0)
    collector.feed([replace(Report.from_values(declaration, now - offset, values), **fields)], now)


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """A collector that has something to say in every family."""
    target = {"name": "leaf99", "address": f"127.0.0.1:{free_port()}", "plaintext": True}
    config = {"gnmi": {"targets": [target]}, "ufm": f"http://127.0.0.1:{free_port()}", "drain": {"always_allowed": 0}}
    with Collector(tmp_path_factory.mktemp("data"), config) as collector:
        simulation = collector.simulate(workload="moe")
        simulation.inject("dirty_connector", "leaf01", "swp9")
        simulation.inject("stuck_nic", "gpu007", "mlx5_2", after_s=100)
        collector.play(simulation, 200)
        for _ in range(2):
            report(collector, Declaration("odd", (Port("1"),), COLUMNS), clock_offset=60.0, facts=FIRMWARE)
        collector.in_engine(
            lambda: collector.service.fabric_side.diagnoser.stage.timeline.shards_heard_at.update(a=collector.clock.now)
        )
        yield collector


def described(collector):
    """By name: type and labels."""
    return {
        family.name + {"counter": "_total"}.get(family.type, ""): (
            family.type,
            sorted({label for sample in family.samples for label in sample.labels} - {"le"}),
        )
        for family in families(collector)
    }


def test_names_types_and_labels_are_those_promised(troubled):
    lines = [" ".join([name, kind, *labels]) for name, (kind, labels) in sorted(described(troubled).items())]
    assert lines == GOLDEN.read_text().splitlines()


def test_every_family_says_what_it_means(troubled):
    assert [family.name for family in families(troubled) if not family.documentation.endswith(".")] == []


@pytest.mark.parametrize("role", ADDED_IN_A_CLUSTER)
def test_a_clusters_daemons_add_the_promised_families(role, tmp_path):
    cluster = {"role": role, "name": "a", "servers": f"nats://127.0.0.1:{free_port()}"}
    with Collector(tmp_path, {"cluster": cluster}) as collector:
        assert set(described(collector)) - set(GOLDEN.read_text().split()) == ADDED_IN_A_CLUSTER[role]


def test_the_manual_names_only_families_that_are_served():
    named = set(re.findall(r"fabricwatch_\w+", (ROOT / "docs/metrics.md").read_text()))
    assert named and named <= set(GOLDEN.read_text().split()).union(*ADDED_IN_A_CLUSTER.values())


@pytest.mark.needs("promtool")
def test_promtool_finds_nothing_to_object_to(troubled):
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=troubled.http.get("/metrics").content, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, b"")


@pytest.mark.needs("prometheus")
def test_prometheus_scrapes_the_daemon_and_finds_the_bad_link(tmp_path):
    with Collector(tmp_path / "data") as collector:
        simulation = collector.simulate()
        simulation.inject("dirty_connector", "leaf01", "swp9")
        collector.play(simulation, 120)
        for name in HOSTILE:
            declaration = Declaration(name, (Port(name, Endpoint(name + "2", name), name, name),), COLUMNS, rack=name)
            collector.feed([Report.from_values(declaration, collector.clock.now, [{"oper_up": 1}])])
        collector.play(simulation, 20)
        config = tmp_path / "prometheus.yml"
        config.write_text(
            "scrape_configs: [{job_name: fabricwatch, scrape_interval: 1s, "
            f"static_configs: [{{targets: ['{collector.url.removeprefix('http://')}']}}]}}]"
        )
        with prometheus(config, tmp_path / "storage") as server:
            [bad] = eventually(lambda: server.query("fabricwatch_port_pre_fec_ber_ratio > 3e-5"))
            [alert] = server.query('fabricwatch_alert_start_timestamp_seconds{kind="bad_link"}')
            ports = [each["metric"] for each in server.query('fabricwatch_port_info{description!=""}')]
            devices = [each["metric"] for each in server.query('fabricwatch_device_info{fabric=""}')]
            assert not server.query("fabricwatch_forged")
    for found in (bad, alert):
        assert (found["metric"]["device"], found["metric"]["port"]) == ("leaf01", "swp9")
    for label in ("device", "port", "peer_port", "module_serial", "description"):
        assert {port[label] for port in ports} == set(HOSTILE)
    assert {(device["device"], device["rack"]) for device in devices} == {(name, name) for name in HOSTILE}


def test_an_edited_description_keeps_the_counters_identity(tmp_path):
    with Collector(tmp_path) as collector:
        for errors, description in ((100, "old"), (101, "old"), (103, "new"), (104, "new")):
            report(collector, Declaration("leaf01", (Port("swp1", description=description),), COLUMNS), errors)
        [counter], [info] = samples(collector, "port_crc_errors_total"), samples(collector, "port_info")
    assert (counter.labels, counter.value) == ({"device": "leaf01", "port": "swp1"}, 4)
    assert info.labels["description"] == "new"


def test_a_retired_devices_series_go(tmp_path):
    with Collector(tmp_path) as collector:
        simulation = collector.simulate()
        simulation.inject("silent_agent", "gpu003", after_s=30)
        collector.play(simulation, 120)

        def named():
            return {each.name for each in samples(collector) if each.labels.get("device") == "gpu003"}

        assert {"fabricwatch_port_info", "fabricwatch_device_up", "fabricwatch_alert_start_timestamp_seconds"} < named()
        collector.http.delete("/api/v1/devices/gpu003").raise_for_status()
        assert not named()
        collector.play(simulation, 30)
        assert not named()
        assert len(samples(collector, "device_up")) == 13


def test_a_silent_device_is_unknown_and_its_old_readings_are_not_served(tmp_path):
    with Collector(tmp_path) as collector:
        simulation = collector.simulate()
        simulation.inject("silent_agent", "gpu003", after_s=30)
        collector.play(simulation, 120)
        silent, healthy = ("gpu003", "mlx5_0"), ("gpu004", "mlx5_0")
        health, ber = by_port(collector, "health"), by_port(collector, "pre_fec_ber_ratio")
        assert (health[silent], health[healthy]) == (-1, 0)
        assert silent not in ber and healthy in ber
        assert [each.labels["device"] for each in samples(collector, "device_up") if not each.value] == ["gpu003"]


def test_an_empty_collector_serves_its_own_figures(tmp_path):
    with Collector(tmp_path) as collector:
        assert [each.value for each in samples(collector, "ports")] == [0]
        assert {each.value for each in samples(collector, "alerts")} == {0}


def test_a_standby_serves_nothing_of_the_diagnosis(tmp_path):
    with Collector(tmp_path) as collector:
        collector.play(collector.simulate(), 30)
        assert samples(collector, "device_up")
        collector.service.fabric_side.ledger.writable = False
        assert not samples(collector, "device_up") and not samples(collector, "alerts")
        assert [each.value for each in samples(collector, "active")] == [0]
        collector.service.fabric_side.ledger.writable = True
