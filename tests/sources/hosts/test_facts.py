"""The real agent's settings and kernel log, over gRPC into a real collector."""

import time
from contextlib import ExitStack

import pytest

from collector.sources.hosts.facts import HostFacts
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.sysfs import find_nics
from collector.sources.logs.kmsg import KernelLog
from tests.facts import FATAL
from tests.harness import Collector
from tests.sources.hosts.machines import add_infiniband, add_roce, write
from tests.support import FABRICWATCH, eventually, fabricwatch, free_port, running

HOSTS = ("gpu1", "gpu2", "gpu3")


def machine(root):
    add_roce(root / "sys")
    files = {"sys/class/net/eth0/mtu": 9000, "sys/class/infiniband/mlx5_0/device/uevent": "PCI_SLOT_NAME=0000:4f:00.0"}
    return write(root, files | {"dev/kmsg": "6,1,1,-;Linux version 6.12"})


def test_facts_are_one_object_until_they_change_and_what_cannot_be_read_is_left_out(tmp_path):
    add_infiniband(machine(tmp_path) / "sys", "mlx5_1")
    host, nics = HostFacts(KernelLog(tmp_path / "none", "")), find_nics(tmp_path / "sys")

    def read():
        host.read_settings(Machine(tmp_path / "sys", nics))
        return host.read(nics)

    first = read()
    assert (first.settings["mlx5_0", "mtu"], first.settings["mlx5_0", "netdev"]) == ("9000", "eth0") and read() is first
    assert ("mlx5_1", "mtu") not in first.settings
    write(tmp_path, {"sys/class/net/eth0/mtu": "junk"})
    assert first.settings.keys() - read().settings.keys() == {("mlx5_0", "mtu")}


@pytest.mark.slow
def test_a_wrong_mtu_and_a_fatal_line_are_told_once_though_the_agent_and_the_collector_restart(tmp_path):
    address, line = f"127.0.0.1:{free_port()}", FATAL + " <b>\x1b[2J"
    config = {"grpc": {"listen": address}, "detectors": {"misconfigured": {"lasting_s": 0}}}

    def agent(host):
        flags = ["--collector", address, "--sysfs", tmp_path / host / "sys", "--interval", 1, "--device", host]
        return running([*FABRICWATCH, "agent", *flags])

    def notes(host):
        events = collector.http.get("/api/v1/ports/history", params={"device": host, "port": "mlx5_0"}).json()["events"]
        return [each["detail"] for each in events if each["kind"] in ("setting", "log")]

    def alerts():
        found = (each for each in collector.alerts() if each["kind"] != "device_silent")
        return sorted((each["kind"], each["cause"], each["device"], each["port"], each["state"]) for each in found)

    expected = [
        ("adapter_fault", "firmware", "gpu1", "mlx5_0", "firing"),
        ("misconfigured", "mtu", "gpu2", "mlx5_0", "firing"),
    ]
    for host in HOSTS:
        machine(tmp_path / host)
    with ExitStack() as agents, ExitStack() as first_agent:
        with Collector(tmp_path / "data", config, clock=time.time) as collector:
            first_agent.enter_context(agent("gpu1"))
            for host in HOSTS[1:]:
                agents.enter_context(agent(host))
            eventually(lambda: len(collector.service.fabric_side.stage.fabric.facts) == 3)
            write(tmp_path, {"gpu2/sys/class/net/eth0/mtu": 1500})
            with (tmp_path / "gpu1/dev/kmsg").open("a") as kmsg:
                kmsg.write(f"3,2,{round(time.monotonic() * 1e6)},-;{line}\n")
            eventually(lambda: alerts() == expected, 90)
        first_agent.close()
        write(tmp_path, {"gpu1/sys/class/net/eth0/mtu": 9100, "gpu3/sys/class/net/eth0/mtu": 9100})
        with Collector(tmp_path / "data", config, clock=time.time) as collector, agent("gpu1"):
            eventually(lambda: "MTU: 9000 -> 9100" in notes("gpu1") and notes("gpu3") == ["MTU: 9000 -> 9100"], 90)
            assert sorted(notes("gpu1")) == ["MTU: 9000 -> 9100", FATAL + " <b>?[2J"]
            assert (notes("gpu2"), alerts()) == (["MTU: 9000 -> 1500"], expected)
            shown = fabricwatch("port", "gpu1", "mlx5_0", "--http", collector.url).stdout
    assert "log line: 1" in shown and "compromised" in shown and "\x1b" not in shown
