"""Work through the outbox, each receiver at its own pace. Delivery is at least once."""

import asyncio
import hashlib
import logging
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import httpx

from collector.alerting.ledger import Ledger, NotSaved
from collector.alerting.notify import alertmanager
from collector.alerting.notify.queue import DeliveryQueue
from collector.alerting.notify.settings import NotifySettings, Receiver
from collector.alerting.outbox import ONLY_FOR, Notice
from collector.model.component_health import ComponentHealth
from collector.model.document import Document
from collector.model.tasks import TaskSet
from collector.parsing.certificates import trusting
from collector.parsing.http_dates import dated
from collector.parsing.secrets import read_secret
from collector.wire.client import backoff_delays

log = logging.getLogger(__name__)

WEBHOOK_VERSION = 1
_BATCH = 100
_TIMEOUT_S = 10.0
_LOOK_EVERY_S = 0.5
_REFUSALS = (400, 413, 422)  # of the message itself, so another message may well be taken
_MOST_SPLITS = 50  # in one renewal


def _receivers(settings: NotifySettings) -> Iterator[tuple[str, str, Receiver]]:
    """A name for logs, and a key under which its cursor in the outbox survives a reordering of the config."""
    for kind, receivers in (("alertmanager", settings.alertmanagers), ("webhook", settings.webhooks)):
        for number, receiver in enumerate(receivers, 1):
            digest = hashlib.sha256(receiver.url.get_secret_value().encode()).hexdigest()
            yield f"{kind}_{number}", f"{kind}:{digest[:16]}", receiver


def receiver_keys(settings: NotifySettings) -> list[str]:
    return [key for _, key, _ in _receivers(settings)]


class Destination(NamedTuple):
    """A receiver, with its files read."""

    name: str
    key: str
    receiver: Receiver
    headers: dict[str, str]
    trust: ssl.SSLContext

    def __repr__(self) -> str:
        return self.name


def read_destinations(settings: NotifySettings) -> list[Destination]:
    destinations: dict[str, Destination] = {}  # a URL that is listed twice has one cursor, and so is told once
    for name, key, receiver in _receivers(settings):
        headers = {"Authorization": f"Bearer {read_secret(receiver.token_file)}"} if receiver.token_file else {}
        destinations.setdefault(key, Destination(name, key, receiver, headers, trusting(receiver.ca)))
    return list(destinations.values())


class Dispatcher:
    def __init__(
        self,
        settings: NotifySettings,
        outbox: Ledger,
        health: ComponentHealth,
        clock: Callable[[], float],
        url: str,
        runbook_url: Callable[[str], str],
    ) -> None:
        def linked(alert: Document) -> Document:
            return alert | {"url": f"{url}/#/alerts/{alert['id']}", "runbook_url": runbook_url(alert["kind"])}

        self._new_sender = partial(_Sender, outbox=outbox, health=health, clock=clock, linked=linked)
        self._health = health
        self._senders = {each.key: self._new_sender(each) for each in read_destinations(settings)}
        self._tasks = TaskSet(self._senders.values())
        health.problems.update({each.to.name: None for each in self._senders.values()})

    async def run(self) -> None:
        await self._tasks.run()

    async def replace(self, destinations: Sequence[Destination]) -> None:
        """A receiver that stays keeps its sender, so a delivery that is under way is neither cut nor repeated."""
        kept = {each.key: self._senders[each.key] for each in destinations if each.key in self._senders}
        await self._tasks.replace(kept.values())
        problems = {key: self._health.problems.pop(each.to.name, None) for key, each in self._senders.items()}
        self._senders = {each.key: kept.get(each.key) or self._new_sender(each) for each in destinations}
        for destination in destinations:
            self._senders[destination.key].to = destination
            self._health.problems[destination.name] = problems.get(destination.key)
        await self._tasks.replace(self._senders.values())


class _Failure(Exception):
    """Its text is safe to show: the library's own would quote the URL."""


