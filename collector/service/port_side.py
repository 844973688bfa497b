"""The daemon's side of the port stage: where reports come in, and where what was learned from them is saved."""

import asyncio
import logging
import random
import sqlite3
import zlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from collector.alerting.ledger import NotSaved
from collector.engine.ports.devices import Checkpoint
from collector.engine.ports.stage import PortStage
from collector.model.component_health import ComponentHealth
from collector.model.samples import Report
from collector.service.config import Config
from collector.service.worker import Worker
from collector.sources.agents.admission import REPORTS_TO_BE_MISSED, Admission
from collector.sources.agents.grpc_server import GrpcServer
from collector.sources.gnmi.subscriber import Subscriptions
from collector.store.checkpoints import CheckpointStore

if TYPE_CHECKING:
    from collector.sources.recordings.rolling import RollingRecorder

log = logging.getLogger(__name__)

CHECKPOINT_TURNS = 6  # a sixth of the devices each time, so that no one write is large


class PortSide:
    def __init__(
        self,
        config: Config,
        ports: PortStage,
        worker: Worker[Report],
        health: ComponentHealth,
        clock: Callable[[], float],
    ) -> None:
        self.ports = ports
        self.admission = Admission(config.limits, config.grpc.identities, (each.name for each in config.gnmi.targets))
        self.grpc = GrpcServer(config.grpc, self.admission, self.submit, lambda: worker.overloaded, clock)
        self.gnmi = Subscriptions(config.gnmi, self.submit, clock)
        self._store = CheckpointStore(config.data_dir)
        self._worker, self._health = worker, health
        # From a random turn, or a daemon that keeps crashing would save the same few devices each time.
        self._turn, self._saving = random.randrange(CHECKPOINT_TURNS), asyncio.Lock()
        self.is_diagnosis_behind: Callable[[], bool] = lambda: False  # asked in the engine's thread
        self._recorder: RollingRecorder | None = None
        if config.recording.max_mb:
            from collector.sources.recordings import rolling  # pyarrow is large, and optional here

            self._recorder = rolling.RollingRecorder(config.data_dir / "recording", config.recording.max_mb << 20)
        health.report("checkpoints", None)

    def restore(self, restore: Callable[[Checkpoint], None]) -> None:
        for checkpoint in self._store.load():
            self.admission.reserve(checkpoint.declaration)
            restore(checkpoint)

    async def submit(self, report: Report) -> None:
        await self._worker.put(report, len(report.values) + 1)

    def before_step(self, reports: Sequence[Report], now: float) -> None:
        """In the engine's thread."""
        if lagging := self._worker.lagging:
            self.ports.listening_since = now  # a device that is kept waiting is not silent
        self._health.report_attempt("intake", "overloaded: agents have had to wait" if lagging else None, now)
        if self._recorder and reports:
            try:
                self._recorder.write(reports)
                self._health.report_attempt("recording", None, now)
            except Exception as error:
                self._health.report_attempt("recording", f"not written: {error}", now)

    async def checkpoint(self, make_durable: Callable[[], Awaitable[None]], everything: bool = False) -> None:
        """Save baselines, and only then let the agents drop the reports that went into them."""
        async with self._saving:
            self._turn = turn = (self._turn + 1) % CHECKPOINT_TURNS

            def is_due(device: str) -> bool:
                if not everything and zlib.crc32(device.encode()) % CHECKPOINT_TURNS != turn:
                    return False
                seat = self.admission.seats.get(device)
                return seat is None or seat.reports >= REPORTS_TO_BE_MISSED

            def collect() -> list[Checkpoint] | None:
                self._worker.round()
                if self.is_diagnosis_behind():
                    return None  # a fault among the held samples has no alert yet, so the agents must keep them
                return self.ports.devices.checkpoints([name for name in self.ports.devices.reporters if is_due(name)])

            seats = [
                (seat, seat.numbering, seat.sequence) for name, seat in self.admission.seats.items() if is_due(name)
            ]
            if (checkpoints := await self._worker.call(collect)) is None:
                return
            try:
                await make_durable()
                await asyncio.to_thread(self._store.save, checkpoints)
            except (NotSaved, sqlite3.Error, OSError) as error:
                self._health.report("checkpoints", f"baselines are not being saved: {error}")
                return
            self._health.report("checkpoints", None)
            for seat, numbering, sequence in seats:
                if seat.numbering == numbering:
                    seat.checkpointed = sequence

    async def forget(self, devices: list[str]) -> None:
        async with self._saving:
            for device in devices:
                self.admission.release(device)
            await self._worker.call(lambda: self.ports.devices.remove(devices))
            try:
                await asyncio.to_thread(self._store.delete, devices)
            except (sqlite3.Error, OSError) as error:
                raise NotSaved(f"the store cannot be written: {error}") from None

    async def long_silent(self, since: float) -> list[str]:
        """Devices not heard from since then, including any that declared itself and never reported."""
        reporters = self.ports.devices.reporters
        heard = await self._worker.call(lambda: {name: each.time for name, each in reporters.items()})
        heard |= {name: max(seat.heard_at, heard.get(name, 0)) for name, seat in self.admission.seats.items()}
        targets = {target.name for target in self.gnmi.status()}
        return [name for name, time in heard.items() if time < since and name not in targets]

    def close(self) -> None:
        self._store.close()
        if self._recorder:
            try:
                self._recorder.close()
            except OSError as error:
                log.error("recording: the last segment was not written: %s", error)
