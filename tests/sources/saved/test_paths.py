"""Each way in which people save a fleet's output gives the same fault, on the same host."""

import gzip
import re
from itertools import chain, zip_longest

import pytest

from collector.model.errors import InputError
from collector.sources.saved import paths
from collector.sources.saved.paths import read_paths
from collector.topology.load import load_topology
from tests.inspecting import faults_in, inspect_files, inspect_paths, save, verdicts_in
from tests.sources.hosts.machines import INFINIBAND_PORT
from tests.sources.saved.hosts import ibstat, statistics
from tests.support import SHARED

OLD = "28.36.1010"
FLEET = {f"gpu0{host}": ibstat(host, firmware={1: OLD} if host == 3 else {}) for host in range(1, 5)}
FAULT = [("misconfigured", "firmware", "gpu03", "mlx5_1")]
RULE = "-" * 15


def unread_in(reply):
    return [each for gap in reply["not_seen"] for each in gap["hides"] if not each["kinds"]]


def each_host(layout):
    return "".join(layout.format(host=host, output=output) for host, output in FLEET.items())


def mixed(fleet=FLEET):
    prefixed = ([f"{host}: {line}\n" for line in output.splitlines()] for host, output in fleet.items())
    return "".join(chain.from_iterable(zip_longest(*prefixed, fillvalue="")))


def sysfs(host, root):
    files = {f"ports/1/{name}": text for name, text in INFINIBAND_PORT.items()} | {"hca_type": "MT4129"}
    return {
        f"{root}/class/infiniband/mlx5_{adapter}/{name}": text
        for adapter in range(2)
        for name, text in (files | {"fw_ver": OLD if (host, adapter) == ("gpu03", 1) else "28.43.1014"}).items()
    }


def grepped(host):
    return "".join(f"{path}:{text}\n" for path, text in sysfs(host, "/sys").items())


def catted(host):
    return "".join(f"root@{host}:~# cat {path}\n{text}\n" for path, text in sysfs(host, "/sys").items())


