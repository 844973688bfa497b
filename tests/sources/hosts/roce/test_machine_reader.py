import pytest

from collector.sources.common.programs import Tools
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.roce.machine_reader import read_roce
from collector.sources.hosts.sysfs import find_nics
from tests.inspecting import faults_in, inspect_paths
from tests.roce_outputs import SHIFTED_GIDS, USUAL_GIDS
from tests.sources.hosts.machines import add_infiniband, add_program, add_roce, write

NO_GID = ":".join(["0000"] * 8)


def roce_host(folder, gids=USUAL_GIDS):
    port = add_roce(folder / "sys", netdev="ens0")
    write(port, {f"gids/{index}": gids.get(index, [NO_GID])[0] for index in range(8)})
    types = {index: ("IB/RoCE v1", "RoCE v2")[version - 1] for index, (_, version) in gids.items()}
    write(port, {f"gid_attrs/types/{index}": text for index, text in types.items()})
    return write(folder, {"etc/nccl.conf": "# NCCL_IB_GID_INDEX=1\nNCCL_IB_GID_INDEX=3"})


def read(folder, tools=None):
    return read_roce(Machine(folder / "sys", find_nics(folder / "sys"), tools))


def test_a_saved_root_gives_gids_ecn_classes_and_arp(tmp_path):
    files = {
        "sys/class/net/ens0/ecn/roce_np/enable/3": 1,
        "sys/class/net/ens0/ecn/roce_rp/enable/3": 0,
        "sys/class/infiniband/mlx5_0/tc/1/traffic_class": "",
        "sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos": 106,
        "proc/sys/net/ipv4/conf/all/arp_ignore": 0,
        "proc/sys/net/ipv4/conf/ens0/arp_ignore": 2,
    }
    write(add_infiniband(tmp_path / "sys", "mlx5_1"), {"gids/0": "fe80::1", "gid_attrs/types/0": "IB/RoCE v1"})
    assert read(write(roce_host(tmp_path), files)).settings == {
        ("mlx5_0", "gids"): "0:link-local/v1 1:link-local/v2 2:ipv4/v1 3:ipv4/v2",
        ("mlx5_0", "gid_address"): "ipv4",
        ("mlx5_0", "ecn"): "3:0",
        ("mlx5_0", "traffic_class"): "off",
        ("mlx5_0", "rdma_cm_traffic_class"): "106",
        ("ens0", "arp_ignore"): "2",
        ("", "all_arp_ignore"): "0",
        ("", "nccl_gid_index"): "3",
        ("", "nccl_config"): "read",
    }


def test_a_shifted_gid_is_found_in_saved_roots(tmp_path):
    hosts = [roce_host(tmp_path / f"gpu{n}", SHIFTED_GIDS if n == 1 else USUAL_GIDS) for n in range(3)]
    assert faults_in(inspect_paths(*hosts)) == [("misconfigured", "gid", "gpu1", "mlx5_0")]


@pytest.mark.slow
def test_a_live_host_is_only_asked_and_what_fails_is_unread(tmp_path):
    programs, calls = tmp_path / "bin", tmp_path / "calls"
    flags = "0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off"
    add_program(programs, "dcb", f'echo "$*" >> {calls}; [ "$1" != pfc ] || echo prio-pfc {flags}')
    add_program(programs, "ethtool", "echo 'netlink error: Operation not supported' >&2; exit 1")
    add_program(programs, "lldpctl", "echo '2026-01-01T00:00:00 [WARN/control] unable to connect' >&2; exit 1")
    add_program(programs, "cma_roce_tos", f"echo made >> {calls}")
    (configfs := tmp_path / "sys/kernel/config/rdma_cm").mkdir(parents=True)
    reading = read(roce_host(tmp_path), Tools(str(programs)))
    assert (reading.settings["ens0", "pfc"], reading.settings["ens0", "trust"]) == ("3", "pcp")
    assert calls.read_text().splitlines() == ["pfc show dev ens0", "-N app show dev ens0"]
    assert not list(configfs.iterdir())
    assert not {name for _, name in reading.settings} & {"global_pause", "fec_mode", "source_rules"}
    assert "the RoCE settings that need ip, which is not installed" in reading.unread
    assert "lldpctl -f json: lldpd did not answer" in reading.unread
    assert "ethtool -a: netlink error: Operation not supported" in reading.unread
