"""Events on hosts that look like faults, and are none of the network's."""

import numpy as np

from collector.model.arrays import Ints
from sim_agents.conditions import Conditions
from sim_agents.faults.adapters import CorrectedPcieErrors
from sim_agents.faults.base import Truth
from sim_agents.faults.host_base import REBOOT_S, HostFault
from sim_agents.hosts.kernel import mlx5, xid

_WAVES, _WAVE_EVERY_S, _REGISTERING_S = 8, 420.0, 90.0
UPGRADE_S = _WAVES * _WAVE_EVERY_S


class RollingUpgrade(HostFault):
    """Hosts reboot into newer firmware and drivers: one, then the rest in waves, and one last, within an hour."""

    name = "rolling_upgrade"
    where = "a host"

    def prepare(self) -> None:
        network = self.network
        hosts = np.roll(self.fleet.hosts, -np.searchsorted(self.fleet.hosts, network.device[self.port]))
        waves = [hosts[:1], *np.array_split(hosts[1:-1], _WAVES - 2), hosts[-1:]]
        self._starts_s = {
            network.rows[host].start: number * _WAVE_EVERY_S for number, wave in enumerate(waves) for host in wave
        }
        self._nics: dict[int, Ints] = {port: self.fleet.nics(port) for port in self._starts_s}

    @property
    def location(self) -> str:
        return f"every host, from {self.place.device}"

    def reboots(self) -> list[Truth]:
        return [self.reboot_of(port, at_s) for port, at_s in self._starts_s.items()]

    def apply(self, now: Conditions, age_s: float) -> None:
        for port, at_s in self._starts_s.items():
            if age_s < at_s:
                continue
            family = self.fleet.generation(port).firmware.partition(".")[0]
            now.hosts.set_ports(self._nics[port], firmware=f"{family}.45.1020", driver="25.04-0.6.1")
            now.hosts.set_device(port, gpu_driver="580.65.06")
            if age_s - at_s < REBOOT_S:
                now.power_off(self.network.beside(port))
            elif age_s - at_s < REBOOT_S + _REGISTERING_S:
                now.hosts.set_device(port, nvlink_registration=self.fleet.every_gpu(port, "in progress"))


class ApplicationXids(HostFault):
    """A program reads memory that is not its own, every few minutes, and the GPU's driver logs it."""

    name = "application_xids"
    where = "a host"

    def apply(self, now: Conditions, age_s: float) -> None:
        if age_s % self.scaled(600, 120) < now.interval_s:
            gpu, program = self.fleet.gpu_address(self.port), "pid=5310, name=python"
            now.hosts.log(
                self.port,
                xid(gpu, 13, f"{program}, Graphics Exception: ESR 0x505648=0x100000e"),
                xid(gpu, 31, f"{program}, Ch 00000008, MMU Fault: ENGINE GRAPHICS faulted @ 0x7f3c_00000000"),
                xid(gpu, 137, f"{program}, TLC RX interrupt hit on link 3 on GPU0: PRIV Error"),
                xid(gpu, 43, f"{program}, Ch 00000008"),
                xid(gpu, 45, f"{program}, Ch 00000009"),
            )


class KernelChatter(HostFault):
    """A host's log fills with lines that healthy fleets have too."""

    name = "kernel_chatter"
    where = "a host"

    def apply(self, now: Conditions, age_s: float) -> None:
        address = self.fleet.address(self.port)
        refused = "ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2), syndrome (0x305684), err(-22)"
        now.hosts.log(
            self.port,
            *[mlx5(address, refused, "mlx5_cmd_out_err:838")] * 20,
            mlx5(address, "Detected insufficient power on the PCIe slot (27W).", "mlx5_pcie_event:301"),
            "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 22013, Non-fatal, Link 57 Minion Link DLREQ interrupt",
        )


class FewPcieErrors(CorrectedPcieErrors):
    """A healthy PCIe link corrects up to four errors at once, every ten minutes."""

    name = "few_pcie_errors"

    def apply(self, now: Conditions, age_s: float) -> None:
        self.correct(now, round(self.scaled(1, 4)) * (age_s % 600 < now.interval_s))
