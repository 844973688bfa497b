"""Faults that no change at a port gives away: levels that were wrong from the start, and loss that no port counts."""

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import LANES, Conditions
from sim_agents.faults.base import CableFault, Fault
from sim_agents.network import Network


class BadBatch(Fault):
    """Of 32 neighbouring host cables, 20 run at a BER near 2e-5, so that bad is the norm. Start it at 0."""

    name = "bad_batch"
    kinds = ("link_degrading", "bad_link")
    where = "a switch port that faces a NIC"
    field_only = True

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.faces_nic

    def prepare(self) -> None:
        like = np.flatnonzero(self.network.faces_nic)
        others = np.roll(like, -np.searchsorted(like, self.port))[1:32]
        self._batch = np.append(self.rng.choice(others, 19, replace=False), self.port)
        bers = self.scaled(1.5e-5, 2.2e-5) * self.rng.uniform(0.85, 1.15, len(self._batch))
        self._noise = [self.physics.optics.noise_to_reach(*each) for each in zip(self._batch, bers, strict=True)]

    def ports(self) -> Ints:
        return self._batch

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lane_noise[:, self._batch] += self._noise


class DimLight(Fault):
    """Dirt keeps the light under the module's own limit, and a good receiver still copes. Start it at 0."""

    name = "dim_light"
    kinds = ("link_degrading", "bad_link")
    cause = "dirty_connector"
    field_only = True

    def prepare(self) -> None:
        optics = self.physics.optics
        self._loss_db = optics.margin_db(self.port) + self.scaled(0.5, 3)
        self._spare_db = self._loss_db - optics.loss_to_reach(self.port, 5e-7)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.path_loss_db[self.port] += self._loss_db
        now.spare_db[self.port] += self._spare_db


class NarrowLink(CableFault):
    """An InfiniBand link runs on one lane of four. Start it at 0."""

    name = "narrow_link"
    kinds = ("speed_mismatch",)
    where = "an InfiniBand port (infiniband fabrics)"
    field_only = True

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.optical & network.fabric.infiniband

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lanes[self.ports()] = 1
        now.speed_gbps[self.ports()] = self.network.speed_gbps[self.port] / LANES


class SilentLoss(CableFault):
    """A switch loses some of what one NIC sends, and counts none of it. Only the NICs notice."""

    name = "silent_loss"
    kinds = ("retransmissions",)
    where = "a NIC"
    field_only = True

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | {(self.place.device, None)}

    def apply(self, now: Conditions, age_s: float) -> None:
        now.uncounted_loss[self.peer] = self.scaled(1e-5, 1e-3)