class _Refused(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class _Sender:
    def __init__(
        self,
        to: Destination,
        outbox: Ledger,
        health: ComponentHealth,
        clock: Callable[[], float],
        linked: Callable[[Document], Document],
    ) -> None:
        self.to, self._key, self._outbox = to, to.key, outbox
        self._health, self._clock, self._linked = health, clock, linked
        self._is_alertmanager = to.key.startswith("alertmanager")
        self._url = to.receiver.url.get_secret_value()
        self._queue: DeliveryQueue | None = None
        self._times_deposed = 0
        self._resent_at, self._unrenewed = -float("inf"), ""
        self._ended: dict[tuple[str, str], Notice] = {}  # lately, by label set
        self._ahead_s = 0.0  # an Alertmanager's clock, of ours: it ends alerts by its own
        self._changed = asyncio.Event()

    async def run(self) -> None:
        self._outbox.listeners.append(self._changed.set)
        try:
            while True:
                to = self.to
                async with httpx.AsyncClient(headers=to.headers, verify=to.trust, timeout=_TIMEOUT_S) as self._client:
                    await self._deliver_with(to)
        finally:
            self._outbox.listeners.remove(self._changed.set)

    async def _deliver_with(self, credentials: Destination) -> None:
        """Until a reload brings others."""
        delays = backoff_delays()
        while self.to is credentials:
            self._changed.clear()
            try:
                if self._outbox.writable and await self._deliver():
                    continue
            except _Failure as failure:
                self._health.report(self.to.name, f"not delivered, will try again: {failure}")
                await asyncio.sleep(next(delays))
                continue
            delays = backoff_delays()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY_S):
                    await self._changed.wait()

    async def _deliver(self) -> bool:
        """False if there was nothing to send."""
        if not (queue := self._current_queue()):
            return False
        now = self._clock()
        if batch := queue.next_batch(time.monotonic(), _BATCH if self._is_alertmanager else 1):
            await self._send(queue, batch, now)
        elif self._is_alertmanager and not 0 <= now - self._resent_at < alertmanager.RESEND_S:
            ahead_s = self._ahead_s
            await self._resend(now)
            self._resent_at = now if self._ahead_s == ahead_s else -float("inf")
        self._health.report(self.to.name, queue.problem() or self._unrenewed or None)
        return bool(batch)

    def _current_queue(self) -> DeliveryQueue | None:
        """While this diagnoser was on standby, another may have moved the cursor."""
        outbox = self._outbox
        if self._times_deposed != outbox.times_deposed:
            self._queue, self._times_deposed = None, outbox.times_deposed
        if not self._queue and outbox.writable and self._key in outbox.live.cursors:
            self._queue = DeliveryQueue(outbox.live, self._key)
        return self._queue

    async def _send(self, queue: DeliveryQueue, batch: list[Notice], now: float) -> None:
        try:
            if self._is_alertmanager:
                await self._tell_alertmanager(batch, now)
            else:
                await self._tell_webhook(queue, batch[0])
        except NotSaved:
            return
        except _Refused as refusal:
            queue.refused(batch, refusal.status, time.monotonic())
            dropped = [each for each in batch if queue.give_up(each, now)]
            self._outbox.note_dropped(dropped, f"{self.to.name} still refuses it, a day after")
            if not dropped:
                return
        else:
            for each in queue.accepted(batch):
                log.warning("%s took later news of its incident in place of the %s", self.to.name, each.describe())
        if queue is self._current_queue():
            self._outbox.offer([queue.cursor.stored(self._key)])

    async def _resend(self, now: float) -> None:
        live = self._outbox.live
        self._ended = {key: each for key, each in self._ended.items() if now - each.at <= alertmanager.REPEAT_END_S}
        alerts = [
            alertmanager.ended(self._linked(each.alert), each.at + self._ahead_s) for each in self._ended.values()
        ]
        alerts += [
            alertmanager.firing(self._linked(live.firing.get(key, told)), told, now + self._ahead_s)
            for key, told in live.announced.items()
        ]
        # Even an empty list is sent, so that a wrong address shows before the first fault does.
        batches = [alerts[start : start + _BATCH] for start in range(0, max(len(alerts), 1), _BATCH)]
        splits, unrenewed = 0, ""
        while batches:
            batch = batches.pop(0)
            try:
                await self._post(batch)
            except _Refused as refusal:
                # In halves, or the alerts that share a request with a bad one would lapse with it.
                if len(batch) > 1 and (splits := splits + 1) <= _MOST_SPLITS:
                    batches[:0] = batch[: len(batch) // 2], batch[len(batch) // 2 :]
                else:
                    unrenewed = f"a renewal was refused with HTTP {refusal.status}, will try again"
        self._unrenewed = unrenewed

    async def _tell_alertmanager(self, batch: list[Notice], now: float) -> None:
        alerts = []
        for notice in batch:
            alert = self._linked(notice.alert)
            if notice.event == "firing":
                alerts.append(alertmanager.firing(alert, alert, now + self._ahead_s))
                self._ended.pop((alert["id"], alert["severity"]), None)
            else:
                alerts.append(alertmanager.ended(alert, notice.at + self._ahead_s))
                self._ended[alert["id"], alert["severity"]] = notice
        await self._post(alerts)

    async def _tell_webhook(self, queue: DeliveryQueue, notice: Notice) -> None:
        event = "silenced" if notice.alert.get("silenced") else notice.event
        if event != "ended":  # a change of severity is told by the `firing` that follows
            alert = self._linked(
                {name: value for name, value in notice.alert.items() if name not in ("silenced", ONLY_FOR)}
            )
            sequence = await self._number(queue, notice)
            await self._post({"version": WEBHOOK_VERSION, "sequence": sequence, "event": event, "alert": alert})

    async def _number(self, queue: DeliveryQueue, notice: Notice) -> int:
        """The number is saved before it is sent, so that a repeat has the same after a crash or a failover."""
        outbox = self._outbox
        sequence = queue.usable_sequence(notice) or await asyncio.to_thread(
            outbox.sequences.take, outbox.live.last_sequence
        )
        queue.sending(notice, sequence)
        if queue is self._current_queue() and queue.cursor != outbox.live.cursors.get(self._key):
            with suppress(NotSaved):  # paging goes on with a full disk
                await outbox.commit([queue.cursor.stored(self._key)])
        if queue is not self._current_queue():
            raise NotSaved("another diagnoser has taken over")
        return sequence

    def _compare_clocks(self, theirs: float | None) -> None:
        if theirs and abs((ahead_s := theirs - self._clock()) - self._ahead_s) > 2 * _TIMEOUT_S:
            self._ahead_s, self._resent_at = ahead_s, -float("inf")  # what has been sent had the wrong end

    async def _post(self, body: Any) -> None:
        url = alertmanager.alerts_url(self._url) if self._is_alertmanager else self._url
        try:
            async with asyncio.timeout(_TIMEOUT_S), self._client.stream("POST", url, json=body) as reply:
                status = reply.status_code
                self._compare_clocks(dated(reply.headers))
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise _Failure(type(error).__name__) from None
        if status in _REFUSALS:
            raise _Refused(status)
        if status >= 300:
            raise _Failure(f"HTTP {status}")
