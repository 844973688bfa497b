import json
import os
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from collector.engine import Engine
from collector.model.lateness import FORGET_PORT_AFTER_S
from collector.model.samples import Column, Declaration, Endpoint
from collector.service.config import Config
from collector.sources.common.programs import ToolError, Tools
from collector.sources.common.readings import PortReading
from collector.sources.hosts.choice import PortChoice
from collector.sources.hosts.ports import HostPorts
from collector.sources.hosts.sampler import Sampler
from collector.sources.hosts.sources import Host
from collector.topology.load import load_topology
from collector.wire.codec import Decoder
from tests.sources.hosts.machines import add_infiniband, add_netdev, add_program, add_roce, write
from tests.support import eventually, fabricwatch, running
from tests.wire import telemetry_pb2_grpc

ETHTOOL = """here=$(dirname "$0"); echo "$*" >> "$here/calls"
case "$1" in
  -S) [ -e "$here/broken" ] && exit 1; echo "rx_bytes_phy: 5000"; echo "rx_prio3_pause: 6";;
  -m) printf 'Identifier : 0x11\\nVendor SN : SN\\0011\\nModule temperature : 40.00 degrees C\\n';;
  eth0) printf 'Settings for eth0:\\n\\tSpeed: 400000Mb/s\\n\\tLanes: 4\\n';;
  *) echo "Operation not supported" >&2; exit 1;;
esac"""
NEIGHBORS = {"lldp": {"interface": {"eth0": {"chassis": {"leaf1": {}}, "port": {"id": {"value": "swp3"}}}}}}
COUNTERS = {"Raw Physical BER": "1E-7", "Raw Physical Errors Per Lane": {"values": ["8", "1"]}}
MLXLINK = f"""case "$*" in *histogram*) exit 1;; esac; echo '{json.dumps({"result": {"output": {"C": COUNTERS}}})}'"""


class Agent:
    """The agent's parts, on a clock that each sample advances."""

    def __init__(self, root, interval_s=10, **patterns):
        self.tools = Tools(str(root / "bin"))
        self._sampler = Sampler(Host(root, self.tools, choice=PortChoice(**patterns)), interval_s)
        self._ports, self._now, self._interval_s = HostPorts(Declaration("gpu1", (), ())), 0, interval_s

    def sample(self):
        self._now += self._interval_s
        return self._ports.report(self._sampler.sample(self._now), self._now)


@pytest.fixture
def host(tmp_path):
    add_roce(tmp_path, port_rcv_data=100)
    add_program(tmp_path / "bin", "ethtool", ETHTOOL)
    add_program(tmp_path / "bin", "lldpctl", f"echo '{json.dumps(NEIGHBORS)}'")
    add_program(tmp_path / "bin", "mlxlink", MLXLINK)
    return tmp_path


def test_all_sources_of_a_nic_make_one_port(host):
    report = Agent(host).sample()
    (port,) = report.declaration.ports
    assert port[:3] == ("mlx5_0", Endpoint("leaf1", "swp3"), "SN1")
    assert report.port_values(0) == {
        **{"admin_up": 1, "oper_up": 1, "speed_gbps": 400, "crc_errors": 0, "symbol_errors": 0, "link_downs": 1},
        **{"rx_bytes": 5000, "pfc_rx_frames_p3": 6, "module_temp_c": 40, "lanes": 4},
        **{"fec_corrected_bits": 9, "fec_corrected_bits_lane0": 8, "fec_corrected_bits_lane1": 1},
    }


def test_a_failing_source_costs_its_own_values_and_no_other_stands_in(host, caplog):
    agent = Agent(host)
    first = agent.sample()
    (host / "bin/broken").touch()
    second, _ = agent.sample(), agent.sample()
    assert second.declaration is first.declaration
    assert second.port_values(0).keys() == {
        "admin_up",
        "oper_up",
        "speed_gbps",
        "crc_errors",
        "symbol_errors",
        "link_downs",
    }
    assert caplog.text.count("ethtool -S eth0") == 1
    (host / "bin/broken").unlink()
    assert agent.sample().port_values(0)["rx_bytes"] == 5000


