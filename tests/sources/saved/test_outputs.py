import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.sources.saved.paths import MAX_FILE_BYTES
from tests.inspecting import read_output
from tests.sources.hosts import outputs
from tests.sources.hosts.machines import add_infiniband, only, verdict_of
from tests.support import fabricwatch

MLX5 = """NIC statistics:
     rx_bytes: 5
     rx0_bytes: 6
     rx_bytes_phy: 9223372036854775813
     rx_crc_errors_phy: 12
     rx_err_lane_0_phy: 10
     rx_err_lane_1_phy: 900000
     rx_prio3_pause_duration: 40
"""
BNXT = """NIC statistics:
     [0]: rx_discards: 99
     rx_stat_discard: 2
     rx_bits: 80
     tx_pfc_ena_frames_pri3: 8
     rx_fec_uncorrectable_blocks: 0
"""
FEC = """FEC parameters for eth2:
Supported/Configured FEC encodings: Auto
Active FEC encoding: RS
Statistics:
  corrected_blocks: 30
    Lane 0: 30
  uncorrectable_blocks: 0
  corrected_bits: 45
    Lane 0: 40
    Lane 1: 5
  fec_symbols_err_0: 1000000000000 [ per_lane: 1, 2 ]
  fec_symbols_err_1_to_3: 30
"""
FEC_JSON = """[ {"ifname": "eth2", "config": ["Auto"], "active": ["RS"], "statistics": {
  "corrected_blocks": {"total": 30, "lanes": [30]}, "uncorrectable_blocks": {"total": 0},
  "corrected_bits": {"total": 45, "lanes": [40, 5]},
  "hist": [{"bin_low": 0, "bin_high": 0, "total": 1000000000000}, {"bin_low": 1, "bin_high": 3, "total": 30}]}} ]
"""
QSFP = """\tIdentifier                                : 0x11 (QSFP28)
\tVendor SN                                 : SN42
\tModule temperature                        : 41.50 degrees C / 106.70 degrees F
\tTransmit avg optical power (Channel 1)    : 1.0000 mW / 0.00 dBm
\tTransmit avg optical power (Channel 2)    : 1.0000 mW / 0.00 dBm
\tRcvr signal avg optical power(Channel 1)  : 0.7943 mW / -1.00 dBm
\tRcvr signal avg optical power(Channel 2)  : 0.2512 mW / -6.00 dBm
\tLaser tx power low alarm   (Chan 1)       : Off
\tLaser output power low alarm threshold    : 0.0000 mW / -inf dBm
\tLaser rx power low alarm threshold        : 0.0501 mW / -13.00 dBm
\tLaser rx power low warning threshold      : 0.1000 mW / -10.00 dBm
"""
CMIS = """\tIdentifier                                : 0x19 (OSFP 8X Pluggable Transceiver)
\tModule temperature                        : 55.00 degrees C / 131.00 degrees F
\tTransmit avg optical power (Channel 1)    : 1.5849 mW / 2.00 dBm
\tTransmit avg optical power (Channel 2)    : 0.0000 mW / -inf dBm
\tRcvr signal avg optical power (Channel 1) : 1.2589 mW / 1.00 dBm
\tRcvr signal avg optical power (Channel 2) : 0.0000 mW / -inf dBm
\tLaser rx power low alarm   (Chan 2)       : On
"""
MLXLINK = """
Operational Info
----------------
State                           : \x1b[32mActive\x1b[0m
Physical state                  : LinkUp
Speed                           : IB-HDR
Width                           : 2x
FEC                             : Standard RS-FEC - RS(544,514)

Physical Counters and BER Info
------------------------------
Time Since Last Clear [Min]     : 120.0
Symbol Errors                   : 0
Effective Physical Errors       : 0
Raw Physical Errors Per Lane    : 700,300
Raw Physical BER                : 2E-8

Histogram of FEC Errors
-----------------------
Header                          : Range      Occurrences
Bin 0                           : [0]        900000000000
Bin 1                           : [1:2]      800
Bin 2                           : [16:31]    0
"""
ETHERNET = MLXLINK.replace("IB-HDR", "100G")
PERFQUERY = """# Port counters: Lid 7 port 3 (CapMask: 0x5A00)
PortSelect:......................3
SymbolErrorCounter:..............65535
LinkDownedCounter:...............1
PortRcvData:.....................4294967295
"""
PERFQUERY_EXTENDED = """# Port extended counters: Lid 7 port 3 (CapMask: 0x5A00 CapMask2: 0x0000002)
PortSelect:......................3
PortRcvData:.....................5000000000
LinkDownedCounter:...............255
"""
NVLINK = """GPU 1: NVIDIA GB200 (UUID: GPU-0)
\t Link 0: 50 GB/s
\t Link 1: <inactive>
\t Link 0: Rx Errors: 0
\t Link 0: Rx remote Errors: 5
\t Link 0: Total link recovery events: 4
\t Link 0: Effective BER: 15e-255
\t Link 0: FEC Errors - 1: 17
\t Link 0: Data Tx: 3 KiB
"""
SAMPLES = [MLX5, BNXT, FEC, FEC_JSON, QSFP, CMIS, MLXLINK, PERFQUERY, PERFQUERY_EXTENDED, NVLINK]
SAMPLES += outputs.SAMPLES


