"""One connection to a target: the moments at which what its streams brought becomes a report.

Reading never waits for the collector. Under back-pressure a few reports queue, and later samples then replace
earlier ones: counters are cumulative, so that costs resolution and no counts.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from collector.model.errors import InputError
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import Declaration, Report
from collector.sources.gnmi.access import Access
from collector.sources.gnmi.device import TargetDevice
from collector.sources.gnmi.messages import ResponseBatch, decode_halves
from collector.sources.gnmi.profile import Profile
from collector.sources.gnmi.requests import HEARTBEAT_INTERVALS
from collector.sources.gnmi.settings import Target
from collector.sources.gnmi.streams import StreamClosed, Streams, TargetError

MAX_UPDATES_PER_INTERVAL = 1_000_000
MAX_MESSAGES_PER_INTERVAL = 200_000
_QUIET_AT_FIRST_S = 0.25


@dataclass(slots=True)
class TargetState:
    """What outlives a connection."""

    reports: asyncio.Queue[Report]
    declaration: Declaration | None = None
    up: bool = False
    last_error: str | None = None
    updates: int = 0
    merged_samples: int = 0
    clock_offset_s: float = 0.0


class Connection:
    def __init__(
        self, target: Target, profile: Profile, access: Access, progress: TargetState, clock: Callable[[], float]
    ) -> None:
        self._target, self._file = target, profile.file
        self._progress, self._clock = progress, clock
        self._device = TargetDevice(target, profile, progress.declaration)
        self._quiet_s = max(0.1, target.interval_s / 40)  # ends a burst
        gather_s = min(self._quiet_s, _QUIET_AT_FIRST_S) / 2  # a pause in reading must not pass for that
        self._streams = Streams(target, profile.file, access, self._receive, self._keep_waiting, gather_s)
        self._gave_nothing = False
        self._messages = 0  # since the last report
        self._updates = 0
        self._stirred = asyncio.Event()
        self._heard = clock()
        self._due = self._heard + target.interval_s

    async def run(self) -> NoReturn:
        """If one stream breaks, all do: its leaves would otherwise pass for unchanged."""
        try:
            async with asyncio.TaskGroup() as tasks:
                self._streams.open(tasks)
                await self._pace()
        except ExceptionGroup as errors:
            if isinstance(errors.exceptions[0], StreamClosed):
                self._cut()
            raise errors.exceptions[0] from None

    def _keep_waiting(self) -> None:
        """A target that answers requests is not silent, unless streams that worked have stopped."""
        if not self._progress.up:
            self._heard = self._clock()

    def _receive(self, path_target: str, batch: ResponseBatch) -> None:
        self._absorb(batch, path_target)
        self._stirred.set()
        if self._updates > MAX_UPDATES_PER_INTERVAL or self._messages > MAX_MESSAGES_PER_INTERVAL:
            raise InputError(
                f"more than {MAX_UPDATES_PER_INTERVAL:,} updates or {MAX_MESSAGES_PER_INTERVAL:,} messages an interval"
            )

    def _absorb(self, batch: ResponseBatch, path_target: str) -> None:
        if self._device.must_split(batch):
            for half in decode_halves(batch.messages):
                self._absorb(half, path_target)
            return
        if batch.notifies:
            if not self._streams.unsynced and self._device.starts_next_sample(batch, path_target):
                self._cut()
            self._heard = self._clock()
            self._device.absorb(batch, self._heard, path_target)
        self._messages += len(batch.messages)
        self._updates += batch.updates
        self._progress.updates += batch.updates

    async def _pace(self) -> NoReturn:
        """Report when a sample's burst of messages ends, once an interval."""
        interval = self._target.interval_s
        slack, quiet_s = interval / 4, self._quiet_s
        held_s = (HEARTBEAT_INTERVALS + 1) * interval if self._file.suppress_repeats else 0.0
        seen = 0
        while True:
            if not self._messages:  # between bursts, a thousand targets should not wake four times a second
                self._stirred.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(slack):
                        await self._stirred.wait()
                seen = self._messages
            await asyncio.sleep(quiet_s if self._progress.up else min(quiet_s, _QUIET_AT_FIRST_S))
            now, quiet, seen = self._clock(), seen == self._messages, self._messages
            self._due = min(self._due, now + 2 * interval)  # the collector's clock was set back
            first = not self._progress.up and not self._streams.unsynced
            burst_ended = self._messages and quiet and (first or self._heard >= self._due - slack)
            alive = self._messages or (self._progress.up and now - self._heard < held_s)
            if burst_ended or (alive and now >= self._due + slack):
                self._cut()
            elif now - self._heard > held_s + DEFAULT_SILENCE.silent_after(interval):
                silent = f"nothing received for {now - self._heard:.0f} s"
                raise TargetError(self._problem(None) if self._gave_nothing else silent)

    def _cut(self) -> None:
        progress, now, interval = self._progress, self._clock(), self._target.interval_s
        # Early and late cuts keep to one grid, so that there is one an interval; a new phase starts a new grid.
        on_grid = progress.up and abs(now - self._due) <= interval / 2
        self._due = (self._due if on_grid else now) + interval
        self._messages = self._updates = 0
        self._streams.unsynced.clear()  # some targets never send sync_response
        if progress.reports.full():
            progress.merged_samples += 1
            return
        if report := self._device.report(now):
            progress.reports.put_nowait(report)
        progress.up, progress.declaration = report is not None, self._device.declaration
        self._gave_nothing = report is None
        progress.clock_offset_s = self._device.clock_offset
        progress.last_error = self._problem(report)

    def _problem(self, report: Report | None) -> str | None:
        problem, self._device.problem = self._device.problem, None
        if problem or not report:
            return problem or f"the target has sent no leaf that the profile {self._target.profile} knows"
        refused = defaultdict(list)
        for wanted, why in self._streams.refused.items():
            refused[why].append(wanted.paths[0])
        return "; ".join(f"{', '.join(paths)} was refused: {why}" for why, paths in refused.items()) or None
