import re
import zipfile
from collections import Counter
from datetime import date

import pytest
from openpyxl import Workbook

from collector.model.errors import InputError
from collector.parsing import workbooks
from collector.topology.load import load_topology
from tests.support import SHARED
from tests.topology.formats.support import cables, load

NDT = """#Fields:StartDevice,StartPort,EndDevice,EndPort,LinkType,Speed,Remark
n1,n1 ibp7s0,sw1,Port 7, Data,200000,
sw1,Port 1/2/1,dir1,Blade 3_Port 1/2,Data,400G,
sw1,PSU 1,pdu,Outlet 4, Power,,
sw1,Port 9,,,Data,,
,,,,,,a table at the side
"""
P2P_HEADER = "Rack,U,Name,HCA/Port,Rack,U,Name,Port"
P2P = f"{P2P_HEADER}\nA,3,n1,2,B,40,sw1,1/2\nA,5,n2,mlx5_9,B,40,sw1,2/1\nB,40,sw1,17,C,9,sw2,3\n"
P2P_CABLES = {"n1 mlx5_1 - sw1 1/2", "n2 mlx5_9 - sw1 2/1", "sw1 17 - sw2 3"}
TOPO = """# hall 2
MQM9700 sw1 CFG: main=4x
  P1 -4x-100G-> HCA_2 n1 U2/P1
  U1/P2 -> HCA_12 n2 mlx5_4/P2  # moved
  P3 -2x-HDR-> Chassis dir1 L2/P7

Chassis dir1
  L2/P7 -> MQM9700 sw1 P3
"""
SONIC = "StartDevice,StartPort,EndDevice,EndPort,BandWidth\na,p0,b,p1,400000\na,p2,c,p1,100\n"
SONIC_DEVICES = "Hostname,ManagementIp,HwSku,Type\na,,x,DevSonic\nb,,x,Server,extra\npdu-9,,x,Pdu\n"
PLANS = {
    "ndt": (NDT, {"n1 ibp7s0 - sw1 7", "dir1 Blade 3_Port 1/2 - sw1 1/2/1"}, [200, 400]),
    "p2p": (P2P, P2P_CABLES, [None] * 3),
    "p2p as its manual heads it": (P2P.replace("Rack,U,Name,Port", "Rack,Name,Name,Port"), P2P_CABLES, [None] * 3),
    "p2p saved as floats": (P2P.replace(",2,", ",2.0,").replace(",17,", ",17.0,"), P2P_CABLES, [None] * 3),
    "p2p for ethernet": (
        "A-Node Name,A-Type,A-Port,Z-Node Name,Z-Type,Z-Port\nn1,Host,rail1,sw1,Switch,swp1s0\n",
        {"n1 rail1 - sw1 swp1s0"},
        [None],
    ),
    "topo": (TOPO, {"n1 HCA-2 - sw1 1", "n2 mlx5_4/2 - sw1 2", "dir1 L2/P7 - sw1 3"}, [400, None, 100]),
    "sonic": (SONIC, {"a p0 - b p1", "a p2 - c p1"}, [400, 0.1]),
}


def workbook(folder, hidden=(), **sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row.split(",") if isinstance(row, str) else row)
    book.save(path := folder / "plan.xlsx")
    return path


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, change(content) if name.endswith("sheet2.xml") else content)
    return path


@pytest.mark.parametrize("form", PLANS)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeffHall 2, as built\r\n\r\n" + text.replace("\n", "\r\n")])
def test_a_vendors_plan_gives_its_cables_under_the_devices_own_port_names(tmp_path, form, saved):
    text, expected, speeds = PLANS[form]
    topology = load(tmp_path, saved(text))
    assert (cables(topology), [link.speed_gbps for link in topology.links]) == (expected, speeds)


def test_a_p2p_sheet_gives_places_and_tells_hosts_from_switches(tmp_path):
    devices = load(tmp_path, P2P).devices.values()
    assert [(each.name, each.role, each.rack, each.height) for each in devices] == [
        ("n1", "host", "A", 3),
        ("sw1", "leaf", "B", 40),
        ("n2", "host", "A", 5),
        ("sw2", "spine", "C", 9),
    ]


