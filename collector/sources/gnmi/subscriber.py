"""Keeps every configured target subscribed, each apart from the others."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from collector.model.errors import InputError
from collector.model.samples import Report
from collector.model.tasks import TaskSet, alongside, pause
from collector.parsing.terminal import printable
from collector.sources.gnmi.access import Access
from collector.sources.gnmi.connection import Connection, TargetState
from collector.sources.gnmi.settings import GnmiSettings
from collector.sources.gnmi.streams import TargetError
from collector.sources.gnmi.targets import ReadyTarget, read_targets
from collector.wire.client import backoff_delays

log = logging.getLogger(__name__)

MAX_QUEUED_REPORTS = 6
MAX_ERROR_LENGTH = 500
# Switches lock an account after a few failed logins, and their CPUs are small.
_LONGEST_BACKOFF_S = 30.0
_STEADY_S = 60.0
_NAMED_WHEN_DOWN = 3


class TargetStatus(NamedTuple):
    name: str
    up: bool
    # Why the target is down; or, while it is up, what it does not give.
    last_error: str | None
    updates: int
    # Samples that a later one replaced while the collector was behind.
    merged_samples: int = 0
    clock_offset_s: float = 0.0
    standby: bool = False  # another shard is to read it


class Subscriptions:
    def __init__(
        self,
        settings: GnmiSettings,
        submit: Callable[[Report], Awaitable[None]],
        clock: Callable[[], float] = time.time,
        is_wanted: Callable[[str], bool] = lambda name: True,
    ) -> None:
        """Call `review` when the answers of `is_wanted` have changed."""
        self._submit, self._clock, self._is_wanted = submit, clock, is_wanted
        self._subscribers = [_Subscriber(each, submit, clock) for each in read_targets(settings)]
        self._tasks = TaskSet(self._wanted())

    async def run(self) -> None:
        """Until cancelled."""
        await self._tasks.run()

    async def replace(self, targets: Sequence[ReadyTarget]) -> list[str]:
        """A target that has not changed keeps its stream. Returns the names that are no longer listed."""
        before, subscribers = {each.target.name: each for each in self._subscribers}, []
        for ready in targets:
            known = before.pop(ready.target.name, None)
            subscribers.append(
                known if known and known.is_for(ready) else _Subscriber(ready, self._submit, self._clock)
            )
        self._subscribers = subscribers
        await self.review()
        return list(before)

    async def review(self) -> None:
        await self._tasks.replace(self._wanted())

    def status(self) -> list[TargetStatus]:
        """Safe from any thread."""
        return [each.status()._replace(standby=not self._is_wanted(each.target.name)) for each in self._subscribers]

    def problem(self) -> str | None:
        """For /readyz. A target that is still making its first connection is not down."""
        down = [each for each in self.status() if not each.up and each.last_error]
        if not down:
            return None
        reasons = "; ".join(f"{each.name}: {each.last_error}" for each in down[:_NAMED_WHEN_DOWN])
        return f"{len(down)} of {len(self._subscribers)} targets down: {reasons}"

    def _wanted(self) -> list["_Subscriber"]:
        return [each for each in self._subscribers if self._is_wanted(each.target.name)]


class _Subscriber:
    def __init__(
        self, ready: ReadyTarget, submit: Callable[[Report], Awaitable[None]], clock: Callable[[], float]
    ) -> None:
        self.target, self._profile, self._access = ready
        self._submit, self._clock = submit, clock
        self._progress = TargetState(asyncio.Queue(MAX_QUEUED_REPORTS))

    def is_for(self, ready: ReadyTarget) -> bool:
        return (self.target, self._profile.file) == (ready.target, ready.profile.file)

    async def run(self) -> None:
        try:
            async with alongside(self._stay_connected(), self._deliver()):
                await asyncio.Event().wait()
        finally:
            self._progress = TargetState(asyncio.Queue(MAX_QUEUED_REPORTS), updates=self._progress.updates)

    def status(self) -> TargetStatus:
        now = self._progress
        error = self._presentable(now.last_error)
        return TargetStatus(self.target.name, now.up, error, now.updates, now.merged_samples, now.clock_offset_s)

    async def _stay_connected(self) -> None:
        delays, logged = backoff_delays(longest_s=_LONGEST_BACKOFF_S), None
        while True:
            began = time.monotonic()
            error = self._presentable(await self._connect())
            if self._progress.up and time.monotonic() - began > _STEADY_S:
                delays, logged = backoff_delays(longest_s=_LONGEST_BACKOFF_S), None
            self._progress.up, self._progress.last_error = False, error
            if error != logged:
                log.warning("gNMI target %s: %s", self.target.name, error)
            logged = error
            await pause(next(delays))

    async def _deliver(self) -> None:
        while True:
            report = await self._progress.reports.get()
            try:
                await self._submit(report)
            except Exception as error:  # such as an agent that claims the same device
                self._progress.last_error = f"the collector refused a report: {error}"
                log.warning("gNMI target %s: %s", self.target.name, self.status().last_error)

    async def _connect(self) -> str:
        """Returns why the connection ended."""
        try:
            self._renew_access()
            await Connection(self.target, self._profile, self._access, self._progress, self._clock).run()
        except (TargetError, InputError) as error:
            return str(error)
        except Exception as error:  # whatever a target provokes must not reach the others
            return f"{type(error).__name__}: {error}"

    def _renew_access(self) -> None:
        try:
            self._access = Access(self.target)
        except InputError as error:
            log.warning("gNMI target %s: keeping the old credentials: %s", self.target.name, error)

    def _presentable(self, error: str | None) -> str | None:
        if error is None:
            return None
        return printable(self._access.redact(error)[:MAX_ERROR_LENGTH].replace("\n", " "))[:MAX_ERROR_LENGTH]
