import json

import pytest

from collector.model.roce_values import map_in
from collector.sources.hosts.roce import dcbx, link_modes, nccl, qos, routing
from tests.inspecting import faults_in, inspect_files, inspect_paths, save
from tests.roce_outputs import NETDEVS, cabled, mlnx_qos
from tests.support import SHARED

TLV = {"oui": "00,80,C2", "subtype": "11", "len": "2", "value": "08,18"}
KEY = "lldp.ens0.unknown-tlvs.unknown-tlv"
LLDPTOOL = "IEEE 8021QAZ PFC TLV\n\t Willing: no\n\t PFC enabled: 3 4\n"
HEARD = {("ens0", "peer_pfc"): "3,4"}


@pytest.mark.parametrize(
    ("read", "command", "text", "settings"),
    [
        (dcbx.read_lldpd, "", {"lldp": {"interface": {"ens0": {"unknown-tlvs": {"unknown-tlv": TLV}}}}}, HEARD),
        (
            dcbx.read_lldpd,
            "",
            {"lldp": [{"interface": [{"name": "ens0", "unknown-tlvs": [{"unknown-tlv": [TLV]}]}]}]},
            HEARD,
        ),
        (dcbx.read_lldpd, "", f"{KEY}.oui=00,80,C2\n{KEY}.subtype=11\n{KEY}.len=2\n{KEY}=08,18\n", HEARD),
        (dcbx.read_lldptool, "lldptool -t -n -i ens0 -V PFC", LLDPTOOL, HEARD),
        (dcbx.read_lldptool, "lldptool -ti ens0", LLDPTOOL, {("ens0", "pfc"): "3,4"}),
        (
            qos.read_cma_roce_tos,
            "cma_roce_tos -d bnxt_re1 -p 2",
            "106\n",
            {("bnxt_re1/2", "rdma_cm_traffic_class"): "106"},
        ),
        (
            link_modes.read_link_modes,
            "",
            [{"ifname": "ens0", "autonegotiate": False, "rx": True, "tx": False}],
            {("ens0", "global_pause"): "on"},
        ),
        (link_modes.read_link_modes, "", [{"ifname": "ens0", "config": ["Auto"], "active": ["None"]}], {}),
        (
            link_modes.read_link_modes,
            "",
            "FEC parameters for ens0:\nSupported/Configured FEC encodings: Off\nActive FEC encoding: None\n",
            {("ens0", "fec_mode"): "off"},
        ),
        (
            nccl.read_nccl_settings,
            "",
            'export NCCL_IB_GID_INDEX="3" # v2\nexport NCCL_IB_TC=${TC}\n',
            {("", "nccl_gid_index"): "3"},
        ),
        (
            routing.read_interfaces,
            "ip link",
            "2: ens0: <UP,LOWER_UP> mtu 4200\n3: ens0.7@ens0: <UP,LOWER_UP> mtu 1500\n4: docker0: <UP> mtu 1500\n"
            "5: fast0: <UP,LOWER_UP> mtu 2044\n    link/infiniband 00:00\n",
            {("ens0", "mtu"): "4200"},
        ),
        (
            routing.read_interfaces,
            "ip -o addr",
            "2: ens0    inet 10.0.0.2/24 scope global ens0\\  valid_lft forever\n2: ens0    inet6 fe80::1/64\n",
            {("ens0", "addresses"): "10.0.0.2/24", ("ens0", "gid_address"): "ipv4"},
        ),
        (
            routing.read_rules,
            "",
            [
                {"priority": 9, "src": "10.0.0.0", "srclen": 24, "table": "7"},
                {"priority": 10, "src": "all", "oif": "ens1", "table": "8"},
                {"priority": 32767, "src": "all", "table": "default"},
            ],
            {("", "source_rules"): "10.0.0.0/24 ens1"},
        ),
        (
            routing.read_routes,
            "",
            [
                {"dst": "10.0.0.0/24", "dev": "ens0", "protocol": "kernel", "prefsrc": "10.0.0.2", "flags": []},
                {"dst": "10.0.0.0/8", "flags": [], "nexthops": [{"gateway": "10.0.0.1", "dev": "ens0"}]},
            ],
            {("ens0", "addresses"): "10.0.0.2/24", ("ens0", "gateway_route"): "present"},
        ),
    ],
)
def test_each_layout_gives_its_settings(read, command, text, settings):
    reading = read(text if isinstance(text, str) else json.dumps(text), command)
    assert {key: value for key, value in reading.settings.items() if value} == settings


