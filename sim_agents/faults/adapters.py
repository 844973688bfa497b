"""Adapters that are gone, have failed, or sit behind a poor PCIe link."""

from collector.model.pcie import PcieLink
from sim_agents.conditions import Conditions
from sim_agents.faults.base import Truth
from sim_agents.faults.host_base import REBOOT_S, HostFault
from sim_agents.hosts.kernel import bus_error, mlx5

_PCIE_PAYLOAD = 0.85  # the rest of a link is headers and acknowledgements
_HOT_FOR_S = 120.0


class AdapterVanished(HostFault):
    """An adapter leaves its host without a word. Its link drops, and its peers retry."""

    name = "adapter_vanished"
    kinds = ("adapter_missing",)

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.port)
        now.hosts.vanished.add(self.port)
        self.strand(now, self.port, age_s)


class AdapterAbsent(AdapterVanished):
    """A host has lacked an adapter since before its agent started. Start it at 0."""

    name = "adapter_absent"
    from_the_start = True

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.port)
        now.hosts.absent.add(self.port)


class AdapterLostInReboot(AdapterAbsent):
    """A host reboots, and returns after four minutes with one adapter fewer."""

    name = "adapter_lost_in_reboot"
    from_the_start = False

    def reboots(self) -> list[Truth]:
        return [self.reboot_of(self.port, 0)]

    def apply(self, now: Conditions, age_s: float) -> None:
        super().apply(now, age_s)
        if age_s < REBOOT_S:
            now.power_off(self.network.beside(self.port))


class ProbeFailed(AdapterLostInReboot):
    """A host reboots, and its driver fails to start one adapter."""

    name = "probe_failed"
    kinds = ("adapter_fault",)
    cause = "driver"

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | {(self.place.device, self.fleet.address(self.port))}

    def apply(self, now: Conditions, age_s: float) -> None:
        super().apply(now, age_s)
        now.hosts.failed.add(self.port)
        if REBOOT_S <= age_s < REBOOT_S + now.interval_s:
            address = self.fleet.address(self.port)
            failure = mlx5(address, "mlx5_init_one failed with error code -110", "probe_one:1962")
            now.hosts.log(self.port, failure, f"mlx5_core: probe of {address} failed with error -110")


class FirmwareHang(HostFault):
    """An adapter's firmware hangs. Its link drops, and its peers retry."""

    name = "firmware_hang"
    kinds = ("adapter_fault",)
    cause = "firmware"

    def lines(self, address: str) -> list[str]:
        return [
            mlx5(address, "device's health compromised - reached miss count", "poll_health:839"),
            mlx5(
                address, "Health issue observed, firmware internal error, severity(3) ERROR:", "print_health_info:491"
            ),
            mlx5(
                address, "QUERY_VPORT_COUNTER(0x770) timeout. Will cause a leak of a command resource", "wait_func:1137"
            ),
        ]

    def apply(self, now: Conditions, age_s: float) -> None:
        if age_s == 0:
            now.hosts.log(self.port, *self.lines(self.fleet.address(self.port)))
        now.hosts.failed.add(self.port)
        self.break_down(now, age_s)

    def break_down(self, now: Conditions, age_s: float) -> None:
        now.cut(self.port)
        self.strand(now, self.port, age_s)


class FirmwareStall(FirmwareHang):
    """An adapter's firmware hangs with its link up. It takes no packets, and pauses its switch without end."""

    name = "firmware_stall"

    def break_down(self, now: Conditions, age_s: float) -> None:
        now.jammed[self.port] = 1.0
        self.strand(now, self.port, age_s)


class AdapterOffBus(FirmwareHang):
    """An adapter falls off the PCIe bus with a fatal error, and then vanishes."""

    name = "adapter_off_bus"

    def lines(self, address: str) -> list[str]:
        return [
            bus_error("pcieport", self.fleet.bridge(self.port), "Uncorrectable (Fatal)", "Transaction"),
            mlx5(address, "PCI slot is unavailable", "mlx5_health_try_recover:375"),
        ]

    def break_down(self, now: Conditions, age_s: float) -> None:
        super().break_down(now, age_s)
        now.hosts.vanished.add(self.port)


class HotAdapter(FirmwareHang):
    """An adapter warns that it is too hot, and shuts itself down two minutes later."""

    name = "hot_adapter"
    cause = "temperature"

    def lines(self, address: str) -> list[str]:
        return [mlx5(address, "High temperature on sensors with bit set 0 1", "temp_warn:170")]

    def break_down(self, now: Conditions, age_s: float) -> None:
        if age_s >= _HOT_FOR_S:
            super().break_down(now, age_s - _HOT_FOR_S)


class ModuleUnpowered(FirmwareHang):
    """An adapter switches off a module that draws more than its slot gives."""

    name = "module_unpowered"
    cause = "power"

    def lines(self, address: str) -> list[str]:
        return [mlx5(address, "Port module event[error]: module 0, Cable error, Power budget exceeded")]


class NarrowPcie(HostFault):
    """An adapter's PCIe link has 8 or 4 lanes of 16. The NIC cannot pass on what comes, and pauses its switch."""

    name = "narrow_pcie"
    kinds = ("pcie_degraded",)
    cause = "width"

    def link(self, best: PcieLink, needed_gbps: float) -> PcieLink:
        halved = best._replace(width=8)
        return halved if self.severity < 0.5 and halved.gbps < needed_gbps else best._replace(width=4)

    def apply(self, now: Conditions, age_s: float) -> None:
        speed_gbps = self.network.speed_gbps[self.port]
        link = self.link(self.fleet.generation(self.port).link, speed_gbps)
        now.hosts.set_ports(self.port, pcie_link=str(link))
        now.drain[self.port] = _PCIE_PAYLOAD * link.gbps / speed_gbps


class SlowPcie(NarrowPcie):
    """An adapter's PCIe link has trained at 16 or 8 GT/s, as it does at a boot. Start it at 0."""

    name = "slow_pcie"
    cause = "speed"
    from_the_start = True

    def link(self, best: PcieLink, needed_gbps: float) -> PcieLink:
        return best._replace(speed=16 if self.severity < 0.5 else 8)


class CorrectedPcieErrors(HostFault):
    def correct(self, now: Conditions, count: int) -> None:
        now.events["pcie_corrected_errors"][self.port] += count
        line = bus_error("mlx5_core", self.fleet.address(self.port), "Correctable", "Physical")
        now.hosts.log(self.port, *[line] * min(count, round(2 * now.interval_s)))  # the kernel limits their rate


class PcieErrors(CorrectedPcieErrors):
    """A poorly seated adapter makes a corrected PCIe error every few seconds, or many each second."""

    name = "pcie_errors"
    kinds = ("pcie_degraded",)
    cause = "errors"

    def apply(self, now: Conditions, age_s: float) -> None:
        self.correct(now, int(self.rng.poisson(self.scaled(0.3, 50) * now.interval_s)))