def test_the_wires_counters_win_and_the_bad_lane_is_named_without_calling_a_total_a_fault():
    reading = only(MLX5)
    assert (reading.values["rx_bytes"], reading.values["pfc_rx_pause_us_p3"]) == (2**63 + 5, 40)
    verdict, reasons = verdict_of(reading)
    assert verdict == "suspect" and "lane 1 has" in reasons and "cannot prove a present fault" in reasons


def test_queue_counters_and_traffic_bits_are_not_taken_for_the_ports():
    assert only(BNXT).values == {"rx_discards": 2, "pfc_tx_frames_p3": 8, "fec_uncorrectable_codewords": 0}


@pytest.mark.parametrize("text", [FEC, FEC_JSON])
def test_fec_statistics_with_lanes_and_ranged_bins(text):
    reading = only(text)
    assert (reading.port, verdict_of(reading)[0]) == ("eth2", "ok")
    assert reading.values == {
        **{"fec_corrected_codewords": 30, "fec_uncorrectable_codewords": 0, "fec_bin_0": 10**12, "fec_bin_1_3": 30},
        **{"fec_corrected_bits": 45, "fec_corrected_bits_lane0": 40, "fec_corrected_bits_lane1": 5},
    }


def test_a_qsfp_gives_its_weakest_lane_and_its_own_limits():
    reading = only(QSFP)
    values = reading.values
    assert (values["rx_power_dbm"], values["rx_power_dbm_lane0"], values["rx_power_low_dbm"]) == (-6, -1, -10)
    assert reading.module_serial == "SN42" and "tx_power_low_dbm" not in values
    assert verdict_of(reading) == ("suspect", "receive power of lane 1 is -6 dBm, 5.0 dB under the strongest lane")


@pytest.mark.parametrize(
    ("text", "verdict", "reason"),
    [
        (CMIS, "ok", "nothing"),
        (CMIS.replace("0.0000 mW / -inf", "1.5849 mW / 2.00", 1), "bad", "no light: receive power of lane 1"),
        (CMIS.replace("55.00", "75.00"), "bad", "75 °C"),
        (QSFP.replace("-6.00", "-11.00"), "bad", "under its module's own limit"),
        (QSFP + "Transmitter technology : 0xa0 (Copper cable unequalized)", "ok", "nothing"),
        (MLXLINK, "ok", "averages 2e-08 over 2 h"),
        (MLXLINK.replace("2E-8", "1E-6"), "ok", "1e-06"),
        (MLXLINK.replace("2E-8", "5E-6"), "suspect", "5e-06"),
        (MLXLINK.replace("2E-8", "1E-5"), "bad", "1e-05"),
        (ETHERNET.replace("2E-8", "1E-5"), "suspect", "1e-05"),
        (ETHERNET.replace("2E-8", "3E-5"), "bad", "3e-05"),
        (ETHERNET.replace("2E-8", "1E-5").replace("544,514", "528,514"), "bad", "limit of 5e-05"),
        (MLXLINK + "Bin 3 : [14] 2", "suspect", "little FEC margin"),
        (MLXLINK.replace("Active", "Polling"), "suspect", "link is down"),
    ],
)
def test_verdicts(text, verdict, reason):
    given_verdict, reasons = verdict_of(only(text))
    assert given_verdict == verdict and reason in reasons


def test_mlxlink_reads_alike_as_text_and_as_json():
    output = {
        "Operational Info": {"State": "Active", "Speed": "IB-HDR", "Width": "2x", "FEC": "Standard_RS-FEC - (544,514)"},
        "Physical Counters and BER Info": {
            **{"Symbol Errors": "0", "Raw Physical BER": "2E-8"},
            **{"Time Since Last Clear [Min]": "120.0", "Effective Physical Errors": "0"},
            "Raw Physical Errors Per Lane": {"values": ["700", "300"]},
        },
        "Histogram of FEC Errors": {
            "Bin 1": {"values": ["[1:2]", "800"]},
            "Bin 0": {"values": ["[0]", "900000000000"]},
        },
    }
    values = only(MLXLINK).values
    assert only(json.dumps({"result": {"output": output}}, indent=4)).values == values
    assert (values["speed_gbps"], values["fec_corrected_bits"], values["fec_bin_1_2"]) == (100, 1000, 800)