def test_a_devices_file_gives_roles_and_adds_no_device(tmp_path):
    devices = load(tmp_path, SONIC_DEVICES, SONIC.replace("a,p2,c,p1,100\n", "")).devices
    assert {name: device.role for name, device in devices.items()} == {"a": "leaf", "b": "host"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NDT + "n2,n2 ibp7s0,sw1,Port 7\n" * 2, r"row 7: sw1 7 is on two cables.*, line 2\. .* 1 more row: 8$"),
        (NDT + "n2,n2 ib", "row 7: peer_device is empty"),
        (NDT.replace("EndPort", "Other"), "no peer_port column.*needs StartDevice"),
        (P2P.replace("1/2", "2-Jan"), "row 2: the port '2-Jan' is a date"),
        (P2P.replace("n1,2", "n1,0"), "row 2: adapters are counted from 1"),
        ("Port,Name,HCA/Port,Name\n1,sw1,1,n1\n", "must be in the order Name, HCA/Port"),
        (TOPO + "  L2/P8 -> MQM9700 sw1 P1", "line 9: sw1 1 is on two cables.*, line 3"),
        (TOPO + "  L2/P8 -> MQM97", "line 9: neither TYPE NAME nor"),
        (TOPO + "  L2/P8 -4x", "line 9: neither TYPE NAME nor"),
        (TOPO.replace("HDR", "fast"), "line 5: 'fast' is no lane's speed"),
        ("P1 -> HCA n1 P1", "line 1: the line that names this port's system is missing"),
        (SONIC_DEVICES, "lists devices and no cables"),
    ],
)
def test_a_plan_that_cannot_be_trusted_is_refused_with_its_lines(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_workbook_is_read_over_its_visible_sheets(tmp_path, caplog):
    path = workbook(
        tmp_path,
        hidden=["Old"],
        Cover=["Hall 2"],
        Uplinks=[P2P_HEADER, ["B", 40, "sw1", 17, "C", 9, "sw2", 3]],
        Hosts=["Hosts of hall 2", [], P2P_HEADER, ["A", 3, "n1", 2.0, "B", 40, "sw1", "1/2"]],
        Power=["Rack,U,Name,Port", "A,1,pdu,4"],
        Old=[P2P_HEADER, "A,3,n1,2,B,40,sw1,9/2"],
    )
    assert cables(load_topology([path])) == {"n1 mlx5_1 - sw1 1/2", "sw1 17 - sw2 3"}
    assert "'Cover', 'Power', 'Old'" in caplog.text


def test_a_links_sheet_gives_nvlink_its_domain(tmp_path):
    links = ["A-Node,A-Port,Z-Node,Z-Port,Protocol", "a,p1,b,p1,ib", "a,p2,c,p1,nvlink"]
    topology = load_topology([workbook(tmp_path, Nodes=["Name,Type", "c,host"], Links=links)])
    assert ([link.domain for link in topology.links], topology.devices["c"].role) == ([None, "scale_up"], "host")


BOMB = b'<!DOCTYPE w [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><worksheet'


@pytest.mark.parametrize(
    ("port", "change", "message"),
    [
        (date(2027, 1, 2), bytes, "sheet 'Hosts', row 2: the port .* is a date"),
        (1, lambda xml: xml.replace(b"<worksheet", BOMB), "a damaged one"),
        (1, lambda xml: xml[:-40], "a damaged one"),
        (1, lambda xml: xml + b" " * 200_000, "limit of 100,000 bytes when unpacked"),
        (1, lambda xml: xml.replace(b'<row r="2"', b'<row r="999999999999"'), "limit of 1,000 rows"),
        (1, lambda xml: re.sub(b"<sheetData>.*</sheetData>", b"", xml), "no sheet has headings"),
    ],
)
def test_a_bad_workbook_is_refused(tmp_path, monkeypatch, port, change, message):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 100_000)
    monkeypatch.setattr(workbooks, "MAX_ROWS", 1000)
    path = workbook(tmp_path, Hosts=[P2P_HEADER, ["A", 3, "n1", 1, "B", 40, "sw1", port]])
    with pytest.raises(InputError, match=message):
        load_topology([rewritten(path, change)])


def test_an_old_workbook_is_told_to_be_saved_anew(tmp_path):
    (path := tmp_path / "plan.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1"))
    with pytest.raises(InputError, match=r"save it as a plain \.xlsx"):
        load_topology([path])


@pytest.mark.shared
@pytest.mark.parametrize(
    ("files", "links", "devices", "hosts"),
    [
        (["switch_to_host_topo1.ndt"], 2223, 434, 280),
        (["cvt-p2p-infiniband.csv"], 2, 3, 2),
        (["cvt-p2p-xdr.csv"], 2, 4, 2),
        (["cvt-p2p-ethernet.csv"], 2, 3, 1),
        (["ibdm-fat-tree.topo"], 256, 145, 128),
        (["ibdm-chassis.topo"], 72, 73, 72),
        (["sonic-links.csv", "sonic-devices.csv"], 77, 12, 1),
    ],
)
def test_published_plans_give_their_counts(files, links, devices, hosts):
    topology = load_topology([SHARED / "data/plans" / name for name in files])
    roles = Counter(device.role for device in topology.devices.values())
    assert (len(topology.links), len(topology.devices), roles["host"]) == (links, devices, hosts)


@pytest.mark.shared
def test_an_installers_sheet_that_contradicts_itself_is_refused_with_its_rows():
    with pytest.raises(InputError, match=r"row 12: .* is on two cables.*, line 4\. .* 39 more rows"):
        load_topology([SHARED / "data/plans/ndt-spreadsheet-export.csv"])
