import gzip
import json
from collections import Counter

import pytest

from collector.model.errors import InputError
from collector.sources.saved.subnets import read_saved
from collector.topology.load import load_topology
from tests.sources.infiniband.fabrics import GPU1A, GPU2, LEAF, OTHER_SPINE, SPINE, T0, db_csv, ibnetdiscover
from tests.support import SHARED, fabricwatch
from tests.topology.formats.support import cables, load

STAMP = "# Running timestamp : 2026-09-21 14:13:20 UTC +0000\n"  # T0
CABLES = f"""{STAMP}
-------------------------------------------------------
Port=3 Lid=0x0001 GUID={LEAF} Port Name=leaf1/U1/P1/2/1
-------------------------------------------------------
SN: X17
Type: 850 nm VCSEL
Temperature: 61C
RX1 Power: 1.585 mW, 2.000 dBm
RX2 Power: 0.500 mW, -3.010 dBm
TX1 Power: inf mW, 65496.000 dBm
RXPowerLowThresh: 65530
-------------------------------------------------------
Port=1 Lid=0x0002 GUID={GPU2} Port Name=gpu2/U3/B9D0F0/0/0/1
-------------------------------------------------------
SN: X18
Type: Copper cable- unequalized
Temperature: 0C
RX1 Power: -999.999 mW, 0.000 dBm
"""
DUMP = f"""{STAMP}
Ty : #     : #IB : GUID : Sta  : PhysSta : LWA : LSA : FEC mode : Raw BER : Effective BER : Symbol BER : Symbol Err : \
Effective Err : Node Desc
SW : 1/2/1 : 3   : {LEAF} : ACT : LINK UP : 4x : 100 : MLNX_RS_271_257_PLR : 2e-07 : 1e-13 : 15e-255 : 0 : 12 : \
"MF0;leaf1:MQM9700/U1"
"""
ERRORS = """\
Errors for "gpu1 mlx5_0"
   GUID 0xb1 port 1: [PortRcvErrors == 70000 (68.359K)] [PortXmitData == 10 (40.000B)]
       Link info:      3   1[  ] ==( 4X  106.25 Gbps Active/  LinkUp)==>  0xa1   1    9[  ] "MF0;leaf1:MQM9700/U1" ( )
Errors for 0xa1 "MF0;leaf1:MQM9700/U1"
   GUID 0xa1 port ALL: [SymbolErrorCounter == 65535]
   GUID 0xa1 port 2: [SymbolErrorCounter == 65535] [LinkErrorRecoveryCounter == 4]

## Summary: 2 nodes checked, 2 bad nodes found
## Thresholds: [LinkDownedCounter = 10][PortXmitWait = 0]
## Suppressed: PortXmitDiscards
"""
LINKS = """\
CA: gpu1 mlx5_0:
      0x00000000000000b1      3    1[  ] ==( 2X 106.25 Gbps Active/  LinkUp)==>       1    1[  ] "edge" (Could be 4X )
Switch: 0x00000000000000a1 edge:
           1    1[  ] ==( 2X 106.25 Gbps Active/  LinkUp)==>       3    1[  ] "gpu1 mlx5_0" (Could be 4X )
           1    2[  ] ==( 4X   10.0 Gbps (FDR10) Initialize/  LinkUp)==>       7    1[  ] "gpu2 HCA-1" ( )
           1    3[  ] ==(                Down/Disabled)==>             [  ] "" ( )
"""


def read(folder, text):
    (folder / "saved").write_text(text)
    return by_port(read_saved(folder / "saved").readings)


def by_port(readings):
    return {f"{reading.device} {reading.port}": reading for reading in readings}


def test_ibdiagnet_gives_the_better_of_each_counter_and_never_the_mkey(tmp_path):
    counters = {
        (GPU2, 1): {"SymbolErrorCounter": 65535, "PortRcvErrors": 65535, "PortRcvErrorsExt": 90_000},
        (GPU1A, 1): {"PortRcvErrors": 65535, "PortRcvErrorsExt": 2**64 - 40, "LinkDownedCounter": "N/A"},
        (LEAF, 1): {"PortXmitData": 2**32 - 1, "PortXmitDataExtended": hex(2**60 + 1)},
    }
    ports = read(tmp_path, db_csv(counters=counters, rises={(GPU2, 1): {"PortRcvErrorsExt": 12}}))
    worst, wrapped, leaf = ports["gpu2 mlx5_0"], ports["gpu1 mlx5_0"], ports["leaf1 1/1/1"]
    assert (worst.values["crc_errors"], worst.saturated, worst.rises["crc_errors"]) == (90_000, {"symbol_errors"}, 12)
    assert (wrapped.saturated, "link_downs" in wrapped.values) == ({"crc_errors"}, False)
    assert leaf.values.items() >= {"tx_bytes": 2**62 + 4, "speed_gbps": 400, "fec": 271, "link_retry": 1}.items()
    assert leaf.neighbor == ("gpu1", "mlx5_0")
    assert not any(key in repr(ports) for key in ("5ec2e75ec2e7", str(0x5EC2E75EC2E7)))


