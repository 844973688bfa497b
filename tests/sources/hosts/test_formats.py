"""Each driver's and tool's own words, and what becomes of words that are not understood."""

import pytest

from collector.model.catalogue import Medium
from collector.sources.hosts import ethtool
from tests.inspecting import read_output, read_path
from tests.sources.hosts.machines import only, verdict_of, verdicts_of
from tests.sources.hosts.outputs import AOC, IBSTAT, ICE, IONIC, NDR, SONIC_COUNTERS, SONIC_FEC, SONIC_HISTOGRAM

PLR = "Ethernet_Consortium_LL_50G_RS_FEC_PLR -(272,257+1)"
CLEAN = "NIC statistics:\n rx_crc_errors: 0\n"
HIGH_BER = "rx_bits_phy: 1000000000000\nrx_corrected_bits_phy: 8000000\n"
SESSION = f"$ ethtool -m eth1\n{AOC}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ICE, {"rx_bytes": 7000, "rx_packets": 8, "crc_errors": 21, "pfc_rx_frames_p3": 40, "pause_tx_frames": 6}),
        (IONIC, {"rx_bytes": 7000, "crc_errors": 0, "pfc_tx_pause_us_p3": 250, "pause_rx_us": 8}),
        ("rx_global_pause: 4\ntx_global_pause_duration: 90", {"pause_rx_frames": 4, "pause_tx_us": 90}),
        ("rx_octets: 55\nrx_fcs_errors: 1,200", {"rx_bytes": 55, "crc_errors": 1200}),
    ],
)
def test_the_agent_and_inspect_read_the_wires_counters_of_each_driver(text, expected):
    assert only(text).values == ethtool.read_statistics(text)[0].values == expected


@pytest.mark.parametrize(
    ("text", "verdict", "reason"),
    [
        (IONIC, "ok", "PFC has paused"),
        ("NIC statistics:\n mac_rx_fcs_err_pkt_num: 17\n", "suspect", "mac_rx_fcs_err_pkt_num 17"),
        (CLEAN + " rx_mystery_errors: 9\n", "unknown", "rx_mystery_errors 9"),
        (CLEAN + " rx_mystery_errors: 0\n", "ok", "nothing"),
        (CLEAN.replace("0", "1.2E+05"), "unknown", "not a count"),
        (SESSION + "$ ethtool -S eth1\nNIC statistics:\n good_frames: 5\n", "unknown", "none of this driver's"),
        (SESSION + "$ ethtool -S eth1\nno stats available\n", "unknown", "the output of 'ethtool -S eth1'"),
        (SESSION + "$ ethtool -i eth1\ndriver: ice\n", "ok", "nothing"),
        (SESSION + "$ ethtool eth1\nSettings for eth1:\n\tLink detected: no\n", "suspect", "link is down"),
        ("Link 0: CRC Errors: 0\nLink 0: Novel Errors: 3\n", "unknown", "novel errors 3"),
        ("PortSelect:....1\nSymbolErrorCounter:....0\nPortRcvErrors:....", "unknown", "not a count"),
        ("PortSelect:....1\nSymbolErrorCounter:....0\nPortRcvData:....4294967295", "ok", "rx_bytes is saturated"),
        ("CA 'mlx5_0'\n\tPort 1:\n", "unknown", "state is missing"),
        # Modules
        (AOC, "ok", "nothing"),
        (AOC.replace("Off", "On"), "bad", "no light: transmit power"),
        (AOC.replace("7.000", "0.000"), "bad", "no light: transmit power"),
        (AOC + "\tRx loss of signal : [ No, Yes ]\n", "bad", "rx loss of signal on lane 1"),
        (AOC + "\tRx loss of signal : [ No, No, Yes, Yes ]\n", "ok", "nothing"),
        (NDR.replace("LOS [per lane]               : 0,0", "LOS [per lane] : 0,1"), "bad", "loss of signal on lane 1"),
        (NDR.replace("LOL [per lane]           : 0,0", "LOL [per lane] : 1,0"), "suspect", "loss of lock on lane 0"),
        (NDR.replace("3300.0", "2900.0"), "bad", "outside the module's own limits"),
        (NDR.replace("2.0,2.0", "-40,-40"), "ok", "receive power"),
        # Codes
        (NDR, "ok", "effective_errors 35"),
        (NDR.replace("5E-16", "8E-12"), "suspect", "effective BER is 8e-12"),
        (NDR.replace("Symbol Errors                   : 0", "Symbol Errors : 2"), "suspect", "symbol_errors 2"),
        (NDR + "Bin 7 : [7] 3\n", "suspect", "of the 7 that FEC corrects"),
        (NDR.replace(PLR, "RS-FEC - (544,514) + PLR") + "Bin 7 : [7] 3\n", "ok", "of the 15 that FEC corrects"),
        (NDR.replace(PLR, "Strong RS-FEC - RS(277,257)").replace("1E-13", "1E-8"), "unknown", "RS(277,257)"),
        (NDR.replace(PLR, "No FEC").replace("1E-13", "1E-8"), "bad", "1e-08"),
        (HIGH_BER, "unknown", "no FEC code is named"),
    ],
)
def test_verdicts(text, verdict, reason):
    given, reasons = verdict_of(only(text))
    assert given == verdict and reason in reasons


