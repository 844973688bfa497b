"""One small fabric, as ibsim, ibdiagnet2 and UFM Telemetry each write it."""

import os
import subprocess
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from collector.sources.common.programs import Tools
from tests.support import eventually, running

T0 = 1_790_000_000
LEAF, SPINE, OTHER_SPINE = (f"0xa000000000000{number}00" for number in (1, 2, 3))
GPU1A, GPU1B, GPU2, INSIDE = (f"0xb0000000000000{number}0" for number in (1, 2, 3, 4))
SWITCHES = {LEAF: "MF0;leaf1:MQM9700/U1", SPINE: "Quantum-2 Mellanox Technologies"}
SWITCHES[OTHER_SPINE] = SWITCHES[SPINE]
NODES = SWITCHES | {GPU1A: "gpu1 mlx5_0", GPU1B: "gpu1 HCA-2", GPU2: "gpu2 mlx5_0"}
NODES[INSIDE] = "Mellanox Technologies Aggregation Node"
CABLES = [
    ((LEAF, 1), (GPU1A, 1)),
    ((LEAF, 2), (GPU1B, 1)),
    ((LEAF, 3), (GPU2, 1)),
    ((LEAF, 5), (SPINE, 1)),
    ((LEAF, 6), (OTHER_SPINE, 1)),
    ((LEAF, 8), (INSIDE, 1)),
]
PEERS = dict(CABLES) | {far: near for near, far in CABLES}


def label(guid, number):
    return f"1/{(number + 1) // 2}/{2 - number % 2}" if guid in SWITCHES else "B9D0F0/0/0/1"


def node_id(guid):
    return f'"{"S" if guid in SWITCHES else "H"}-{guid[2:]}"'


def ibnetdiscover():
    text = ""
    for guid, description in NODES.items():
        kind, ports = ("switchguid={}\nSwitch", 8) if guid in SWITCHES else ("caguid={}\nCa", 1)
        text += f'{kind.format(guid)}\t{ports} {node_id(guid)}\t\t# "{description}"\n'
        for (near, number), (far, far_number) in PEERS.items():
            if near == guid:
                text += f'[{number}]\t{node_id(far)}[{far_number}]\t\t# "{NODES[far]}" lid 0 4xHDR\n'
        text += "\n"
    return text


def db_csv(time=T0, counters=None, rises=None, unplugged=None):
    """`counters` and `rises` are by (GUID, port number), then by column."""
    cables = [cable for cable in CABLES if unplugged not in cable]
    ends = [end for cable in cables for end in cable]
    names = ["LinkDownedCounter", "SymbolErrorCounter", "PortRcvErrors", "PortXmitData", "PortXmitDataExtended"]
    names += ["SymbolErrorCounterExt", "PortRcvErrorsExt"]

    def counts(given):
        rows = ([*end, *((given or {}).get(end, {}).get(name, 0) for name in names)] for end in ends)
        return [["NodeGUID", "PortNumber", *names], *rows]

    date = datetime.fromtimestamp(time, UTC).strftime('"%Y-%m-%d %H:%M:%S UTC +0000"')
    nodes = [guid for guid in NODES if any(guid == end[0] for end in ends)]
    tables = {
        "RUN_INFO": [["IBDIAGNET_Version", "Date"], ['"IBDIAGNET 2.10.0"', date]],
        "NODES": [
            ["NodeDesc", "NumPorts", "NodeType", "NodeGUID"],
            *([f'"{NODES[guid]}"', *((8, 2) if guid in SWITCHES else (1, 1)), guid] for guid in nodes),
        ],
        "PORTS": [
            ["NodeGuid", "PortNum", "MKey", "LinkWidthActv", "LinkSpeedActv", "PortPhyState", "PortState", "FECActv"],
            *([*end, "0x5ec2e75ec2e7", 2, 2052, 5, 4, 14] for end in ends),
        ],
        "PORT_HIERARCHY_INFO": [["NodeGUID", "PortNum", " Label"], *([*end, f'"{label(*end)}"'] for end in ends)],
        "LINKS": [["NodeGuid1", "PortNum1", "NodeGuid2", "PortNum2"], *([*near, *far] for near, far in cables)],
        "PM_INFO": counts(counters),
        "PM_DELTA": counts(rises),
    }
    return "".join(f"START_{name}\n{csv(rows)}END_{name}\n\n" for name, rows in tables.items())


def csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def ufm_csv(time=T0, cells=None, unplugged=None, everywhere=None):
    """`cells` are by (GUID, port number), then by title."""
    rows = []
    for end, peer in PEERS.items():
        is_down = unplugged in (end, peer)
        row = {
            "timestamp": round(time * 1e6),
            "Node_GUID": end[0],
            "Port_Number": end[1],
            "port_label": label(*end),
            "node_description": NODES[end[0]],
            "link_partner_node_guid": "0x0000000000000000" if is_down else peer[0][2:],
            "link_partner_port_num": 0 if is_down else peer[1],
            "link_partner_description": "" if is_down else NODES[peer[0]],
            "logical_state": "DOWN" if is_down else "ACT",
            "Link_speed_active": "NDR",
            "Link_width_active": "4x",
            "Active_FEC": "Int_KP4_FEC_PLR",
            "Symbol_Errors": 0,
            "PortRcvErrors": 0,
            "Link_Down": 3,
            "PortRcvDataExtended": 2**62 + 1,
            "Module_Temperature": "58C",
            "Symbol_BER": "1.5e-254",
            "unheard_of": "x",
        }
        if end[0] in SWITCHES or not is_down:
            rows.append(row | (everywhere or {}) | (cells or {}).get(end, {}))
    return csv([rows[0], *(row.values() for row in rows)])


@contextmanager
def subnet_manager(folder: Path, environment, *options, until="SUBNET UP"):
    """Gives OpenSM's process, once its log in `folder` has `until`."""
    folder.mkdir(exist_ok=True)
    (log := folder / "opensm.log").touch()
    own = {**os.environ, **environment, "OSM_CACHE_DIR": str(folder), "OSM_TMP_DIR": str(folder)}
    command = [Tools().find("opensm"), "-d2", "-f", log, *options]
    with running(command, env=own, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as opensm:
        eventually(lambda: until in log.read_text(), 180)
        yield opensm


@contextmanager
def simulated(folder: Path, net: str, with_manager=True):
    """ibsim and OpenSM, on a socket of their own. Gives the environment that reaches them, and ibsim's console."""
    (folder / "net").write_text(net)
    own = {
        "IBSIM_SOCKNAME": f"fabricwatch-{uuid.uuid4().hex}",
        "OSM_CACHE_DIR": str(folder),
        "OSM_TMP_DIR": str(folder),
    }
    environment, ibsim_log = os.environ | own, folder / "ibsim.log"
    preload = subprocess.check_output(["ibsim-run", "printenv", "LD_PRELOAD"], text=True).strip()
    attached = own | {"LD_PRELOAD": preload}
    with ExitStack() as stack:
        options = {"cwd": folder, "stdout": stack.enter_context(ibsim_log.open("w")), "stderr": subprocess.STDOUT}
        command = ["ibsim", "-s", "net"]
        ibsim = stack.enter_context(running(command, env=environment, stdin=subprocess.PIPE, text=True, **options))
        stack.enter_context(ibsim.stdin)
        eventually(lambda: "simulator ready" in ibsim_log.read_text())
        if with_manager:
            stack.enter_context(subnet_manager(folder, attached))

        def console(line):
            marker = uuid.uuid4().hex  # ibsim echoes a comment, and so shows that it has done the line before
            print(f"{line}\n#{marker}", file=ibsim.stdin, flush=True)
            eventually(lambda: marker in ibsim_log.read_text())

        yield attached, console