@pytest.mark.parametrize(("time", "is_same_run"), [(T0, True), (T0 + 86_400, False)])
def test_a_directory_joins_only_the_files_of_one_run(tmp_path, caplog, time, is_same_run):
    (tmp_path / "ibdiagnet2.db_csv").write_text(db_csv(time))
    (tmp_path / "ibdiagnet2.cables.gz").write_bytes(gzip.compress(CABLES.encode()))
    (tmp_path / "ibdiagnet2.net_dump_ext").write_text(DUMP)
    values = by_port(read_saved(tmp_path).readings)["leaf1 1/2/1"].values
    added = {"module_temp_c": 61, "pre_fec_ber": 2e-7, "symbol_ber": 0, "effective_errors": 12}
    assert {name: values[name] for name in added if name in values} == (added if is_same_run else {})
    assert ("another run" not in caplog.text) == is_same_run


def test_placeholders_in_the_cable_file_are_no_readings(tmp_path):
    ports = read(tmp_path, CABLES)
    assert ports["gpu2 U3"].values == {"infiniband": 1, "medium": 1}
    assert ports["leaf1 1/2/1"].values == {
        **{"infiniband": 1, "medium": 3, "module_temp_c": 61, "rx_power_low_dbm": -6},
        **{"rx_power_dbm": -3.01, "rx_power_dbm_lane0": 2, "rx_power_dbm_lane1": -3.01},
    }


def test_ibqueryerrors_omits_zeros_but_also_what_it_was_told_to_hide(tmp_path):
    ports = read(tmp_path, ERRORS)
    host, switch = ports.pop("gpu1 mlx5_0"), ports.pop("leaf1 2")
    assert not ports
    assert switch.values == {"infiniband": 1, "symbol_errors": 65535, "crc_errors": 0, "xmit_wait_ticks": 0}
    assert (switch.saturated, switch.other_errors["LinkErrorRecoveryCounter"]) == ({"symbol_errors"}, 4)
    assert host.values.items() >= {"crc_errors": 70_000, "tx_bytes": 40, "speed_gbps": 400}.items()
    assert (host.neighbor, host.saturated) == (("leaf1", "9"), set())


def test_a_second_run_of_ibqueryerrors_gives_the_rise(tmp_path):
    assert read(tmp_path, ERRORS + ERRORS.replace("70000", "70050"))["gpu1 mlx5_0"].rises["crc_errors"] == 50


def test_iblinkinfo_gives_states_cables_and_links_that_could_be_better(tmp_path):
    ports = read(tmp_path, LINKS)
    assert (ports["edge 1"].values["speed_gbps"], "could be 4X" in ports["edge 1"].warnings[0]) == (200, True)
    assert ports["edge 2"].values.items() >= {"oper_up": 1, "subnet_active": 0, "speed_gbps": 40}.items()
    assert ports["edge 3"].values == {"infiniband": 1, "oper_up": 0, "admin_up": 0}
    assert cables(load(tmp_path, LINKS)) == {"edge 1 - gpu1 mlx5_0", "edge 2 - gpu2 HCA-1"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (ERRORS.replace(" [LinkErrorRecoveryCounter ==", " [LinkErrorRecoveryCounter\n=="), "line 6: not a whole"),
        (LINKS[:-20], "line 6: not a whole"),
        (LINKS.partition("edge:\n")[2], "names this port's switch"),
        (db_csv().partition("START_LINKS")[0], "no LINKS table"),
        (db_csv(counters={(GPU2, 1): {"PortRcvErrors": "1.2E+05"}}), "PortRcvErrors '1.2E\\+05' is not a whole"),
        (db_csv() + db_csv(), "several runs"),
        (DUMP[:-9], "not a whole line"),
    ],
    ids=["wrapped", "cut line", "no switch", "cut file", "rounded", "two runs", "cut dump"],
)
def test_damaged_output_is_refused_with_its_cause(tmp_path, text, problem):
    with pytest.raises(InputError, match=problem):
        read(tmp_path, text)


