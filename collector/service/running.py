"""A running daemon, as the HTTP layer sees it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from collector.service.fabric_side import FabricSide
from collector.service.port_side import PortSide
from collector.service.runtime import Runtime

_RECENT_FAILURE_S = 300.0


@dataclass(frozen=True)
class Service:
    runtime: Runtime
    port_side: PortSide | None = None  # a diagnoser has none
    fabric_side: FabricSide | None = None  # a shard has none
    retire: Callable[[str], Awaitable[bool]] | None = None  # False for a device that is not known

    @property
    def sides(self) -> list[FabricSide | PortSide]:
        """In the order in which they are restored: the diagnosis needs to know the devices."""
        return [side for side in (self.port_side, self.fabric_side) if side]

    def retune(self) -> None:
        """Give both stages the config's settings. Once the engine's thread runs, call it there."""
        config = self.runtime.config
        if self.port_side:
            self.port_side.retune()
        if self.fabric_side:
            self.fabric_side.stage.retune(config.detectors, config.ignore)
            self.fabric_side.diagnoser.drain = config.drain

    def detector_failures(self) -> dict[str, tuple[int, float]]:
        """By detector: how often it has failed, and when it last did."""
        stages = [side.stage for side in self.sides]
        names = {name for stage in stages for name in list(stage.failed_at)}
        return {
            name: (sum(each.failures[name] for each in stages), max(each.failed_at.get(name, 0) for each in stages))
            for name in names
        }

    def problems(self) -> dict[str, str | None]:
        now = self.runtime.clock()
        failing = [name for name, (_, at) in self.detector_failures().items() if now - at < _RECENT_FAILURE_S]
        problem = f"failing: {', '.join(sorted(failing))}; see the log" if failing else None
        gnmi = {"gnmi": self.port_side.gnmi.problem()} if self.port_side and self.port_side.gnmi.status() else {}
        return self.runtime.health.problems | {"detectors": problem} | gnmi