LAYOUTS = {
    "pdsh": {"all.txt": "admin@head:~$ pdsh -w gpu[01-04] ibstat\n" + mixed()},
    "pdsh without its command": {"all.txt": mixed()},
    "pdsh with a host that is away": {
        "all.txt": f"$ clush -w gpu[01-05] 'sudo ibstat'\n{mixed()}clush: gpu05: exited with exit code 255\n"
    },
    "pdsh from Windows": {"all.txt": mixed().replace("\n", "\r\n").encode("utf-16")},
    "pdsh in a folder": {"saved/all.txt": mixed()},
    "clush -b": {"all": f"{RULE}\ngpu[01-02,04] (3)\n{RULE}\n{FLEET['gpu01']}{RULE}\ngpu03\n{RULE}\n{FLEET['gpu03']}"},
    "clush -bL": {"all": mixed({"gpu[01-02,04]": FLEET["gpu01"], "gpu03": FLEET["gpu03"]})},
    "dshbak": {"all": each_host(f"-{RULE}\n{{host}}\n-{RULE}\n{{output}}")},
    "prompts": {"all.txt": each_host("[root@{host} ~]# ibstat\n{output}")},
    "ssh": {"all.txt": each_host("admin@head:~$ ssh -o BatchMode=yes root@{host} sudo ibstat\n{output}")},
    "a loop": {
        "all.txt": 'admin@head:~$ for h in $(cat hosts); do echo "host $h:"; ssh $h ibstat; done\n'
        + each_host("host {host}:\n{output}")
    },
    "headings": {"all.txt": each_host("=== {host} ===\n$ ibstat\n{output}")},
    "files": {f"{host}.txt": output for host, output in FLEET.items()},
    "files in a folder": {f"out/{host}": output for host, output in FLEET.items()},
    "folders": {f"{host}/a/b/out.gz": gzip.compress(output.encode()) for host, output in FLEET.items()},
    "folders in a folder": {f"fleet/{host}/out": output for host, output in FLEET.items()},
    "folders named by prompts": {f"{host[::-1]}/x": f"root@{host}:~# ibstat\n{text}" for host, text in FLEET.items()},
    "folders with one prompt": {f"{host}/x": f"me@head:~$ ibstat\n{output}" for host, output in FLEET.items()},
    "files with one prompt": {f"{host}.txt": f"root@ubuntu:~# ibstat\n{output}" for host, output in FLEET.items()},
    "folders with logs": {
        f"{host}/out": output
        + "".join(
            f"[ 9.000001] mlx5_core 0000:1{at}:00.0: firmware version: {version}\n"
            for at, version in enumerate(re.findall("version: (.*)", output))
        )
        for host, output in FLEET.items()
    },
    "sysfs roots": {name: text for host in FLEET for name, text in sysfs(host, host).items()},
    "folders with sys": {name: text for host in FLEET for name, text in sysfs(host, f"{host}/sys").items()},
    "grep of sysfs": {"all.txt": mixed({host: grepped(host) for host in FLEET})},
    "cat of sysfs": {"all.txt": "".join(map(catted, FLEET))},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_a_fleet_gives_its_one_fault(tmp_path, layout):
    reply = inspect_files(tmp_path, LAYOUTS[layout])
    assert faults_in(reply) == FAULT
    verdicts = verdicts_in(reply)
    assert list(verdicts) == [f"{host} mlx5_{adapter} 1" for host in FLEET for adapter in range(2)]
    assert [port for port, verdict in verdicts.items() if verdict == "suspect"] == ["gpu03 mlx5_1 1"]


def test_hosts_need_no_digit_in_their_names(tmp_path):
    text = mixed(dict(zip(("ash", "birch", "cedar", "elm"), FLEET.values(), strict=True)))
    assert [fault[2] for fault in faults_in(inspect_files(tmp_path, {"all": text}))] == ["cedar"]


def test_files_that_are_named_for_their_tool_are_of_their_folder(tmp_path):
    save(tmp_path, {f"{host}/ibstat.txt": output for host, output in FLEET.items()})
    assert faults_in(inspect_paths(*tmp_path.glob("*/ibstat.txt"))) == FAULT


def test_one_host_keeps_its_tools_names_for_its_ports(tmp_path):
    assert list(verdicts_in(inspect_files(tmp_path, {"one.txt": "root@gpu1:~# ibstat\n" + ibstat()}))) == [
        *("mlx5_0 1", "mlx5_1 1")
    ]


def test_files_that_are_none_of_ours_are_named_once_and_cost_nothing_else(tmp_path):
    junk = {"gpu01/notes.md": "hello", "gpu02/core": bytes(range(256)), "gpu03/cut.gz": gzip.compress(b"x" * 99)[:20]}
    reply = inspect_files(tmp_path, LAYOUTS["folders"] | junk)
    named = [file for each in unread_in(reply) for file in each["devices"]]
    assert faults_in(reply) == FAULT and sorted(named) == [str(tmp_path / name) for name in junk]


def test_a_host_whose_command_failed_is_named(tmp_path):
    text = f"$ pdsh -w gpu[01-05] ibstat\n{mixed()}gpu05: ssh: connect to host gpu05 port 22: No route to host\n"
    (unread,) = unread_in(inspect_files(tmp_path, {"all": text}))
    assert unread["devices"] == ["gpu05"] and "'ibstat'" in unread["lacks"]


@pytest.mark.parametrize(
    ("command", "heading"),
    [
        ('for i in eth1 eth2; do echo "--> $i <--"; ethtool -S $i; done', "--> {} <--\n"),
        ("for i in $(ls /sys/class/net); do echo ${i}; sudo ethtool -S ${i} | grep phy; done", "{}\n"),
        ("for i in eth1 eth2; do ethtool -S $i; done", ""),
        ("./collect.sh", "### {} ###\n"),
    ],
)
def test_a_loops_ports_are_named(tmp_path, command, heading):
    outputs = heading.format("eth1") + statistics() + heading.format("eth2") + statistics(rx_crc_errors_phy=9)
    reply = inspect_files(tmp_path, {"out": f"root@gpu1:~# {command}\n{outputs}"})
    assert verdicts_in(reply) == {"gpu1 eth1": "ok", "gpu1 eth2": "suspect"}


def test_a_file_in_a_folder_may_name_the_port_that_its_text_does_not(tmp_path):
    reply = inspect_files(tmp_path, {"gpu1/ethtool_-S_enp4s0f1np1": statistics(), "gpu1/eth2.txt": statistics()})
    assert list(verdicts_in(reply)) == ["gpu1 enp4s0f1np1", "gpu1 eth2"]


@pytest.mark.parametrize(
    "text",
    [
        "$ pdsh -w gpu1 cat /sys/class/infiniband/mlx5_0/fw_ver\ngpu1: 28.1.1",
        "$ for d in mlx5_0 mlx5_1; do cat /sys/class/infiniband/$d/fw_ver; done\n28.1.1\n28.2.2",
        "$ for d in /sys/class/infiniband/*; do echo $d; cat $d/fw_ver; done\n/sys/class/infiniband/mlx5_0\n28.1.1",
        "==> /sys/class/infiniband/mlx5_0/fw_ver <==\n28.1.1\n\n==> /sys/class/infiniband/mlx5_1/fw_ver <==\n28.2.2",
    ],
)
def test_a_pasted_file_of_sysfs_is_read_however_it_was_printed(tmp_path, text):
    ((_, facts),) = read_paths(save(tmp_path, {"gpu1": text})).devices
    assert facts.settings["mlx5_0", "firmware"] == "28.1.1"


def test_a_log_without_times_does_not_make_hosts_of_its_devices(tmp_path):
    log = "ata1: SATA link down\nraid6: avx2x4 gen() 1 MB/s\n" * 4 + "some other line\n" * 9
    ((declaration, _),) = read_paths(save(tmp_path, {"gpu1": f"{log}raid6: {ibstat()[:12]}\n{ibstat()}"})).devices
    assert declaration.device == "gpu1"


def test_a_pasted_path_cannot_leave_its_tree(tmp_path):
    text = f"/sys/{'../' * 9}{tmp_path}/escaped:1\n" + grepped("gpu01")
    assert len(inspect_files(tmp_path, {"out": text})["ports"]) == 2 and not (tmp_path / "escaped").exists()


def test_a_fleets_file_may_pass_the_limit_of_one_hosts(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "MAX_FILE_BYTES", 1000)
    assert faults_in(inspect_files(tmp_path, LAYOUTS["pdsh"])) == FAULT
    with pytest.raises(InputError, match="larger than the limit"):
        inspect_files(tmp_path, {"one": ibstat(adapters=8)})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": "$ ls\n" * 100_001}, "limit of 100,000 command lines"),
        ({"a/notes": "hello", "b/notes": "hello"}, "none of its files"),
        ({"a.gz": gzip.compress(ibstat().encode())[:40]}, "cut short"),
        ({"a": f"{RULE}\ngpu[1-99999999]\n{RULE}\n{ibstat()}"}, "limit of 20,000 hosts"),
    ],
)
def test_input_of_which_nothing_can_be_read_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        inspect_files(tmp_path, files)


