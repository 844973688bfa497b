"""The one thread that owns the engine, and the bounded queue in front of it."""

import asyncio
import logging
import math
import queue
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from collector.model.component_health import ComponentHealth

log = logging.getLogger(__name__)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# A round has a fixed cost, so fewer are cheaper; this keeps a sample within a second of its alert.
ROUND_S = 0.6
MOST_QUEUED_PORTS = 65_536
_STALLED_S = 60.0
_LAGGING_S = 5.0
_BEAT_S = 0.25
_GIVE_WAY_EVERY_S, _GIVE_WAY_FOR_S = 0.02, 0.0005


class Worker(Generic[_Item]):
    """`put` and `call` are for the event loop. `step` and whatever is called run in the thread."""

    def __init__(self, clock: Callable[[], float], health: ComponentHealth) -> None:
        self._clock, self._health = clock, health
        self._items: deque[tuple[_Item, int]] = deque()
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._waiters: deque[tuple[asyncio.Future[None], float]] = deque()
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._oldest_at: float | None = None
        self._stepped_at = self._beat_at = self._gave_way_at = time.monotonic()
        self._round_began_at = self._deaf_until = -math.inf
        self.queued_ports = 0
        self.waits = 0
        self.listeners: list[Callable[[float, float], None]] = []  # told each round's length, and its longest wait

    @property
    def alive(self) -> bool:
        return self._thread.is_alive() and time.monotonic() - self._stepped_at < _STALLED_S

    @property
    def overloaded(self) -> bool:
        return bool(self._waiters)

    @property
    def lagging(self) -> bool:
        """Reports have been kept waiting, by a full queue or because this process was paused.

        That is more than the short wait of a large fleet that samples in step, and fills the queue at every interval.
        """
        if time.monotonic() - self._beat_at > _LAGGING_S or self._round_began_at < self._deaf_until:
            return True
        with suppress(IndexError):
            return self._clock() - self._waiters[0][1] > _LAGGING_S
        return False

    def start(self, step: Callable[[list[_Item], float], None]) -> None:
        self._step, self._loop = step, asyncio.get_running_loop()
        self._beat_at = time.monotonic()
        self._beat()
        self._thread.start()

    async def stop(self) -> None:
        if self._thread.is_alive():
            self._next_beat.cancel()
            self._calls.put(None)
            await asyncio.to_thread(self._thread.join)

    async def put(self, item: _Item, ports: int) -> None:
        """Waits, first come first served, while the queue is full: that is the back-pressure."""
        if self._waiters or self.queued_ports >= MOST_QUEUED_PORTS:
            self.waits += 1
            waiter = self._loop.create_future()
            self._waiters.append((waiter, self._clock()))
            self._admit()
            try:
                await waiter
            finally:
                self._loop.call_soon(self._admit)
        if self._oldest_at is None:
            self._oldest_at = time.monotonic()
        self._items.append((item, ports))
        self.queued_ports += ports
        if self.queued_ports - ports < MOST_QUEUED_PORTS // 2 <= self.queued_ports:
            self._calls.put((self._hurry, Future()))

    async def call(self, function: Callable[[], _Result]) -> _Result:
        future: Future[_Result] = Future()
        self._calls.put((function, future))
        return await asyncio.wrap_future(future)

    def round(self) -> None:
        """Examine all that is queued. Only for the thread: from outside, `call` it."""
        began, oldest_at, self._oldest_at = time.monotonic(), self._oldest_at, None
        now = self._clock()  # first, so that a pause just here cannot make it later than the reports
        taken = [self._items.popleft() for _ in range(len(self._items))]
        try:
            self._step([item for item, _ in taken], now)
            self._health.report_attempt("engine", None, now)
        except Exception as error:
            if not self._health.problems.get("engine"):
                log.exception("a round of %d reports failed", len(taken))
            self._health.report_attempt("engine", f"a round failed with {type(error).__name__}; see the log", now)
        self._stepped_at = time.monotonic()
        self._round_began_at, self._next_round_at = began, began + ROUND_S
        for listener in self.listeners:
            listener(self._stepped_at - began, self._stepped_at - (oldest_at or began))
        if taken:
            self._loop.call_soon_threadsafe(self._release, sum(ports for _, ports in taken))

    def give_way(self) -> None:
        """For the thread's long loops. Small NumPy calls drop the GIL too briefly for another thread to take it,
        yet each restarts that thread's wait, so Python never forces a switch.
        """
        if time.monotonic() - self._gave_way_at > _GIVE_WAY_EVERY_S:
            select.select([], [], [], _GIVE_WAY_FOR_S)  # under faketime, time.sleep fails and a timed lock never ends
            self._gave_way_at = time.monotonic()

    def _beat(self) -> None:
        """While the event loop stands still, nothing is read. Afterwards it needs a moment to read what has come."""
        now = time.monotonic()
        if now - self._beat_at > _LAGGING_S:
            self._deaf_until = now + ROUND_S
        self._beat_at, self._next_beat = now, self._loop.call_later(_BEAT_S, self._beat)

    def _release(self, ports: int) -> None:
        self.queued_ports -= ports
        self._admit()
        if self.queued_ports >= MOST_QUEUED_PORTS // 2:
            self._calls.put((self._hurry, Future()))

    def _hurry(self) -> None:
        self._next_round_at = 0.0

    def _admit(self) -> None:
        """One at a time: each that gets in lets in the next."""
        while self._waiters and self.queued_ports < MOST_QUEUED_PORTS:
            if not (waiter := self._waiters.popleft()[0]).done():
                waiter.set_result(None)
                return

    def _run(self) -> None:
        self._next_round_at = time.monotonic()
        while True:
            if self._next_round_at <= time.monotonic():
                self.round()
            # All the calls that wait, so that slow rounds do not starve them; no later ones, so nor do they the rounds.
            for _ in range(max(1, self._calls.qsize())):
                try:
                    if (call := self._calls.get(timeout=max(self._next_round_at - time.monotonic(), 0))) is None:
                        return
                except queue.Empty:
                    break
                function, future = call
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function())
                    except Exception as error:
                        future.set_exception(error)
