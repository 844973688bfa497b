"""Events that look like faults and must raise no alert."""

from collector.model.arrays import Bools
from sim_agents.conditions import Conditions
from sim_agents.faults.base import CableFault, Fault
from sim_agents.network import Network


class OperatorShutdown(CableFault):
    """An operator shuts one end of a link between switches for ten minutes."""

    name, where, lasts_s = "operator_shutdown", "a port between two switches", 600.0

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.trunk

    def apply(self, now: Conditions, age_s: float) -> None:
        now.shut(self.port)


class LostCodeword(Fault):
    """A healthy link loses a single codeword."""

    name, lasts_s = "lost_codeword", 1.0

    def apply(self, now: Conditions, age_s: float) -> None:
        now.events["fec_uncorrectable_codewords"][self.port] += age_s == 0


class CounterClear(Fault):
    """Somebody clears the counters of a device."""

    name, where, lasts_s = "counter_clear", "a device", 1.0

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cleared[self.network.beside(self.port)] |= age_s == 0
