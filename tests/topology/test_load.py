"""The cable CSV, merging, roles and rails."""

import json
from collections import Counter

import pytest

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.graph import Device, Link
from collector.topology.load import load_topology
from tests.support import SHARED, fabricwatch
from tests.topology.formats.support import cables, load

HEADER = "device,port,peer_device,peer_port"
CLEAN = (
    f"{HEADER},speed_gbps,role,peer_role,rack,peer_rack,domain,length_m\n"
    "n1,mlx5_0,s1,Ethernet1/47,400,host,leaf,r1,r2,scale_out,2.5\n"
    "s1,Ethernet1/1,s2,swp1,,,,,,,\n"
)


def test_every_column_is_read(tmp_path):
    topology = load(tmp_path, CLEAN)
    assert topology.links[0] == Link(
        Endpoint("n1", "mlx5_0"), Endpoint("s1", "Ethernet1/47"), 400, Domain.SCALE_OUT, 2.5
    )
    assert list(topology.devices.values()) == [
        Device("n1", Role.HOST, "r1"),
        Device("s1", Role.LEAF, "r2"),
        Device("s2", Role.SPINE),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("2.5", "2,5"),
        CLEAN.replace(",", " , "),
        "Cabling of hall 2\n\n" + CLEAN.replace("\n", "\n,,,\n\n# checked\n"),
        CLEAN.replace(HEADER, "Device,Port,Peer Device,Peer-Port"),
        CLEAN.replace("400,host,leaf", "400G,Host,LEAF").replace("scale_out,2.5", "Scale-Out,2.5 m"),
        CLEAN.replace(",,,,,,,", ",N/A"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + CLEAN,
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)


def test_a_point_groups_thousands_where_commas_mark_decimals(tmp_path):
    link = load(tmp_path, CLEAN.replace(",", ";").replace("2.5", "2,5").replace("400", "1.600")).links[0]
    assert (link.speed_gbps, link.length_m) == (1600, 2.5)


def test_other_spellings_of_a_cable_merge_into_it(tmp_path):
    merged = load(tmp_path, f"{HEADER}\nS1.east.example,Eth1/47,n1,mlx5_0\nS1,Eth1/47/1,n2,mlx5_0\n", CLEAN)
    assert cables(merged) == {
        "S1.east.example Eth1/47 - n1 mlx5_0",
        "S1.east.example Eth1/47/1 - n2 mlx5_0",
        "S1.east.example Ethernet1/1 - s2 swp1",
    }
    assert merged.links[0].speed_gbps == 400


def test_namesakes_in_two_domains_stay_apart(tmp_path):
    assert len(load(tmp_path, f"{HEADER}\na.east.example,p,a.west.example,p\n").devices) == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("n2,mlx5_0,s1,Eth1/47", "s1 Eth1/47 is on two cables: to n2 mlx5_0 here, and n1 mlx5_0 to s1 Ethernet1/47"),
        ("a,p,a,p", "cabled to itself"),
        ("a,p,b,", "peer_port is empty"),
        ("a,p,b,q,fast", "speed_gbps: 'fast' is not a number"),
        ('a,p,b,q,"1,600"', "ambiguous"),
        ("a,p,b,q,-4", "out of range"),
        ("a,p,b,q,,router", "role 'router' is not one of host, leaf"),
        ("s1,p,b,q,,spine", "role of s1 is spine here, but leaf earlier"),
        ("a,p,b,q,,,,,,,2,5", "12 cells under 11"),
        ('a,p,b,"q\nc,p,d,q', "quote"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=f"file0, row 4: .*{message}"):
        load(tmp_path, CLEAN + row)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "empty"), ("hello", "not a known kind"), ("device,port,peer_device,peer_prot\n", "is it 'peer_prot'")],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def rails_of(tmp_path, leaf_of):
    rows = [
        f"gpu{host},mlx5_{nic},leaf{leaf_of(host, nic)},swp{host}s{nic}"
        for host in range(8)
        for nic in (0, 2, 10)
        if (host, nic) != (5, 0)
    ]
    devices = load(tmp_path, "\n".join([HEADER, *rows])).devices.values()
    return {device.name: device.rail for device in devices if device.role is Role.LEAF}


def test_rails_survive_a_missing_and_a_swapped_cable(tmp_path):
    swapped = {(3, 2): 10, (3, 10): 2}
    rails = rails_of(tmp_path, lambda host, nic: swapped.get((host, nic), nic))
    assert rails == {"leaf0": 0, "leaf2": 1, "leaf10": 2}


def test_a_leaf_that_takes_whole_hosts_has_no_rail(tmp_path):
    assert rails_of(tmp_path, lambda host, nic: host // 4) == {"leaf0": None, "leaf1": None}


def test_show_prints_json_or_tables(tmp_path):
    (path := tmp_path / "links.csv").write_text(CLEAN)
    document = json.loads(fabricwatch("topology", "show", path, path, "--json").stdout)
    assert document["devices"][0] == {
        "name": "n1",
        "role": "host",
        "rack": "r1",
        "height": None,
        "rail": None,
        "aliases": [],
    }
    assert [(link["device"], link["peer_port"]) for link in document["links"]] == [
        ("n1", "Ethernet1/47"),
        ("s1", "swp1"),
    ]
    assert "3 devices (1 host, 1 leaf, 1 spine), 2 cables" in fabricwatch("topology", "show", path).stdout


@pytest.mark.shared
@pytest.mark.parametrize(
    ("pattern", "links", "cable"),
    [
        ("ibnetdiscover-ndr-dgx.txt", 1114, "A09-P1-IBLEAF-04-04 1 - a08-p1-dgx-04-c01 mlx5_5"),
        ("ibnetdiscover-ports-edr.txt", 4, "ib-i1l1s01 1 - ib-i1l2s01 1"),
        ("cumulus-ptm-topology.dot", 59, "leaf01 swp45 - leaf01 swp46"),
        ("cumulus-lldp/*", 22, "leaf01 swp1 - spine01 swp1"),
        ("lldpctl-clnet36.json", 2, "CL-RLF233 FourHundredGigE1/0/98 - clnet36 eth0"),
        ("lldpctl-bjg45.json", 1, "bj08-m1-a10-40-swl017 25GE1/0/39 - bjg45 ens11f0"),
        ("two-stripe-rail-optimized.clab.yaml", 92, "frontend-leaf2 e1-14 - weka8 eth2"),
    ],
)
def test_public_files_give_their_known_cables(pattern, links, cable):
    topology = load_topology(sorted((SHARED / "data/topology").glob(pattern)))
    assert len(topology.links) == links
    assert cable in cables(topology)


@pytest.mark.shared
def test_the_public_ndr_fabric_has_its_tiers_and_speed():
    topology = load_topology([SHARED / "data/topology/ibnetdiscover-ndr-dgx.txt"])
    roles = Counter(device.role for device in topology.devices.values())
    assert (roles[Role.LEAF], roles[Role.SPINE], roles[None]) == (31, 9, 40)
    assert {link.speed_gbps for link in topology.links} == {400}


@pytest.mark.parametrize("adapter", ["mlx4_0", "HCA-1"])
def test_an_adapters_first_port_is_one_port_with_its_number_or_without(tmp_path, adapter):
    files = [f"{HEADER}\ns1,swp1,n1,{port}\ns1,swp2,n1,{adapter}/2\n" for port in (adapter, f"{adapter}/1")]
    assert cables(load(tmp_path, *files)) == {f"n1 {adapter} - s1 swp1", f"n1 {adapter}/2 - s1 swp2"}