def test_other_files_are_left_to_other_readers(tmp_path):
    (tmp_path / "perfquery").write_text("# Port counters: Lid 3 port 1\nPortSelect:....1\n")
    assert (read_saved(tmp_path), read_saved(tmp_path / "perfquery")) == (None, None)


@pytest.mark.parametrize(
    ("texts", "cable"),
    [
        ([db_csv()], "gpu2 mlx5_0 - leaf1 1/2/1"),
        ([db_csv(), ibnetdiscover()], "gpu2 mlx5_0 - leaf1 1/2/1"),
        ([ibnetdiscover(), db_csv()], "gpu2 mlx5_0 - leaf1 3"),
        ([ibnetdiscover().replace("\t", "")], "gpu2 mlx5_0 - leaf1 3"),
        ([ibnetdiscover().replace('[3]\t"', '[3](1/2/1) "').replace('[1]\t"S', '[1](B9D0F0/0/0/1)(b1) "S')], None),
    ],
    ids=["database", "label first", "number first", "lost tabs", "labels"],
)
def test_a_port_is_one_port_by_its_cage_or_its_number(tmp_path, texts, cable):
    topology = load(tmp_path, *texts)
    assert (len(topology.links), (cable or "gpu2 mlx5_0 - leaf1 1/2/1") in cables(topology)) == (6, True)
    assert (topology.devices["leaf1"].aliases, {SPINE, OTHER_SPINE} <= topology.devices.keys()) == ((LEAF,), True)


def test_a_planned_speed_outranks_a_discovered_one(tmp_path):
    plan = "device,port,peer_device,peer_port,speed_gbps\nedge,1,gpu1,mlx5_0,400\n"
    links = load(tmp_path, LINKS, plan).links
    assert [(link.speed_gbps, link.discovered) for link in links] == [(400, False), (40, True)]


@pytest.mark.shared
@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["infiniband"], 271),
        (["infiniband/ibdiagnet2.ibnetdiscover.gz"], 271),
        (["infiniband/ibdiagnet2.db_csv.gz", "infiniband/ibdiagnet2.ibnetdiscover.gz"], 271),
        (["topology/iblinkinfo-edr-excerpt.txt"], 3),
        (["infiniband/iblinkinfo-edr-at-fdr.txt"], 1),
    ],
)
def test_public_captures_give_their_cables(names, count):
    assert len(load_topology([SHARED / "data" / name for name in names]).links) == count


@pytest.mark.shared
def test_public_captures_give_their_counted_answers():
    folder = SHARED / "data/infiniband"
    ports = read_saved(folder).readings
    downs = {(port.device, port.port): port.values["link_downs"] for port in ports if port.values["link_downs"]}
    assert (len(ports), len(downs), downs["0xfc6a1c03008a5c00", "1/14/1"], max(downs.values())) == (542, 264, 102, 102)
    erring = [port for port in ports if port.values["symbol_errors"]]
    assert (len(erring), sum("symbol_errors" in port.saturated for port in erring)) == (14, 5)
    assert Counter(port.values.get("fec") for port in ports) == {544: 320, 271: 208, None: 14}
    assert not any(
        any(port.rises.get(name) for name in ("symbol_errors", "crc_errors", "link_downs")) for port in ports
    )
    modules = read_saved(folder / "ibdiagnet2.cables.gz").readings
    hottest = max(port.values.get("module_temp_c", 0) for port in modules)
    assert (len(modules), len({port.module_serial for port in modules}), hottest) == (510, 387, 69)
    errors = read_saved(folder / "ibqueryerrors-saturated.txt").readings
    assert (len(errors), [port.port for port in errors if "symbol_errors" in port.saturated]) == (14, ["5", "7"])


@pytest.mark.shared
def test_the_public_fabric_has_a_short_list_of_suspects():
    ports = json.loads(fabricwatch("inspect", SHARED / "data/infiniband", "--json").stdout)["ports"]
    suspects = [port for port in ports if port["verdict"] != "ok"]
    assert (len(ports), sum(port["values"]["symbol_errors"] > 0 for port in suspects)) == (542, 14)
    assert len(suspects) < 30
