import base64
import struct
from contextlib import suppress

import pytest
from gnmi_pb import gnmi_pb2 as pb
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.model.samples import Endpoint, Port
from collector.sources.gnmi.paths import decode_path, encode_path, parse_path
from collector.sources.gnmi.profile import load_profiles
from tests.sources.gnmi.targets import SWP1, T0, Switch, ports_of


def test_openconfig_joins_queues_and_the_lanes_of_a_split_module_to_their_ports():
    switch = Switch()
    for port, lanes in (("Ethernet1/1", [1, 2]), ("Ethernet1/3", [3, 4])):
        state = {"oper-status": "UP", "transceiver": "cage1", "physical-channel": lanes}
        ethernet = {"port-speed": "openconfig-if-ethernet:SPEED_200GB", "fec-mode": "FEC_RS544"}
        switch.send(f"/interfaces/interface[name={port}]", {"state": state, "ethernet/state": ethernet})
    channels = [{"index": lane, "state": {"input-power": {"instant": f"-{lane}.5"}}} for lane in (1, 2, 3, 4)]
    limits = [
        {"severity": f"openconfig-alarm-types:{severity}", "state": {"input-power-lower": power}}
        for severity, power in (("CRITICAL", "-12"), ("WARNING", "-9"))
    ]
    module = {
        "state": {"serial-no": "SN1  "},
        "physical-channels": {"channel": channels},
        "thresholds": {"threshold": limits},
    }
    switch.send("/components/component[name=cage1]", {"transceiver": module, "state/temperature/instant": 51.0})
    switch.send("/components/component[name=cpu]", {"state/temperature/instant": 90.0})
    switch.send("/interfaces/interface[name=Port-Channel1]", {"state/oper-status": "DOWN"})
    marks = {f"queue[name={queue}]/state/ecn-marked-pkts": 2**62 + queue for queue in (3, 4)}
    report = switch.send("/qos/interfaces/interface[interface-id=Ethernet1/3]/output/queues", marks).report()
    assert report.declaration.ports == (
        Port("Ethernet1/1", module_serial="SN1"),
        Port("Ethernet1/3", module_serial="SN1"),
    )
    assert report.port_values(1) == {
        **{"oper_up": 1, "speed_gbps": 200, "fec": 544, "ecn_marked_packets": 2**63 + 7, "module_temp_c": 51},
        **{"rx_power_dbm": -4.5, "rx_power_dbm_lane0": -3.5, "rx_power_dbm_lane1": -4.5, "rx_power_low_dbm": -9},
    }


def test_packets_are_summed_only_where_there_is_no_total():
    switch = Switch().send(f"{SWP1}/state/counters", {"in-unicast-pkts": 5, "in-multicast-pkts": 2})
    assert switch.values() == {"rx_packets": 7}
    assert switch.send(f"{SWP1}/state/counters", {"in-pkts": 9}).values() == {"rx_packets": 9}


