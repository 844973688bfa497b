"""Keep the engine's plan in step with the topology files."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from collector.model.errors import InputError
from collector.service.health import Health
from collector.topology.graph import Topology
from collector.topology.load import load_topology

log = logging.getLogger(__name__)


class TopologyWatch:
    def __init__(self, paths: tuple[Path, ...], health: Health) -> None:
        self._paths, self._health = paths, health
        self._stamps = self._read_stamps()

    def load(self) -> Topology:
        topology = load_topology(self._paths)
        if self._paths:
            log.info("topology: %d devices, %d links", len(topology.devices), len(topology.links))
            self._health.report("topology", None)
        return topology

    async def reload(self, apply: Callable[[Topology], Awaitable[None]], always: bool = False) -> None:
        stamps = self._read_stamps()
        if stamps == self._stamps and not (always and self._paths):
            return
        self._stamps = stamps
        try:
            await apply(await asyncio.to_thread(self.load))
        except (InputError, OSError) as error:
            self._health.report("topology", f"keeping the old graph: {error}")

    def _read_stamps(self) -> list[tuple[Path, int, int]]:
        files = [each for path in self._paths for each in (sorted(path.iterdir()) if path.is_dir() else [path])]
        return [(path, (stat := path.stat()).st_mtime_ns, stat.st_size) for path in files if path.exists()]
