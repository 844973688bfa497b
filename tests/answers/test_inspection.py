"""The faults that `inspect` states, what it cannot see, and how it says so."""

import time

import pytest

from collector.answers.inspect.inspection import inspect
from collector.answers.inspect.wording import reply_as_json, reply_as_text
from collector.service.config import load_config
from collector.sources.hosts.sources import Host
from collector.sources.saved.paths import read_paths
from collector.sources.saved.this_host import read_this_host
from collector.topology.load import load_topology
from tests.facts import FATAL
from tests.inspecting import NOW, faults_in, inspect_files, save, verdicts_in
from tests.sources.hosts.machines import add_roce, write
from tests.sources.saved.hosts import devinfo, ibstat, statistics, twice
from tests.sources.saved.test_outputs import CMIS, MLXLINK

SHUT = "State : Disable\nSpeed : N/A\nStatus Opcode : 1030\nRecommendation : {}\n"
PLAN = "device,port,peer_device,peer_port\ngpu1,mlx5_0,leaf1,swp1\ngpu1,mlx5_1,leaf1,swp2\n"
HOT = CMIS.replace("55.00", "75.00")


def on_eth2(command, output):
    return f"root@gpu1:~# {command} eth2\n{output}"


@pytest.mark.parametrize(
    ("text", "verdict", "fault"),
    [
        (on_eth2("mlxlink -d", MLXLINK.replace("2E-8", "1E-4")), "bad", ("bad_link", "unknown")),
        (on_eth2("mlxlink -d", MLXLINK.replace("2E-8", "5E-6")), "suspect", ("link_degrading", "unknown")),
        (on_eth2("ethtool -m", HOT), "bad", ("overheating", "module")),
        # The heat explains the errors.
        (
            on_eth2("ethtool -m", HOT) + twice(statistics(), statistics(rx_crc_errors_phy=900)),
            "bad",
            ("overheating", "module"),
        ),
        (twice(statistics(), statistics(rx_crc_errors_phy=900)), "bad", ("bad_link", "unknown")),
        (twice(statistics(link_down_events_phy=1), statistics(link_down_events_phy=9)), "bad", ("link_flapping", None)),
        (twice(statistics(module_high_temp=1), statistics(module_high_temp=2)), "bad", ("overheating", "module")),
        (
            twice(*(statistics(rx_prio3_pause=count, rx_prio3_buf_discard=count) for count in (5, 900))),
            "bad",
            ("lossless_drops", None),
        ),
        (on_eth2("mlxlink -d", SHUT.format("Module temperature shutdown")), "bad", ("overheating", "module")),
        (on_eth2("mlxlink -d", SHUT.format("Power budget exceeded")), "bad", ("adapter_fault", "power")),
        (on_eth2("mlxlink -d", SHUT.format("The port is closed by command")), "unknown", None),
        (on_eth2("mlxlink -d", MLXLINK.replace("Active", "Polling")), "suspect", None),
        (on_eth2("ethtool -S", statistics(rx_crc_errors_phy=900)), "suspect", None),
        (on_eth2("ethtool -S", statistics(module_high_temp=1)), "suspect", None),
        (on_eth2("ethtool -S", statistics(rx_prio3_pause=5, rx_prio3_buf_discard=70)), "suspect", None),
        (on_eth2("ethtool -S", statistics(rx_prio3_pause=5, rx_prio0_buf_discard=70)), "ok", None),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_what_a_reading_proves_is_one_fault_and_a_doubt_is_none(tmp_path, text, verdict, fault):
    reply = inspect_files(tmp_path, {"saved": text})
    assert verdicts_in(reply) == {"gpu1 eth2": verdict}
    assert faults_in(reply) == ([(*fault, "gpu1", "eth2")] if fault else [])


def test_ports_that_are_paused_are_the_victims_of_the_one_that_pauses(tmp_path):
    def session(host, way):
        earlier, later = (statistics(**{f"{way}_prio3_pause_duration": paused_us}) for paused_us in (0, 290_000_000))
        return twice(earlier, later).replace("gpu1", host)

    reply = inspect_files(tmp_path, {"all": session("gpu1", "rx") + session("gpu2", "tx") + session("gpu3", "rx")})
    assert faults_in(reply) == [("pause_storm", None, "gpu2", "eth2")]
    assert [each["device"] for each in reply["faults"][0]["affected"]] == ["gpu1", "gpu3"]


def test_a_packed_ber_of_nvlink_is_unpacked(tmp_path):
    links = "GPU 0: NVIDIA B300\n Link 0: Raw BER Total: 1037\n Link 1: Raw BER Total: 1284\n"
    assert [port["values"]["pre_fec_ber"] for port in inspect_files(tmp_path, {"a": links})["ports"]] == [4e-13, 5e-4]


def test_a_port_that_is_down_is_a_fault_only_in_a_plan(tmp_path):
    files, plan = {"gpu1": ibstat(down=[(1, 1)])}, load_topology(save(tmp_path, {"plan.csv": PLAN}))
    assert not inspect_files(tmp_path, files)["faults"]
    (fault,) = inspect_files(tmp_path, files, topology=plan)["faults"]
    assert (fault["kind"], fault["port"], fault["peer_device"]) == ("link_down", "mlx5_1", "leaf1")


def test_a_slow_adapter_is_a_fault(tmp_path):
    files = {f"gpu{host}": ibstat(host, 4) for host in range(4)}
    files["gpu2"] = files["gpu2"].replace("Rate: 400", "Rate: 200", 1)
    assert faults_in(inspect_files(tmp_path, files)) == [("speed_mismatch", None, "gpu2", "mlx5_0")]


def test_the_ports_between_planes_are_not_suspect_and_a_plane_that_is_down_is(tmp_path):
    unused = [(adapter, port) for adapter in range(2) for port in range(1, 13) if port % 3]
    verdicts = verdicts_in(inspect_files(tmp_path, {"gpu1": ibstat(ports=12, down=[*unused, (1, 6)])}))
    assert [port for port, verdict in verdicts.items() if verdict != "unknown"] == ["mlx5_1 6"]


def test_an_adapter_that_is_down_on_every_host_is_unknown(tmp_path):
    reply = inspect_files(tmp_path, {f"gpu{host}": ibstat(host, down=[(1, 1)]) for host in range(3)})
    assert set(verdicts_in(reply).values()) == {"unknown"} and "its switch is down" in reply["ports"][1]["reasons"][0]


def wrong_mtu():
    files = {f"gpu{host}/devinfo": devinfo(host, mtus={1: 1024} if host == 2 else {}) for host in range(3)}
    return files | {
        "gpu2/names": "mlx5_1 port 1 ==> eth2 (Up)",
        "gpu2/counters": on_eth2("ethtool -S", statistics()).replace("gpu1", "gpu2"),
    }


def test_a_port_that_a_fault_names_is_not_ok_under_any_of_its_names(tmp_path):
    reply = inspect_files(tmp_path, wrong_mtu())
    assert [port for port, verdict in verdicts_in(reply).items() if verdict != "unknown"] == [
        "gpu2 eth2",
        "gpu2 mlx5_1 1",
    ]
    assert verdicts_in(reply)["gpu2 eth2"] == "suspect"
    assert reply["faults"][0].keys() >= {"severity", "summary", "action", "evidence", "affected"}


def test_the_text_leads_with_the_fault_and_its_command_and_ends_with_what_was_not_seen(tmp_path):
    lines = reply_as_text(inspect(read_paths(save(tmp_path, wrong_mtu())), NOW)).splitlines()
    assert lines[:3] == ["1 fault on 3 devices:", "", "1. gpu2 mlx5_1: misconfigured (mtu), warning"]
    assert "     ip link set dev eth2 mtu 4192" in lines and max(map(len, lines)) <= 80
    assert "adapter_fault" in "".join(lines[next(at for at, line in enumerate(lines) if line.startswith("Not seen")) :])


@pytest.mark.parametrize(
    ("config", "severities"),
    [
        ("detectors: {overheating: {limit_c: 80}}", []),
        ("detectors: {overheating: {severity: critical}}", ["critical"]),
        ("detectors: {overheating: {overrides: [{device: gpu1, limit_c: 80}]}}", []),
        ("detectors: {overheating: {overrides: [{device: gpu2, limit_c: 80}]}}", ["warning"]),
        ("ignore: [{device: gpu1, port: eth2}]", []),
    ],
)
def test_the_config_applies_as_in_the_collector(tmp_path, config, severities):
    loaded = load_config(*save(tmp_path, {"config.yaml": config}))
    reply = inspect_files(tmp_path, {"a": on_eth2("ethtool -m", HOT)}, detectors=loaded.detectors, ignore=loaded.ignore)
    assert [fault["severity"] for fault in reply["faults"]] == severities


def test_this_host_is_read_with_its_kernels_log(tmp_path):
    add_roce(tmp_path / "sys")
    write(tmp_path, {"sys/class/infiniband/mlx5_0/device/uevent": "PCI_SLOT_NAME=0000:4f:00.0"})

    def reply():
        return reply_as_json(inspect(read_this_host(Host(tmp_path / "sys"), "gpu1"), time.time()))

    assert verdicts_in(reply()) == {"gpu1 mlx5_0": "ok"}
    assert "adapter_fault" in [kind for gap in reply()["not_seen"] for each in gap["hides"] for kind in each["kinds"]]
    write(tmp_path, {"dev/kmsg": f"3,2,{round(time.monotonic() * 1e6)},-;{FATAL}"})
    assert faults_in(reply()) == [("adapter_fault", "firmware", "gpu1", "mlx5_0")]
