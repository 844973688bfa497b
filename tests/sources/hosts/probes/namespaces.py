"""Network namespaces that stand for hosts and a switch. Nothing leads out of them, and all is undone on leaving."""

import ctypes
import os
import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support import FABRICWATCH, eventually

_CLONE_NEWNET = 0x40000000
_LONGEST_LIFE_S = "400"  # in case the test itself is killed
_NETDEV_FILES = ("type", "flags", "operstate", "speed", "carrier_down_count", "statistics")


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


class Lab(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._prefix = folder, f"fabricwatch-{uuid.uuid4().hex[:12]}"

    def add(self, name):
        namespace = f"{self._prefix}-{name}"
        made = subprocess.run(["ip", "netns", "add", namespace], capture_output=True, text=True, timeout=60)
        if made.returncode:
            pytest.skip(f"network namespaces cannot be made here: {made.stderr.strip()}")
        self.callback(_run, "ip", "netns", "delete", namespace)
        return Machine(self, name, namespace, self._folder / name)


class Machine:
    """It has its own /run, for lldpd's socket, and its own /sys/class."""

    def __init__(self, lab, name, namespace, folder):
        self.name, self.namespace, self.folder, self._lab = name, namespace, folder, lab
        (folder / "class/net").mkdir(parents=True)
        (folder / "run").mkdir()
        self.ip("link set lo up")

    def ip(self, words):
        _run("ip", "-n", self.namespace, *words.split())

    def tc(self, words):
        _run("tc", "-n", self.namespace, *words.split())

    def cable(self, netdev, address, switch, switch_port, bridge):
        self.ip(f"link add {netdev} type veth peer name {switch_port} netns {switch.namespace}")
        self.ip(f"address add {address} dev {netdev}" + " nodad" * (":" in address))
        self.ip(f"link set {netdev} up")
        switch.ip(f"link set {switch_port} master {bridge} up")

    def show_as_nic(self, netdev):
        """The agent leaves out a netdev that has no device, as a veth has not. The values are still the kernel's."""
        shown = self.folder / "class/net" / netdev
        (shown / "device").mkdir(parents=True)
        for file in _NETDEV_FILES:
            (shown / file).symlink_to(f"/sys/devices/virtual/net/{netdev}/{file}")

    def start_lldpd(self, ports):
        settings = (
            f"system hostname {self.name}",
            "lldp portidsubtype ifname",
            "lldp tx-interval 1",
            "lldp tx-hold 90",
        )
        (self.folder / "run/lldpd.conf").write_text("".join(f"configure {each}\n" for each in settings))
        self._start("lldpd", ["lldpd", "-d", "-I", ports, "-O", "/run/lldpd.conf"])

    def wait_for_neighbor(self, name, ports):
        eventually(lambda: _run(*self._inside("lldpctl", "-f", "keyvalue")).count(f".chassis.name={name}\n") == ports)

    def fabricwatch(self, command, *arguments):
        return self._start(command, [*FABRICWATCH, command, *arguments])

    def thread(self):
        """An executor whose sockets are inside the namespace."""

        def enter():
            with Path("/run/netns", self.namespace).open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "setns")

        return self._lab.enter_context(ThreadPoolExecutor(1, initializer=enter))

    def _inside(self, *command):
        mounts = 'mount -n --bind "$0/class" /sys/class && mount -n --bind "$0/run" /run && exec "$@"'
        return ["ip", "netns", "exec", self.namespace, "sh", "-c", mounts, *map(str, (self.folder, *command))]

    def _start(self, log_name, command):
        with (self.folder / f"{log_name}.log").open("a") as log:
            bounded = self._inside("timeout", "--signal=KILL", _LONGEST_LIFE_S, *command)
            process = subprocess.Popen(bounded, stdout=log, stderr=log, start_new_session=True)
        self._lab.callback(end, process)
        return process


def end(process):
    """With its children: lldpd is two processes."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
