"""The daemon's port side: where reports come in, and where what was learned from them is saved."""

import asyncio
import logging
import random
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import Protocol

from collector.alerting.ledger import NotSaved
from collector.engine.detectors.registry import build_detectors, silence_limit
from collector.engine.ports.devices import Checkpoint
from collector.engine.ports.stage import PortStage
from collector.model.lateness import FORGET_SILENT_AFTER_S
from collector.model.samples import Declaration, Report
from collector.model.updates import Update
from collector.service.fetched import FetchedSources
from collector.service.redating import redated_checkpoint
from collector.service.runtime import TIDY_EVERY_S, Runtime
from collector.sources.agents.admission import REPORTS_TO_BE_MISSED, Admission
from collector.sources.agents.grpc_server import GrpcServer
from collector.sources.common.clock_offset import SampleClock
from collector.sources.gnmi.targets import ReadyTarget
from collector.store.checkpoints import CheckpointStore
from collector.store.data_directory import RECORDING
from collector.topology.graph import Topology

log = logging.getLogger(__name__)

CHECKPOINT_TURNS = 6  # a sixth of the devices each time, so that no one write is large


class Downstream(Protocol):
    """Where updates go: to the fabric side, or to a cluster's broker. The plain methods run in the engine's thread."""

    def expect(self, declaration: Declaration, last_sample_at: float) -> None:
        """A device known from before this process started."""

    def take(self, updates: Iterable[Update], now: float) -> None: ...

    def is_behind(self) -> bool:
        """Some updates that it took have yet to be diagnosed."""

    async def make_durable(self) -> None:
        """See that what it has taken would survive a crash, or raise NotSaved."""

    async def dismiss(self, devices: list[str]) -> None:
        """Newcomers that have lost their registrations, and are not to be missed."""

    async def forget_departed(self, silent_since: float, also: list[str]) -> list[str]:
        """Returns the long-silent devices that may be forgotten."""


