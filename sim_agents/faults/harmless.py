"""Events that look like faults and must raise no alert."""

from collector.model.arrays import Bools
from sim_agents.conditions import Conditions
from sim_agents.faults.base import CableFault, Fault
from sim_agents.network import Network


class OperatorShutdown(CableFault):
    """An operator shuts one end of a link between switches for ten minutes."""

    name = "operator_shutdown"
    where = "a port between two switches"
    lasts_s = 600.0

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.trunk

    def apply(self, now: Conditions, age_s: float) -> None:
        now.shut(self.port)


class LostCodeword(Fault):
    """A healthy link loses a single codeword."""

    name = "lost_codeword"
    lasts_s = 1.0

    def apply(self, now: Conditions, age_s: float) -> None:
        now.events["fec_uncorrectable_codewords"][self.port] += age_s == 0


class CounterClear(Fault):
    """Somebody clears the counters of a device."""

    name = "counter_clear"
    where = "a device"
    lasts_s = 1.0

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cleared[self.network.beside(self.port)] |= age_s == 0


class IdleJob(Fault):
    """The job stops for half an hour, and the whole fabric carries nothing."""

    name = "idle_job"
    where = "any port"
    lasts_s = 1800.0
    field_only = True

    def apply(self, now: Conditions, age_s: float) -> None:
        now.idle = True
