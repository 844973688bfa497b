"""Keep the engine's plan in step with the topology files."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.topology.graph import Topology
from collector.topology.load import load_topology

log = logging.getLogger(__name__)


class TopologyWatch:
    def __init__(self, paths: tuple[Path, ...], health: ComponentHealth) -> None:
        self._paths, self._health = paths, health
        self._stamps, self._reloading = self._read_stamps(), asyncio.Lock()
        self._cables = 0  # of the plan in force

    def load(self) -> Topology:
        topology = load_topology(self._paths)
        if self._paths:
            before, cables = self._cables, len(topology.links)
            if before and not cables:
                raise InputError(f"the new files have no cables, where there were {before:,}")
            log.info("topology: %d devices, %d links", len(topology.devices), cables)
            self._health.report("topology", _doubt(before, cables))
            self._cables = cables
        return topology

    async def reload(self, apply: Callable[[Topology], Awaitable[None]], always: bool = False) -> None:
        async with self._reloading:  # or a slow reading of an older file could be applied last
            stamps = self._read_stamps()
            if stamps == self._stamps and not (always and self._paths):
                return
            self._stamps = stamps
            try:
                await apply(await asyncio.to_thread(self.load))
            except (InputError, OSError) as error:
                self._health.report("topology", f"keeping the old graph: {error}")

    def _read_stamps(self) -> list[tuple[int, ...] | None]:
        return [stamp(path) for path in self._paths]


def _doubt(before: int, cables: int) -> str | None:
    """A file that was cut short still reads well, and nobody would miss the cables that it lost."""
    if not cables:
        return "the files have no cables"
    if 2 * cables < before:
        return f"the plan went from {before:,} cables to {cables:,}; if that is right, send SIGHUP to clear this"
    return None


def stamp(path: Path) -> tuple[int, ...] | None:
    """The inode and its change time also show a file that was replaced by one of the same size and date."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size