def test_a_dcb_that_fails_is_not_taken_for_an_empty_map():
    assert qos.read_dcb("Attribute read: Operation not supported\n", "dcb app show dev ens0") == []


def test_the_outputs_of_a_loop_are_a_port_each():
    first, second = qos.read_mlnx_qos(mlnx_qos(moved={26: 5}) + mlnx_qos(trust="pcp", pfc=()))
    assert map_in(first.settings["?", "dscp_map"])[26] == 5
    assert second.settings == {("?", "trust"): "pcp", ("?", "pfc"): "off"}


def test_one_port_of_a_sonic_switch_without_pfc_is_named_from_show_output(tmp_path):
    ports = [f"Ethernet{8 * n}" for n in range(7)]
    status = ["Interface  Lanes  Speed  MTU  FEC  Alias  Vlan  Oper  Admin  Type  Asym PFC"]
    status += [f"{port}  1,2  400G  9100  rs  etp  routed  up  up  OSFP 8X  off" for port in ports[:6]]
    status += [f"{ports[6]}  1,2  400G  9100  rs  etp  routed  down  down  N/A  off"]
    table = [f"{port}  {'N/A' if port in ('Ethernet16', ports[6]) else '3,4'}" for port in ports]
    reply = inspect_files(tmp_path, {"leaf3.txt": "\n".join([*status, "Interface  Lossless priorities", *table])})
    assert faults_in(reply) == [("misconfigured", "pfc", "leaf3", "Ethernet16")]


@pytest.mark.shared
def test_the_captures_give_their_answers(tmp_path):
    captures = SHARED / "data/hosts"
    alone = [
        *captures.glob("mlnx_qos-*"),
        *captures.glob("show_gids*"),
        *captures.glob("*-qos*"),
        captures / "dcb-lossless.txt",
    ]
    for paths in [*([each] for each in alone), list(captures.glob("gid-index-differs/*"))]:
        assert faults_in(inspect_paths(*paths)) == [], paths

    def judged(folder, files, **options):
        return faults_in(inspect_paths(*save(tmp_path / folder, files), **options))

    lossless, factory = (
        f"{NETDEVS}$ mlnx_qos -i ens0\n{(captures / f'mlnx_qos-{name}.txt').read_text()}"
        for name in ("lossless", "factory")
    )
    hosts = {"gpu0/q": lossless, "gpu1/q": lossless, "gpu2/q": factory}
    assert judged("factory", hosts) == [("misconfigured", "trust", "gpu2", "mlx5_0")]
    pair = {"gpu0/q": lossless, "leaf0/db.json": (captures / "sonic-config-db-qos.json").read_text()}
    faults = judged("sonic", pair, topology=cabled(1))
    assert [each for each in faults if each[0] == "misconfigured"] == [
        ("misconfigured", "traffic_class", "gpu0", "mlx5_0")
    ]
    pods = {f"pod{n}/gids": (captures / f"gid-index-differs/pod{n}/show_gids.txt").read_text() for n in (1, 2)}
    pinned = {f"pod{n}/env": "NCCL_IB_GID_INDEX=5" for n in (1, 2)}
    assert judged("pods", pods | pinned) == [("misconfigured", "gid", "pod2", "mlx5_4")]
    other_class = (captures / "roce-qos-priority5.txt").read_text().replace("160", "106")
    assert judged("class", {"gpu0/q": other_class}) == [("misconfigured", "traffic_class", "gpu0", "mlx5_0")]
