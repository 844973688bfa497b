"""Faults on which two engineers could disagree."""

import numpy as np

from sim_agents.conditions import Conditions
from sim_agents.faults.base import CableFault
from sim_agents.faults.congestion import SlowNic
from sim_agents.faults.hardware import HotModule
from sim_agents.faults.signal import BadModule


class NearLimit(BadModule):
    """A link's BER wanders to and fro across 3e-5. It needs an alert, and either kind will do."""

    name = "near_limit"
    kinds = ("link_degrading", "bad_link")
    ber_range = (2.5e-5, 3.5e-5)
    field_only = True

    def apply(self, now: Conditions, age_s: float) -> None:
        ber = self.ber * 1.5 ** np.sin(2 * np.pi * age_s / (14 * max(30, now.interval_s)))
        now.lane_noise[:, self.port] += self.physics.optics.noise_to_reach(self.port, ber)


class SlightlyWorse(BadModule):
    """A link's BER steps up to between 1e-6 and 4e-6."""

    name = "slightly_worse"
    kinds = ("link_degrading",)
    ber_range = (1e-6, 4e-6)
    field_only = borderline = True


class TwoFlaps(CableFault):
    """A link flaps twice, three minutes apart, and then holds."""

    name = "two_flaps"
    kinds = ("link_flapping",)
    field_only = borderline = True

    def apply(self, now: Conditions, age_s: float) -> None:
        now.flap(self.port, sum(age_s <= at_s < age_s + now.interval_s for at_s in (0, 180)))


class WarmModule(HotModule):
    """One module settles within three degrees of its limit."""

    name = "warm_module"
    field_only = borderline = True

    def apply(self, now: Conditions, age_s: float) -> None:
        heat_c = self.physics.optics.heat_to_reach(self.port, self.scaled(67, 71))
        now.heat_c[self.ports()] += heat_c * -np.expm1(-(age_s + now.interval_s) / 40)


class SluggishNic(SlowNic):
    """A NIC pauses its switch for 5% to 20% of the time."""

    name = "sluggish_nic"
    field_only = borderline = True

    def apply(self, now: Conditions, age_s: float) -> None:
        now.jammed[self.port] = self.scaled(0.05, 0.2)
