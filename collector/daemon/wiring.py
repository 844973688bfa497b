"""Start a daemon's parts in order, and stop them in reverse."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from fastapi import APIRouter

from collector.api.app import create_app
from collector.api.security import check_exposure
from collector.daemon.allocator import release_free_memory
from collector.daemon.http_server import HttpServer
from collector.daemon.prepared import check
from collector.daemon.reloader import Reloader
from collector.daemon.roles import DaemonRole, role_for
from collector.daemon.topology_watch import TopologyWatch, stamps_of
from collector.model.errors import InputError
from collector.service.config import Config
from collector.service.redating import redate_records
from collector.service.running import Service
from collector.service.runtime import Runtime
from collector.service.steady_clock import DaemonClock, SteadyClock
from collector.store.data_directory import locked
from collector.topology.graph import Topology

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 5.0


class Daemon:
    """`role`, `http_url` and the reloads are for a daemon that is running. `read_config` is what a reload calls."""

    def __init__(
        self,
        config: Config,
        clock: Callable[[], float] | None = None,
        routers: Sequence[APIRouter] = (),
        build_role: Callable[[Runtime], DaemonRole] | None = None,
        read_config: Callable[[], Config] | None = None,
    ) -> None:
        check_exposure(config)
        self._config, self._clock, self._routers = config, clock, routers
        self._build_role = build_role or role_for(config)
        self.read_config = read_config or (lambda: config)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Service]:
        config = self._config
        async with AsyncExitStack() as on_stop:
            in_use = f"another collector is using {config.data_dir}; give this one its own --data-dir"
            on_stop.enter_context(locked(config.data_dir, in_use))
            http = HttpServer(config.http)
            on_stop.push_async_callback(http.stop)
            clock = DaemonClock(self._clock) if self._clock else SteadyClock(config.data_dir)
            runtime = Runtime(config, clock, config.http.external_url.rstrip("/") or http.url, on_stop)
            watched = stamps_of(config.gnmi.target_files)
            service = await self._open(runtime)
            app = create_app(service, self._routers)
            self._reloader = Reloader(service, http, app.state.tokens, watched)
            runtime.worker.start(self.role.step)
            on_stop.push_async_callback(runtime.worker.stop)
            await self.role.start()
            http.start(app)
            on_stop.push_async_callback(http.stop)
            runtime.every(5, self.reload_topology)
            runtime.every(2, self._reloader.follow_target_files)
            runtime.every(60, release_free_memory)
            if isinstance(clock, SteadyClock):
                runtime.every(1, lambda: clock.adjust(runtime.health))
            if config.kubernetes.node_condition and service.fabric_side:
                from collector.daemon.node_conditions import NodeConditions  # its client is an extra

                runtime.every(config.kubernetes.interval_s, NodeConditions(runtime, service.fabric_side).update)
            runtime.start_jobs()
            self.http_url = http.url
            log.info("HTTP on %s%s", http.url, f", gRPC on {side.grpc.address}" if (side := service.port_side) else "")
            yield service
            log.info("stopping")
            self._config = runtime.config  # with what was reloaded, should it start over

    async def until_left_behind(self) -> None:
        """Returns when the daemon should start over with the system's clock, and would lose nothing by that."""
        runtime = self.role.service.runtime
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            if isinstance(runtime.clock, SteadyClock) and runtime.clock.is_left_behind:
                if not (obstacle := runtime.health.problems.get("store") or await _why_no_start(runtime.config)):
                    log.warning("starting over with the time of the system's clock")
                    return
                runtime.health.report("clock_step", f"the system's clock cannot be followed yet: {obstacle}")
            elif runtime.health.problems.get("clock_step"):
                runtime.health.report("clock_step", None)

    async def reload(self) -> None:
        await self._reloader.reload(self.read_config)
        await self.reload_topology(always=True)

    async def reload_topology(self, always: bool = False) -> None:
        worker = self.role.service.runtime.worker
        await self._topology.reload(lambda topology: worker.call(lambda: self._set_topology(topology)), always)

    async def _open(self, runtime: Runtime) -> Service:
        """Build the role, and give it the plan and then what it had stored."""
        self._topology = TopologyWatch(self._config.topology, runtime.health)
        topology = self._topology.load()
        self.role = self._build_role(runtime)
        self.role.service.retune()
        self._set_topology(topology)
        if fabric_side := self.role.service.fabric_side:
            with fabric_side.ledger.store.refusing_damage():
                await redate_records(fabric_side.ledger, runtime.clock)
        for side in self.role.service.sides:
            side.restore()
        return self.role.service

    def _set_topology(self, topology: Topology) -> None:
        for side in self.role.service.sides:
            side.set_topology(topology)


async def _why_no_start(config: Config) -> str | None:
    try:
        await asyncio.to_thread(check, config)
    except (InputError, OSError) as error:
        return str(error)
    return None
