import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from collector.model.errors import InputError
from tests.topology.formats.support import cables, load

IBNETDISCOVER = """\
vendid=0x2c9
switchguid=0xa1(a1)
Switch\t65 "S-00000000000000a1"\t\t# "MF0;edge-1:MQM9700/U1" enhanced port 0 lid 1 lmc 0
[1]\t"H-00000000000000b1"[1](b1) \t\t# "n1 mlx5_0" lid 2 4xNDR
[2][ext 7]\t"H-00000000000000b2"[2](b3) \t\t# "n1 HCA-2" lid 3 2xHDR
[3]\t"H-00000000000000c1"[1](c1) \t\t# "MT4129 ConnectX7   Mellanox Technologies" lid 4 4xNDR
[4]\t"H-00000000000000c2"[1](c2) \t\t# "localhost mlx5_0" lid 5 4xNDR
[5]\t"H-00000000000000c3"[1](c3) \t\t# "clone mlx5_0" lid 6 4xNDR
[6]\t"H-00000000000000c4"[1](c4) \t\t# "clone mlx5_0" lid 7 4xNDR
[7]\t"S-00000000000000a2"[1]\t\t# "Quantum-2 Mellanox Technologies" lid 8 4x???

Switch\t65 "S-00000000000000a2"\t\t# "Quantum-2 Mellanox Technologies" base port 0 lid 8 lmc 0
[65]\t"H-00000000000000d1"[1](d1) \t\t# "Mellanox Technologies Aggregation Node" lid 9 4xNDR

Ca\t1 "H-00000000000000b1"\t\t# "n1 mlx5_0"
[1](b1) \t"S-00000000000000a1"[1]\t\t# lid 2 lmc 0 "MF0;edge-1:MQM9700/U1" lid 1 4xNDR
"""
IB_PORTS = """\
CA     2  1 0x00000000000000b2 4x HDR - SW     1  1 0x00000000000000a1 ( 'n1 mlx4_0' - 'edge - 1' )
CA     3  2 0x00000000000000b3 4x FDR10 - SW     1  2 0x00000000000000a1 ( 'n1 mlx4_0' - 'edge - 1' )
SW     1  1 0x00000000000000a1 4x HDR - CA     2  1 0x00000000000000b2 ( 'edge - 1' - 'n1 mlx4_0' )
SW     1  3 0x00000000000000a1 4x ???                                    'edge - 1'
"""
DOT = """\
/* The plan. */
strict graph "hall 2"
{
  hostidtype="hostname"; node [shape=box]
  sw [function="spine", label=<<b>sw</b>>]
  // "a":"x" -- "b":"y"
# 7 "generated"
  "gpu-1.example.net":"eth 0" -- tor1:swp1 [LLDP="match_type=portdescr"][color=red];
  subgraph cluster_a { tor1:"swp" + "2":n -- sw:"Ethernet1/1" }
  tor1:swp3--tor1:swp4
  tor1 -- legend
}
"""
CONTAINERLAB = """\
name: lab
topology:
  nodes:
    a: {kind: nokia_srlinux, labels: {role: spine}}
    b: {kind: arista_ceos}
    idle:
    7: {group: servers}
  links:
    - endpoints: ["a:e1-1", "b:eth1"]
    - type: veth
      endpoints: [{node: b, interface: eth2}, {node: 7, interface: eth1}]
    - endpoints: ["a:e1-9", "host:a-e1-9"]
    - type: dummy
      endpoint: {node: a, interface: e1-8}
"""


def lldpd(*neighbors):
    """lldpd's `json` form of (interface, chassis name, port) triples."""
    entries = [
        {name: {"chassis": {device: {"id": {"type": "mac", "value": "02:00:00:00:00:01"}}}, "port": port}}
        for name, device, port in neighbors
    ]
    return json.dumps({"lldp": {"interface": entries[0] if len(entries) == 1 else entries}}, indent=2)


def named(port):
    return {"id": {"type": "ifname", "value": port}, "descr": "uplink"}


BY_ADDRESS = {"id": {"type": "mac", "value": "02:00:00:00:00:09"}}
LLDP = lldpd(("eth0", "leaf1", named("swp1")))
JSON0_ENTRY = {"name": "eth0", "chassis": [{"name": [{"value": "leaf1"}]}], "port": [{"id": [{"value": "swp1"}]}]}
SAMPLES = [IBNETDISCOVER, IB_PORTS, DOT, CONTAINERLAB, LLDP, "device,port,peer_device,peer_port,role\na,1,b,2,host\n"]


def test_ibnetdiscover_joins_a_hosts_adapters_and_keeps_nameless_nodes_apart(tmp_path):
    topology = load(tmp_path, IBNETDISCOVER.replace("00000000000000", ""))
    assert {cable.replace("0x00000000000000", "@") for cable in cables(topology)} == {
        "edge-1 1 - n1 mlx5_0",
        "edge-1 2 - n1 HCA-2/2",
        *(f"@c{number} 1 - edge-1 {number + 2}" for number in (1, 2, 3, 4)),
        "@a2 1 - edge-1 7",
        "@a2 65 - @d1 1",
    }
    assert [link.speed_gbps for link in topology.links] == [400, 100, 400, 400, 400, 400, None, 400]
    roles = [topology.devices[name].role for name in ("n1", "edge-1", "0x00000000000000a2", "0x00000000000000d1")]
    assert roles == ["host", "leaf", "spine", None]


