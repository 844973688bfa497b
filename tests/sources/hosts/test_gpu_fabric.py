import gzip
import re

import pytest

from collector.model.by_gpu import by_gpu_text, values_by_gpu
from collector.sources.hosts.gpu_fabric import services, smi
from tests.inspecting import faults_in, inspect_files, inspect_paths
from tests.support import SHARED

H100, ZERO, RACK = (
    "NVIDIA H100 80GB HBM3",
    "00000000-0000-0000-0000-000000000000",
    "7a1b0000-0000-0000-0000-00000000002c",
)
GOOD = {"State": "Completed", "Status": "Success", "CliqueId": "0", "ClusterUUID": ZERO}
MISMATCH = "fabric manager NVIDIA GPU driver interface version 570.86.15 don't match with driver version 570.124.06."
NO_SWITCH = "request to query NVSwitch device information failed: Nothing to do [NV_WARN_NOTHING_TO_DO]"
CONFIGURED = "Successfully configured all the available NVSwitches to route GPU NVLink traffic."
FATAL = "detected NVSwitch fatal error 24007 on fid 0 on NVSwitch pci bus id 00000000:86:00.0 physical id 3 port 4"


def query(*odd, model=H100, gpus=8):
    """The last GPUs have the `odd` fields."""
    text = f"Driver Version      : 570.124.06\nAttached GPUs       : {gpus}\n"
    for gpu, own in enumerate([{}] * (gpus - len(odd)) + list(odd)):
        text += f"GPU 00000000:{gpu + 24:02X}:00.0\n    Product Name     : {model}\n"
        text += "    MIG Mode\n        Current : Disabled\n"
        text += "    Performance State : P0\n    Fabric\n" + "".join(
            f"        {key:32}: {value}\n" for key, value in (GOOD | own).items()
        )
        text += "    Processes        : None\n"
    return text


def query_xml(*odd):
    sections = (
        "".join(
            f"<{key.replace(' ', '_').lower()}>{value}</{key.replace(' ', '_').lower()}>"
            for key, value in (GOOD | own).items()
        )
        for own in ({}, *odd)
    )
    gpus = (f'<gpu id="0"><product_name>{H100}</product_name><fabric>{each}</fabric></gpu>' for each in sections)
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>{"".join(gpus)}</nvidia_smi_log>'


def listing(model=H100, gpus=8, links=0, missing=(), inactive=()):
    lines = []
    for gpu in range(gpus):
        lines.append(f"GPU {gpu}: {model} (UUID: GPU-{gpu})")
        kept = (link for link in range(links) if (gpu, link) not in missing)
        lines += [f"\t Link {link}: {'<inactive>' if (gpu, link) in inactive else '26.562 GB/s'}" for link in kept]
    return "\n".join(lines) + "\n"


def matrix(gpus, cell):
    rows = [
        "\t".join([f"GPU{a}", *(" X " if a == b else cell(a, b) for b in range(gpus)), "PIX", "0-31"])
        for a in range(gpus)
    ]
    return "\n".join(["\t" + "\t".join(f"GPU{gpu}" for gpu in range(gpus)) + "\tNIC0\tCPU Affinity", *rows])


def status(active, *lines, unit="nvidia-fabricmanager"):
    logged = "".join(f"Mar 09 06:01:11 gpu7 nv-fabricmanager[31]: {line}\n" for line in lines)
    return f"● {unit}.service - A service\n     Loaded: loaded\n     Active: {active} since Mon\n\n{logged}"


def own_log(*lines):
    return "".join(f"[Feb 27 2025 15:10:02] [ERROR] [tid 12] {line}\n" for line in lines)


def imex(states, rows, domain):
    nodes = "".join(f"Node #{at}   - 10.0.0.{at}   - {state}   - Version: 570.1\n" for at, state in enumerate(states))
    table = "".join(f"       {at}        {row}\n" for at, row in enumerate(rows))
    legend = "Legend:\nD - Disconnected - Connection was lost\n"
    return f"{legend}\nNodes:\n{nodes}\n Nodes From\\To  0   1   2\n{table}Domain State: {domain}"


