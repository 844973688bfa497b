"""Faults of a part that several links or devices share. Each is one fault."""

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import Conditions
from sim_agents.faults.base import Fault
from sim_agents.faults.hardware import RackReboot
from sim_agents.faults.signal import BadModule
from sim_agents.network import Network


class _TwinModuleFault(Fault):
    where = "a switch port that shares its module (shared_modules)"
    field_only = True

    @staticmethod
    def sites(network: Network) -> Bools:
        return np.not_equal(network.twin, np.arange(network.size))

    def ports(self) -> Ints:
        return np.union1d(self.port, self.network.twin[self.port])


class BadTwinModule(_TwinModuleFault, BadModule):
    """A module that serves two ports makes errors on both."""

    # To blame the module and to blame a shared component are both right.
    name = "bad_twin_module"
    cause = None

    def apply(self, now: Conditions, age_s: float) -> None:
        now.lane_noise[:, self.ports()] += self.noise


class DeadTwinModule(_TwinModuleFault):
    """A module that serves two ports dies, and takes both links down."""

    name = "dead_twin_module"
    kinds = ("link_down",)

    def ports(self) -> Ints:
        return self.network.both_ends(super().ports())

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.ports())


class LineCard(Fault):
    """Eight neighbouring ports of a switch go down together, while the switch lives."""

    name = "line_card"
    kinds = ("link_down",)
    where = "a switch port with an optical cable"
    field_only = True
    _PORTS = 8

    @staticmethod
    def sites(network: Network) -> Bools:
        has_two_cards = np.bincount(network.device, network.optical) >= 2 * LineCard._PORTS
        return network.optical & network.on_switch & has_two_cards[network.device]

    def ports(self) -> Ints:
        beside, size = self.network.beside(self.port), self._PORTS
        first = min(int(np.searchsorted(beside, self.port)) // size * size, len(beside) - size)
        return beside[first : first + size]

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def apply(self, now: Conditions, age_s: float) -> None:
        now.cut(self.ports())


class RackPower(RackReboot):
    """A rack loses power: its hosts and its leaf together."""

    name = "rack_power"
    where = "a host whose leaf is in its rack (fat-tree and three-tier fabrics)"
    lasts_s = np.inf
    field_only = True

    @staticmethod
    def sites(network: Network) -> Bools:
        racks = np.array([device.rack for device in network.devices])[network.device]
        return np.asarray(network.is_nic & (racks == racks[network.peer]))

    def ports(self) -> Ints:
        return np.flatnonzero(self.network.in_rack_of(self.port) & self.network.cabled)


class LateAgents(RackReboot):
    """The hosts of a rack reboot. Their links return when half the time is up, and their agents only at its end."""

    name = "late_agents"
    lasts_s = 480.0
    field_only = True

    def apply(self, now: Conditions, age_s: float) -> None:
        if age_s < (self.until - self.onset) / 2:
            super().apply(now, age_s)
        else:
            now.silent.update(self.network.device[self.ports()].tolist())