def test_ibnetdiscover_ports_gives_both_ports_of_an_adapter_to_its_host(tmp_path):
    topology = load(tmp_path, IB_PORTS)
    assert cables(topology) == {"edge - 1 1 - n1 mlx4_0", "edge - 1 2 - n1 mlx4_0/2"}
    assert [link.speed_gbps for link in topology.links] == [200, 40]


def test_the_modules_of_a_director_switch_are_devices_of_their_own(tmp_path):
    line = "SW 1 19 0xa1 4x EDR - SW 2 5 0xa2 ( 'MF0;big:CS7500/L05/U1' - 'MF0;big:CS7500/S02/U2' )"
    assert cables(load(tmp_path, line)) == {"big/L05 19 - big/S02/U2 5"}


def test_dot_is_read_with_its_comments_attributes_and_subgraphs(tmp_path, caplog):
    topology = load(tmp_path, DOT)
    assert cables(topology) == {
        "gpu-1.example.net eth 0 - tor1 swp1",
        "sw Ethernet1/1 - tor1 swp2",
        "tor1 swp3 - tor1 swp4",
    }
    assert topology.devices["sw"].role == "spine"
    assert "left out 1 edges" in caplog.text


def test_containerlab_is_read_in_both_link_forms(tmp_path):
    topology = load(tmp_path, CONTAINERLAB)
    assert cables(topology) == {"a e1-1 - b eth1", "7 eth1 - b eth2"}
    assert [device.role for device in topology.devices.values()] == ["spine", "leaf", None, "host"]


@pytest.mark.parametrize(
    "text",
    [
        LLDP,
        lldpd(("eth0", "leaf1", BY_ADDRESS | {"descr": "swp1"})),
        lldpd(("eth0", "leaf1", named("swp1")), ("eth0", "firmware", BY_ADDRESS)),
        json.dumps({"lldp": [{"interface": [JSON0_ENTRY]}]}),
        json.dumps({"lldpNeighbors": [{"port": "eth0", "neighborDevice": "leaf1", "neighborPort": "swp1"}]}),
        json.dumps({"TABLE_nbor": {"ROW_nbor": {"l_port_id": "eth0", "chassis_id": "leaf1", "port_id": "swp1"}}}),
    ],
)
def test_lldp_is_read_in_each_shape(tmp_path, text):
    assert cables(load(tmp_path, gpu1=text)) == {"gpu1 eth0 - leaf1 swp1"}


@pytest.mark.parametrize("name", ["gpu1.json", "lldpctl-gpu1.json", "gpu1.lldp.json", "gpu1_lldp_neighbors.TXT"])
def test_the_lldp_host_is_named_by_its_file(tmp_path, name):
    assert "gpu1" in load(tmp_path, **{name: LLDP}).devices


def test_a_port_name_wins_over_the_address_that_the_far_end_saw(tmp_path, caplog):
    topology = load(tmp_path, leaf1=lldpd(("swp1", "gpu1", BY_ADDRESS)), gpu1=LLDP)
    assert cables(topology) == {"gpu1 eth0 - leaf1 swp1"}
    assert not caplog.text


def test_a_port_on_a_shared_segment_is_left_out_with_a_warning(tmp_path, caplog):
    text = lldpd(("eth0", "a", named("eth0")), ("eth0", "b", named("eth0")), ("eth1", "leaf1", named("swp1")))
    assert cables(load(tmp_path, gpu1=text)) == {"gpu1 eth1 - leaf1 swp1"}
    assert "left out 2 LLDP neighbours" in caplog.text


def test_a_host_without_neighbours_adds_no_cable(tmp_path):
    assert load(tmp_path, gpu1='{"lldp": {}}').links == []


@pytest.mark.parametrize("text", SAMPLES)
@pytest.mark.parametrize("prompt", ["\x1b]0;ops@gpu1\x07\x1b[01;32mops@gpu1\x1b[00m:~$ ", "[root@gpu1 ~]# ", "$ "])
def test_output_saved_from_a_terminal_reads_the_same(tmp_path, text, prompt):
    saved = f"{prompt}cat cabling\n\x1b[1m{text.rstrip()}\x1b[0m\n{prompt}".replace("\n", "\r\n")
    assert load(tmp_path, saved) == load(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (IBNETDISCOVER + '[2]\t"S-000', "line 17: not a whole line"),
        (IB_PORTS + IB_PORTS[:60], "line 5: not a whole line"),
        (DOT.rstrip("}\n"), "closing brace is missing"),
        (DOT.replace("swp3", "swp1"), "line 10: tor1 swp1 is on two cables"),
        (CONTAINERLAB.replace("b:eth1", "c:eth1"), "link 1: 'c' is not among the nodes"),
        (CONTAINERLAB.replace(', "b:eth1"', ""), "link 1: needs a list of two"),
        (LLDP[:-9], "not valid JSON"),
        ('{"jobs": []}', "not LLDP neighbours"),
        ('{"lldp":' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_damaged_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=f"file0.*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1), st.integers(0, 30), st.text("\"'{}[]:,-#/*\n 1a", max_size=4) | st.text(max_size=4))
def test_any_edit_gives_a_sound_topology_or_an_input_error(tmp_path, text, where, length, inserted):
    at = int(where * len(text))
    with suppress(InputError):
        topology = load(tmp_path, text[:at] + inserted + text[at + length :])
        ends = [end for link in topology.links for end in (link.a, link.b)]
        assert len(set(ends)) == len(ends)
        assert {end.device for end in ends} <= set(topology.devices)
