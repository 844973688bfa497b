"""A collector, a fabric of eight hosts, and the real health check over stand-ins for `sinfo` and `scontrol`.

The script's `fabricwatch` is the real `check`, run in this process so that a round of all hosts takes little time.
"""

import argparse
import io
import socket
import subprocess
from contextlib import ExitStack, redirect_stdout

from collector.cli import check
from collector.model.catalogue import Role
from collector.model.samples import Endpoint
from collector.topology.graph import Device, Link, Topology
from tests.harness import Clock, Collector
from tests.rig import START, Rig, at
from tests.support import ROOT

HOOKS = {
    "shipped": ROOT / "deploy/slurm/fabricwatch-health-check",
    "released": ROOT / "tests/compatibility/released/fabricwatch-health-check",
}
HOSTS = [f"gpu{number}" for number in range(8)]
_STAND_INS = {
    "fabricwatch": 'echo "$*" >&0; read -r code; cat "$SITE/answer"; exit "$code"',
    "sinfo": 'cat "$SITE/${4#--nodes=}" 2>/dev/null',
    "scontrol": """case $3 in
        State=DRAIN) echo "drained|${4#Reason=}" ;;
        State=UNDRAIN) echo "idle|none" ;;
    esac >"$SITE/${2#NodeName=}" """,
}


def _topology():
    """Each host has one link, four hosts to a leaf."""
    links = [Link(at(f"{host} mlx5_0"), at(f"leaf{n // 4} swp{n}"), 400) for n, host in enumerate(HOSTS)]
    links += [
        Link(Endpoint(f"leaf{leaf}", f"swp{20 + spine}"), Endpoint(f"spine{spine}", f"swp{leaf}"), 400)
        for leaf in (0, 1)
        for spine in (0, 1)
    ]
    roles = {"g": Role.HOST, "l": Role.LEAF, "s": Role.SPINE}
    names = sorted({end.device for link in links for end in (link.a, link.b)})
    return Topology({name: Device(name, roles[name[0]]) for name in names}, links)


class DrainedSite(ExitStack):
    """`faults` maps a device to the name of its fault. A host that is `off` runs no health check."""

    def __init__(self, directory, cap, hook="shipped", soak_s=3600):
        super().__init__()
        self.rig, self.cap, self.faults = Rig(topology=_topology(), neighbors=True), cap, {}
        self._slurm, self._hook, self._clock = directory / "slurm", HOOKS[hook], Clock(START)
        self._slurm.mkdir()
        for name, script in _STAND_INS.items():
            (self._slurm / name).write_text(f"#!/bin/sh\n{script}\n")
            (self._slurm / name).chmod(0o755)
        for host in HOSTS:
            (self._slurm / host).write_text("idle|none\n")
        rows = [
            f"{link.a.device},{link.a.port},{link.b.device},{link.b.port},{self._role(link.a)},{self._role(link.b)}"
            for link in self.rig.topology.links
        ]
        (directory / "plan.csv").write_text("\n".join(["device,port,peer_device,peer_port,role,peer_role", *rows]))
        config = {"drain": {"always_allowed": cap}, "repairs": {"soak_s": soak_s}}
        self.data_dir, self._config = directory / "data", config | {"topology": [directory / "plan.csv"]}
        self._parser = argparse.ArgumentParser()
        check.register(self._parser.add_subparsers())

    def __enter__(self):
        self.restart()
        self.play(120)
        return self

    def restart(self):
        self.close()
        self.collector = self.enter_context(Collector(self.data_dir, self._config, clock=self._clock))

    @property
    def drained(self):
        return {host for host in HOSTS if (self._slurm / host).read_text().startswith("drained")}

    def play(self, seconds):
        rig = self.rig
        rig.heal()
        # A storm sets the rates of other ports too, so it goes first.
        for device, fault in sorted(self.faults.items(), key=lambda pair: pair[1] != "storm"):
            ports = [str(end) for end in rig.peers if end.device == device]
            if fault == "storm":
                rig.pause(ports[0], 1.0)
            elif fault in ("warning", "lost_frames"):
                rig.ber(ports[0], 1e-4, fec_uncorrectable_codewords=50 * (fault == "lost_frames"))
            else:
                rig.silent |= {device} if fault == "off" else set()
                for port in ports:
                    rig.both(port, oper_up=0, rx_bytes=0, tx_bytes=0, admin_up=int(fault != "shut"))
        for _ in range(seconds // 10):
            self.collector.feed(rig.reports(), rig.now)

    def run(self, minutes, order=HOSTS):
        """Each host runs its health check once a minute. Returns those that are then drained."""
        for _ in range(minutes):
            self.play(60)
            for host in order:
                self.health_check(host)
        return self.drained

    def health_check(self, host):
        if self.faults.get(host) == "off":
            return
        environment = {"PATH": self._slurm, "SITE": self._slurm, "SLURMD_NODENAME": host, "CHECK_FLAGS": " "}
        ours, theirs = socket.socketpair()
        with ours, subprocess.Popen([self._hook], stdin=theirs, env=environment) as script:
            theirs.close()
            with ours.makefile() as commands:
                for command in commands:
                    code, text = self.check(*command.split()[1:])
                    (self._slurm / "answer").write_text(text)
                    ours.sendall(b"%d\n" % code)
        assert script.returncode == 0
        assert len(self.drained) <= self.cap, self.drained

    def check(self, *words):
        """The exit code and the output of `fabricwatch check`."""
        arguments = self._parser.parse_args(["check", "--http", self.collector.url, "--timeout", "60", *words])
        with redirect_stdout(io.StringIO()) as text:
            return arguments.run(arguments), text.getvalue()

    def _role(self, end):
        return self.rig.topology.devices[end.device].role.value
