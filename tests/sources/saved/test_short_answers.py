"""The one-line checks and cut output that people paste into a report."""

import json

import pytest

from tests.inspecting import faults_in, inspect_files

HOSTS = [f"gpu{number}" for number in range(1, 6)]
PEERMEM = "nvidia_peermem         16384  0"
NO_MATCH = "pdsh@head: gpu5: ssh exited with exit code 1"


def under_pdsh(command, usual, last, hosts=HOSTS):
    lines = [f"{host}: {line}" for host in hosts for line in (last if host == hosts[-1] else usual).splitlines()]
    return "\n".join([f"ops@head:~$ pdsh -a '{command}'", *lines])


def devices(count):
    rows = [f"    mlx5_{number}\t946dae030000000{number}" for number in range(count)]
    return "\n".join(["    device\t   node GUID", "    ------\t----------------", *rows])


def broadcom(firmware):
    return f"hca_id: bnxt_re0\n\tfw_ver: {firmware}\n\tvendor_id: 0x14e4\n\tvendor_part_id: 5984"


def driver(firmware="28.39.1002", version="24.10-1.1.4"):
    return f"driver: mlx5_core\nversion: {version}\nfirmware-version: {firmware} (MT_0000000838)"


def manager(firmware):
    return f"Device #1:\n  PSID: MT_0000000838\n  PCI Device Name: 0000:1a:00.0\n     FW   {firmware}   28.43.1014"


def ifconfig(mtu):
    return f"ens1np0: flags=4163<UP,BROADCAST,RUNNING,MULTICAST>  mtu {mtu}"


ODD_ONES = [
    ("ibv_devices", devices(4), devices(3), "adapter_missing"),
    ("ibv_devices", devices(4), devices(0), "adapter_missing"),
    ("ibv_devices", devices(4), "No IB devices found", "adapter_missing"),
    ("ibstat -l", "mlx5_0\nmlx5_1\nmlx5_2", "mlx5_0\nmlx5_2", "adapter_missing"),
    ("ls /sys/class/infiniband", "mlx5_0  mlx5_1  mlx5_2", "mlx5_0  mlx5_1", "adapter_missing"),
    ("systemctl is-active nvidia-fabricmanager", "active", "inactive", "fabric_manager"),
    ("ulimit -l", "unlimited", "64", "memlock"),
    ("ofed_info -s", "MLNX_OFED_LINUX-24.10-1.1.4.0:", "MLNX_OFED_LINUX-5.8-3.0.7.0:", "driver"),
    ("ethtool -i eth2", driver(), driver("28.36.1010"), "firmware"),
    ("ethtool -i eth2", driver(), driver(version="23.10-2.1.3"), "driver"),
    ("mlxfwmanager", manager("28.39.1002"), manager("28.36.1010"), "firmware"),
    ("mstconfig -d 1a:00.0 q | grep LINK", "  LINK_TYPE_P1   IB(1)", "  LINK_TYPE_P1   ETH(2)", "link_layer"),
    ("ibv_devinfo | head -8", broadcom("231.2.63.0"), broadcom("229.0.141.0"), "firmware"),
    ("ibv_devinfo | egrep 'hca|ive_mtu'", *(f"hca_id: mlx5_0\n\tactive_mtu: {n} (5)" for n in (4096, 1024)), "mtu"),
    ("ibstat | egrep 'CA|Firm'", *(f"CA 'mlx5_0'\n\tFirmware version: 20.{n}.1002" for n in (39, 31)), "firmware"),
    ("ifconfig ens1np0", ifconfig(9000), ifconfig(1500), "mtu"),
]


@pytest.mark.parametrize(("command", "usual", "odd", "named"), ODD_ONES)
def test_the_odd_host_is_named_and_a_uniform_fleet_is_not(tmp_path, command, usual, odd, named):
    ((kind, cause, device, _),) = faults_in(inspect_files(tmp_path, {"a.txt": under_pdsh(command, usual, odd)}))
    assert named in (kind, cause)
    assert device == "gpu5"
    assert faults_in(inspect_files(tmp_path, {"a.txt": under_pdsh(command, odd, odd)})) == []


@pytest.mark.parametrize(
    "text",
    [
        under_pdsh("ibv_devices", devices(4), devices(0), [*HOSTS, "login1"]),
        under_pdsh("ibv_devices", devices(4), "bash: ibv_devices: command not found"),
        under_pdsh("ethtool -i eth2", driver(version="6.8.0-45-generic"), driver(version="6.8.0-40-generic")),
        under_pdsh("lsmod | grep peermem", PEERMEM, "") + f"\n{NO_MATCH.removesuffix('1')}255",
        under_pdsh("ulimit -l", "unlimited", "264155012"),
        "root@gpu1:~# rdma link\nlink mlx5_0/1 state ACTIVE physical_state LINK_UP netdev eth2\n"
        "root@gpu1:~# sminfo\nsminfo: iberror: failed: query",
    ],
)
def test_look_alikes_are_no_fault(tmp_path, text):
    assert faults_in(inspect_files(tmp_path, {"a.txt": text})) == []


def test_a_grep_that_finds_no_peermem_counts_beside_hosts_that_have_it(tmp_path):
    of_pdsh = under_pdsh("lsmod | grep peermem", PEERMEM, "") + f"\n{NO_MATCH}"
    typed = "\n".join(f"root@{host}:~# lsmod | grep peermem\n{PEERMEM * (host != 'gpu5')}" for host in HOSTS)
    for text in (of_pdsh, typed):
        assert faults_in(inspect_files(tmp_path, {"a.txt": text})) == [("misconfigured", "gpudirect", "gpu5", None)]
    with_open_driver = f"{typed}\nroot@gpu5:~# modinfo nvidia\nlicense:        Dual MIT/GPL"
    assert faults_in(inspect_files(tmp_path, {"a.txt": with_open_driver})) == []


def test_a_broadcom_adapter_is_not_sent_to_nvidias_tools(tmp_path):
    text = under_pdsh("ibv_devinfo", broadcom("231.2.63.0"), broadcom("229.0.141.0"))
    action = inspect_files(tmp_path, {"a.txt": text})["faults"][0]["action"]
    assert "231.2.63.0" in action
    assert "mstflint" not in action


@pytest.mark.parametrize(("reporter", "kinds"), [("mlx5_core", ["pcie_degraded"]), ("nvme", [])])
def test_a_pcie_error_needs_no_boot_lines_where_an_adapters_driver_reports_it(tmp_path, reporter, kinds):
    line = f"[ 7000.120331] {reporter} 0000:3c:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Inaccessible"
    assert [each[0] for each in faults_in(inspect_files(tmp_path, {"a.txt": line}))] == kinds


def test_a_switchs_config_names_it(tmp_path):
    ports = {
        f"Ethernet{n}": {"admin_status": "up", "speed": "400000", "mtu": "9100" if n else "1500"} for n in range(8)
    }
    config = json.dumps({"DEVICE_METADATA": {"localhost": {"hostname": "tor7"}}, "PORT": ports})
    reply = inspect_files(tmp_path, {"config_db.json": config})
    assert faults_in(reply) == [("misconfigured", "mtu", "tor7", "Ethernet0")]
    assert {each["device"] for each in reply["ports"]} == {"tor7"}
