"""Timelines in a real Prometheus. Each has its own `site` label."""

import json

import numpy as np
import pytest

from collector.cli.main import main
from collector.engine import Engine
from collector.model.errors import InputError
from collector.model.samples import Declaration
from collector.sources.hosts.ports import HostPorts
from collector.sources.hosts.sysfs import find_nics, read_nic
from collector.sources.prometheus.poller import PrometheusPoller
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.recordings.replay import replay
from tests.sources.hosts.machines import add_infiniband, write
from tests.sources.prometheus.servers import (
    T0,
    Backfill,
    alerts,
    import_samples,
    poll,
    ports_of,
    prometheus,
    reports,
    steps,
    victoria_metrics,
)

pytestmark = pytest.mark.needs("prometheus", "promtool", "victoria-metrics")
ODD_SITE = 'a"} or {x=~".*\\ \u00e9\n\U0001f600'
HOUR = range(T0, T0 + 3601, 30)


def add_host(data, site, host, times, errors=lambda time: 0):
    target = {"site": site, "instance": f"{host}:9100"}
    port = target | {"device": "mlx5_0", "port": 1}
    data.add("node_infiniband_symbol_error_total", port, [(time, errors(time)) for time in times])
    data.steady("node_infiniband_physical_state_id", port, 5, times)
    data.steady("node_infiniband_rate_bytes_per_second", port, 5e10, times)
    data.steady("up", target, 1, times)


def rising(time):
    return min(max(time - T0 - 1000, 0), 900)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = Backfill()
    add_host(data, "plain", "gpu01", HOUR, rising)
    add_host(data, "plain", "gpu02", range(T0 + 7, T0 + 3600, 300))
    add_host(data, "jitter", "gpu01", [T0 + 20 + 30 * turn + 0.004 * (-1) ** turn for turn in range(100)])
    add_host(data, ODD_SITE, "odd", HOUR[:3])
    for number in range(3):
        times = range(T0 + 9 * number, T0 + 3600, 30)
        add_host(data, "outage", f"gpu0{number}", [time for time in times if not 1000 < time - T0 < 2200])
    add_host(data, "dead", "gpu01", HOUR[:40], rising)
    data.steady("up", {"site": "dead", "instance": "gpu01:9100"}, 0, HOUR[40:])
    add_host(data, "slower", "gpu01", [*range(T0, T0 + 1500, 15), *range(T0 + 1500, T0 + 3601, 120)])
    add_host(data, "slower", "gpu02", [*range(T0 + 9, T0 + 1500, 15), *range(T0 + 1530, T0 + 3601, 120)])

    add_host(data, "two", "gpu01.example.org", HOUR)
    gpu = {"site": "two", "instance": "10.1.2.3:9400", "Hostname": "gpu01", "gpu": 0}
    data.steady("DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", gpu, 4, range(T0 + 17, T0 + 3600, 30))

    port = {"site": "doubles", "instance": "gpu01:9100", "device": "eth0"}
    data.add("node_ethtool_received_bits_phy", port, [(time, 2**62 + (time - T0) * 425 * 10**9) for time in HOUR])
    data.add("node_ethtool_received_corrected_bits_phy", port, [(time, (time - T0) * 425) for time in HOUR])
    data.add("node_ethtool_received_bytes_phy", port, [(time, 2**60 - 2**20 * (time % 60 > 30)) for time in HOUR])
    data.add("node_ethtool_received_crc_errors_phy", port, [(time, 2**63 + 2048 * time) for time in HOUR])
    data.steady("node_network_speed_bytes", port, 5e10, HOUR)

    data.steady(
        "fabricwatch_interfaces_interface_state_counters_in_octets",
        {"source": "a", "interface_name": "b"},
        1,
        [T0 - 9000],
    )
    data.steady("node_load1", {"instance": "gpu01:9100"}, 1, [T0 - 9000])
    data.store(folder := tmp_path_factory.mktemp("history"))
    return folder


@pytest.fixture(scope="module")
def url(folder):
    # A limit that an hour of one host's three metrics passes
    with prometheus(folder, "--query.max-samples=100") as url:
        yield url


@pytest.fixture(scope="module", params=["prometheus", "victoria-metrics"])
def any_url(request, folder, url):
    if request.param == "prometheus":
        yield url
        return
    with victoria_metrics(folder, {}) as other:
        import_samples(other, folder)
        yield other


def site(name):
    return {"labels": {"site": name}}


def times_of(found, device):
    return [report.time for report in found if report.declaration.device == device]


def test_each_sample_is_read_once_though_the_server_refuses_large_queries(url):
    found = reports(url, **site("plain"))
    assert times_of(found, "gpu01") == list(HOUR)
    assert [ports_of(each)["mlx5_0"]["symbol_errors"] for each in found if each.declaration.device == "gpu01"] == [
        rising(time) for time in HOUR
    ]


def test_each_device_declares_the_interval_of_its_own_samples(url):
    found = reports(url, **site("plain"))
    assert {(each.declaration.device, each.declaration.interval_s) for each in found} == {("gpu01", 30), ("gpu02", 300)}


def test_scrapes_that_jitter_across_the_edge_of_a_step_are_all_kept(url):
    assert len(reports(url, **site("jitter"))) == 100


