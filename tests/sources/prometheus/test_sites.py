"""Whole sites, from their exporters' series to the alerts, with no configuration."""

import pytest

from collector.engine import Engine
from collector.sources.prometheus.poller import PrometheusPoller
from collector.sources.prometheus.settings import PrometheusSettings
from collector.topology.load import load_topology
from tests.sources.prometheus.servers import T0, Backfill, poll, prometheus, reports
from tests.sources.prometheus.sites import END, HOSTS, ONSET, Cases, change, raised

pytestmark = pytest.mark.needs("prometheus", "promtool")
CASES = Cases()

# Settings


@CASES.raises(("misconfigured", "a2", "eth1"))
def one_small_mtu(site):
    for host, is_faulty in site.hosts():
        host.netdev("eth1", mtu=change(9000, 1500, where=is_faulty))


@CASES.raises(("misconfigured", "a2", "mlx5_0"))
def firmware_left_behind(site):
    for host, is_faulty in site.hosts():
        host.adapter("mlx5_0", firmware="28.39" if is_faulty else "28.43")


def pci_path(host, is_faulty, class_id):
    host.pci_function("17", "0x060400", change(16, 8, where=is_faulty))
    host.pci_function("18", class_id, change(16, 8, where=is_faulty), parent_bus="17")
    host.pci_function("2a", "0x030200", 1)  # a GPU that rests


@CASES.raises(("pcie_degraded", "a2", "mlx5_0"))
def narrow_pcie_link_with_its_address_from_another_exporter(site):
    for (host, is_faulty), (rdma, _) in zip(site.hosts(), site.hosts(9879, 11), strict=True):
        pci_path(host, is_faulty, "0x020000")
        rdma.rdma_port("mlx5_0", pci_addr="0000:18:00.0", netdev="eth1")


@CASES.raises(("pcie_degraded", "a2", "0000:18:00.0"))
def narrow_pcie_link_of_no_known_port(site):
    for host, is_faulty in site.hosts():
        pci_path(host, is_faulty, "0x020700")
        host.adapter("mlx5_0")


# Absence


@CASES.raises(("adapter_missing", "a2", "mlx5_0"))
def the_only_adapter_vanishes(site):
    for host, is_faulty in site.hosts():
        host.adapter("mlx5_0", ONSET if is_faulty else END)
        host.add("node_scrape_collector_success", 1, collector="infiniband")


@CASES.raises(("adapter_missing", "a2", "mlx5_1"))
def an_adapter_leaves_rdma_exporter(site):
    for host, is_faulty in site.hosts(9879):
        host.rdma_port("mlx5_0")
        host.rdma_port("mlx5_1", ONSET if is_faulty else END)


@CASES.raises(("adapter_missing", "a2", None))
def an_adapter_was_gone_from_the_start(site):
    for host, is_faulty in site.hosts():
        for number in range(4 - is_faulty):
            host.adapter(f"mlx5_{number}")


@CASES.raises()
def an_adapter_is_renamed(site):
    host = site.target("a1:9100")
    host.adapter("mlx5_0")
    host.adapter("mlx5_1", ONSET)
    host.add("node_infiniband_physical_state_id", change(None, 5), device="ibp24s0", port=1)


@CASES.raises(("device_silent", "a2", None), ("link_down", "a2", "eth1"))
def a_collector_fails_and_the_rest_is_still_watched(site):
    for host, is_faulty in site.hosts():
        host.adapter("mlx5_0", 300 if is_faulty else END)
        host.netdev("eth1", down=is_faulty)
        host.add("node_scrape_collector_success", change(1, 0, 300, is_faulty), collector="infiniband")
        host.add("node_scrape_collector_success", 1, collector="netclass")
    site.target("login:9100").netdev("eth1")
    site.target("login:9100").add("node_scrape_collector_success", 0, collector="infiniband")


@CASES.raises(("device_silent", "a2", None))
def node_exporter_stops_and_dcgm_goes_on(site):
    for (host, is_faulty), (dcgm, _) in zip(site.hosts(), site.hosts(9400, 7), strict=True):
        host.adapter("mlx5_0", ONSET if is_faulty else END)
        dcgm.add("DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", 0, gpu=0)


@CASES.raises()
def a_pod_takes_a_netdev(site):
    for host, is_faulty in site.hosts():
        for number in range(3):
            host.netdev(f"eth{number}", ONSET if is_faulty and number else END)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    CASES.write(data := Backfill())
    data.store(folder := tmp_path_factory.mktemp("sites"))
    with prometheus(folder) as url:
        yield url


@pytest.mark.parametrize("case", CASES)
def test_a_site_raises_its_alerts_and_no_others(url, case):
    assert raised(url, case) == CASES[case][1]


@pytest.mark.parametrize(
    "case", ["narrow_pcie_link_with_its_address_from_another_exporter", "the_only_adapter_vanishes", "one_small_mtu"]
)
def test_polling_raises_the_same(url, case):
    poller, engine, found = PrometheusPoller(PrometheusSettings(url=url, labels={"case": case}), "p"), Engine(), {}
    for now in range(T0 + 105, T0 + END, 30):
        found |= {each.id: each for each in engine.step(poll(poller, now), now)}
    assert [(each.kind, each.device, each.port) for each in found.values()] == CASES[case][1]


def test_a_plan_does_not_make_a_stopped_exporter_a_missing_adapter(url, tmp_path):
    rows = [f"{host},mlx5_0,leaf1,{number}" for number, host in enumerate(HOSTS, 1)]
    (plan := tmp_path / "links.csv").write_text("\n".join(["device,port,peer_device,peer_port", *rows]))
    case = "node_exporter_stops_and_dcgm_goes_on"
    assert raised(url, case, load_topology([plan])) == CASES[case][1]


def test_facts_stay_one_object_until_a_setting_changes(url):
    found = reports(url, until=T0 + END, labels={"case": "one_small_mtu"})
    facts = {id(each.facts): each.facts for each in found if each.declaration.device == "a2"}
    assert [each.settings["eth1", "mtu"] for each in facts.values()] == ["9000", "1500"]
