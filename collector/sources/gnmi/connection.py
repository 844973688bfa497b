"""One connection to a target: its streams, and the moments at which what they brought becomes a report.

Reading never waits for the collector. Under back-pressure a few reports queue, and later samples then replace
earlier ones: counters are cumulative, so that costs resolution and no counts.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from collector.model.errors import InputError
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import Declaration, Report
from collector.sources.gnmi.access import Access
from collector.sources.gnmi.device import Device
from collector.sources.gnmi.messages import SUBSCRIBE_METHOD, LeanResponse, Notification
from collector.sources.gnmi.profile import Profile
from collector.sources.gnmi.requests import HEARTBEAT_INTERVALS, Wanted, plan_streams, subscribe_request
from collector.sources.gnmi.settings import Target

MAX_UPDATES_PER_INTERVAL = 1_000_000
MAX_MESSAGES_PER_INTERVAL = 200_000
RETRY_REFUSED_S = 300.0
_CODES = grpc.StatusCode
_REFUSALS = (_CODES.INVALID_ARGUMENT, _CODES.NOT_FOUND, _CODES.UNIMPLEMENTED, _CODES.PERMISSION_DENIED, _CODES.UNKNOWN)


class TargetError(Exception):
    """Ends a connection. The message is the target's `last_error`."""


@dataclass(slots=True)
class Progress:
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
        self, target: Target, profile: Profile, access: Access, progress: Progress, clock: Callable[[], float]
    ) -> None:
        self._target, self._file, self._access = target, profile.file, access
        self._progress, self._clock = progress, clock
        self._device = Device(target, profile, progress.declaration)
        self._streams: set[Wanted] = set()
        self._unsynced: set[Wanted] = set()
        self._refused: dict[Wanted, str] = {}
        self._messages = 0  # since the last report
        self._updates = 0
        self._stirred = asyncio.Event()
        self._heard = clock()
        self._due = self._heard + target.interval_s

    async def run(self) -> None:
        """Ends only by raising. If one stream breaks, all do: its leaves would otherwise pass for unchanged."""
        try:
            async with self._access.channel() as channel, asyncio.TaskGroup() as tasks:
                for wanted in plan_streams(self._file, self._target):
                    self._start(wanted, channel, tasks)
                await self._pace()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _start(self, wanted: Wanted, channel: grpc.aio.Channel, tasks: asyncio.TaskGroup) -> None:
        self._streams.add(wanted)
        self._unsynced.add(wanted)
        tasks.create_task(self._subscribe(wanted, channel, tasks))

    async def _subscribe(self, wanted: Wanted, channel: grpc.aio.Channel, tasks: asyncio.TaskGroup) -> None:
        """A target refuses a whole request for one path that it lacks, so the paths are then asked for singly."""
        while True:
            refusal = await self._read(wanted, channel)
            self._unsynced.discard(wanted)
            if len(wanted.paths) > 1:
                self._streams.remove(wanted)
                for single in wanted.one_by_one():
                    self._start(single, channel, tasks)
                return
            self._refused[wanted] = refusal
            if self._refused.keys() == self._streams:
                raise TargetError(f"every path was refused: {refusal}")
            await asyncio.sleep(RETRY_REFUSED_S)

    async def _read(self, wanted: Wanted, channel: grpc.aio.Channel) -> str:
        """Returns why the target refused the request."""
        call: Any = channel.stream_stream(SUBSCRIBE_METHOD)(metadata=self._access.metadata())
        request = subscribe_request(wanted, self._file, self._target.interval_s)
        was_accepted = False  # SONiC can send the values of one path, and then refuse the next
        try:
            # If the call has already ended, reading it tells why.
            with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
                await call.write(request.SerializeToString())
            updates = 0
            async for encoded in call:
                updates += self._receive(wanted, encoded)
                if not was_accepted and updates and wanted not in self._unsynced:
                    was_accepted = True
                    self._refused.pop(wanted, None)
        except grpc.aio.AioRpcError as error:
            reason = f"{error.code().name}: {error.details()}"
            if was_accepted or error.code() not in _REFUSALS:
                raise TargetError(reason) from None
            return reason
        finally:
            call.cancel()
        if not updates:
            return "the target closed the stream"
        self._cut()
        raise TargetError("the target closed the stream")

    def _receive(self, wanted: Wanted, encoded: bytes) -> int:
        """Returns the number of updates."""
        count = 0
        try:
            response = LeanResponse.FromString(encoded)
            if response.HasField("update"):
                count = self._absorb(Notification.of(response))
            elif response.HasField("error"):
                raise TargetError(f"the target reports: {response.error.message}")
            elif response.sync_response:
                self._unsynced.discard(wanted)
        except DecodeError:
            raise TargetError("the target sent a message that is not gNMI") from None
        self._messages += 1
        self._stirred.set()
        if self._updates > MAX_UPDATES_PER_INTERVAL or self._messages > MAX_MESSAGES_PER_INTERVAL:
            raise InputError(
                f"more than {MAX_UPDATES_PER_INTERVAL:,} updates or {MAX_MESSAGES_PER_INTERVAL:,} messages an interval"
            )
        return count

    def _absorb(self, notification: Notification) -> int:
        if not self._unsynced and self._device.starts_next_sample(notification):
            self._cut()
        self._heard = self._clock()
        self._device.absorb(notification, self._heard)
        count = len(notification.paths)
        self._updates += count
        self._progress.updates += count
        return count

    async def _pace(self) -> None:
        """Report when a sample's burst of messages ends, once an interval."""
        interval = self._target.interval_s
        slack, quiet_s = interval / 4, max(0.1, interval / 40)
        held_s = (HEARTBEAT_INTERVALS + 1) * interval if self._file.suppress_repeats else 0.0
        seen = 0
        while True:
            if not self._messages:  # between bursts, a thousand targets should not wake four times a second
                self._stirred.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(slack):
                        await self._stirred.wait()
                seen = self._messages
            await asyncio.sleep(quiet_s)
            now, quiet, seen = self._clock(), seen == self._messages, self._messages
            self._due = min(self._due, now + 2 * interval)  # the collector's clock was set back
            first = not self._progress.up and not self._unsynced
            burst_ended = self._messages and quiet and (first or self._heard >= self._due - slack)
            alive = self._messages or (self._progress.up and now - self._heard < held_s)
            if burst_ended or (alive and now >= self._due + slack):
                self._cut()
            elif now - self._heard > held_s + DEFAULT_SILENCE.silent_after(interval):
                raise TargetError(f"nothing received for {now - self._heard:.0f} s")

    def _cut(self) -> None:
        progress, now, interval = self._progress, self._clock(), self._target.interval_s
        # Early and late cuts keep to one grid, so that there is one an interval; a new phase starts a new grid.
        on_grid = progress.up and abs(now - self._due) <= interval / 2
        self._due = (self._due if on_grid else now) + interval
        self._messages = self._updates = 0
        self._unsynced.clear()  # some targets never send sync_response
        if progress.reports.full():
            progress.merged_samples += 1
            return
        if report := self._device.report(now):
            progress.reports.put_nowait(report)
        progress.up, progress.declaration = report is not None, self._device.declaration
        progress.clock_offset_s = self._device.clock_offset
        progress.last_error = self._problem(report)

    def _problem(self, report: Report | None) -> str | None:
        problem, self._device.problem = self._device.problem, None
        if problem or not report:
            return problem or f"the target has sent no leaf that the profile {self._target.profile} knows"
        return "; ".join(f"{wanted.paths[0]} was refused: {why}" for wanted, why in self._refused.items()) or None