@pytest.mark.slow
def test_a_programs_dated_complaint_is_logged_once(host, caplog):
    complaint = 'echo "2026-01-01T00:00:0$(wc -l <$0.calls) [WARN/control] unable to connect" >&2'
    add_program(host / "bin", "lldpctl", f"echo >>$0.calls; {complaint}; exit 1")
    agent = Agent(host, interval_s=60)
    eventually(lambda: agent.sample() and len((host / "bin/lldpctl.calls").read_text()) >= 3)
    assert caplog.text.count("unable to connect") == 1


def test_modules_are_read_once_a_minute_and_what_never_works_seldom(host):
    agent = Agent(host)
    for _ in range(10):
        agent.sample()
    calls = (host / "bin/calls").read_text()
    assert [calls.count(flag) for flag in ("-S", "-m", "--show-fec")] == [10, 2, 3]


def test_a_hanging_read_costs_its_own_port_and_is_not_repeated(tmp_path):
    add_infiniband(tmp_path, "mlx5_0")
    os.mkfifo(stuck := add_infiniband(tmp_path, "mlx5_1") / "counters/port_xmit_wait")
    agent = Agent(tmp_path, interval_s=2)
    for _ in range(2):
        assert [port.name for port in agent.sample().declaration.ports] == ["mlx5_0"]
    stuck.write_text("1")
    write(stuck.parent, {stuck.name: 2})
    report = eventually(lambda: (report := agent.sample()).values.shape[0] == 2 and report)
    assert report.port_values(1)["xmit_wait_ticks"] == 2


def test_a_hanging_program_is_ended_with_its_children(tmp_path):
    add_program(tmp_path, "mlxlink", "sleep 600 & wait")
    with pytest.raises(ToolError, match="no answer"):
        Tools(timeout_s=0.2).run(str(tmp_path / "mlxlink"))


def test_a_port_that_vanishes_is_unknown_and_later_forgotten():
    ports = HostPorts(Declaration("gpu1", (), ()))
    first = ports.report([(0, PortReading("mlx5_0", values={"rx_bytes": 1}))], 0)
    gone = ports.report([], 10)
    assert gone.declaration is first.declaration and not gone.present.any()
    assert ports.report([], FORGET_PORT_AFTER_S).declaration.ports == ()


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ({"exclude": ("eno*",)}, ["mlx5_0", "mlx5_1"]),
        ({"exclude": ("ETH0",)}, ["eno1", "mlx5_1"]),
        ({"include": ("mlx5_*",), "exclude": ("*_0",)}, ["mlx5_1"]),
    ],
)
def test_ports_are_chosen_by_name_or_netdev_and_no_tool_asks_for_the_others(host, patterns, expected):
    add_infiniband(host, "mlx5_1")
    add_netdev(host, "eno1")
    (calls := host / "bin/calls").touch()
    assert [port.name for port in Agent(host, **patterns).sample().declaration.ports] == expected
    assert ("eth0" in calls.read_text(), "eno1" in calls.read_text()) == ("mlx5_0" in expected, "eno1" in expected)


def test_a_port_is_also_known_by_guid_netdev_and_node_description(host):
    write(host / "class/infiniband/mlx5_0", {"node_guid": "0000:0000:0000:0000"})
    adapter = add_infiniband(host, "mlx5_4").parent.parent
    write(adapter, {"node_guid": "a088:c203:0012:34ab", "node_desc": "gpu1 HCA-1", "device/net/ib0/dev_port": 0})
    add_netdev(host, "ib0", type=32)
    declared = Agent(host).sample().declaration
    assert declared.aliases == ("0xa088c203001234ab",)
    assert [port.aliases for port in declared.ports] == [("eth0",), ("0xa088c203001234ab/1", "ib0", "HCA-1")]
    assert "ib0" not in (host / "bin/calls").read_text()


