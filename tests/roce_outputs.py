"""What RoCE's tools print, and small fleets of it."""

import json

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import at

NETDEVS = "mlx5_0 port 1 ==> ens0 (Up)\nmlx5_1 port 1 ==> ens1 (Up)\n"
USUAL_GIDS = {0: ("fe80::1", 1), 1: ("fe80::1", 2), 2: ("::ffff:10.1.0.1", 1), 3: ("::ffff:10.1.0.1", 2)}
LINK_LOCAL_GIDS = {index: USUAL_GIDS[index] for index in (0, 1)}
SHIFTED_GIDS = LINK_LOCAL_GIDS | {4: USUAL_GIDS[2], 5: USUAL_GIDS[3]}


def show_gids(*tables):
    rows = [
        f"mlx5_{nic}\t1\t{index}\t{gid}\t{gid[7:] if '.' in gid else ''}  \tv{version}\tens{nic}"
        for nic, table in enumerate(tables)
        for index, (gid, version) in table.items()
    ]
    return "\n".join(["DEV\tPORT\tINDEX\tGID\tIPv4\tVER\tDEV", *rows, f"n_gids_found={len(rows)}"])


def devinfo(*tables):
    return "\n".join(
        f"hca_id:\tmlx5_{nic}\n\t\tport:\t1\n\t\t\tstate:\tPORT_ACTIVE (4)\n\t\t\tlink_layer:\tEthernet\n"
        + "".join(f"\t\t\tGID[{index:3}]:\t\t{gid}, RoCE v{version}\n" for index, (gid, version) in table.items())
        for nic, table in enumerate(tables)
    )


def mlnx_qos(netdev="ens0", trust="dscp", pfc=(3,), moved=None):
    priorities = {dscp: dscp // 8 for dscp in range(64)} | (moved or {})
    rows = [
        f"\tprio:{each} dscp:" + "".join(f"{dscp:02}," for dscp in reversed(range(64)) if priorities[dscp] == each)
        for each in range(8)
    ]
    return "\n".join(
        [
            f"$ mlnx_qos -i {netdev}\nDCBX mode: OS controlled\nPriority trust state: {trust}",
            *(["dscp2prio mapping:", *rows] if trust == "dscp" else []),
            "PFC configuration:\n\tpriority    0   1   2   3   4   5   6   7",
            "\tenabled     " + "   ".join(str(int(each in pfc)) for each in range(8)),
            "tc: 0 ratelimit: unlimited, tsa: vendor\n\t priority:  1\n",
        ]
    )


def dcb(netdev="ens0", trust="dscp", pfc=(3,), moved=None):
    flags = " ".join(f"{each}:{'on' if each in pfc else 'off'}" for each in range(8))
    entries = "dscp-prio " + " ".join(f"{dscp}:{each}" for dscp, each in (moved or {"AF31": 3}).items()) + "\n"
    return f"$ dcb pfc show dev {netdev}\nprio-pfc {flags}\n$ dcb app show dev {netdev}\n{entries * (trust == 'dscp')}"


def dcb_json(netdev="ens0", trust="dscp", pfc=(3,), moved=None):
    flags = json.dumps({"pfc_cap": 8, "prio_pfc": [each in pfc for each in range(8)]})
    entries = {"dscp_prio": [[*pair, " "] for pair in (moved or {26: 3}).items()]} if trust == "dscp" else {}
    return f"$ dcb -j pfc show dev {netdev}\n{flags}\n$ dcb -j app show dev {netdev}\n{json.dumps(entries)}\n"


def config_db(ports=4, pfc=None, lossless=(26,), marked=(3,), mtu=None):
    """Every port pauses priority 3, but for those in `pfc`."""
    names = [f"Ethernet{8 * port}" for port in range(ports)]
    maps = {"dscp_to_tc_map": "[DSCP_TO_TC_MAP|ROCE]", "tc_to_pg_map": "ROCE"}
    tables = {
        "PORT": {name: {"admin_status": "up", "speed": "400000", "fec": "rs", **(mtu or {})} for name in names},
        "PORT_QOS_MAP": {name: maps | {"pfc_enable": (pfc or {}).get(name, "3")} for name in names},
        "DSCP_TO_TC_MAP": {"ROCE": {str(dscp): "3" if dscp in lossless else "1" for dscp in range(64)}},
        "TC_TO_PRIORITY_GROUP_MAP": {"ROCE": {"1": "0", "3": "3"}},
        "QUEUE": {f"{name}|{queue}": {"wred_profile": "MARK"} for name in names for queue in marked},
        "WRED_PROFILE": {"MARK": {"ecn": "ecn_all"}},
    }
    return json.dumps(tables, indent=2)


def lldpctl(*tlvs, netdev="ens0"):
    lines = "".join(f"    TLV:          OUI: 00,80,C2, SubType: {kind}, Len: 2 {value}\n" for kind, value in tlvs)
    return f"Interface:    {netdev}, via: LLDP, RID: 1, Time: 0 day, 00:10:00\n  Unknown TLVs:\n{lines}"


def cabled(hosts, per_leaf=4):
    """The first adapter of each host."""
    ends = ((f"gpu{n} mlx5_0", f"leaf{n // per_leaf} Ethernet{8 * (n % per_leaf)}") for n in range(hosts))
    links = [Link(at(host), at(leaf), 400) for host, leaf in ends]
    names = sorted({end.device for link in links for end in (link.a, link.b)})
    return Topology({name: Device(name, Role.HOST if name[0] == "g" else Role.LEAF) for name in names}, links)


def fleet(usual, hosts=4, **odd):
    """Files by path. Each host has `usual`, but for those that are named."""
    return {f"gpu{n}/saved.txt": odd.get(f"gpu{n}", usual) for n in range(hosts)}