def test_a_missing_path_is_an_error_beside_good_ones(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_paths([*save(tmp_path, LAYOUTS["pdsh"]), tmp_path / "gone"])


@pytest.mark.shared
def test_the_captures_of_rdma_tools():
    hosts = SHARED / "data/hosts"
    for healthy in ("mixed-adapters", "rdma-link-roce.txt", "rdma-link-infiniband.txt"):
        reply = inspect_paths(hosts / healthy)
        assert reply["ports"] and not reply["faults"]
    reply = inspect_paths(hosts / "three-hosts")
    unmanaged, firmware = sorted(reply["faults"], key=lambda fault: fault["cause"] == "firmware")
    assert (firmware["kind"], firmware["cause"], firmware["device"]) == ("misconfigured", "firmware", "node1")
    assert "subnet manager" in unmanaged["summary"] and len(reply["ports"]) == 8


@pytest.mark.parametrize("cage", ["1/2/1", "sw2p1"])
def test_iblinkinfo_may_name_a_switchs_ports_by_their_cages(tmp_path, cage):
    link = "[  ] ==( 4X 106.25 Gbps Active/  LinkUp)==>"
    text = (
        f'CA: gpu1 mlx5_0:\n 0x00000000000000a1 8 1{link} 2 {cage}[  ] "leaf1" ( )\n'
        f'Switch: 0x00000000000000b1 leaf1:\n 2 {cage}{link} 8 1[  ] "gpu1 mlx5_0" ( )\n'
    )
    (cable,) = load_topology(save(tmp_path, {"links": text})).links
    assert {cable.a, cable.b} == {("gpu1", "mlx5_0"), ("leaf1", cage)}
    assert list(verdicts_in(inspect_paths(tmp_path / "links"))) == ["gpu1 mlx5_0", f"leaf1 {cage}"]
