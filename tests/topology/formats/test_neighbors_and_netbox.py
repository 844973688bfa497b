import json
from itertools import permutations

import pytest

from collector.model.errors import InputError
from collector.topology.load import load_topology

MAC = "0200.0000.00a1"


def lldpd(*heard):
    """Each is (local port, device, kind of id, id), and may end with a description."""
    entries = [
        {port: {"chassis": {device: {}}, "port": {"id": {"type": kind, "value": name}, "descr": "".join(description)}}}
        for port, device, kind, name, *description in heard
    ]
    return {"lldp": {"interface": entries}}


def eos_detail(**port):
    heard = [{"systemName": "node7", "chassisId": MAC, "neighborInterfaceInfo": port}]
    return {"lldpNeighbors": {"Ethernet3": {"lldpNeighborInfo": heard}, "Ethernet4": {"lldpNeighborInfo": []}}}


def eos_summary(device, port):
    return {"lldpNeighbors": [{"port": "Ethernet3", "neighborDevice": device, "neighborPort": port}]}


def nxos(**port):
    return {"TABLE_nbor_detail": {"ROW_nbor_detail": {"l_port_id": "Ethernet3", "sys_name": "node7", **port}}}


def cables(topology):
    return sorted(" - ".join(sorted(f"{end.device} {end.port}" for end in (link.a, link.b))) for link in topology.links)


def in_any_order(tmp_path, **documents):
    for host, document in documents.items():
        (tmp_path / f"{host}.json").write_text(json.dumps(document))
    first, *others = (cables(load_topology(files)) for files in permutations(tmp_path.glob("*.json")))
    assert all(other == first for other in others)
    return first


@pytest.mark.parametrize(
    "document",
    [
        eos_detail(interfaceIdType="macAddress", interfaceId=MAC, interfaceDescription="ens2"),
        eos_detail(interfaceIdType="interfaceName", interfaceId='"ens2"', interfaceDescription="rail0"),
        nxos(port_type="Mac Address", port_id=MAC, port_desc="ens2"),
    ],
)
def test_a_switchs_detailed_output_names_the_hosts_port(tmp_path, document):
    assert in_any_order(tmp_path, tor=document) == ["node7 ens2 - tor Ethernet3"]


@pytest.mark.parametrize(
    "document",
    [
        eos_summary("node7", MAC),
        eos_detail(interfaceIdType="macAddress", interfaceId=MAC),
        nxos(port_id=MAC, port_desc="null"),
        lldpd(("Ethernet3", "node7", "local", "02:00:00:00:00:a1")),
    ],
)
@pytest.mark.parametrize("switch_port", [("ifname", "Ethernet3"), ("mac", "02:00:00:00:00:b2")])
def test_an_address_gives_way_to_the_ports_name(tmp_path, caplog, document, switch_port):
    host = lldpd(("ens2", "tor", *switch_port))
    assert in_any_order(tmp_path, tor=document, node7=host) == ["node7 ens2 - tor Ethernet3"]
    assert not caplog.text


def test_a_port_that_sends_its_alias_is_on_one_cable(tmp_path, caplog):
    sonic = lldpd(("Ethernet8", "tor", "ifname", "Ethernet3"), ("Ethernet64", "top", "local", "etp1", "uplink"))
    top = lldpd(("Ethernet0", "sonic", "local", "etp17"))
    assert in_any_order(tmp_path, sonic=sonic, top=top, tor=eos_summary("sonic", "etp3")) == [
        "sonic Ethernet64 - top Ethernet0",
        "sonic Ethernet8 - tor Ethernet3",
    ]
    assert not caplog.text


def test_a_plan_that_uses_aliases_has_the_same_cable(tmp_path, caplog):
    low, top = lldpd(("Ethernet64", "top", "local", "etp1")), lldpd(("Ethernet0", "low", "local", "etp17"))
    in_any_order(tmp_path, low=low, top=top)
    (tmp_path / "plan.csv").write_text("device,port,peer_device,peer_port\nlow,etp17,top,etp1\n")
    assert cables(load_topology(sorted(tmp_path.iterdir()))) == ["low etp17 - top etp1"]
    assert not caplog.text


def test_crossed_parallel_cables_are_paired_by_the_order_of_their_aliases(tmp_path):
    low = lldpd(("Ethernet96", "top", "local", "etp10"), ("Ethernet104", "top", "local", "etp2"))
    top = lldpd(("Ethernet8", "low", "local", "etp14"), ("Ethernet72", "low", "local", "etp13"))
    assert in_any_order(tmp_path, low=low, top=top) == [
        "low Ethernet104 - top Ethernet8",
        "low Ethernet96 - top Ethernet72",
    ]


def test_parallel_cables_that_cannot_be_paired_are_not_counted_twice(tmp_path, caplog):
    low = lldpd(("Ethernet96", "top", "local", "etp1"), ("Ethernet104", "top", "local", "etp2"))
    top = lldpd(("Ethernet8", "low", "local", "etp14"))
    assert in_any_order(tmp_path, low=low, top=top) == ["low Ethernet104 - top etp2", "low Ethernet96 - top etp1"]
    assert "left out 1 LLDP neighbours that the far end lists" in caplog.text


def test_real_names_are_never_taken_for_aliases(tmp_path):
    low, top = lldpd(("swp1", "top", "ifname", "swp1")), lldpd(("swp2", "low", "ifname", "swp2"))
    assert in_any_order(tmp_path, low=low, top=top) == ["low swp1 - top swp1", "low swp2 - top swp2"]


NETBOX_IMPORT = """\
side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name,type,status,length,length_unit
node7,dcim.interface,ens2,tor,dcim.interface,swp3,smf,connected,250,cm
node7,dcim.powerport,PSU1,pdu2,dcim.poweroutlet,4,,connected,,
tor,dcim.interface,swp9,panel,dcim.frontport,1,smf,connected,10,ft
"""
NETBOX_EXPORT = """\
ID,Label,Device A,Termination A,Device B,Termination B,Rack A,Status,Type,Length
1,,node7,ens2,tor,swp3,R4,Connected,Singlemode Fiber,2.5 Meters
2,,node7,PSU1,pdu2,4,R4,Connected,Power,
3,,tor,swp9,,,R4,Planned,,
"""


@pytest.mark.parametrize("text", [NETBOX_IMPORT, NETBOX_EXPORT, NETBOX_IMPORT.replace(",", ";")])
def test_netbox_gives_the_cables_between_interfaces(tmp_path, caplog, text):
    (file := tmp_path / "cables.csv").write_text(text)
    topology = load_topology([file])
    assert (cables(topology), topology.links[0].length_m) == (["node7 ens2 - tor swp3"], 2.5)
    (warning,) = caplog.messages
    assert "left out 2 cables" in warning and warning.endswith("row 3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NETBOX_IMPORT.replace(",cm", ",rod"), "row 2: length: 'rod' is no unit"),
        ("ID,Termination A,Termination B,Status\n1,ens2,swp3,Connected\n", "no device column.*Device A"),
    ],
)
def test_a_netbox_file_that_cannot_be_used_says_why(tmp_path, text, message):
    (file := tmp_path / "cables.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_topology([file])


def test_a_netbox_length_may_be_unknown(tmp_path):
    (file := tmp_path / "cables.csv").write_text(NETBOX_IMPORT.replace(",250,", ",N/A,"))
    assert [link.length_m for link in load_topology([file]).links] == [None]
