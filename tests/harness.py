"""A real daemon in a background thread, on free loopback ports, with a clock that the test moves.

with Collector(tmp_path, {"retention_days": 7}) as collector:
    simulation = collector.simulate()
    simulation.inject("stuck_nic")
    collector.play(simulation, 120)
    assert collector.http.get("/api/v1/alerts").json()
"""

import asyncio
import inspect
from contextlib import ExitStack

import httpx
from anyio.from_thread import start_blocking_portal

from collector.daemon.wiring import Daemon
from collector.service.config import Config
from collector.store.records import AlertQuery
from sim_agents.simulation import DEFAULT_START, Simulation


class Clock:
    def __init__(self, now=DEFAULT_START):
        self.now = now

    def __call__(self):
        return self.now


class Collector:
    """Offers `url`, `grpc_address`, `http` (an httpx client), `daemon`, `service` and `clock`.

    To restart one, enter another with the same `data_dir` and `clock`.
    """

    def __init__(self, data_dir, config=None, *, routers=(), clock=None, role=None):
        settings = {"data_dir": data_dir, **(config or {})}
        for server in ("grpc", "http"):
            settings[server] = {"listen": "127.0.0.1:0", **settings.get(server, {})}
        self.config, self.clock = Config.model_validate(settings), clock or Clock()
        self.daemon = Daemon(self.config, self.clock, routers, role)

    def __enter__(self):
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self.service = stack.enter_context(self._portal.wrap_async_context_manager(self.daemon.running()))
            self.url = self.daemon.http_url
            self.grpc_address = self.service.port_side and self.service.port_side.grpc.address
            self.http = stack.enter_context(httpx.Client(base_url=self.url, timeout=30, trust_env=False))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, work):
        """Await a coroutine, or call a function, in the daemon's event loop."""

        async def finish():
            result = work() if callable(work) else work
            return await asyncio.wait_for(result, 120) if inspect.isawaitable(result) else result

        return self._portal.call(finish)

    def in_engine(self, function):
        """Call a function in the engine's thread."""
        return self.run(self.service.runtime.worker.call(function))

    def feed(self, reports=(), at=None):
        """Set the clock to `at`. On return these reports, and any that came over gRPC, are examined and committed."""

        def examine():
            self.clock.now = self.clock.now if at is None else at
            if reports:
                self.daemon.role.step(list(reports), self.clock.now)
            self.service.runtime.worker.round()

        self.in_engine(examine)
        if not self.service.fabric_side:
            self.run(self.daemon.role.make_durable())
        elif self.service.fabric_side.ledger.writable:
            self.run(self.service.fabric_side.make_durable())

    def advance(self, seconds):
        """Let time pass with no reports."""
        self.feed(at=self.clock.now + seconds)

    def simulate(self, fabric="small", **options):
        """A quiet simulation that starts now. Its ports declare their neighbours, so it needs no topology file."""
        return Simulation(fabric, **{"start": self.clock.now, "nuisances": False, **options})

    def play(self, simulation, seconds):
        for _ in range(round(seconds / simulation.interval_s)):
            reports = simulation.step()
            self.feed(reports, simulation.now)

    def alerts(self, **query):
        """From the store, newest first, as the API's documents. Takes the fields of an AlertQuery."""
        return self.service.fabric_side.ledger.alerts(AlertQuery(**query))