@pytest.mark.parametrize(
    "ber", [pb.TypedValue(bytes_val=struct.pack(">d", 2e-7)), base64.b64encode(struct.pack(">d", 2e-7)).decode()]
)
def test_arista_has_ranged_bins_and_pause_time_in_nanoseconds(ber):
    bins = {f"error-distribution/bins/bin[corrected-symbols-max={top}]/state/codewords": top for top in (1, 3, 15)}
    pfc = {
        "priorities/priority[index=3]/state/pfc-on-total-rx-time": 2**60 + 1000,
        "watchdog/tx-queues/tx-queue[index=3][queue-type=UNICAST]/state/stuck-count": 2,
    }
    switch = Switch("arista").send(f"{SWP1}/ethernet/phys/phy[index=0]/ingress/fec", bins | {"state/pre-fec-ber": ber})
    assert switch.send(f"{SWP1}/ethernet/pfc", pfc).values() == {
        **{"fec_bin_0_1": 1, "fec_bin_2_3": 3, "fec_bin_4_15": 15, "pre_fec_ber": 2e-7},
        **{"pfc_rx_pause_us_p3": (2**60 + 1000) // 1000, "pfc_watchdog_events": 2},
    }


@pytest.mark.parametrize("name", ["Ethernet8", "etp2"])
def test_sonic_joins_its_databases_by_name_or_alias(name):
    counters = {"SAI_PORT_STAT_PFC_3_RX_PKTS": "4", "SAI_PORT_STAT_IF_IN_FEC_CODEWORD_ERRORS_S12": "1"}
    queues = {f"{name}:{queue}": {"SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS": "10"} for queue in (3, 4)}
    tables = {
        "COUNTERS/Ethernet*": {name: counters | {"SAI_PORT_STAT_IF_IN_FEC_CODEWORD_ERRORS_S16": "0"}},
        "COUNTERS/Ethernet*/Queues": queues,
        "COUNTERS/Ethernet*/Pfcwd": {f"{name}:3": {"PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED": "1"}},
        "PORT_TABLE": {
            "Ethernet8": {"alias": "etp2", "oper_status": "down", "speed": "400000", "fec": "rs", "flap_count": "6"},
            "PortConfigDone": {"count": "32"},
        },
        "LLDP_ENTRY_TABLE": {"Ethernet8": {"lldp_rem_sys_name": "spine1", "lldp_rem_port_id": "Ethernet0"}},
        "TRANSCEIVER_INFO": {"Ethernet8": {"serial": "SN2"}},
        "TRANSCEIVER_DOM_SENSOR": {"Ethernet8": {"rx1power": "-1.5", "rx2power": "N/A", "temperature": "40.5"}},
    }
    report = Switch("sonic").send("/", tables).send("/", tables, T0 + 10).report()
    assert report.declaration.ports == (Port("Ethernet8", Endpoint("spine1", "Ethernet0"), "SN2", aliases=("etp2",)),)
    assert report.port_values(0) == {
        **{"oper_up": 0, "speed_gbps": 400, "link_transitions": 6, "fec_bin_12": 1, "pfc_rx_frames_p3": 4},
        **{"pfc_watchdog_events": 1, "ecn_marked_packets": 20},
        **{"rx_power_dbm": -1.5, "rx_power_dbm_lane0": -1.5, "module_temp_c": 40.5},
    }


def test_sr_linux_is_read_by_its_native_paths():
    interface = {
        "admin-state": "enable",
        "statistics": {"in-fcs-error-packets": "3"},
        "ethernet": {"port-speed": "400G"},
        "transceiver": {"channel": [{"index": 1, "input-power": {"latest-value": "0.5"}}]},
    }
    switch = Switch("srlinux").send("/", {"srl_nokia-interfaces:interface[name=ethernet-1/1]": interface})
    for name in ("ethernet-1/1", "ethernet-1/1.0"):
        pauses = {"pfc-priority[index=3]/pfc-pause-frames-generated": 8}
        switch.send(f"/qos/interfaces/interface[interface-id={name}]/pfc/statistics", pauses)
    assert ports_of(switch.report()) == {
        "ethernet-1/1": {"admin_up": 1, "speed_gbps": 400, "crc_errors": 3, "pfc_tx_frames_p3": 8}
        | {"rx_power_dbm": 0.5, "rx_power_dbm_lane0": 0.5}
    }


def test_nvos_gives_error_counts_and_not_its_lifetime_ber():
    diagnostics = {"raw-ber": "1E-7", "raw-errors-ch-1": 40, "raw-errors-ch-2": 2, "rs-num-corr-err-bin10": 1}
    leaves = {"phy-diag/state": diagnostics, "infiniband/state/counters/port/xmit-wait": 9}
    assert Switch("nvos").send(SWP1, leaves).values() == {
        **{"fec_corrected_bits_lane0": 40, "fec_corrected_bits_lane1": 2, "fec_bin_10": 1, "xmit_wait_ticks": 9}
    }


def test_a_sites_profile_adds_replaces_and_removes_leaves(tmp_path):
    (file := tmp_path / "ours.yaml").write_text("""
extends: openconfig
suppress_repeats: true
leaves:
  - under: /interfaces/interface[name={port}]/state/counters
    map:
      in-octets: {name: rx_bytes, scale: 4}
      in-discards: null
      pause[class={priority}]/sent: pfc_tx_frames_p{priority}
""")
    switch = Switch("ours", load_profiles([file]))
    switch.send(f"{SWP1}/state/counters", {"in-octets": 5, "in-discards": 1, "out-octets": 2, "pause[class=3]/sent": 6})
    assert switch.values() == {"rx_bytes": 20, "tx_bytes": 2, "pfc_tx_frames_p3": 6}
    unchanged = switch.report(T0 + 10)
    assert (unchanged.time, unchanged.read_times) == (T0 + 10, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: juniper", "none of arista"),
        ("extends: ours", "extends itself"),
        ("extends: sonic\ntimestamp: read", "did you mean timestamps"),
        ("version: 2", "version"),
        ("encoding: json", "needs `subscribe`"),
        ("extends: sonic\nleaves: [{under: '/a/{port}', map: {b: rx_byte}}]", "rx_byte is not a counter name"),
        ("extends: sonic\nleaves: [{under: /a, map: {b: rx_bytes}}]", "must hold one of"),
        ("extends: sonic\nleaves: [{under: '/a/{port}', map: {b: 'fec_bin_{bin}'}}]", "must be in the path"),
        ("extends: sonic\nsubscribe: {more: {paths: ['/a[b']}}", "not a gNMI path"),
    ],
)
def test_a_mistake_in_a_profile_is_named_with_its_file(tmp_path, text, message):
    (file := tmp_path / "ours.yaml").write_text(text)
    with pytest.raises(InputError, match=f"ours.yaml.*{message}"):
        load_profiles([file])


def test_a_key_may_hold_slashes_and_escaped_brackets():
    assert parse_path(r"/a[z=1/2][b=x\]y]/c") == ("a", (("b", "x]y"), ("z", "1/2")), "c")


@given(st.text("ab/[]=\\*", max_size=20))
def test_any_path_is_refused_or_survives_the_wire(text):
    with suppress(InputError):
        steps = parse_path(text)
        as_sent = tuple(step if isinstance(step, str) else tuple(dict(step).items()) for step in steps)
        assert decode_path(encode_path(text).SerializeToString())[1] == as_sent
