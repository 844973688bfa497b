"""Faults that cause bit errors. Each is placed at the receiving end."""

from typing import ClassVar

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import LANES, Conditions
from sim_agents.faults.base import CableFault, Fault
from sim_agents.network import Network


class _BitErrors(Fault):
    kinds: ClassVar[tuple[str, ...]] = ("bad_link",)
    ber_range = (5e-5, 8e-4)

    def prepare(self) -> None:
        self.ber = self.scaled(*self.ber_range)
        self.loss_db = self.physics.optics.loss_to_reach(self.port, self.ber)
        self.noise = self.physics.optics.noise_to_reach(self.port, self.ber)


class DirtyConnector(_BitErrors):
    """Dirt dims the light in one direction."""

    name = "dirty_connector"
    cause = "dirty_connector"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.path_loss_db[self.port] += self.loss_db


class DamagedFiber(_BitErrors, CableFault):
    """A bend dims the light in both directions."""

    name = "damaged_fiber"
    cause = "damaged_fiber"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.path_loss_db[self.ports()] += self.loss_db


class FailingTransmitter(_BitErrors):
    """The laser at the far end is weak."""

    name = "failing_transmitter"
    cause = "failing_transmitter"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.laser_loss_db[self.peer] += self.loss_db


class BadModule(_BitErrors):
    """A loose or faulty module makes errors in good light."""

    name = "bad_module"
    cause: ClassVar[str | None] = "module_or_seating"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lane_noise[:, self.port] += self.noise


class BadLane(_BitErrors):
    """One lane of four makes nearly all the errors."""

    name = "bad_lane"
    cause = "module_or_seating"

    def prepare(self) -> None:
        self.lane = int(self.rng.integers(LANES))
        self.noise = self.physics.optics.noise_to_reach(self.port, LANES * self.scaled(*self.ber_range))

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lane_noise[self.lane, self.port] += self.noise


class SharedComponent(_BitErrors):
    """Four neighbouring ports of a switch make errors together, in good light."""

    name = "shared_component"
    cause = "shared_component"
    where = "a switch port with an optical cable"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.optical & network.on_switch

    def ports(self) -> Ints:
        beside = self.network.beside(self.port)
        first = min(int(np.searchsorted(beside, self.port)) // 4 * 4, len(beside) - 4)
        return beside[first : first + 4]

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lane_noise[:, self.ports()] += self.noise


class BurstErrors(BadModule):
    """Errors come in bursts that lose codewords, while the mean BER looks healthy."""

    name = "burst_errors"
    ber_range = (2e-7, 8e-7)

    def apply(self, now: Conditions, age_s: float) -> None:
        super().apply(now, age_s)
        now.burst_growth[self.port] = self.scaled(0.5, 0.65)


class ForwardedCrc(DirtyConnector):
    """A very dirty connector, whose bad frames cut-through switches pass on to clean cables."""

    name = "forwarded_crc"
    where = "a switch port that faces a NIC"
    ber_range = (6e-4, 1e-3)

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.faces_nic

    def apply(self, now: Conditions, age_s: float) -> None:
        super().apply(now, age_s)
        now.forwards_bad_frames[self.port] = True


class BadNvlink(BadModule):
    """An NVLink makes errors and replays frames."""

    # Copper has no light levels from which to tell a cause.
    name = "bad_nvlink"
    cause = None
    where = "an NVLink port (nvl72 fabrics)"
    ber_range = (4e-4, 8e-4)

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.nvlink


class WorseAfterFlap(BadModule):
    """A link flaps once, and returns far worse than before, though under the limit."""

    name = "worse_after_flap"
    kinds = ("link_degrading",)
    ber_range = (4e-6, 1.5e-5)

    def apply(self, now: Conditions, age_s: float) -> None:
        super().apply(now, age_s)
        if age_s == 0:
            now.flap(self.port)


class BornBad(BadModule):
    """A link is far worse than its like, though under the limit. Start it at 0, so that it has no better past."""

    name = "born_bad"
    kinds = ("link_degrading",)
    ber_range = (1e-5, 2e-5)


class SlowDecay(_BitErrors):
    """The far laser fades over 15 to 30 minutes, until codewords are lost."""

    name = "slow_decay"
    kinds = ("link_degrading", "bad_link")
    cause = "failing_transmitter"
    ber_range = (6e-4, 6e-4)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.laser_loss_db[self.peer] += self.loss_db * min(1, age_s / self.scaled(1800, 900))