def test_a_step_thins_the_samples_and_still_finds_the_fault(url):
    assert 28 <= len(times_of(reports(url, step_s=120, **site("plain")), "gpu01")) <= 31
    assert [(each.kind, each.device) for each in alerts(url, step_s=120, **site("plain"))] == [("bad_link", "gpu01")]


@pytest.mark.parametrize("step_s", [100, 300])
def test_a_step_keeps_rates_right_whoever_thins(any_url, step_s):
    found = reports(any_url, step_s=step_s, **site("doubles"))[3:]
    bits = [ports_of(each)["eth0"]["fec_corrected_bits"] for each in found]
    assert {each.declaration.interval_s for each in found} == {step_s}
    assert set(np.diff(bits) / np.diff([each.time for each in found])) == {425}
    assert all(each.time % 300 == 0 for each in found) == (step_s == 300)


def test_a_time_when_prometheus_was_down_is_no_outage_of_the_fabric(any_url, caplog):
    assert alerts(any_url, **site("outage")) == []
    assert "so nothing is known of that time" in caplog.text


def test_a_longer_scrape_interval_is_no_silence(url):
    assert alerts(url, **site("slower")) == []


def test_an_exporter_that_is_down_is_silent_and_its_fault_does_not_resolve(any_url):
    found = {(each.kind, each.device, each.state) for each in alerts(any_url, **site("dead"))}
    assert found == {("bad_link", "gpu01", "firing"), ("device_silent", "gpu01", "firing")}


def test_two_exporters_of_one_host_make_one_report_an_interval(url):
    found = reports(url, **site("two"))
    assert len({each.declaration.device for each in found}) == 1
    assert 119 <= len(found) <= 121
    assert all(ports_of(each)["mlx5_0"] and ports_of(each)["gpu0/nvlink"] for each in found[1:-1])


def test_a_hosts_agent_and_its_exporter_are_one_port_with_one_alert(url, tmp_path):
    adapter, host = add_infiniband(tmp_path), HostPorts(Declaration("gpu01.example.org", (), (), interval_s=30))
    (nic,) = find_nics(tmp_path)

    def with_the_agent():
        for step in steps(url, until=T0 + 1300, **site("dead")):
            write(adapter, {"counters/symbol_error": rising(step.now)})
            yield step._replace(reports=[*step.reports, host.report([(0, read_nic(nic))], step.now)])

    engine = Engine()
    assert [(each.kind, each.port) for each in replay(with_the_agent(), engine)] == [("bad_link", "mlx5_0")]
    (reporter,) = engine.ports.devices.reporters.values()
    assert (reporter.declaration.source, len(reporter.declaration.ports)) == ("merged", 1)


def test_rounding_in_large_doubles_is_neither_a_reset_nor_errors(url):
    engine = Engine()
    assert replay(steps(url, **site("doubles")), engine) == []
    assert engine.ports.tally["reset"] == engine.ports.tally["impossible_rise"] == 0
    values = ports_of(reports(url, **site("doubles"))[-1])["eth0"]
    assert values["fec_received_bits"] == pytest.approx(2**62 + 3600 * 425e9, rel=1e-15)
    assert "crc_errors" not in values


def test_a_label_value_stays_text(any_url):
    assert {each.declaration.device for each in reports(any_url, **site(ODD_SITE))} == {"odd"}


def test_without_a_known_exporter_it_says_what_it_looked_for(url):
    with pytest.raises(InputError, match=r"no known exporter .* Looked for .*dcgm \(DCGM_FI_DEV.*node_infiniband_\*"):
        reports(url, since=T0 + 10**6, until=T0 + 10**6 + 600)
    with pytest.raises(InputError, match="none of a physical port with site='elsewhere'"):
        reports(url, **site("elsewhere"))


def test_our_own_metrics_are_not_read_back(url):
    with pytest.raises(InputError, match=r"no known exporter|none of a physical port"):
        reports(url, since=T0 - 9300, until=T0 - 8700)


def test_a_live_start_looks_back_and_later_polls_give_only_what_is_new(url):
    poller = PrometheusPoller(PrometheusSettings(url=url, interval_s=45, **site("plain")), "prometheus_2")
    first = poll(poller, T0 + 1210)
    assert times_of(first, "gpu01") == list(range(T0 + 630, T0 + 1210, 30))
    assert {(each.declaration.source, each.declaration.interval_s) for each in first} == {
        ("prometheus_2", 45),
        ("prometheus_2", 300),
    }
    later = [each for now in (1210, 1255, 1300, 2000) for each in poll(poller, T0 + now)]
    assert times_of(later, "gpu01") == list(range(T0 + 1230, T0 + 2000, 30))


def test_the_command_takes_its_settings_from_the_config_and_its_flags(url, tmp_path, capsys):
    (tmp_path / "config.yaml").write_text(f"prometheus: {{url: '{url}/', fabric: east, labels: {{site: dead}}}}")
    span = ["--since", str(T0), "--until", "2025-06-15T16:06:40Z", "--step", "60"]
    flags = ["--config", str(tmp_path / "config.yaml"), "--label", "site=plain", "--json"]
    assert main(["analyze", "--prometheus", url, *span, *flags]) == 0
    (alert,) = json.loads(capsys.readouterr().out)["alerts"]
    assert (alert["kind"], alert["device"], alert["port"], alert["fabric"]) == ("bad_link", "gpu01", "mlx5_0", "east")