@pytest.mark.parametrize(("lanes", "verdict"), [(2, "ok"), (4, "bad")])
def test_the_lanes_of_a_100g_link_tell_its_code(lanes, verdict):
    settings = f"Settings for eth1:\n\tSpeed: 100000Mb/s\n\tLanes: {lanes}\n\tLink detected: yes\n"
    assert verdict_of(only(f"$ ethtool eth1\n{settings}$ ethtool -S eth1\n{HIGH_BER}"))[0] == verdict


def test_what_a_link_sends_again_is_kept_apart_from_what_it_loses():
    expected = {"fec": 272, "link_retry": 1, "lanes": 2, "medium": Medium.OPTICAL, "infiniband": 1, "speed_gbps": 200}
    expected |= {"effective_errors": 35, "symbol_errors": 0, "effective_ber": 5e-16, "ber_window_s": 360_000}
    assert expected.items() <= only(NDR).values.items()
    assert "symbol_errors" not in only(NDR.replace("Symbol Errors", "")).values


def test_a_cable_that_measures_no_transmit_power_reports_none():
    assert [name for name in only(AOC).values if name.startswith("tx")] == []


def test_ibstat_gives_each_port_of_each_adapter():
    readings = read_output(IBSTAT, "saved")
    states = [
        (each.values["oper_up"], each.values.get("subnet_active"), each.values.get("speed_gbps")) for each in readings
    ]
    assert [(each.device, each.port) for each in readings] == [("mlx5_2", "1"), ("mlx5_2", "2"), ("mlx5_3", "1")]
    assert states == [(0, None, None), (1, 0, 400), (1, 1, 400)]
    assert [verdict for verdict, _ in verdicts_of(readings)] == ["suspect", "suspect", "unknown"]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("".join(line for line in IBSTAT.splitlines(True) if "tate" in line), "oper_up", [0, 1, 1]),
        ("rx_crc_errors_phy: 8\nrx_crc_errors_phy: 0\n", "crc_errors", [8, 0]),
        ("Raw Physical BER : 1E-4\nRaw Physical BER : 1E-9\n", "pre_fec_ber", [1e-4, 1e-9]),
        ("Module temperature : 80.0 degrees C\nModule temperature : 40.0 degrees C\n", "module_temp_c", [80, 40]),
    ],
)
def test_lines_that_grep_left_of_several_ports_stay_apart(text, name, expected):
    assert [each.values[name] for each in read_output(text, "saved")] == expected


def test_formats_that_follow_each_other_are_not_taken_for_one_another():
    apart = [each.values for text in (IBSTAT, NDR) for each in read_output(text, "saved")]
    assert [[each.values for each in read_output(text, "saved")] for text in (IBSTAT + NDR, NDR + IBSTAT)] == [
        apart
    ] * 2


def test_a_hosts_tools_are_read_beside_the_subnets(tmp_path):
    errors = 'Errors for 0x10 "leaf9"\n   GUID 0x10 port 4: [SymbolErrorCounter == 12]\n'
    (log := tmp_path / "log.txt").write_text(f"$ ibstat\n{IBSTAT}$ ibqueryerrors\n{errors}")
    assert [each.device for each in read_path(log)] == ["leaf9", "mlx5_2", "mlx5_2", "mlx5_3"]


def test_sonics_fec_table():
    readings = read_output(SONIC_FEC, "leaf3")
    assert [each.port for each in readings] == ["Ethernet0", "Ethernet8", "Ethernet16"]
    assert [verdict for verdict, _ in verdicts_of(readings)] == ["ok", "bad", "unknown"]
    assert readings[0].values == {
        **{"admin_up": 1, "oper_up": 1, "fec_corrected_codewords": 1204311, "fec_uncorrectable_codewords": 0},
        **{"fec_corrected_symbols": 1204390, "pre_fec_ber": 3.1e-10},
    }


def test_sonics_counters_and_histogram():
    counters, histogram = only(SONIC_COUNTERS), only(SONIC_HISTOGRAM)
    assert {
        "rx_packets": 12000,
        "crc_errors": 0,
        "rx_discards": 31,
        "tx_packets": 9000,
    }.items() <= counters.values.items()
    assert (histogram.device, histogram.port, verdict_of(histogram)[0]) == ("leaf3", "Ethernet24", "ok")
    assert histogram.values == {"fec_bin_0": 5 * 10**9, "fec_bin_1": 420, "fec_bin_2": 0}


def test_a_row_that_is_cut_short_gives_no_values():
    reading = only(SONIC_COUNTERS[:-25])
    assert (reading.values, verdict_of(reading)[0]) == ({}, "unknown")


def test_the_mixed_lines_of_a_parallel_shell_go_to_their_hosts():
    outputs = zip(CLEAN.splitlines(), CLEAN.replace("0", "64").splitlines(), strict=True)
    text = "".join(f"gpu01: {one}\ngpu02: {other}\n" for one, other in outputs)
    readings = read_output(f"$ pdsh -w gpu[01-02] ethtool -S eth1\n{text}", "saved")
    assert [(each.device, each.port, each.values) for each in readings] == [
        ("gpu01", "eth1", {"crc_errors": 0}),
        ("gpu02", "eth1", {"crc_errors": 64}),
    ]


def test_output_that_a_mail_quotes_reads_the_same():
    assert only("".join(f"> > {line}" for line in NDR.splitlines(keepends=True))).values == only(NDR).values
