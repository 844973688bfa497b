"""Keep the engine's plan in step with the topology files."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.topology.graph import Topology
from collector.topology.load import load_topology

log = logging.getLogger(__name__)


class TopologyWatch:
    def __init__(self, paths: tuple[Path, ...], health: ComponentHealth) -> None:
        self._paths, self._health = paths, health
        self._stamps, self._reloading = stamps_of(paths), asyncio.Lock()
        self._cables = 0  # of the plan in force

    def load(self, is_confirmed: bool = False) -> Topology:
        """A file that was cut short still reads well, and would end the alerts of the cables that it lost."""
        topology = load_topology(self._paths)
        if self._paths:
            before, cables = self._cables, len(topology.links)
            if before and not cables:
                raise InputError(f"the new files have no cables, where there were {before:,}")
            if 2 * cables < before and not is_confirmed:
                raise InputError(f"the plan went from {before:,} cables to {cables:,}; if that is right, send SIGHUP")
            log.info("topology: %d devices, %d links", len(topology.devices), cables)
            self._health.report("topology", None if cables else "the files have no cables")
            self._cables = cables
        return topology

    async def reload(self, apply: Callable[[Topology], Awaitable[None]], always: bool = False) -> None:
        async with self._reloading:  # or a slow reading of an older file could be applied last
            stamps = stamps_of(self._paths)
            if stamps == self._stamps and not (always and self._paths):
                return
            self._stamps = stamps
            try:
                await apply(await asyncio.to_thread(self.load, always))
            except (InputError, OSError) as error:
                self._health.report("topology", f"keeping the old graph: {error}")


def stamps_of(paths: Iterable[Path]) -> list[object]:
    return [_stamp(path) for path in paths]


def _stamp(path: Path) -> tuple[int, ...] | None:
    """The inode and its change time also show a file that was replaced by one of the same size and date."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size
