"""Each shipped mapping, over series as its exporter writes them, in a real Prometheus."""

import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from collector.engine import Engine
from collector.model.errors import InputError
from collector.model.samples import Column
from collector.sources.prometheus.exporters import load_families
from collector.sources.recordings.replay import replay
from tests.sources.prometheus.servers import T0, Backfill, ports_of, prometheus, reports, steps
from tests.support import ROOT, SHARED

TIMES = range(T0, T0 + 300, 30)
LEAF, SPINE, TWIN, ADAPTER = (f"0x0002c9030000000{number}" for number in range(1, 5))
GUILBAULTS = f'component="ca",local_name="gpu01 mlx5_2",local_guid="0x2c90300000004",local_port="1",remote_guid="{LEAF}",remote_port="7",remote_name="MF0;leaf1:MQM9700/U1"'  # noqa: E501
UFM = f'Node_GUID="{LEAF}",Port_Number="7",node_description="MF0;leaf1:MQM9700/U1",link_partner_node_guid="{ADAPTER}",link_partner_port_num="1",link_partner_description="gpu01 mlx5_2",Cable_SN="MT1",Module_Temperature="58C",logical_state="ACT"'  # noqa: E501
GNMIC = 'source="leaf1:6030",interface_name="Ethernet1/1"'
PAGES = {
    "node": """
        node_infiniband_physical_state_id{device="mlx4_0",port="1"} 5
        node_infiniband_state_id{device="mlx4_0",port="1"} 2
        node_infiniband_symbol_error_total{device="mlx4_0",port="1"} 65535
        node_infiniband_port_data_received_bytes_total{device="mlx4_0",port="1"} 4000
        node_infiniband_port_data_transmitted_bytes_total{device="mlx4_0",port="1"} 17179869180
        node_infiniband_physical_state_id{device="mlx4_0",port="2"} 2
        node_ethtool_received_prio3_pause_duration{device="ens1f0np0"} 608
        node_ethtool_received_err_lane_2_phy{device="ens1f0np0"} 9
        node_network_flags{device="ens1f0np0"} 4098
        node_network_speed_bytes{device="ens1f0np0"} 5e10
        node_network_up{device="lo"} 0
        node_network_up{device="veth3a"} 1
        node_network_up{device="br-12"} 1
        node_network_up{device="bond0"} 1
        node_network_up{device="ibp24s0"} 1
        node_network_up{device="eth0.100"} 1
        node_network_up{device="ens1f0v3"} 1
    """,
    "rdma": """
        rdma_port_info{device="mlx5_0",port="1",netdev="eth2",link_layer="Ethernet",state="ACTIVE",link_speed="400 Gb/sec"} 1
        rdma_port_rcv_data_total{device="mlx5_0",port="1"} 1000
        rdma_roce_pfc_pause_duration_total{device="mlx5_0",port="1",netdev="eth2",direction="tx",priority="3"} 70
        node_network_flags{device="eth2"} 4099
    """,  # noqa: E501
    "treydock": f"""
        infiniband_switch_info{{guid="{LEAF}",switch="leaf1"}} 1
        infiniband_switch_info{{guid="{SPINE}",switch="ib-switch"}} 1
        infiniband_switch_info{{guid="{TWIN}",switch="ib-switch"}} 1
        infiniband_switch_port_receive_data_bytes_total{{guid="{LEAF}",port="1"}} 4000
        infiniband_switch_port_link_downed_total{{guid="{SPINE}",port="9"}} 3
        infiniband_switch_uplink_info{{guid="{LEAF}",port="1",switch="leaf1",uplink="ib-switch",uplink_guid="{SPINE}",uplink_port="9",uplink_type="SW"}} 1
        infiniband_switch_uplink_info{{guid="{LEAF}",port="7",switch="leaf1",uplink="gpu01 mlx5_2",uplink_guid="{ADAPTER}",uplink_port="1",uplink_type="CA"}} 1
        infiniband_hca_port_symbol_error_total{{guid="{ADAPTER}",port="1"}} 2
    """,  # noqa: E501
    "guilbaults": f"""
        infiniband_portrcvdata_total{{{GUILBAULTS}}} 1000
        infiniband_width{{{GUILBAULTS}}} 4
    """,
    "ufm": f"""
        Link_Down{{{UFM}}} 2
        Raw_Errors_Lane_3{{{UFM}}} 77
        hist2{{{UFM}}} 5
        PortRcvDataExtended{{{UFM}}} 4000
        PortRcvErrorsExtended{{{UFM}}} 18446744073709551576
        hist2{{job="another program"}} 5
    """,
    "dcgm": """
        DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL{gpu="0",Hostname="dgx1"} 4
        DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL{gpu="0",Hostname="dgx1"} 9223372036854775794
        DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL{gpu="1",nvlink="2",Hostname="dgx1"} 1
        DCGM_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL{gpu="1",nvlink="2",Hostname="dgx1"} 2
    """,
    "snmp": """
        ifOperStatus{ifName="Et1",ifDescr="Ethernet1",ifAlias="to gpu01"} 2
        ifHighSpeed{ifName="Et1"} 400000
        ifHCInOctets{ifName="Et1"} 9000
        ifOperStatus{ifName="Po1"} 1
    """,
    "gnmic": f"""
        gnmic_sub1_openconfig_interfaces_interfaces_interface_state_counters_in_octets{{{GNMIC}}} 9000
        qos_interfaces_interface_output_queues_queue_state_ecn_marked_pkts{{source="leaf1:6030",interface_interface_id="Ethernet1/1",queue_name="3"}} 5
        qos_interfaces_interface_output_queues_queue_state_ecn_marked_pkts{{source="leaf1:6030",interface_interface_id="Ethernet1/1",queue_name="4"}} 6
        lldp_interfaces_interface_neighbors_neighbor_state_system_name{{{GNMIC},system_name="gpu01"}} 1
        lldp_interfaces_interface_neighbors_neighbor_state_port_id{{{GNMIC},port_id="eth2"}} 1
    """,  # noqa: E501
    "units": f"""
        infiniband_switch_port_rate_bytes_per_second{{guid="{LEAF}",port="1",switch="xdr"}} 1.25e11
        infiniband_switch_port_rate_bytes_per_second{{guid="{LEAF}",port="2",switch="xdr"}} 5e10
        DCGM_FI_DEV_NVLINK_SYMBOL_BER_RAW{{gpu="0",Hostname="dgx1"}} 1292
        DCGM_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER{{gpu="0",Hostname="dgx1"}} 4095
        interfaces_interface_ethernet_state_port_speed{{{GNMIC},port_speed="openconfig-if-ethernet:SPEED_400GB"}} 1
        Total_Raw_BER{{Node_GUID="{SPINE}",Port_Number="1",node_description="ufm"}} 1e-8
        Time_since_last_clear_Min{{Node_GUID="{SPINE}",Port_Number="1",node_description="ufm"}} 2
        Link_Down{{Node_GUID="{SPINE}",Port_Number="1",link_width_active="4x",link_speed_active="NDR"}} 0
        Link_Down{{Node_GUID="{SPINE}",Port_Number="9"}} 0
        sonic_interface_optic_receive_power_dbm{{instance="sonic:9101",device="Ethernet0",unit="1"}} -2
        node_amazonefa_retrans_pkts{{device="rdmap79s0",port="1"}} 5
        node_ethtool_info{{device="eth0",firmware_version="28.43.2026 (MT_838)",bus_info="0000:18:00.0"}} 1
    """,
    "cumulus": """
        nvswitch_interface_oper_state{interface="swp1"} 2
        nvswitch_interface_oper_aggregate_speed{interface="swp1"} 4e11
        nvswitch_interface_sp_rx_pause_duration{interface="swp1",sp="3"} 12
    """,
    "own": """
        myswitch_port_rx_words_total{switch="leaf9",name="p1"} 10
        myswitch_port_pause_rx_seconds_total{switch="leaf9",name="p1",priority="3"} 0.25
        myswitch_port_info{switch="leaf9",name="p1",state="Up",peer="gpu01",peer_port="eth0"} 1
        myswitch_port_rx_words_total{switch="leaf9",name="mgmt0"} 10
    """,
}
CAPTURES = ("node-exporter-infiniband", "infiniband-exporter", "dcgm-netdata")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    data = Backfill()
    captures = {name: path.read_text() for name in CAPTURES if (path := SHARED / f"data/metrics/{name}.prom").exists()}
    for site, page in (PAGES | captures).items():
        # Given a counter's TYPE, the parser would add _total to its name.
        for family in text_string_to_metric_families(re.sub("# TYPE .*", "", page)):
            for sample in family.samples:
                data.steady(sample.name, {"site": site, "instance": "gpu01:9100"} | sample.labels, sample.value, TIMES)
    port = {"site": "gnmic", "source": "leaf1:6030", "interface_name": "Ethernet1/1"}
    # gNMIc keeps the series of an old state for a minute.
    data.steady("interfaces_interface_state_oper_status", port | {"oper_status": "UP"}, 1, [*TIMES[:5], *TIMES[7:]])
    data.steady("interfaces_interface_state_oper_status", port | {"oper_status": "DOWN"}, 1, TIMES[3:9])
    data.store(folder := tmp_path_factory.mktemp("exporters"))
    with prometheus(folder) as url:
        yield url


