"""What every fault has: a place, a time, a severity, an effect on the conditions, and the truth about itself."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import Conditions
from sim_agents.network import Network
from sim_agents.physics import Physics


@dataclass(frozen=True, slots=True)
class Truth:
    """What a right alert says. For scoring only: no report carries it."""

    kinds: tuple[str, ...]  # any one of them; empty where no alert is due
    places: frozenset[tuple[str, str | None]]  # a port of None is the whole device
    cause: str | None
    onset: float
    borderline: bool = False  # silence is right too


class Fault:
    """A subclass's docstring is its description for users."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]] = ()
    cause: ClassVar[str | None] = None
    where: ClassVar[str] = "a port with an optical cable"
    lasts_s: ClassVar[float] = np.inf  # unless it is told otherwise
    # It takes hours, is borderline, or needs a site's quirks. The demo and the clean evaluation leave it out.
    field_only: ClassVar[bool] = False
    borderline: ClassVar[bool] = False
    needs_settings: ClassVar[bool] = False  # it shows in a device's settings or its log

    def __init__(
        self, physics: Physics, rng: np.random.Generator, port: int, severity: float, onset: float, until: float
    ) -> None:
        self.physics, self.network, self.rng = physics, physics.network, rng
        self.port, self.peer = port, int(physics.network.peer[port])
        self.place = physics.network.ends[port]
        self.severity, self.onset, self.until = severity, onset, until
        self.prepare()

    @staticmethod
    def sites(network: Network) -> Bools:
        """The ports at which it can be put."""
        return network.optical

    def prepare(self) -> None:
        """Make the choices that hold for the fault's whole life."""

    def apply(self, now: Conditions, age_s: float) -> None:
        """`age_s` is 0 in its first interval."""
        raise NotImplementedError

    def ports(self) -> Ints:
        """Where the fault is, and so where an alert may be placed."""
        return np.array([self.port])

    def places(self) -> set[tuple[str, str | None]]:
        return {self.network.ends[port] for port in self.ports()}

    def devices(self) -> set[tuple[str, str | None]]:
        return {(self.network.ends[port].device, None) for port in self.ports()}

    @property
    def location(self) -> str:
        """For people: the port, or only the device where the fault is wider than a port."""
        return (
            self.place.device
            if (self.place.device, None) in self.places() and len(self.ports()) > 4
            else str(self.place)
        )

    @property
    def truth(self) -> Truth:
        return Truth(self.kinds, frozenset(self.places()), self.cause, self.onset, self.borderline)

    def scaled(self, mildest: float, gravest: float) -> float:
        """The value for this fault's severity, on a logarithmic scale."""
        return float(mildest * (gravest / mildest) ** self.severity)


class CableFault(Fault):
    """One that shows alike at both ends."""

    def ports(self) -> Ints:
        return self.network.both_ends(self.port)
