"""What a running daemon is made of, as the HTTP layer sees it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from collector.model.component_health import ComponentHealth
from collector.service.config import Config
from collector.service.fabric_side import FabricSide
from collector.service.port_side import PortSide
from collector.service.worker import Worker

_RECENT_FAILURE_S = 300.0


@dataclass
class Service:
    config: Config
    clock: Callable[[], float]
    health: ComponentHealth
    worker: Worker[Any]
    url: str  # at which others reach this daemon
    retire: Callable[[str], Awaitable[bool]]
    port_side: PortSide | None = None  # a diagnoser has none
    fabric_side: FabricSide | None = None  # a shard has none
    figures: dict[str, tuple[str, Callable[[], float]]] = field(default_factory=dict)  # more metrics, with their help

    def runbook_url(self, kind: str) -> str:
        return f"{(self.config.notify.runbook_url or f'{self.url}/runbooks').rstrip('/')}/{kind}"

    def detector_failures(self) -> dict[str, tuple[int, float]]:
        """By detector: how often it has failed, and when it last did."""
        stages = [
            each
            for each in (self.port_side and self.port_side.ports, self.fabric_side and self.fabric_side.diagnoser.stage)
            if each
        ]
        names = {name for stage in stages for name in list(stage.failed_at)}
        return {
            name: (sum(each.failures[name] for each in stages), max(each.failed_at.get(name, 0) for each in stages))
            for name in names
        }

    def problems(self) -> dict[str, str | None]:
        failing = [name for name, (_, at) in self.detector_failures().items() if self.clock() - at < _RECENT_FAILURE_S]
        problem = f"failing: {', '.join(sorted(failing))}; see the log" if failing else None
        return self.health.problems | {"detectors": problem}