def last_reports(url, site, **settings):
    return {each.declaration.device: each for each in reports(url, until=T0 + 300, labels={"site": site}, **settings)}


def described(report):
    return {port.name: port for port in report.declaration.ports}


@pytest.mark.needs("prometheus", "promtool")
class TestShippedMappings:
    def test_node_exporter_gives_physical_ports_under_the_agents_names(self, url):
        (report,) = last_reports(url, "node").values()
        assert report.declaration.device == "gpu01"
        assert ports_of(report) == {
            "ens1f0np0": {"admin_up": 0, "speed_gbps": 400, "pfc_rx_pause_us_p3": 608, "fec_corrected_bits_lane2": 9},
            "mlx4_0": {"admin_up": 1, "oper_up": 1, "subnet_active": 0, "rx_bytes": 4000, "symbol_errors": 65535},
            "mlx4_0/2": {"admin_up": 1, "oper_up": 0},
        }
        assert Column("symbol_errors", 16, saturates=True) in report.declaration.columns

    def test_a_netdev_can_be_named_as_an_adapters_port(self, url):
        report = last_reports(url, "node", port_names={"ens1f0np0": "mlx4_0"}, device_label="site")["node"]
        assert ports_of(report).keys() == {"mlx4_0", "mlx4_0/2"}
        assert ports_of(report)["mlx4_0"]["pfc_rx_pause_us_p3"] == 608

    def test_rdma_exporter_counts_words_and_ties_a_netdev_to_its_port(self, url):
        report = last_reports(url, "rdma")["gpu01"]
        state = {"admin_up": 1, "oper_up": 1, "speed_gbps": 400, "infiniband": 0}
        assert ports_of(report) == {"mlx5_0": state | {"rx_bytes": 4000, "pfc_tx_pause_us_p3": 70}}
        assert described(report)["mlx5_0"].aliases == ("eth2",)

    def test_treydocks_exporter_gives_names_guids_and_cables(self, url):
        found = last_reports(url, "treydock")
        assert found.keys() == {"leaf1", SPINE, "gpu01"}
        assert ports_of(found["leaf1"])["1"]["rx_bytes"] == 4000
        assert {name: port.neighbor for name, port in described(found["leaf1"]).items()} == {
            "1": (SPINE, "9"),
            "7": ("gpu01", "mlx5_2"),
        }
        assert found["leaf1"].declaration.aliases == (LEAF,)
        assert described(found["gpu01"])["mlx5_2"].aliases == (f"{ADAPTER}/1",)

        engine = Engine()
        replay(steps(url, until=T0 + 300, labels={"site": "treydock"}), engine)
        assert len(engine.diagnoser.stage.fabric.cables()) == 2

    def test_guilbaults_exporter_counts_words_and_leaves_zeros_out(self, url):
        zeros = dict.fromkeys(("symbol_errors", "crc_errors", "link_downs", "tx_discards", "xmit_wait_ticks"), 0)
        report = last_reports(url, "guilbaults")["gpu01"]
        assert ports_of(report) == {"mlx5_2": {"rx_bytes": 4000, "lanes": 4, "infiniband": 1} | zeros}
        assert (described(report)["mlx5_2"].neighbor, report.declaration.aliases) == (("leaf1", "7"), (ADAPTER,))

    def test_ufm_has_words_and_temperatures_in_labels(self, url):
        (report,) = last_reports(url, "ufm").values()
        counters = {"link_downs": 2, "fec_corrected_bits_lane3": 77, "fec_bin_2": 5, "rx_bytes": 4000}
        assert ports_of(report) == {"7": counters | {"oper_up": 1, "module_temp_c": 58}}
        assert (described(report)["7"].neighbor, described(report)["7"].module_serial) == (("gpu01", "mlx5_2"), "MT1")

    def test_dcgm_blanks_are_no_reading(self, url):
        report = last_reports(url, "dcgm")["dgx1"]
        assert ports_of(report) == {"gpu0/nvlink": {"nvlink_replays": 4}, "gpu1/nvlink2": {"crc_errors": 3}}
        assert {port.domain for port in report.declaration.ports} == {"scale_up"}

    def test_snmp_counters_wrap_where_the_exporter_wraps_them(self, url):
        report = last_reports(url, "snmp")["gpu01"]
        assert ports_of(report) == {"Et1": {"oper_up": 0, "speed_gbps": 400, "rx_bytes": 9000}}
        assert Column("rx_bytes", 53) in report.declaration.columns
        assert described(report)["Et1"].description == "to gpu01"

    def test_gnmic_is_known_under_any_prefix(self, url):
        report = last_reports(url, "gnmic")["leaf1"]
        assert ports_of(report) == {"Ethernet1/1": {"oper_up": 1, "rx_bytes": 9000, "ecn_marked_packets": 11}}
        assert described(report)["Ethernet1/1"].neighbor == ("gpu01", "eth2")

    def test_of_two_states_at_once_the_newer_counts(self, url):
        found = reports(url, until=T0 + 300, labels={"site": "gnmic"})
        assert [ports_of(each)["Ethernet1/1"]["oper_up"] for each in found] == [1, 1, 1, 0, 0, 0, 0, 1, 1, 1]

    def test_cumulus_says_2_for_down(self, url):
        report = last_reports(url, "cumulus")["gpu01"]
        assert ports_of(report) == {"swp1": {"oper_up": 0, "speed_gbps": 400, "pfc_rx_pause_us_p3": 12}}

    def test_units_and_spellings_become_ours(self, url):
        found = last_reports(url, "units")
        ports = {(device, port): each for device, report in found.items() for port, each in ports_of(report).items()}
        assert (ports["xdr", "1"], ports["xdr", "2"]) == ({"speed_gbps": 800}, {"speed_gbps": 400})
        assert ports["dgx1", "gpu0/nvlink"] == {"symbol_ber": pytest.approx(5e-12, abs=0), "effective_ber": 0}
        assert ports["leaf1", "Ethernet1/1"] == {"speed_gbps": 400}
        assert ports["ufm", "1"] == {"pre_fec_ber": 1e-8, "ber_window_s": 120, "speed_gbps": 400, "link_downs": 0}
        assert ports["sonic", "Ethernet0"] == {"rx_power_dbm_lane0": -2}
        assert ports["gpu01", "rdmap79s0"] == {"retransmissions": 5}
        stated = {name: text for (_, name), text in found["gpu01"].facts.settings.items()}
        assert stated == {"firmware": "28.43.2026", "board": "MT_838", "pci_address": "0000:18:00.0"}

    def test_the_manuals_mapping_works(self, url, tmp_path):
        (example,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/prometheus.md").read_text(), re.DOTALL)
        (path := tmp_path / "myswitch.yaml").write_text(example)
        report = last_reports(url, "own", mappings=[path])["leaf9"]
        assert ports_of(report) == {"p1": {"oper_up": 1, "rx_bytes": 40, "pfc_rx_pause_us_p3": 250_000}}
        assert described(report)["p1"].neighbor == ("gpu01", "eth0")

    @pytest.mark.shared
    def test_public_captures_give_their_counted_answers(self, url):
        adapters = ports_of(last_reports(url, "node-exporter-infiniband")["gpu01"])
        assert (adapters["mlx4_0"]["rx_bytes"], len(adapters)) == (4 * 4631917, 3)
        switch = last_reports(url, "infiniband-exporter")["ib-i1l1s01"]
        assert ports_of(switch)["1"]["tx_bytes"] == 145192107443712
        assert [port.neighbor for port in switch.declaration.ports if port.neighbor] == [
            ("ib-i1l2s01", "1"),
            ("o0001", "HCA-1"),
            ("o0002", "HCA-1"),
        ]
        assert ports_of(last_reports(url, "dcgm-netdata")["gpu01"]) == {"gpu0/nvlink1": {"nvlink_replays": 4}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2\ngroups: []", "version"),
        ("groups: [{port: a, map: {x: crc_erors}}]", "crc_erors is not a counter name"),
        ("groups: [{prot: a, map: {x: crc_errors}}]", "did you mean port"),
        ("groups: [{map: {x: crc_errors}}]", "either `port` or `node`"),
        ("groups: [{port: a, map: {'x|y': crc_errors}}]", "not a metric's name"),
        ("groups: [{port: a, skip: {a: '('}, map: {x: crc_errors}}]", "regular expression"),
        ("groups: [{port: a, map: {x: module_serial}}]", "needs a `label`"),
        ("groups: [{port: a, map: {x: peer}}]", "needs `peer`"),
    ],
)
def test_a_wrong_mapping_names_its_file_and_its_fault(tmp_path, text, message):
    (path := tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=f"own.yaml.*{message}"):
        load_families([path])


def test_a_users_file_comes_first_and_replaces_its_namesake(tmp_path):
    (path := tmp_path / "dcgm.yaml").write_text("groups: [{port: a, map: {x: crc_errors}}]")
    families = load_families([path])
    assert [each for each in families if each.exporter == "dcgm"] == families[:1]