def typed(command, output):
    return f"root@gpu7:~# {command}\n{output}\n"


CASES = {
    "healthy -q": (query(), None),
    "in progress": (query({"State": "In Progress", "Status": "N/A"}), "not_registered"),
    "refused": (query({"Status": "Insufficient Resources"}), "not_registered"),
    "no fabric": (query({"State": "N/A", "Status": "N/A"}, gpus=1), None),
    "unhealthy": (query({"Summary": "Unhealthy"}), "unknown"),
    "degraded": (query({"Summary": "Limited Capacity", "Bandwidth": "Degraded"}), "link"),
    "split clique": (query(*[{"ClusterUUID": RACK, "CliqueId": each} for each in "2227"], gpus=4), "clique"),
    "grep": ("--\n".join(re.findall(r"    Fabric\n.*\n.*\n", query({"State": "Not Started"}))), "not_registered"),
    "healthy XML": (query_xml({}), None),
    "XML": (query_xml({"Route Unhealthy": "True"}), "switch"),
    "CSV": ("fabric.state, fabric.status\nCompleted, Success\nIn Progress, N/A", "not_registered"),
    "CSV alone": (
        typed("nvidia-smi --query-gpu=index,fabric.state --format=csv,noheader", "0, In Progress"),
        "not_registered",
    ),
    "all links": (listing(links=18), None),
    "a line missing": (listing(links=18, missing=[(7, 17)]), "link"),
    "inactive": (listing(links=18, inactive=[(2, 4)]), "link"),
    "a switch's links": (listing(links=18, inactive=[(gpu, link) for gpu in range(8) for link in range(4)]), "switch"),
    "cut": (listing(links=18)[:-200], None),
    "cut in a line": (listing(links=18)[:-6], None),
    "shortened": (listing(links=18).replace("Link 3: 26.562 GB/s", "[...]", 1), None),
    "cut in a status": (query().rpartition("ess\n        Clique")[0], None),
    "cut in a UUID": (query(*[{"ClusterUUID": RACK}] * 4, gpus=4).rpartition("2c")[0], None),
    "cut after the first GPU": (listing(links=18)[:300], None),
    "one link asked": (typed("nvidia-smi nvlink -s -l 0", listing(links=1)), None),
    "cards": (
        listing("NVIDIA A100 80GB PCIe", 4, 12, inactive=[(gpu, link) for gpu in (2, 3) for link in range(12)]),
        None,
    ),
    "healthy matrix": (matrix(8, lambda a, b: "NV18"), None),
    "matrix": (matrix(8, lambda a, b: "NV17" if 3 in (a, b) else "NV18"), "link"),
    "cut off": (matrix(8, lambda a, b: "SYS" if 3 in (a, b) else "NV12"), "link"),
    "mesh": (matrix(4, lambda a, b: "NV5" if a + b == 1 else "NV6"), "link"),
    "old mesh": (matrix(4, lambda a, b: "NV2" if a + b > 2 else "NV1"), None),
    "bridges": (matrix(5, lambda a, b: "NV12" if a // 2 == b // 2 else "SYS"), None),
    "mismatch": (status("failed (Result: exit-code)", MISMATCH), "fabric_manager"),
    "mended": (status("active (running)", MISMATCH, CONFIGURED), None),
    "no switch": (status("failed (Result: exit-code)", NO_SWITCH), None),
    "another unit": (status("active (running)") + status("failed", unit="nvidia-dcgm"), None),
    "stopped": (
        typed("nvidia-smi -L", listing()) + typed("systemctl status nvidia-fabricmanager", status("inactive (dead)")),
        "fabric_manager",
    ),
    "stopped on a tray": (
        typed("nvidia-smi -L", listing("NVIDIA GB200", 4))
        + typed("systemctl status nvidia-fabricmanager", status("inactive (dead)")),
        None,
    ),
    "is-active": (typed("systemctl is-active nvidia-fabricmanager", "failed"), "fabric_manager"),
    "journal": (f"2026-03-09T06:01:11+0000 gpu7 nv-fabricmanager[31]: {MISMATCH}", "fabric_manager"),
    "fatal": (own_log(CONFIGURED, FATAL), "switch"),
    "fatal, then reset": (own_log(FATAL, CONFIGURED), None),
    "not fatal": (own_log(FATAL.replace("fatal", "non-fatal")), None),
    "healthy IMEX": (imex(["READY"] * 3, ["C   C   C"] * 3, "UP"), None),
    "IMEX": (imex(["READY", "UNAVAILABLE", "READY"], ["C   N   C", "I   I   I", "C   N   C"], "DEGRADED"), "clique"),
    "IMEX versions": (imex(["READY"] * 3, ["C   C  !V!", "C   C  !V!", "!V! !V!  C"], "UP"), "clique"),
}


@pytest.mark.parametrize("case", CASES)
def test_saved_output_shows_the_fault_and_its_look_alikes_none(tmp_path, case):
    text, cause = CASES[case]
    reply = inspect_files(tmp_path, {"gpu7/out.txt": text})
    assert faults_in(reply) == [("nvlink_fabric", cause, "gpu7", None)] * bool(cause)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("mismatch", "its version is 570.86.15, and the driver's is 570.124.06"),
        ("matrix", "GPU 3 has 17 of 18 NVLinks up"),
        ("refused", "GPU 7 has not joined the fabric (insufficient resources)"),
        ("IMEX versions", "without 10.0.0.2."),
    ],
)
def test_the_summary_says_what_was_found(tmp_path, case, words):
    assert words in inspect_files(tmp_path, {"gpu7/out.txt": CASES[case][0]})["faults"][0]["summary"]


