"""A shard's messages, held in order until the broker has taken them."""

import asyncio
from collections import deque

from nats.js.errors import NoStreamResponseError

from collector.alerting.ledger import NotSaved
from collector.daemon.cluster.broker import BROKER_ERRORS, RETRY_S, Broker, describe
from collector.daemon.cluster.codec import Origin
from collector.model.component_health import ComponentHealth
from collector.model.tasks import pause

MOST_BYTES = 256 << 20
_OVERHEAD_BYTES = 200  # so that a backlog of heartbeats is bounded by its real size too


class Backlog:
    """Use it from the event loop. When it is full, the oldest message goes."""

    def __init__(self, broker: Broker, subject: str, health: ComponentHealth, most_bytes: int = MOST_BYTES) -> None:
        self._broker, self._subject, self._health, self._most_bytes = broker, subject, health, most_bytes
        self._held: deque[tuple[Origin, bytes]] = deque()
        self._more, self._progress = asyncio.Event(), asyncio.Condition()
        self.bytes = self.dropped = self.published_bytes = 0
        health.report("updates", None)

    def add(self, origin: Origin, data: bytes) -> None:
        self._held.append((origin, data))
        self.bytes += len(data) + _OVERHEAD_BYTES
        while self.bytes > self._most_bytes:
            self._pop()
            self.dropped += 1
        self._more.set()

    async def flush(self, within_s: float) -> None:
        """Wait for the broker to take what is held now."""
        last = self._held[-1][0].serial if self._held else 0
        try:
            async with asyncio.timeout(within_s), self._progress:
                await self._progress.wait_for(lambda: not self._held or self._held[0][0].serial > last)
        except TimeoutError:
            raise NotSaved("the broker has not taken the latest updates") from None

    async def run(self) -> None:
        while True:
            await pause(0)
            if not self._held:
                self._more.clear()
                await self._more.wait()
                continue
            origin, data = self._held[0]
            try:
                headers = {"Nats-Msg-Id": f"{origin.run}-{origin.serial}"}
                await self._broker.jetstream.publish(self._subject, data, headers=headers)
            except BROKER_ERRORS as error:
                no_stream = isinstance(error, NoStreamResponseError)
                reason = "the stream has no leader, or no diagnoser has made it yet" if no_stream else describe(error)
                self._health.report("updates", f"held back: {reason}")
                await pause(RETRY_S)
                continue
            self._health.report("updates", None)
            self.published_bytes += len(data)
            if self._held and self._held[0][0] == origin:
                self._pop()
            async with self._progress:
                self._progress.notify_all()

    def _pop(self) -> None:
        self.bytes -= len(self._held.popleft()[1]) + _OVERHEAD_BYTES
