"""Faults of whole links, devices and racks."""

import math

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import Conditions
from sim_agents.faults.base import CableFault, Fault
from sim_agents.network import Network


class LinkDown(CableFault):
    """A cable is cut."""

    name = "link_down"
    kinds = ("link_down",)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.port)


class LinkFlapping(CableFault):
    """A link drops for 15 s, every one to two minutes."""

    name = "link_flapping"
    kinds = ("link_flapping",)
    down_s = 15.0

    def apply(self, now: Conditions, age_s: float) -> None:
        period_s = self.scaled(120, 60)
        if (age_s + now.interval_s / 2) % period_s < self.down_s and now.interval_s <= self.down_s:
            now.cut(self.port)
        elif -age_s % period_s < now.interval_s and now.interval_s > self.down_s:
            now.flap(self.port, math.ceil((now.interval_s - -age_s % period_s) / period_s))


class BriefFlaps(LinkFlapping):
    """A link flaps so briefly that every sample finds it up."""

    name = "brief_flaps"
    down_s = 0.5


class SlowLink(CableFault):
    """A link trains again, at half its speed."""

    name = "slow_link"
    kinds = ("speed_mismatch",)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.speed_gbps[self.ports()] /= 2
        if age_s == 0:
            now.flap(self.port)


class SwappedCables(Fault):
    """Two cables of a host change places. Only the neighbours that the ports see change, not the traffic."""

    name = "swapped_cables"
    kinds = ("miswired",)
    where = "a NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic

    def prepare(self) -> None:
        self.other = int(self.rng.choice(np.setdiff1d(self.network.beside(self.port, self.network.is_nic), self.port)))

    def ports(self) -> Ints:
        return self.network.both_ends(np.array([self.port, self.other]))

    def apply(self, now: Conditions, age_s: float) -> None:
        for nic, switch_port in ((self.port, int(self.network.peer[self.other])), (self.other, self.peer)):
            now.neighbors |= {nic: switch_port, switch_port: nic}
        if age_s == 0:
            now.flap(np.array([self.port, self.other]))


class _DeviceFault(Fault):
    where = "a device"

    def ports(self) -> Ints:
        return self.network.beside(self.port)

    def places(self) -> set[tuple[str, str | None]]:
        return self.devices()


class DeadSwitch(_DeviceFault):
    """A switch loses power."""

    name = "dead_switch"
    kinds = ("device_down",)
    where = "a switch"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.optical & network.on_switch

    def apply(self, now: Conditions, age_s: float) -> None:
        now.power_off(self.ports())


class SilentAgent(_DeviceFault):
    """A device's telemetry stops while it goes on forwarding."""

    name = "silent_agent"
    kinds = ("device_silent",)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.silent.add(int(self.network.device[self.port]))


class RackReboot(_DeviceFault):
    """The hosts of a rack are off for four minutes, and return with fresh counters."""

    name = "rack_reboot"
    kinds = ("device_down",)
    where = "a host"
    lasts_s = 240.0

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic

    def ports(self) -> Ints:
        return np.flatnonzero(self.network.in_rack_of(self.port) & ~self.network.on_switch)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.power_off(self.ports())


class HotModule(Fault):
    """One module heats up, past its limit within two minutes."""

    name = "hot_module"
    kinds = ("overheating",)
    cause = "module"

    def ports(self) -> Ints:
        return np.union1d(self.port, self.network.twin[self.port])

    def apply(self, now: Conditions, age_s: float) -> None:
        now.heat_c[self.ports()] += self.scaled(35, 42) * -np.expm1(-(age_s + now.interval_s) / 40)


class CoolingFailure(_DeviceFault):
    """Every module in a rack heats up over several minutes."""

    name = "cooling_failure"
    kinds = ("overheating",)
    cause = "cooling"

    def ports(self) -> Ints:
        return np.flatnonzero(self.network.in_rack_of(self.port) & self.network.optical)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.heat_c[self.ports()] += self.scaled(29, 36) * -np.expm1(-(age_s + now.interval_s) / 120)


class SaturatedCounter(Fault):
    """A 16-bit error counter is stuck at its top. Start it at 0, or the jump reads as errors."""

    name = "saturated_counter"
    kinds = ("counter_saturated",)
    where = "an InfiniBand port (infiniband fabrics)"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.optical & network.fabric.infiniband

    def apply(self, now: Conditions, age_s: float) -> None:
        now.stuck_at_top[self.port] = True
