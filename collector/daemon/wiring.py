"""Wiring, periodic jobs and shutdown."""

import asyncio
import fcntl
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from fastapi import APIRouter

from collector.alerting.ledger import Ledger, NotSaved
from collector.alerting.notify.dispatch import Dispatcher, receiver_keys
from collector.api.app import create_app
from collector.api.security import check_exposure
from collector.daemon.allocator import release_free_memory
from collector.daemon.http_server import HttpServer
from collector.daemon.topology_watch import TopologyWatch
from collector.engine import Engine
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.samples import Report
from collector.service.config import Config
from collector.service.fabric_side import FabricSide
from collector.service.port_side import PortSide
from collector.service.running import Service
from collector.service.worker import Worker
from collector.sources.jobs.poller import poll_slurm
from collector.store.records import RecordStore
from collector.topology.graph import Topology
from collector.topology.names import NameIndex

log = logging.getLogger(__name__)

FORGET_SILENT_AFTER_S = 86_400.0


class Daemon:
    """One collector. A shard and a diagnoser are this, with one half left out and a broker in its place."""

    has_port_side = has_fabric_side = True

    def __init__(
        self, config: Config, clock: Callable[[], float] = time.time, routers: Sequence[APIRouter] = ()
    ) -> None:
        check_exposure(config, self.has_port_side)
        self.config, self.clock, self.health = config, clock, ComponentHealth()
        self.engine = Engine(config.detectors, drain=config.drain, source=config.cluster.name if config.cluster else "")
        self.worker: Worker[Any] = Worker(self.step, clock, self.health)
        self._routers, self._topology = routers, TopologyWatch(config.topology, self.health)
        self._planned: NameIndex[bool] = NameIndex()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Service]:
        """What is started first is stopped last."""
        async with AsyncExitStack() as self._stack:
            self._lock_data_dir()
            self.set_topology(self._topology.load())
            http = HttpServer(self.config.http)
            self._stack.push_async_callback(http.stop)
            url = self.config.http.external_url.rstrip("/") or http.url
            self.service = service = Service(self.config, self.clock, self.health, self.worker, url, self.retire)
            try:
                self._open_stores()
            except sqlite3.Error as error:
                raise InputError(f"the store in {self.config.data_dir} cannot be read: {error}") from None
            app = create_app(service, self._routers)
            self.worker.start()
            self._stack.push_async_callback(self.worker.stop)
            await self.connect()
            await self._start_halves()
            http.start(app)
            self._stack.push_async_callback(http.stop)
            self._schedule()
            self.http_url = http.url
            log.info(
                "HTTP on %s%s", http.url, f", gRPC on {service.port_side.grpc.address}" if service.port_side else ""
            )
            yield service
            log.info("stopping")

    def step(self, items: list[Any], now: float) -> None:
        """In the engine's thread."""
        assert self.service.port_side and self.service.fabric_side
        reports: list[Report] = items
        self.service.port_side.before_step(reports, now)
        self.service.fabric_side.publish(self.engine.step(reports, now), now)

    def set_topology(self, topology: Topology) -> None:
        if self.has_port_side:
            self.engine.ports.devices.set_plan(topology)
            planned: NameIndex[bool] = NameIndex()
            for name in topology.devices:
                planned.add(name, True)
            self._planned = planned
        if self.has_fabric_side:
            self.engine.diagnoser.set_topology(topology)

    async def connect(self) -> None:
        """Join the cluster, where there is one."""

    async def make_durable(self) -> None:
        """See that what the engine has concluded so far would survive a crash."""
        assert self.service.fabric_side
        await self.service.fabric_side.ledger.commit()

    async def checkpoint(self, everything: bool = False) -> None:
        if self.service.port_side:
            await self.service.port_side.checkpoint(self.make_durable, everything)

    async def reload_topology(self, always: bool = False) -> None:
        await self._topology.reload(lambda topology: self.worker.call(lambda: self.set_topology(topology)), always)

    async def retire(self, device: str) -> bool:
        assert self.service.fabric_side
        name, port_side = await self.service.fabric_side.retire(device), self.service.port_side
        # The diagnosis does not know one that has only declared itself, or whose retirement a full disk cut short.
        if (
            port_side
            and not name
            and (device in port_side.admission.seats or device in port_side.ports.devices.reporters)
        ):
            name = device
        if port_side and name:
            await port_side.forget([name])
        return name is not None

    async def dismiss_strangers(self) -> None:
        """Forget the newcomers that have lost their seats."""
        fabric_side, port_side = self.service.fabric_side, self.service.port_side
        if not port_side or port_side.is_diagnosis_behind():
            return
        if not self.worker.lagging:
            port_side.admission.dismiss_passers_by(self.clock())
        if gone := port_side.admission.take_evicted():
            await self.worker.call(self.worker.round)  # or their last reports would bring them back
            if fabric_side:
                with suppress(NotSaved):  # the store's health says why
                    await fabric_side.dismiss(gone)
            with suppress(NotSaved):
                await port_side.forget(gone)

    async def tidy(self) -> None:
        """Expire old records, and forget devices that have left without a trace of a fault."""
        fabric_side, port_side, before = (
            self.service.fabric_side,
            self.service.port_side,
            self.clock() - FORGET_SILENT_AFTER_S,
        )
        with suppress(NotSaved, sqlite3.Error):  # the store's health says why
            if fabric_side:
                await asyncio.to_thread(
                    fabric_side.ledger.store.expire, self.clock() - self.config.retention_days * 86_400
                )
        with suppress(NotSaved):
            gone = await port_side.long_silent(before) if port_side else []
            if fabric_side and fabric_side.ledger.writable:
                gone = await fabric_side.forget_departed(before, gone)
            if port_side and gone:
                await port_side.forget(gone)

    def background(self, work: Coroutine[Any, Any, None], name: str) -> None:
        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                log.exception("%s has stopped", name)
                self.health.report(name, f"has stopped: {type(error).__name__}")

        async def cancel() -> None:
            while task.cancel():  # again if need be: gRPC can swallow a cancellation
                await asyncio.wait([task], timeout=5)
            work.close()

        task = asyncio.create_task(guarded(), name=name)
        self._stack.push_async_callback(cancel)

    def on_stop(self, callback: Callable[[], Awaitable[None]]) -> None:
        self._stack.push_async_callback(callback)

    def _lock_data_dir(self) -> None:
        self.config.data_dir.mkdir(parents=True, exist_ok=True)
        lock = self._stack.enter_context((self.config.data_dir / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another collector is using {self.config.data_dir}; give this one its own --data-dir"
            ) from None

    def _open_stores(self) -> None:
        config, service = self.config, self.service
        if self.has_fabric_side:
            store = RecordStore(config.data_dir)
            self._stack.callback(store.close)
            ledger = Ledger(store, self.health, self.clock, receiver_keys(config.notify))
            service.fabric_side = FabricSide(self.engine.diagnoser, ledger, self.worker, self.clock)
            service.fabric_side.restore(ledger.recent_alerts(), ledger.live.jobs.values())
            ledger.writable = config.cluster is None
        if self.has_port_side:
            service.port_side = PortSide(config, self.engine.ports, self.worker, self.health, self.clock)
            self._stack.callback(service.port_side.close)
            service.port_side.admission.is_planned = lambda device: bool(self._planned.find(device))
            service.port_side.is_diagnosis_behind = lambda: self.engine.diagnoser.stage.timeline.catching_up
            service.port_side.restore(
                self.engine.restore if self.has_fabric_side else self.engine.ports.devices.restore
            )

    async def _start_halves(self) -> None:
        if fabric_side := self.service.fabric_side:
            self.background(fabric_side.ledger.run(), "store")
            dispatcher = Dispatcher(
                self.config.notify,
                fabric_side.ledger,
                self.health,
                self.clock,
                self.service.url,
                self.service.runbook_url,
            )
            self.background(dispatcher.run(), "notifications")
        if port_side := self.service.port_side:
            self.on_stop(lambda: self.checkpoint(everything=True))
            await port_side.grpc.start()
            self.on_stop(port_side.grpc.stop)
            self.background(port_side.gnmi.run(), "gnmi")

    def _schedule(self) -> None:
        # By default a job that is a second late is skipped, and a busy loop is when these matter most.
        scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        scheduler.add_job(self.checkpoint, "interval", seconds=10)
        scheduler.add_job(self.dismiss_strangers, "interval", seconds=1)
        scheduler.add_job(self.reload_topology, "interval", seconds=5)
        scheduler.add_job(release_free_memory, "interval", minutes=1)
        scheduler.add_job(self.tidy, "interval", minutes=10)
        slurm = self.config.slurm
        if self.service.fabric_side and (slurm.command or slurm.url):
            job = scheduler.add_job(
                poll_slurm, "interval", [slurm, self.service.fabric_side, self.health], seconds=slurm.interval_s
            )
            job.modify(next_run_time=datetime.now(UTC))
        scheduler.start()
        self._stack.callback(scheduler.shutdown, wait=False)