@pytest.mark.parametrize("description", ["gpu1 HCA-1", "MT4129 ConnectX7 Mellanox Technologies"])
def test_a_cable_of_ibnetdiscover_ends_at_the_agents_port(tmp_path, description):
    port = add_infiniband(tmp_path, "mlx5_4")
    write(port.parent.parent, {"node_guid": "a088:c203:0012:34ab", "node_desc": description})
    cabling = f'Switch 8 "S-0000000000000010" # "leaf1"\n[3] "H-a088c203001234ab"[1] # "{description}" 4xNDR\n'
    engine = Engine(Config().detectors, load_topology([write(tmp_path, {"subnet.txt": cabling}) / "subnet.txt"]))
    agent, alerts = Agent(tmp_path), []
    for errors in range(0, 20_000, 1000):
        write(port, {"counters/symbol_error": errors, "counters/port_rcv_errors": errors})
        report = agent.sample()
        alerts += engine.step([report], report.time)
    cables = {(each.kind, each.device, each.port, each.peer_device, each.peer_port) for each in alerts}
    assert {cable for cable in cables if cable[1] == "gpu1"} == {("bad_link", "gpu1", "mlx5_4", "leaf1", "3")}


@pytest.mark.parametrize(
    ("script", "message"),
    [(None, "is installed"), ("echo '-E- Failed to open device: Permission denied' >&2; exit 1", "is not permitted")],
)
def test_the_lack_of_ber_on_infiniband_is_logged_once(tmp_path, caplog, script, message):
    for adapter in ("mlx5_0", "mlx5_1"):
        add_infiniband(tmp_path, adapter)
    if script:
        add_program(tmp_path / "bin", "mstlink", script)
    agent = Agent(tmp_path)
    for _ in range(7):  # into the second minute, when tools are looked for again
        agent.sample()
    (logged,) = caplog.messages
    assert message in logged and "no BER" in logged


@contextmanager
def stand_in_collector():
    reports = queue.Queue()

    class Service(telemetry_pb2_grpc.TelemetryServiceServicer):
        def Stream(self, requests, context):
            context.send_initial_metadata(())
            for request in requests:
                if request.HasField("declaration"):
                    decoder = Decoder(request.declaration)
                elif request.HasField("report"):
                    reports.put(decoder.decode(request.report))
            yield from ()

    server = grpc.server(ThreadPoolExecutor(2))
    telemetry_pb2_grpc.add_TelemetryServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}", reports
    finally:
        server.stop(None)


def test_the_command_streams_only_its_tree_stays_light_and_stops_on_sigterm(host):
    add_infiniband(host, "mlx5_1", port_rcv_data=2**32 - 1)
    add_netdev(host, "eno1")
    program = "import sys; from collector.cli.main import main; code = main(); print(*sys.modules); sys.exit(code)"
    environment = os.environ | {"PATH": f"{host / 'bin'}:{os.environ['PATH']}"}
    with stand_in_collector() as (address, reports):
        flags = ["--collector", address, "--sysfs", host, "--interval", 1, "--device", "gpu1", "--rack", "r7"]
        flags += ["--exclude", "usb*,eno*"]
        with running(
            [sys.executable, "-c", program, "agent", *flags], stdout=subprocess.PIPE, env=environment
        ) as agent:
            report = eventually(lambda: len((got := reports.get(timeout=30)).declaration.ports) == 2 and got)
            agent.send_signal(signal.SIGTERM)
            modules = set(agent.communicate(timeout=30)[0].decode().split())
    declared = report.declaration
    assert (declared.device, declared.role, declared.rack, len(declared.boot_id)) == ("gpu1", "host", "r7", 36)
    assert Column("link_downs", 8, True) in declared.columns
    assert [report.port_values(row).get("rx_bytes") for row in (0, 1)] == [400, None]
    assert not (host / "bin/calls").exists()
    assert agent.returncode == 0 and "grpc" in modules and not modules & {"pandas", "pydantic", "fastapi", "pynvml"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--interval", "0"], "--interval"), (["--rack", "a\tb"], "--rack"), ([], "not a sysfs root")],
)
def test_bad_flags_are_named(tmp_path, flags, message):
    with stand_in_collector() as (address, _):
        result = fabricwatch("agent", "--collector", address, "--sysfs", tmp_path, *flags)
    assert result.returncode == 2 and message in result.stderr
