"""The shards' updates on their way from the broker to a diagnoser's engine.

The active diagnoser leaves a bookmark at the last update whose alerts are in the journal, and a standby reads no
further. So whoever takes over is warm, and starts at the first update that no diagnoser has acted on.
"""

import json
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from collector.daemon.cluster.broker import BROKER_ERRORS, RETRY_S, Broker, describe
from collector.daemon.cluster.streams import (
    BOOKMARK,
    DECLARATIONS_OF,
    FORGET_AT,
    UPDATES,
    UPDATES_OF,
    Stream,
    StreamMessage,
)
from collector.daemon.cluster.unpacker import Arrival, Unpacker
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.history import NOWHERE, Position
from collector.model.tasks import pause

_POLL_S = 0.1
_ATTACH_EVERY_S = 10.0
_ASK_S = 5.0
_COMPLAIN_FOR_S = 60.0


class Bookmark(BaseModel):
    done: int = 0
    warm_from: int = 0  # a diagnoser that starts here has seen every device by the time it gets to `done`


class Delivery(NamedTuple):
    sequence: int
    arrival: Arrival | None
    is_past: bool  # from before the warm-up: only history still lacks it


class UpdateFeed:
    def __init__(
        self,
        broker: Broker,
        replicas: int,
        health: ComponentHealth,
        deliver: Callable[[Delivery], Awaitable[None]],
        leading: Callable[[], bool],
    ) -> None:
        self.unpacker = Unpacker(self._ask)
        self.bookmark = Bookmark()
        self.warm = False
        self.recorded = NOWHERE  # reading starts here, where that is before the warm-up
        self._warm_from = 0
        self.answered_at = -math.inf  # monotonic: when the broker last answered a read
        self.read_bytes = self.refused = 0
        self.lag_s = 0.0
        self._broker, self._health, self._deliver, self._leading = broker, health, deliver, leading
        self._stream = Stream(broker, UPDATES, replicas)
        self._identity, self._position, self._attached_at = "", 0, -math.inf
        self._marks: deque[tuple[float, int]] = deque()
        self._quiet_until: dict[str, float] = {}
        self._refusal = ("", -math.inf)

    def position_of(self, sequence: int) -> Position:
        return Position(self._identity, sequence)

    async def run(self) -> None:
        while True:
            try:
                more = await self._read()
                await pause(0 if more else _POLL_S if self._leading() else RETRY_S)
                problem, at = self._refusal
                self._health.report("updates", problem if time.monotonic() - at < _COMPLAIN_FOR_S else None)
            except BROKER_ERRORS as error:
                self._attached_at = self.answered_at = -math.inf
                self._health.report("updates", f"cannot be read: {describe(error)}")
                await pause(RETRY_S)

    async def mark(self, done: int, warm_up_s: float) -> None:
        if not self.bookmark.done < done <= self._position:
            return
        now = time.monotonic()
        if not self._marks:
            self._marks.append((now - warm_up_s, self.bookmark.warm_from))
        self._marks.append((now, done))
        while self._marks[1][0] < now - warm_up_s:
            self._marks.popleft()
        self.bookmark = Bookmark(done=done, warm_from=self._marks[0][1])
        await self._broker.jetstream.publish(BOOKMARK, self.bookmark.model_dump_json().encode())

    async def _read(self) -> bool:
        """False if there is nothing more for now."""
        if time.monotonic() - self._attached_at > _ATTACH_EVERY_S:
            await self._attach()
        if not (leading := self._leading()):
            self._marks.clear()
            await self._read_bookmark()
        stored = await self._stream.after(self._position, None if leading else self.bookmark.done)
        if leading and not self._leading():
            return True  # deposed meanwhile
        self.answered_at = time.monotonic()
        for each in stored:
            await self._deliver(Delivery(each.sequence, await self._unpack(each), each.sequence <= self._warm_from))
            self._position, self.lag_s = each.sequence, max(time.time() - each.time, 0)
        if not stored or self._position >= self.bookmark.done:
            self.warm = True
        return bool(stored)

    async def _attach(self) -> None:
        await self._stream.attach()
        if self._identity != self._stream.identity:
            await self._read_bookmark()
            self._identity, self._position = self._stream.identity, self.bookmark.warm_from
            self._warm_from = self._position
            if self.recorded.stream == self._identity:
                self._position = min(self._position, self.recorded.sequence)
            self._marks.clear()
        self._attached_at = time.monotonic()

    async def _read_bookmark(self) -> None:
        stored = await self._stream.latest(BOOKMARK)
        try:
            self.bookmark = Bookmark.model_validate_json(stored.data) if stored else Bookmark()
        except ValidationError:
            self.bookmark = Bookmark()

    async def _unpack(self, stored: StreamMessage) -> Arrival | None:
        if stored.subject == BOOKMARK:
            return None
        shard = stored.subject.removeprefix(UPDATES_OF)
        try:
            arrival = await self.unpacker.unpack(shard, stored.data)
        except InputError as error:
            self.refused += 1
            self._refusal = (f"from shard {shard}: {error}", time.monotonic())
            return None
        if self.unpacker.namesakes.pop(shard, None):
            self._refusal = (f"two shards are named {shard}; give each its own cluster.name", time.monotonic())
        if arrival and arrival.retired:
            await self._broker.client.publish(FORGET_AT + shard, json.dumps(arrival.retired).encode())
        self.read_bytes += len(stored.data)
        return arrival

    async def _ask(self, shard: str, devices: list[str]) -> bytes | None:
        """A shard that is gone or frozen is left alone for a while, or it would hold up all the others."""
        if time.monotonic() < self._quiet_until.get(shard, 0):
            return None
        client, began = self._broker.client, time.monotonic()
        try:
            return (await client.request(DECLARATIONS_OF + shard, json.dumps(devices[:4096]).encode(), _ASK_S)).data
        except BROKER_ERRORS:
            self._quiet_until[shard] = time.monotonic() + 4 * (time.monotonic() - began)
            return None
