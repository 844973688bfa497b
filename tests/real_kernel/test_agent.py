"""The agent and `inspect` on Linux with software RoCE. A boot is dear, so one test goes through all the faults."""

import json
import re
import shlex
import struct
import time

import pytest

from collector.sources.logs.rules import recognise
from tests.daemon.served import Served
from tests.deploy.shipped import DEPLOY
from tests.inspecting import faults_in
from tests.real_kernel.guest import COLLECTOR, PATIENCE_S, PROGRAMS, Guest

HOST, RAILS = "gpu1", (1, 2, 3, 4)
# Software RoCE has no place on the bus. The last NIC, eth5, has the PCIe errors, which at 1G raise no alert.
NICS = ["virtio-net-pci,speed=100000,duplex=full"] * len(RAILS) + ["e1000e"]
# The waits are shorter, and the rate is one that an emulator on a busy machine can keep up.
DETECTORS = {
    # One host's adapters are compared only if they state their make, which rxe does not.
    "misconfigured": {
        "lasting_s": 0,
        "hold_s": 0,
        "expect": [{"port": "rxe*", "settings": {"mtu": 4200, "gid_address": "ipv4"}}],
    },
    "adapter_missing": {"lasting_s": 0},
    "retransmissions": {"lasting_s": 0, "per_s": 0.1},
    "device_silent": {"at_least_s": PATIENCE_S},
}
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
SENDS = "/sys/class/infiniband/rxe1/ports/1/hw_counters/rdma_sends"
FORGED = (
    "e1000e 0000:05:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=Data Link Layer, (Receiver ID)",
    "mlx5_core 0000:05:00.0: poll_health:825:(pid 0): device's health compromised - reached miss count",
)


@pytest.mark.needs(*PROGRAMS, "ibv_rc_pingpong", "rdma", "tc", "ethtool")
def test_each_fault_on_a_real_kernel_is_one_alert_and_health_is_none(tmp_path):
    with (
        Served(tmp_path / "collector", {"data_dir": "data", "detectors": DETECTORS}) as collector,
        Guest(tmp_path, collector.grpc_address, NICS) as guest,
    ):
        set_up_rails(guest)
        inspect_without_privilege_says_what_it_was_denied(guest)
        inspect_as_root_is_denied_nothing_and_finds_that_any_rail_answers_arp(guest)
        agent = GuestAgent(guest, collector)
        try:
            healthy_traffic_and_forged_lines_raise_nothing(guest, agent)
            faults_raise_their_alerts(guest, agent)
            mended_settings_resolve_and_a_removed_adapter_is_missing(guest, agent)
        finally:
            print(guest.console)


def give_address(rail):
    return f"ip addr add 10.1.0.{rail}/24 dev eth{rail}", f"ip route add 10.1.0.0/24 dev eth{rail} table 10{rail}"


def set_up_rails(guest):
    guest.run(f"hostname {HOST}", "ip link set lo up", "ip link set eth5 up")
    guest.run("ip link set eth0 up", "ip addr add 10.0.2.15/24 dev eth0")
    # With these and the source rules, one rail's packets to another cross the hub.
    guest.run("sysctl -w net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.accept_local=1")
    for rail in RAILS:
        guest.run(
            f"ip link set eth{rail} mtu 4200 up",
            *give_address(rail),
            f"ip rule add from 10.1.0.{rail} table 10{rail}",
            f"rdma link add rxe{rail} type rxe netdev eth{rail}",
        )


def start_traffic(guest):
    """From rxe1 to rxe2 and back, in short bursts, since a steady stream would take all of the emulator's time."""
    pingpong = "ibv_rc_pingpong --events --gid-idx 1 --mtu 256 --size 1024 --iters 1000000"
    guest.run("tc qdisc add dev eth1 root netem delay 20ms", f"{pingpong} --ib-dev rxe2 >/dev/null & echo $! >/pids")
    guest.run("until ss -ltn | grep -q :18515; do sleep 0.1; done")
    client = guest.run(f"{pingpong} --ib-dev rxe1 127.0.0.1 >/dev/null & echo $!").strip()
    guest.run(f"until [ $(cat {SENDS}) -gt 10 ]; do sleep 0.1; done")
    bursts = f"while kill -STOP {client}; do /busybox sleep 2; kill -CONT {client}; /busybox sleep 0.2; done"
    guest.run(f"echo {client} >>/pids", f"{bursts} >/dev/null 2>&1 &")


def denied(reply):
    lacking = [each["lacks"] for step in reply["not_seen"] for each in step["hides"]]
    return [each for each in lacking if re.search("kernel's log|not permitted", each)]


def inspect_without_privilege_says_what_it_was_denied(guest):
    reply = json.loads(guest.run(f"{AS_NOBODY} {guest.fabricwatch} inspect --json 2>/dev/null"))
    assert not faults_in(reply)
    assert {each["port"] for each in reply["ports"]} == {"eth0", "eth5", *(f"rxe{rail}" for rail in RAILS)}
    assert any("the kernel's log" in each for each in denied(reply))
    assert any("ethtool -m" in each for each in denied(reply))


def inspect_as_root_is_denied_nothing_and_finds_that_any_rail_answers_arp(guest):
    guest.run("sysctl -w net.ipv4.conf.all.arp_ignore=0")
    reply = json.loads(guest.run(f"{guest.fabricwatch} inspect --json 2>/dev/null"))
    assert faults_in(reply) == [("misconfigured", "route", HOST, None)]
    assert not denied(reply)
    guest.run("sysctl -w net.ipv4.conf.all.arp_ignore=1")