class PortSide:
    def __init__(self, runtime: Runtime, stage: PortStage, downstream: Downstream) -> None:
        config, worker = runtime.config, runtime.worker
        self.stage, self.silence = stage, silence_limit(config.detectors)
        self.fetched = FetchedSources(runtime, stage.devices, self.submit)
        self.gnmi = self.fetched.gnmi
        targets = (each.name for each in self.gnmi.status())
        self.admission = Admission(
            config.limits, config.grpc.identities, targets, stage.devices.is_planned, self.silence
        )
        self.grpc = GrpcServer(config.grpc, self.admission, self.submit, lambda: worker.overloaded, runtime.clock)
        self._runtime, self._downstream, self._worker, self._health = runtime, downstream, worker, runtime.health
        self._store = runtime.on_stop.enter_context(closing(CheckpointStore(config.data_dir)))
        # From a random turn, or a daemon that keeps crashing would save the same few devices each time.
        self._turn, self._saving = random.randrange(CHECKPOINT_TURNS), asyncio.Lock()
        self._recorder = None
        if config.recording.max_mb:
            from collector.sources.recordings.rolling import RollingRecorder  # pyarrow is large, and optional here

            self._recorder = RollingRecorder(config.data_dir / RECORDING, config.recording.max_mb << 20)
            runtime.on_stop.callback(_finish, self._recorder.close)
        self._health.report("checkpoints", None)

    def retune(self) -> None:
        config = self._runtime.config
        watchers = [each for each in build_detectors(config.detectors).values() if each.settings.ever_enabled]
        self.stage.retune(watchers, config.ignore)
        self.silence = silence_limit(config.detectors)

    async def set_targets(self, targets: Sequence[ReadyTarget]) -> None:
        """And with them the config's other rules of admission."""
        config, names = self._runtime.config, [each.target.name for each in targets]
        self.admission.set_rules(config.limits, config.grpc.identities, names, self.silence)
        await self.fetched.set_targets(targets)

    def set_topology(self, topology: Topology) -> None:
        self.stage.devices.set_plan(topology)

    def restore(self) -> None:
        merged = {}  # an earlier release saved each spelling of a device apart
        for checkpoint in self._store.load():
            reporter = self.stage.devices.restore(redated_checkpoint(checkpoint, self._runtime.clock))
            self.admission.reserve(reporter.declaration).clock = SampleClock(reporter.time, reporter.clock_offset)
            self._downstream.expect(reporter.declaration, reporter.time)
            if reporter.declaration.device != checkpoint.declaration.device:
                merged[checkpoint.declaration.device] = reporter.declaration.device
        if merged:
            with suppress(sqlite3.Error, OSError):  # the next start merges them again
                self._store.save(self.stage.devices.checkpoints(list(merged.values())))
                self._store.delete(list(merged))

    async def start(self) -> None:
        runtime = self._runtime
        runtime.on_stop.push_async_callback(self.checkpoint, everything=True)
        await self.grpc.start()
        runtime.on_stop.push_async_callback(self.grpc.stop)
        self.fetched.start()
        runtime.every(10, self.checkpoint)
        runtime.every(1, self.forget_evicted)
        runtime.every(TIDY_EVERY_S, self.forget_departed)

    async def submit(self, report: Report) -> None:
        await self._worker.put(report, len(report.values) + 1)

    def step(self, reports: Sequence[Report], now: float) -> None:
        """One round, in the engine's thread."""
        if lagging := self._worker.lagging:
            self.stage.listening_since = now  # a device that is kept waiting is not silent
        self._health.report_attempt("intake", "overloaded or paused: agents have had to wait" if lagging else None, now)
        if self._recorder and reports:
            try:
                self._recorder.write(reports)
                self._health.report_attempt("recording", None, now)
            except Exception as error:
                self._health.report_attempt("recording", f"not written: {error}", now)
        self._downstream.take(self.stage.step(reports, now), now)

    async def checkpoint(self, everything: bool = False) -> None:
        """Save baselines, and only then let the agents drop the reports that went into them."""
        async with self._saving:
            self._turn = turn = (self._turn + 1) % CHECKPOINT_TURNS

            def is_due(device: str) -> bool:
                if not everything and zlib.crc32(device.encode()) % CHECKPOINT_TURNS != turn:
                    return False
                registration = self.admission.registrations.get(device)
                return registration is None or registration.reports >= REPORTS_TO_BE_MISSED

            def collect() -> list[Checkpoint] | None:
                self._worker.round()
                if self._downstream.is_behind():
                    return None  # a fault among the held samples has no alert yet, so the agents must keep them
                return self.stage.devices.checkpoints([name for name in self.stage.devices.reporters if is_due(name)])

            due = [registration for name, registration in self.admission.registrations.items() if is_due(name)]
            registrations = [
                (each, each.numbering, each.sequence) for registration in due for each in registration.streams
            ]
            if (checkpoints := await self._worker.call(collect)) is None:
                return
            try:
                await self._downstream.make_durable()
                await asyncio.to_thread(self._store.save, checkpoints)
            except (NotSaved, sqlite3.Error, OSError) as error:
                self._health.report("checkpoints", f"baselines are not being saved: {error}")
                return
            self._health.report("checkpoints", None)
            for registration, numbering, sequence in registrations:
                if registration.numbering == numbering:
                    registration.checkpointed = sequence

    async def forget(self, devices: list[str]) -> None:
        async with self._saving:
            for device in devices:
                self.admission.release(device)
            await self._worker.call(lambda: self.stage.devices.remove(devices))
            try:
                await asyncio.to_thread(self._store.delete, devices)
            except (sqlite3.Error, OSError) as error:
                raise NotSaved(f"the store cannot be written: {error}") from None

    def known_as(self, device: str) -> str | None:
        return device if device in self.admission.registrations or device in self.stage.devices.reporters else None

    async def forget_evicted(self) -> None:
        """Forget the newcomers that have lost their registrations, and the devices whose source has left the config."""
        if self._downstream.is_behind():
            return
        if not self._worker.lagging:
            self.admission.evict_short_lived(self._runtime.clock())
        orphans = [name for name in await self.fetched.take_orphans() if not self.admission.is_streaming(name)]
        if gone := orphans + self.admission.take_evicted():
            await self._worker.call(self._worker.round)  # or their last reports would bring them back
            for forget in (self._downstream.dismiss, self.forget):
                with suppress(NotSaved):  # the store's health says why
                    await forget(gone)

    async def forget_departed(self) -> None:
        """Forget the devices that have left without a trace of a fault."""
        since = self._runtime.clock.ago(FORGET_SILENT_AFTER_S)
        with suppress(NotSaved):  # the store's health says why
            if gone := await self._downstream.forget_departed(since, await self._long_silent(since)):
                await self.forget(gone)

    async def _long_silent(self, since: float) -> list[str]:
        """Devices not heard from since then, including any that declared itself and never reported."""
        reporters = self.stage.devices.reporters
        heard = await self._worker.call(lambda: {name: each.time for name, each in reporters.items()})
        heard |= {
            name: max(registration.heard_at, heard.get(name, 0))
            for name, registration in self.admission.registrations.items()
        }
        targets = {target.name for target in self.gnmi.status()}
        return [name for name, time in heard.items() if time < since and name not in targets]


def _finish(close_recording: Callable[[], None]) -> None:
    try:
        close_recording()
    except OSError as error:
        log.error("recording: the last segment was not written: %s", error)
