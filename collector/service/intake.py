"""The daemon's side of the port stage: where reports come in, and where what was learned from them is saved."""

import asyncio
import sqlite3
import zlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from collector.config import Config
from collector.ingest.admission import Admission
from collector.ingest.gnmi.subscriber import Subscriptions
from collector.ingest.grpc_server import GrpcServer
from collector.model.samples import Report
from collector.ports.devices import Checkpoint
from collector.ports.stage import PortStage
from collector.service.health import Health
from collector.service.ledger import NotSaved
from collector.service.worker import Worker
from collector.store.checkpoints import CheckpointStore

if TYPE_CHECKING:
    from collector.ingest.recordings.rolling import RollingRecorder

CHECKPOINT_TURNS = 6  # a sixth of the devices each time, so that no one write is large


class Intake:
    def __init__(
        self, config: Config, ports: PortStage, worker: Worker[Report], health: Health, clock: Callable[[], float]
    ) -> None:
        self.ports = ports
        self.admission = Admission(config.limits, config.grpc.identities, (each.name for each in config.gnmi.targets))
        self.grpc = GrpcServer(config.grpc, self.admission, self.submit, lambda: worker.overloaded, clock)
        self.gnmi = Subscriptions(config.gnmi, self.submit, clock)
        self._store = CheckpointStore(config.data_dir)
        self._worker, self._health = worker, health
        self._turn, self._saving = 0, asyncio.Lock()
        self._recorder: RollingRecorder | None = None
        if config.recording.max_mb:
            from collector.ingest.recordings import rolling  # pyarrow is large, and optional here

            self._recorder = rolling.RollingRecorder(config.data_dir / "recording", config.recording.max_mb << 20)
        health.report("checkpoints", None)

    def restore(self, restore: Callable[[Checkpoint], None]) -> None:
        for checkpoint in self._store.load():
            self.admission.reserve(checkpoint.declaration, enforce=False)
            restore(checkpoint)

    async def submit(self, report: Report) -> None:
        await self._worker.put(report, len(report.values) + 1)

    def before_step(self, reports: Sequence[Report], now: float) -> None:
        """In the engine's thread."""
        if self._worker.overloaded:
            self.ports.listening_since = now  # a device that is kept waiting is not silent
        if self._recorder and reports:
            try:
                self._recorder.write(reports)
                self._health.report("recording", None)
            except Exception as error:
                self._health.report("recording", f"not written: {error}")

    async def checkpoint(self, make_durable: Callable[[], Awaitable[None]], everything: bool = False) -> None:
        """Save baselines, and only then let the agents drop the reports that went into them."""
        async with self._saving:
            self._turn = turn = (self._turn + 1) % CHECKPOINT_TURNS

            def is_due(device: str) -> bool:
                return everything or zlib.crc32(device.encode()) % CHECKPOINT_TURNS == turn

            def collect() -> list[Checkpoint]:
                self._worker.round()
                return self.ports.devices.checkpoints([name for name in self.ports.devices.reporters if is_due(name)])

            seats = [
                (seat, seat.agent_id, seat.sequence) for name, seat in self.admission.seats.items() if is_due(name)
            ]
            checkpoints = await self._worker.call(collect)
            try:
                await make_durable()
                await asyncio.to_thread(self._store.save, checkpoints)
            except (NotSaved, sqlite3.Error, OSError) as error:
                self._health.report("checkpoints", f"baselines are not being saved: {error}")
                return
            self._health.report("checkpoints", None)
            for seat, agent_id, sequence in seats:
                if seat.agent_id == agent_id:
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
            self._recorder.close()
