"""Links on which one end does not take part in PFC, so that a full buffer drops packets."""

from sim_agents.conditions import Conditions
from sim_agents.faults.base import Fault
from sim_agents.faults.congestion import LosslessDrops
from sim_agents.physics import PACKET_BYTES


class PfcOffPort(Fault):
    """A switch port has PFC off. It never pauses its NIC, and drops what does not fit."""

    name = "pfc_off_port"
    kinds = ("lossless_drops",)
    where = LosslessDrops.where
    sites = staticmethod(LosslessDrops.sites)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.has_pfc[self.port] = False
        # The priority is not lossless here, so only the port's total counts them.
        now.uncounted_loss[self.port] = share = self.scaled(3e-3, 5e-2)
        now.events["rx_discards"][self.port] += round(share * self.packets(now, self.usual_gbps))

    def prepare(self) -> None:
        self.usual_gbps = float(self.physics.traffic.healthy.sent_gbps[self.peer])

    @staticmethod
    def packets(now: Conditions, gbps: float) -> float:
        return gbps * 1e9 / 8 / PACKET_BYTES * now.interval_s * (not now.idle)


class BornLossy(PfcOffPort):
    """A switch port has had PFC off since before its first load."""

    name = "born_lossy"


class PausesIgnored(PfcOffPort):
    """A NIC has PFC off. Its switch pauses it in vain, and drops packets that it then sends again."""

    name = "pauses_ignored"

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | {self.network.ends[self.peer]}

    def apply(self, now: Conditions, age_s: float) -> None:
        if now.idle:
            return
        super().apply(now, age_s)
        now.has_pfc[self.port], now.has_pfc[self.peer] = True, False
        now.pauses_in_vain[self.port] = self.scaled(0.5, 1.0)
        resent = round(self.packets(now, max(0, 0.9 * now.speed_gbps[self.peer] - self.usual_gbps)))
        for way, port in (("tx", self.peer), ("rx", self.port)):
            now.events[f"{way}_packets"][port] += resent
            now.events[f"{way}_bytes"][port] += resent * PACKET_BYTES