def healthy_traffic_and_forged_lines_raise_nothing(guest, agent):
    assert all(map(recognise, FORGED))
    guest.run(*(f"echo {shlex.quote(f'<0>{line}')} >/dev/kmsg" for line in FORGED))
    assert all(line in guest.run("dmesg") for line in FORGED)
    agent.wait_until(lambda: "retransmit_rate" in agent.signals("rxe1") and agent.settings("mtu"))
    start_traffic(guest)
    agent.wait_for_samples(4)
    assert not agent.alerts() and not agent.events("eth5", "log")
    agent.wait_until(lambda: not denied({"not_seen": agent.collector.get("/api/v1/coverage")["gaps"]}))


def faults_raise_their_alerts(guest, agent):
    guest.run("ip link set eth3 mtu 1500", "ip addr flush dev eth4 scope global")
    guest.run("tc qdisc change dev eth1 root netem delay 20ms loss 25%")
    # The kernel's own injector, since QEMU's errors do not reach it: a bad TLP at 05:00.0.
    error = "".join(f"\\{byte:03o}" for byte in struct.pack("3B7I", 5, 0, 0, 0, 1 << 6, 0, 0, 0, 0, 0))
    errors = "$(awk '/TOTAL/ {print $2}' /sys/class/net/eth5/device/aer_dev_correctable)"
    guest.run(f"until [ {errors} -ge 12 ]; do printf '{error}' >/dev/aer_inject; done")

    agent.wait_until(lambda: len(agent.alerts()) >= 3)
    (loss,) = agent.alerts(kind="retransmissions")
    assert loss["port"] in ("rxe1", "rxe2")
    assert sorted(faults_in({"faults": agent.alerts()})) == [
        ("misconfigured", "gid", HOST, "rxe4"),
        ("misconfigured", "mtu", HOST, "rxe3"),
        ("retransmissions", None, HOST, loss["port"]),
    ]
    actions = " ".join(each["action"] for each in agent.alerts(kind="misconfigured"))
    assert "ip link set dev eth3 mtu 4200" in actions and "ip addr add ADDRESS/LENGTH dev eth4" in actions

    lines = agent.wait_until(lambda: agent.events("eth5", "log"))
    assert all("e1000e 0000:05:00.0: PCIe Bus Error: severity=Correct" in line for line in lines)
    assert agent.wait_until(lambda: agent.events("rxe3", "setting")) == ["MTU: 4200 -> 1500"]
    changes = agent.wait_until(lambda: agent.events("rxe4", "setting"))
    assert any(each.endswith("0:link-local/v2 1:ipv4/v2 -> 0:link-local/v2") for each in changes)


def mended_settings_resolve_and_a_removed_adapter_is_missing(guest, agent):
    guest.run("tc qdisc del dev eth1 root", "kill -KILL $(cat /pids)")
    guest.run("ip link set eth3 mtu 4200", *give_address(4))
    agent.wait_until(lambda: not agent.alerts(kind="misconfigured", state="firing"))
    before = agent.alerts()
    guest.tell_qemu("device_del eth4")
    agent.wait_until(lambda: len(agent.alerts()) > len(before))
    agent.wait_for_samples(2)
    new = [each for each in agent.alerts() if each["id"] not in {old["id"] for old in before}]
    assert faults_in({"faults": new}) == [("adapter_missing", None, HOST, "rxe4")]
    assert "Traceback" not in agent.log


class GuestAgent:
    """Runs with no more privileges than its systemd unit gives it, and is seen through the collector's API."""

    def __init__(self, guest, collector):
        self.guest, self.collector = guest, collector
        unit = (DEPLOY / "systemd/fabricwatch-agent.service").read_text()
        given = ",".join(re.search("(?m)^AmbientCapabilities=(.*)", unit)[1].replace("CAP_", "+").lower().split())
        # `inspect` has met ethtool. Running it for each port and sample would take most of the emulator's time.
        guest.run("/busybox mount --bind /dev/null $(command -v ethtool)")
        agent = f"{guest.fabricwatch} agent --collector {COLLECTOR} --interval 5 --exclude eth0"
        guest.run(f"{AS_NOBODY} --inh-caps {given} --ambient-caps {given} {agent} >/agent.log 2>&1 &")

    @property
    def log(self):
        return self.guest.run("cat /agent.log")

    def wait_until(self, check):
        """It asks seldom, since each question takes time from the emulator."""
        deadline = time.monotonic() + PATIENCE_S
        while not (result := check()):
            assert time.monotonic() < deadline, f"{faults_in({'faults': self.alerts()})}\n{self.log}"
            time.sleep(1)
        return result

    def wait_for_samples(self, count):
        times = set()
        self.wait_until(lambda: times.add(self._device()["last_sample_at"]) or len(times) > count)

    def _device(self):
        return self.collector.get("/api/v1/devices")["devices"][0]

    def alerts(self, **query):
        return self.collector.alerts(**query)

    def signals(self, port):
        return next((each["signals"] for each in self.collector.get("/api/v1/ports", q=port)["ports"]), {})

    def settings(self, name):
        return [each for each in self.collector.get("/api/v1/settings")["settings"] if each["setting"] == name]

    def events(self, port, kind):
        events = self.collector.get("/api/v1/ports/history", device=HOST, port=port)["events"]
        return [each["detail"] for each in events if each["kind"] == kind]
