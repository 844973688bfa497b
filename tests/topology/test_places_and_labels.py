import json

import pytest

from collector.cli.main import main
from collector.model.samples import Endpoint
from collector.topology.load import load_topology

ROW = "gpu01,mlx5_0,R2,U12,A-17,leaf1,swp1,N1,40,B-17"


def load(tmp_path, *lines):
    (tmp_path / "plan.csv").write_text("\n".join(lines) + "\n")
    return load_topology([tmp_path / "plan.csv"])


def ends(topology):
    devices = topology.devices
    return [
        (*end, devices[end.device].rack, devices[end.device].height, topology.label(end))
        for link in topology.links
        for end in (link.a, link.b)
    ]


@pytest.mark.parametrize(
    "header",
    [
        "device,port,rack,height,label,peer_device,peer_port,peer_rack,peer_height,peer_label",
        "Device,Port,Cabinet,RU,Cable Label,Peer Device,Peer Port,Peer Cabinet,Peer RU,Peer Label",
        "Source Device,Source Port,Source Rack,Source U,Source Label,Dest Device,Dest Port,Dest Rack,Dest U,Dest Label",
        "A-Node,A-Port,A-Rack,A-RU,A-Label,Z-Node,Z-Port,Z-Rack,Z-RU,Z-Label",
        "Device A,Port A,Rack A,Position A,Label A,Device B,Port B,Rack B,Position B,Label B",
        "From Host,From Interface,From Rack,From Elevation,From Label,To Host,To Interface,To Rack,To Unit,To Label",
    ],
)
def test_a_sheet_gives_rack_height_and_label_at_both_ends(tmp_path, header, caplog):
    assert ends(load(tmp_path, header, ROW)) == [
        ("gpu01", "mlx5_0", "R2", 12, "A-17"),
        ("leaf1", "swp1", "N1", 40, "B-17"),
    ]
    assert not caplog.text


def test_netbox_gives_racks_and_one_label_for_both_ends(tmp_path):
    header = "ID,Label,Device A,Termination A,Rack A,Device B,Termination B,Rack B"
    topology = load(tmp_path, header, "7,0042,gpu01,eth0,R2,leaf1,swp1,N1")
    assert ends(topology) == [("gpu01", "eth0", "R2", None, "0042"), ("leaf1", "swp1", "N1", None, "0042")]


def test_a_cable_listed_from_both_ends_keeps_each_label_at_its_end(tmp_path):
    topology = load(tmp_path, "device,port,peer_device,peer_port,label", 'a,Eth1/1,b,2,"to\nb"', "b,2,A,e1-1,to a")
    assert [topology.label(end) for end in (Endpoint("a", "Eth1/1"), Endpoint("b", "2"))] == ["to b", "to a"]


@pytest.mark.parametrize(
    ("text", "height"), [("7", 7), ("u07", 7), ("RU 7", 7), ("7U", 7), ("7.5", 7.5), ("U14-U7", 7), ("n/a", None)]
)
def test_heights_are_read_as_people_write_them(tmp_path, text, height, caplog):
    assert load(tmp_path, "device,port,peer_device,peer_port,u", f"a,1,b,1,{text}").devices["a"].height == height
    assert not caplog.text


def test_odd_heights_cost_no_cable_and_are_named(tmp_path, caplog):
    topology = load(tmp_path, "device,port,peer_device,peer_port,height", "a,1,b,1,9", "a,2,b,2,4", "c,1,b,3,top")
    assert (len(topology.links), topology.devices["a"].height, topology.devices["c"].height) == (3, 4, None)
    assert "row 4: 'top'" in caplog.text
    assert "more than one height: 1, such as a" in caplog.text


def test_our_own_headings_outrank_others(tmp_path, caplog):
    topology = load(tmp_path, "Source Host,Cable ID,device,port,peer_device,peer_port,label", "x,1,a,1,b,1,L")
    assert ends(topology)[0] == ("a", "1", None, None, "L")
    assert "'Source Host', 'Cable ID'" in caplog.text


def test_labels_that_look_like_comments_are_not_lost_in_silence(tmp_path, caplog):
    load(tmp_path, "label,device,port,peer_device,peer_port", "#1,a,1,b,1", "2,a,2,b,2")
    assert "rows that start with # are comments" in caplog.text


def test_a_file_cut_to_its_header_gets_a_warning(tmp_path, caplog):
    assert load(tmp_path, "device,port,peer_device,peer_port").links == []
    assert "has a header and no cables" in caplog.text


def test_topology_show_lists_heights_and_labels(tmp_path, capsys):
    load(tmp_path, "device,port,rack,u,label,peer_device,peer_port,peer_rack,peer_u,peer_label", ROW)
    main(["topology", "show", str(tmp_path / "plan.csv"), "--json"])
    shown = json.loads(capsys.readouterr().out)
    assert [device["height"] for device in shown["devices"]] == [12, 40]
    assert (shown["links"][0]["label"], shown["links"][0]["peer_label"]) == ("A-17", "B-17")
    main(["topology", "show", str(tmp_path / "plan.csv")])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["gpu01", "host", "R2", "12", "1"] in lines
    assert ["gpu01", "mlx5_0", "leaf1", "swp1", "A-17", "B-17"] in lines