def test_plain_perfquery_saturates_and_extended_counters_replace_it():
    assert only(PERFQUERY).saturated == {"symbol_errors", "rx_bytes"}
    both = only(PERFQUERY_EXTENDED + PERFQUERY)
    assert (both.device, both.port, both.saturated) == ("lid 7", "3", {"symbol_errors"})
    assert both.values == {"symbol_errors": 65535, "link_downs": 255, "rx_bytes": 20_000_000_000}


def test_nvlink_status_and_the_counters_of_nvlink_5():
    assert {(each.device, each.port): each.values for each in read_output(NVLINK, "saved")} == {
        ("gpu1", "nvlink0"): {"oper_up": 1, "speed_gbps": 400, "crc_errors": 0, "nvlink_recoveries": 4}
        | {"fec_bin_1": 17, "tx_bytes": 3072, "effective_ber": 0},
        ("gpu1", "nvlink1"): {"oper_up": 0},
    }


@pytest.mark.parametrize("text", SAMPLES)
def test_a_terminals_prompts_colours_and_line_ends_change_nothing(text):
    saved = f"Last login: Fri\n\x1b]0;title\x07\x1b[01;32mops@gpu7\x1b[00m:~$ cat it\n{text}\nops@gpu7:~$ exit\n"
    for variant in (saved, saved.replace("\n", "\r\n")):
        assert [each.values for each in read_output(variant, "")] == [each.values for each in read_output(text, "")]


def test_a_session_of_several_commands_is_merged_by_host_and_port():
    session = (
        f"[root@gpu7 ~]# ethtool -S eth2 | grep rx\n{MLX5}[root@gpu7 ~]# sudo /sbin/ethtool -m eth2\n{QSFP}"
        f"[root@gpu7 ~]# ethtool -S eth3\n{BNXT}[root@gpu7 ~]# mlxlink -d mlx5_4 -c\n{MLXLINK}"
    )
    first, *others = read_output(session, "saved")
    assert [(each.device, each.port) for each in (first, *others)] == [
        ("gpu7", port) for port in ("eth2", "eth3", "mlx5_4")
    ]
    assert first.values == only(MLX5).values | only(QSFP).values


def test_outputs_that_follow_each_other_without_names_stay_apart():
    assert [each.values for each in read_output(MLX5 + BNXT, "saved")] == [only(MLX5).values, only(BNXT).values]


@pytest.mark.slow
@given(st.sampled_from(SAMPLES), st.data())
def test_any_damaged_output_gives_a_verdict_or_a_message(text, data):
    junk = st.text(max_size=8) | st.sampled_from(["1e999", "-1", "9" * 30, "nan", "²", "[", "null", "\n"])
    for _ in range(data.draw(st.integers(1, 6))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(junk) + text[start + data.draw(st.integers(0, 6)) :]
    with suppress(InputError):
        for reading in read_output(text, "saved"):
            assert verdict_of(reading)[1]
            json.dumps(reading.values, allow_nan=False)


@pytest.mark.slow
def test_the_command_prints_json_or_text(tmp_path):
    add_infiniband(tmp_path, link_downed=255)
    (port,) = json.loads(fabricwatch("inspect", tmp_path, "--json").stdout)["ports"]
    assert list(port) == ["device", "port", "values", "saturated", "verdict", "reasons"]
    assert (port["device"], port["port"], port["saturated"], port["verdict"]) == (
        "mlx5_0",
        "1",
        ["link_downs"],
        "suspect",
    )
    (tmp_path / "eth2.txt").write_text(QSFP.lstrip(), encoding="utf-8-sig")
    assert "eth2 port 1: suspect" in fabricwatch("inspect", tmp_path / "eth2.txt").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"", "found no port", id="empty"),
        pytest.param(FEC_JSON[:60].encode(), "cut short", id="cut"),
        pytest.param(b"\n" * (MAX_FILE_BYTES + 1), "larger than the limit", id="huge"),
        pytest.param(None, "not a sysfs root", id="folder"),
    ],
)
def test_the_command_names_what_it_cannot_read(tmp_path, content, message):
    if content is not None:
        (tmp_path / "saved").write_bytes(content)
    result = fabricwatch("inspect", tmp_path if content is None else tmp_path / "saved", "--json")
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr
