"""Debian's kernel under QEMU's software emulation. It runs this machine's programs, which it mounts read-only."""

import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support import FABRICWATCH, ROOT, running

UNPACKED = ROOT / ".tools/guest"  # by .ci/run
BUSYBOX = UNPACKED / "busybox"
PROGRAMS = ("qemu-system-x86_64", "setpriv", "modprobe", str(BUSYBOX))
COLLECTOR = "10.0.2.100:9471"
PATIENCE_S = 600
_MODULES = (
    *("virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio", "9p", "e1000e"),
    *("crc32_generic", "crc32c_generic", "rdma_rxe", "sch_netem", "aer_inject"),
)
_IMPORT_ALL = """
import collector.answers.inspect.wording, collector.sources.hosts.agent, collector.sources.saved.paths
import collector.sources.saved.this_host, collector.topology.load, numpy.ma
from collector.cli.main import build_parser
build_parser()
"""


class Guest:
    """`eth0` reaches `collector_address`, as COLLECTOR, and nothing else. The other NICs share a hub.

    `nics` are QEMU's devices. The first is `eth1`, in a PCIe slot of its own on bus 1, and so on.
    """

    def __init__(self, folder, collector_address, nics):
        self._folder, self._collector_address, self._nics = folder, collector_address, nics
        self._python = {"PYTHONPATH": str(ROOT), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        shares = "/usr", sys.base_prefix, sys.prefix, ROOT / "collector", ROOT / "sim_agents", folder / "bytecode"
        self._shares = sorted(set(map(Path, shares)))

    def __enter__(self):
        # Compiling is many times slower under emulation, and the guest could not keep the result.
        subprocess.run([sys.executable, "-c", _IMPORT_ALL], env=self._python, check=True)
        with ExitStack() as stack:
            (shell, its_shell), (monitor, its_monitor) = socket.socketpair(), socket.socketpair()
            self._shell, self._monitor = stack.enter_context(shell), stack.enter_context(monitor)
            with its_shell, its_monitor:
                ends = its_shell.fileno(), its_monitor.fileno()
                # The kernel ends QEMU if this process is killed.
                command = ["setpriv", "--pdeathsig", "KILL", *self._qemu(*ends)]
                self.process = stack.enter_context(running(command, pass_fds=ends, stdin=subprocess.DEVNULL))
            shell.settimeout(PATIENCE_S)
            self._replies = stack.enter_context(shell.makefile("rb"))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def console(self):
        return (self._folder / "console").read_text(errors="replace")

    @property
    def fabricwatch(self):
        return shlex.join(["env", *map("=".join, self._python.items()), *FABRICWATCH])

    def run(self, *commands):
        """As root, in one shell. Returns what they print. The first call waits for the boot."""
        self._shell.sendall("; ".join(commands).encode() + b"\n")
        heading = self._replies.readline()
        assert heading, f"the guest has stopped:\n{self.console}"
        status, size = map(int, heading.split())
        output = self._replies.read(size).decode(errors="replace")
        assert status == 0, f"{commands} exited with {status}:\n{output}"
        return output

    def tell_qemu(self, command):
        self._monitor.sendall(f"{command}\n".encode())

    def _qemu(self, shell, monitor):
        (kernel,) = UNPACKED.glob("boot/vmlinuz-*")
        relay = f"{BUSYBOX} nc {self._collector_address.replace(':', ' ')}"
        options = [
            ("-accel", "tcg"),
            ("-machine", "q35"),
            ("-cpu", "Nehalem"),
            ("-m", "1024"),
            ("-display", "none"),
            # The guest's own driver then runs the PCIe slots, as on a server.
            ("-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"),
            ("-kernel", kernel),
            ("-initrd", _initramfs(self._folder, kernel.name.removeprefix("vmlinuz-"), self._shares)),
            ("-append", "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests norandmaps"),
            ("-serial", f"file:{self._folder / 'console'}"),
            ("-chardev", f"socket,id=monitor,fd={monitor}"),
            ("-mon", "monitor"),
            ("-chardev", f"socket,id=shell,fd={shell}"),
            ("-device", "virtio-serial-pci"),
            ("-device", "virtserialport,chardev=shell"),
            ("-netdev", f"user,id=outside,restrict=on,ipv6=off,guestfwd=tcp:{COLLECTOR}-cmd:{relay}"),
            ("-device", "virtio-net-pci,netdev=outside,romfile="),
        ]
        for at, path in enumerate(self._shares):
            options += [("-virtfs", f"local,path={path},mount_tag=share{at},security_model=none,readonly=on")]
        for bus, nic in enumerate(self._nics, 1):
            options += [
                ("-device", f"pcie-root-port,id=slot{bus},chassis={bus}"),
                ("-netdev", f"hubport,id=cable{bus},hubid=0"),
                ("-device", f"{nic},id=eth{bus},bus=slot{bus},netdev=cable{bus},romfile="),
            ]
        return ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *(word for pair in options for word in pair)]


def _initramfs(folder, version, shares):
    tree, archive = folder / "initramfs", folder / "initramfs.cpio"
    (tree / "modules").mkdir(parents=True)
    asked = ["modprobe", "--config", "/dev/null", "--dirname", UNPACKED, "--set-version", version, "--show-depends"]
    steps = subprocess.check_output([*asked, "--all", *_MODULES], text=True).splitlines()
    modules = dict.fromkeys(Path(step.removeprefix("insmod ").strip()) for step in steps if step.startswith("insmod "))
    for at, module in enumerate(modules):
        shutil.copy(module, tree / f"modules/{at:02}-{module.name}")
    shutil.copy(BUSYBOX, tree)
    shutil.copy(Path(__file__).with_name("init"), tree)
    shutil.copytree("/etc/libibverbs.d", tree / "etc/libibverbs.d")
    (tree / "shares").write_text("".join(f"share{at} {path}\n" for at, path in enumerate(shares)))
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    subprocess.run([BUSYBOX, "cpio", "-o", "-H", "newc", "-F", archive], input=names, text=True, cwd=tree, check=True)
    return archive
