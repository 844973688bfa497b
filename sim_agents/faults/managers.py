"""Faults of the NVLink fabric, and of InfiniBand's subnet managers."""

import numpy as np

from collector.model.arrays import Bools, Ints
from collector.model.by_gpu import by_gpu_text
from sim_agents.conditions import Conditions
from sim_agents.faults.host_base import HostFault, WholeHostFault
from sim_agents.hosts.fleet import LINKS_PER_GPU, STANDBY_LID
from sim_agents.hosts.kernel import xid
from sim_agents.network import Network

_TAKEOVER_S = 53.0  # a standby polls every 10 s, and retries four times
_BOUNCES_AFTER_S = 180.0


class _NvlinkFault(WholeHostFault):
    kinds = ("nvlink_fabric",)

    def but_one_gpu(self, usual: object, odd: object) -> str:
        return by_gpu_text(dict.fromkeys(range(len(self.ports())), usual) | {self.fleet.position(self.port): odd})


class FabricManagerFailed(_NvlinkFault):
    """A host's fabric manager fails, and its GPUs wait to be registered."""

    name = "fabric_manager_failed"
    cause = "fabric_manager"
    where = "a host with NVSwitches of its own (all fabrics but nvl72)"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic & (not network.nvlink.any())

    def apply(self, now: Conditions, age_s: float) -> None:
        waiting = self.fleet.every_gpu(self.port, "in progress")
        now.hosts.set_device(self.port, fabric_manager="failed", nvlink_registration=waiting)


class NvswitchError(FabricManagerFailed):
    """An NVSwitch of a host has a fatal error, which ends the job there."""

    name = "nvswitch_error"
    cause = "switch"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_device(self.port, nvlinks_up=self.but_one_gpu(LINKS_PER_GPU, LINKS_PER_GPU - 1))
        if age_s == 0:
            error = "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up"
            now.hosts.log(self.port, error, xid(self.fleet.gpu_address(self.port), 45, "pid=4121, Ch 00000008"))


class NvlinkError(_NvlinkFault):
    """A GPU loses one NVLink, with Xid 74. In a rack, the link's ports report that it is down."""

    name = "nvlink_error"
    cause = "link"

    def links(self) -> Ints:
        gpu = np.flatnonzero(self.network.nics == self.port)
        return self.network.nvlinks[gpu, 0] if self.fleet.in_racks else gpu[:0]

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | {self.network.ends[port] for port in self.links()}

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.links())
        now.hosts.set_device(self.port, nvlinks_up=self.but_one_gpu(LINKS_PER_GPU, LINKS_PER_GPU - 1))
        if age_s == 0:
            text = "pid=4121, NVLink: fatal error detected on link 0(0x0, 0x0, 0x10000, 0x0, 0x0, 0x0, 0x0)"
            now.hosts.log(self.port, xid(self.fleet.gpu_address(self.port), 74, text))


class GpuUnregistered(_NvlinkFault):
    """One GPU is refused by its NVLink fabric."""

    name = "gpu_unregistered"
    cause = "not_registered"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_device(self.port, nvlink_registration=self.but_one_gpu("registered", "insufficient resources"))


class WrongClique(_NvlinkFault):
    """One tray is left out of its rack's NVLink partition."""

    name = "wrong_clique"
    cause = "clique"
    where = "a tray of an NVLink rack (nvl72 fabrics)"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic & bool(network.nvlink.any())

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_device(self.port, nvlink_clique=self.fleet.every_gpu(self.port, 77))


class PortInInit(HostFault):
    """An InfiniBand link bounces, and the subnet manager does not set it up again. It carries nothing."""

    name = "port_in_init"
    kinds = ("subnet_manager",)
    cause = "not_initialised"
    where = "an InfiniBand NIC (infiniband fabrics)"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic & network.fabric.infiniband

    def ports(self) -> Ints:
        return self.network.both_ends(self.port)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.port)
        now.hosts.awaiting_manager.update(self.network.both_ends(self.port).tolist())
        self.strand(now, self.port, age_s)


class ManagerDead(PortInInit):
    """The only subnet manager dies. Ports stay active, but for one that bounces three minutes later."""

    name = "manager_dead"
    cause = "none"

    def places(self) -> set[tuple[str, str | None]]:
        return {*self.network.ends, *((device.name, None) for device in self.network.devices)}

    @property
    def location(self) -> str:
        return self.network.fabric.name

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_ports(self.network.nics, sm_state="silent")
        if age_s >= _BOUNCES_AFTER_S:
            super().apply(now, age_s - _BOUNCES_AFTER_S)


class ManagerFailover(ManagerDead):
    """The master subnet manager dies, and the standby takes over within a minute."""

    name = "manager_failover"
    cause = "failover"

    def apply(self, now: Conditions, age_s: float) -> None:
        if age_s + now.interval_s <= _TAKEOVER_S:
            now.hosts.set_ports(self.network.nics, sm_state="silent")
        else:
            now.hosts.set_ports(self.network.nics, sm_lid=STANDBY_LID, sm_guid="0x100003")


class TwoMasters(ManagerDead):
    """A stray subnet manager, with another key, takes the hosts of one rack for itself."""

    name = "two_masters"
    cause = "several_masters"

    def apply(self, now: Conditions, age_s: float) -> None:
        taken = np.flatnonzero(self.network.in_rack_of(self.port) & self.network.is_nic)
        now.hosts.set_ports(taken, sm_lid="9", sm_guid="0x100009")
