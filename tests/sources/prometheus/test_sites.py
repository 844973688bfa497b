"""Whole sites, from their exporters' series to the alerts, with no configuration."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from urllib.parse import unquote_plus

import httpx
import pytest

from collector.cli.main import main
from collector.engine import Engine
from collector.sources.prometheus.poller import PrometheusPoller
from collector.sources.prometheus.settings import PrometheusSettings
from collector.topology.load import load_topology
from tests.sources.prometheus.servers import T0, Backfill, poll, prometheus, reports, steps
from tests.sources.prometheus.sites import END, HOSTS, ONSET, Cases, change, raised, rise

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


def subnet_port(target, number, gone=END, **more):
    port = {"guid": "0x0002c90300000001", "port": number, "switch": "leaf1"}
    uplink = {"uplink": f"a{number} mlx5_0", "uplink_guid": f"0x0002c9030000010{number}", "uplink_port": 1}
    target.add("infiniband_switch_uplink_info", 1, gone, uplink_type="CA", **port, **uplink)
    for name, value in more.items():
        target.add(f"infiniband_switch_port_{name}", value, **port)


@CASES.raises(("link_down", "leaf1", "2"))
def a_switchs_port_state(site):
    for number in (1, 2):
        subnet_port(
            site.target("mgmt:9315"), number, END if number == 1 else ONSET, state=change(1, 0, where=number == 2)
        )


@CASES.raises(("link_flapping", "leaf1", "7"))
def flaps_of_a_counter_that_begins_at_one(site):
    target, port = site.target("mgmt:9683"), {"component": "switch", "local_name": "leaf1", "local_port": 7}
    port["local_guid"] = "0x2c90300000001"
    target.add("infiniband_width", 4, **port)
    target.add("infiniband_linkdownedcounter_total", lambda time: min(max(time - 330, 0) // 90, 3) or None, **port)


# RoCE links under two names


@CASES.raises(("link_down", "a2", "irdma0"))
def a_link_dies_whose_netdev_was_never_seen(site):
    site.target("a2:9100").adapter("irdma0", down=True, physical=3)


@CASES.raises(("link_down", "a2", "mlx5_0"))
def a_link_dies_whose_netdev_a_pod_took(site):
    (host := site.target("a2:9100")).adapter("mlx5_0", down=True, physical=3)
    host.netdev("eth1", 120)


@CASES.raises(("link_down", "a2", "mlx5_0"))
def a_link_dies_whose_known_netdev_a_pod_took(site):
    (host := site.target("a2:9100")).adapter("mlx5_0", down=True, physical=3)
    host.netdev("eth1", 120)
    site.target("a2:9879", 9).rdma_port("mlx5_0", down=True, netdev="eth1")


@CASES.raises(("link_down", "a2", "eth1"), ("link_down", "a3", "rocep9s0"))
def one_cable_has_one_alert(site):
    for name, adapter, netdev in (("a2", "ionic_0", "eth1"), ("a3", "rocep9s0", "enp9s0np0")):
        (host := site.target(f"{name}:9100")).adapter(adapter, down=True)
        host.netdev(netdev, down=True)


@CASES.raises()
def operators_shut_links(site):
    site.target("a1:9100").adapter("mlx5_0", down=True, physical=3)
    for name, adapter, netdev in (("a2", "bnxt_re0", "eth1"), ("a3", "rocep9s0", "enp9s0")):
        (host := site.target(f"{name}:9100")).adapter(adapter, down=True, physical=3)
        host.netdev(netdev, shut=True)


# Things that are no cable


@CASES.raises(("link_down", "guest", "mlx5_0"))
def virtual_functions_count_only_in_a_guest(site):
    (host := site.target("a1:9100")).adapter("mlx5_0")
    host.adapter("mlx5_8", ONSET, model="MT4126")
    host.adapter("mlx5_bond_0", down=True)
    (host := site.target("a2:9100")).adapter("mlx5_0")
    host.adapter("mlx5_8", down=True)
    site.target("a2:9879", 9).rdma_port("mlx5_8", down=True, is_vf="true")
    site.target("guest:9100").adapter("mlx5_0", down=True, model="MT4126")


@CASES.raises(("link_down", "leaf1", "100GE1/0/1"))
def bundles_by_their_type_on_a_switch_named_by_its_address(site):
    switch = site.target("10.0.0.9", node="runs-the-exporter")
    switch.add("sysName", 1, sysName="leaf1")
    for name, kind in (("100GE1/0/1", "ethernetCsmacd"), ("uplinks", "ieee8023adLag"), ("storage", "l3ipvlan")):
        switch.add("ifType_info", 1, ifName=name, ifType=kind)
        switch.add("ifOperStatus", change(1, 2), ifName=name)


# Identity


@CASES.raises(("link_down", "a1", "mlx5_0"), ("bad_link", "a1", "gpu0/nvlink"))
def hosts_by_address(site):
    cluster = site.target("10.244.0.9:8080")
    cluster.add("kube_node_info", 1, node="a1", internal_ip="10.0.0.1")
    site.target("10.0.0.1:9100").adapter("mlx5_0", down=True)
    site.target("10.244.1.5:9400").add("DCGM_FI_DEV_NVLINK_REPLAY_TOTAL", rise(500), gpu=0, hostname="a1")
    site.target("[fd00::2]:9100").add("node_uname_info", 1, nodename="a2")
    site.target("[fd00::2]:9879").rdma_port("mlx5_0")
    cluster.add("kube_pod_info", 1, node="a3", pod_ip="10.244.3.3", pod="rdma-x", created_by_kind="DaemonSet")
    site.target("10.244.3.3:9879").rdma_port("mlx5_0")
    site.target("10.0.0.4:9100", node="a4").adapter("mlx5_0")
    site.target("a5:metrics").adapter("mlx5_0")


@CASES.raises(("link_down", "10.0.0.2", "mlx5_0"))
def clones_keep_their_addresses(site):
    for number in (1, 2):
        (host := site.target(f"10.0.0.{number}:9100")).add("node_uname_info", 1, nodename="ubuntu")
        host.adapter("mlx5_0", down=number == 2)


@CASES.raises(("link_down", "a1@east", "mlx5_0"))
def namesakes_in_two_clusters_with_replicas(site):
    for offset_s, (cluster, replica) in enumerate(product(("east", "west"), "01")):
        host = site.target("a1:9100", 7 * offset_s, cluster=cluster, prometheus_replica=replica)
        host.adapter("mlx5_0", down=cluster == "east")


@CASES.raises(("link_down", "a1", "mlx5_0"))
def one_address_in_two_halls(site):
    for hall, name in (("north", "a1"), ("south", "b1")):
        (host := site.target("10.0.0.1:9100", hall=hall)).add("node_uname_info", 1, nodename=name)
        host.adapter("mlx5_0", down=hall == "north")


# Other exporters


@CASES.raises(("bad_link", "a2", "nic1/eth1/1"), ("bad_link", "a3", "nvswitch0/nvlink32"))
def pollara_and_nvswitch(site):
    for nic in (0, 1):
        port = {"nic_hostname": "a2", "nic_id": nic, "port_name": "eth1/1"}
        site.target("10.1.1.1:5001").add("amd_nic_port_stats_frames_rx_bad_fcs", rise(50, nic), **port)
    link = {"Hostname": "a3", "nvswitch": "nvswitch0", "nvlink": 32}
    site.target("10.1.1.2:9400").add("DCGM_FI_DEV_NVSWITCH_LINK_CRC_ERROR_TOTAL", rise(50), **link)


@CASES.raises(("bad_link", "a2", "gpu1/nvlink"))
def a_packed_symbol_ber_climbs_and_another_rests(site):
    for gpu, packed in enumerate((0x30B, lambda time: 0xFFF if time < ONSET else 0x109 + (time - ONSET) // 45 * 256)):
        site.target("a2:9400").add("DCGM_FI_DEV_NVLINK_SYMBOL_BER_RAW", packed, gpu=gpu)


@CASES.raises(("bad_link", "leaf1", "et-0/0/1"), ("bad_link", "leaf2", "Ethernet0"))
def junos_and_sonic(site):
    for name in ("et-0/0/1", "ae0"):
        site.target("mgmt:9326").add("junos_interface_receive_errors_crc_packets", rise(50), target="leaf1", name=name)
    for name, kind in (("Ethernet0", "error"), ("Ethernet8", "pause"), ("PortChannel1", "error")):
        site.target("leaf2:9101").add("sonic_interface_receive_errs_total", rise(50), device=name, type=kind)


@CASES.raises(("link_degrading", "a2", "eth1"))
def light_falls_and_unused_lanes_are_dark(site):
    for host, is_faulty in site.hosts():
        host.netdev("eth1")
        for lane, power in enumerate((1.1, change(1.1, 0.04, where=is_faulty), 0, 0.0001)):
            host.add("transceiver_laser_rx_power_milliwatts", power, interface="eth1", laser_index=lane)
        host.add("transceiver_laser_rx_power_low_warning_threshold_milliwatts", 0.15, interface="eth1", laser_index=0)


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
    "case", ["narrow_pcie_link_with_its_address_from_another_exporter", "the_only_adapter_vanishes"]
)
def test_polling_raises_the_same(url, case):
    poller, engine, found = PrometheusPoller(PrometheusSettings(url=url, labels={"case": case}), "p"), Engine(), {}
    for now in range(T0 + 345, T0 + END, 30):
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


def test_each_kind_of_address_becomes_its_hosts_name(url):
    found = {each.declaration.device: each for each in reports(url, until=T0 + 99, labels={"case": "hosts_by_address"})}
    assert found.keys() == {"a1", "a2", "a3", "a4", "a5"}
    assert found["a1"].declaration.aliases == ("10.0.0.1",)


def test_the_command_begins_with_what_it_found_and_has_it_in_its_json(url, capsys):
    flags = ["--since", str(T0), "--until", str(T0 + END), "--label", "case=one_small_mtu", "--json"]
    assert main(["analyze", "--prometheus", url, *flags]) == 0
    out, err = capsys.readouterr()
    assert err.startswith("Found 4 hosts with 4 ports, from node_exporter (4 ports).")
    assert re.search("cannot be seen there: .*bad_link", err) and "--collector.ethtool" in err
    found = json.loads(out)["found"]
    assert found["exporters"] == [{"name": "node_exporter", "devices": 4, "ports": 4}]
    assert "bad_link" in found["unseen"] and "link_down" not in found["unseen"] + found["partly_seen"]


def test_device_label_replaces_only_instance_and_is_missed_aloud(url, caplog):
    case = "junos_and_sonic"
    assert [device for _, device, _ in raised(url, case, device_label="case")] == [case, "leaf1"]
    assert not caplog.text
    assert raised(url, case, device_label="node") == CASES[case][1]
    assert "no series has the label node" in caplog.text


def test_googles_service_is_asked_for_exact_names(url):
    class Google(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if re.search("__name__(=~|!~|!=)", unquote_plus(body.decode() + self.path)):
                error = "=~ is an unsupported matchtype for the __name__ label"
                reply = httpx.Response(400, json={"status": "error", "errorType": "bad_data", "error": error})
            else:
                form = {"Content-Type": "application/x-www-form-urlencoded"}
                reply = behind.request(self.command, self.path.removeprefix(prefix), content=body, headers=form)
            self.send_response(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    case, prefix = "narrow_pcie_link_of_no_known_port", "/v1/projects/p/location/global/prometheus"
    with httpx.Client(base_url=url, trust_env=False) as behind, ThreadingHTTPServer(("127.0.0.1", 0), Google) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            assert raised(f"http://127.0.0.1:{server.server_port}{prefix}", case) == CASES[case][1]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("case", "counts", "flag"),
    [
        ("one_small_mtu", (4, 0, 4), "--collector.ethtool"),
        ("firmware_left_behind", (4, 0, 4), "--collector.pcidevice"),
        ("a_switchs_port_state", (0, 1, 2), "--collector.hca"),
        ("junos_and_sonic", (0, 2, 2), None),
    ],
)
def test_the_survey_counts_what_was_found_and_names_the_flag_that_helps_most(url, case, counts, flag):
    list(past := steps(url, until=T0 + END, labels={"case": case}))
    survey = json.loads(json.dumps(past.survey().to_json()))
    assert (survey["hosts"], survey["switches"], survey["ports"]) == counts
    assert (survey["best_flag"] and survey["best_flag"]["flag"].split()[0]) == flag