def test_a_cut_listing_says_that_it_is_cut():
    assert "cut" in smi.read_listing(CASES["cut"][0], "").unread[0]


def test_a_servers_product_name_is_no_gpus():
    assert smi.read_query("System Information\n\tProduct Name: XE9680\n", "dmidecode") is None


def test_a_long_log_is_read_block_by_block():
    (reading,) = services.read_fabric_manager_log([own_log(FATAL), own_log("multicast group 0 is freed.") * 9])
    assert reading.settings == {("", "nvswitch_error"): FATAL}


def test_values_by_gpu_survive_their_text():
    values = {0: "a: b", 1: "a: b", 2: "c", 3: "a: b", 10: "c", 11: "c"}
    assert (by_gpu_text(values), values_by_gpu(by_gpu_text(values))) == ("0-1,3: a: b; 2,10-11: c", values)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("capture", "cause"),
    [
        *((f"hosts/nvidia-smi-q-{board}.xml.gz", None) for board in ("a100", "h100", "b200", "gb200", "gb300")),
        *((name, None) for name in ("hosts/imex-ctl-one-node.txt", "hosts/mixed-adapters", "nvlink/status-a100.txt")),
        *((name, None) for name in ("logs/dmesg-xid79-sxid20034.log", "logs/fabricmanager.log")),
        ("hosts/nvidia-smi-fabric-unhealthy.txt", "unknown"),
        ("hosts/nvidia-smi-fabric-not-registered.txt", "not_registered"),
        ("logs/dmesg-xid149-nvlink5.log", "link"),
    ],
)
def test_the_public_captures(capture, cause):
    assert [each[:2] for each in faults_in(inspect_paths(SHARED / "data" / capture))] == [
        ("nvlink_fabric", cause)
    ] * bool(cause)


@pytest.mark.shared
def test_a_public_query_gives_every_gpus_state():
    settings = smi.read_query(
        gzip.decompress((SHARED / "data/hosts/nvidia-smi-q-gb300.xml.gz").read_bytes()).decode(), ""
    ).settings
    assert [settings["", f"nvlink_{name}"] for name in ("registration", "health", "clique")] == [
        "0-3: registered",
        "0-3: healthy",
        "0-3: 32766",
    ]
