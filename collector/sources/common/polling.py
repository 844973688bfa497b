"""Keeps a source that must be asked for its readings running, apart from every other."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Protocol, runtime_checkable

from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import Report

log = logging.getLogger(__name__)


class Poller(Protocol):
    interval_s: float

    async def poll(self, now: float) -> list[Report]:
        """What is new since the last poll, each device's oldest first. Raises InputError if nothing can be trusted."""


@runtime_checkable
class MayLack(Protocol):
    """A poller whose server can answer in part."""

    @property
    def lack(self) -> str:
        """What was wrong with the last poll, though its reports are good."""


class PolledSource:
    """`name` is its component in /readyz and the metrics. While it fails its devices go silent, never healthy."""

    def __init__(
        self,
        name: str,
        poller: Poller,
        submit: Callable[[Report], Awaitable[None]],
        health: ComponentHealth,
        clock: Callable[[], float],
    ) -> None:
        self.name, self.poller = name, poller
        self.devices = 0  # in the last poll that brought anything new
        self.succeeded_at = 0.0
        self._missed_at: dict[str, float] = {}  # by device, when it would count as silent
        self._submit, self._health, self._clock = submit, health, clock
        health.problems[name] = "not read yet"

    def given_lately(self) -> list[str]:
        now = self._clock()
        return [device for device, missed_at in self._missed_at.items() if missed_at > now]

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            await self.poll()
            await asyncio.sleep(max(self.poller.interval_s - (time.monotonic() - began), self.poller.interval_s / 10))

    async def poll(self) -> None:
        try:
            reports = await self.poller.poll(self._clock())
            for report in reports:
                await self._submit(report)
        except (InputError, OSError) as error:
            self._health.report(self.name, str(error))
        except Exception as error:  # whatever one source provokes must not reach the others
            problem = f"a poll failed with {type(error).__name__}; see the log"
            if self._health.problems.get(self.name) != problem:
                log.exception("%s: a poll failed", self.name)
            self._health.report(self.name, problem)
        else:
            intervals = {each.declaration.device: each.declaration.interval_s for each in reports}
            self.devices, self.succeeded_at = len(intervals) or self.devices, self._clock()
            missed_at = {each: self.succeeded_at + DEFAULT_SILENCE.silent_after(each) for each in {*intervals.values()}}
            self._missed_at = {device: self._missed_at[device] for device in self.given_lately()}
            self._missed_at |= {device: missed_at[interval_s] for device, interval_s in intervals.items()}
            self._health.report(self.name, (self.poller.lack if isinstance(self.poller, MayLack) else "") or None)
