"""Public captures of real tools and trees, with the answers counted from them."""

import re

import pytest

from collector.answers.inspect.verdicts import Judgement
from collector.engine.analysis.fault import Grade
from tests.inspecting import judge, read_path
from tests.sources.hosts.machines import verdict_of
from tests.support import SHARED

pytestmark = pytest.mark.shared
DATA = SHARED / "data"
_FEC_LANES = {"fec_corrected_codewords": 256, "fec_uncorrectable_codewords": 145}


def ports(name):
    return {f"{each.device} {each.port}": each for each in read_path(DATA / name)}


@pytest.mark.parametrize(
    ("name", "verdict", "expected"),
    [
        ("ethtool/S-mlx5-ethq.txt", "ok", {"rx_bytes": 2202570777997, "fec_corrected_bits": 0}),
        ("ethtool/S-bnxt_en-ethq.txt", "ok", {"rx_packets": 662257056500, "pfc_rx_frames_p3": 0}),
        ("ethtool/S-mlx5-one-bad-lane-excerpt.txt", "suspect", {"fec_corrected_bits": 17750739, "crc_errors": 386}),
        ("ethtool/S-mlx5-pfc-excerpt.txt", "ok", {"pfc_rx_frames_p3": 696, "pfc_rx_pause_us_p3": 608}),
        ("ethtool/fec-lanes.txt", "suspect", _FEC_LANES),
        ("ethtool/fec-lanes.json", "suspect", _FEC_LANES),
        ("ethtool/m-sfp-25g-no-light.txt", "bad", {"tx_power_dbm": -0.87, "rx_power_dbm": -40, "module_temp_c": 34.99}),
        ("ethtool/m-sfp-ddm.txt", "ok", {"tx_power_dbm": 5.58, "rx_power_dbm": -23.57, "module_temp_c": 38}),
        ("ethtool/m-sfp-no-ddm.txt", "unknown", {"rx_power_dbm": None}),
        (
            "mlxlink/connectx7-400g-dr4-fec-histogram.json",
            "ok",
            {"fec": 544, "pre_fec_ber": 5e-10, "fec_corrected_bits": 65772270, "rx_power_dbm": 2.651}
            | {"fec_bin_0": 22858119037881, "fec_bin_2": 7970, "fec_bin_8": 3, "fec_bin_10": 0},
        ),
        ("mlxlink/bluefield3-100g-dac-port0.txt", "ok", {"fec": 528, "pre_fec_ber": 0, "rx_power_dbm": None}),
        ("mlxlink/bluefield3-100g-dac-port1.txt", "ok", {"speed_gbps": 100, "symbol_errors": 0}),
        ("perfquery/0x7cfe9003003b4b96.txt", "ok", {"tx_bytes": 4 * 37108676853855}),
        ("perfquery/0x7cfe9003003b4bde.txt", "ok", {"tx_bytes": 4 * 9049592493976}),
        ("perfquery/rcv-error-details-0x7cfe9003009ce5b0-1.txt", "ok", {"crc_errors": None}),
    ],
)
def test_outputs_of_one_port(name, verdict, expected):
    (reading,) = ports(name).values()
    assert ({key: reading.values.get(key) for key in expected}, verdict_of(reading)[0]) == (expected, verdict)


def test_the_bad_lane_is_named():
    (reading,) = ports("ethtool/S-mlx5-one-bad-lane-excerpt.txt").values()
    assert "lane 3" in verdict_of(reading)[1]


def test_outputs_of_several_ports():
    switch = ports("perfquery/0x7cfe9003009ce5b0.txt")
    assert [each.values["xmit_wait_ticks"] for each in switch.values()] == [22730501, 36510964]
    assert len(ports("nvlink/status-a100.txt")) == 96
    assert list(ports("nvlink/errors-h100-excerpt.txt")) == ["gpu0 nvlink0", "gpu0 nvlink1", "gpu0 nvlink17"]


def test_an_h100_hosts_tree():
    host = ports("sysfs/gpud-h100")
    assert sorted(each.values["speed_gbps"] for each in host.values()) == [200] + [400] * 8
    assert host["mlx5_0 1"].values["rx_bytes"] == 4 * 230539874932483
    assert [name for name, each in host.items() if "link_downs" in each.saturated] == ["mlx5_1 1"]


def test_received_bytes_equal_node_exporters():
    host, metrics = ports("sysfs/node-exporter"), (DATA / "metrics/node-exporter-infiniband.prom").read_text()
    theirs = re.findall(r'infiniband_port_data_received_bytes_total\{device="(\w+)",port="(\d)"\} (\S+)', metrics)
    assert [host[f"{device} {port}"].values["rx_bytes"] for device, port, _ in theirs] == [18527668, 0]
    assert [float(count) for _, _, count in theirs] == [18527668, 0]
    assert host["mlx4_0 1"].saturated == {"xmit_wait_ticks"}
    assert verdict_of(host["i40iw0 1"])[0] == "unknown"


def test_a_fabrics_542_ports_give_a_short_list_with_the_symbol_errors_first():
    ranked = sorted(judge(read_path(DATA / "infiniband/ibdiagnet2.db_csv.gz")), key=Judgement.gravity, reverse=True)
    listed = [each.reading.values for each in ranked if each.verdict is not Grade.OK]
    assert len(ranked) == 542 and len(listed) <= 25
    assert all(values["symbol_errors"] for values in listed[:14])
    assert 102 in [values["link_downs"] for values in listed]
