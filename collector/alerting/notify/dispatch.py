"""Work through the outbox, each receiver at its own pace. Delivery is at least once."""

import asyncio
import hashlib
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

import httpx

from collector.alerting.live_state import ONLY_FOR, LiveState, Notice
from collector.alerting.notify import alertmanager
from collector.alerting.notify.settings import NotifySettings, Receiver
from collector.model.document import Document
from collector.model.tasks import Crew
from collector.parsing.http_dates import dated
from collector.parsing.secrets import read_secret, trusting
from collector.store.events import Event
from collector.wire.client import backoff_delays

WEBHOOK_VERSION = 1
_BATCH = 100
_TIMEOUT_S = 10.0
_LOOK_EVERY_S = 1.0


class Outbox(Protocol):
    live: LiveState
    writable: bool
    listeners: list[Callable[[], None]]

    def offer(self, events: list[Event]) -> None: ...


class Reporter(Protocol):
    problems: dict[str, str | None]

    def report(self, component: str, problem: str | None) -> None: ...


def _receivers(settings: NotifySettings) -> list[tuple[str, str, Receiver]]:
    """A name for logs, and a key under which its cursor in the outbox survives a reordering of the config."""
    return [
        (
            f"{kind}_{number}",
            f"{kind}:{hashlib.sha256(receiver.url.get_secret_value().encode()).hexdigest()[:16]}",
            receiver,
        )
        for kind, receivers in (("alertmanager", settings.alertmanagers), ("webhook", settings.webhooks))
        for number, receiver in enumerate(receivers, 1)
    ]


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
        outbox: Outbox,
        health: Reporter,
        clock: Callable[[], float],
        url: str,
        runbook_url: Callable[[str], str],
    ) -> None:
        def linked(alert: Document) -> Document:
            return alert | {"url": f"{url}/#/alerts/{alert['id']}", "runbook_url": runbook_url(alert["kind"])}

        self._new_sender = partial(_Sender, outbox=outbox, health=health, clock=clock, linked=linked)
        self._health = health
        self._senders = {each.key: self._new_sender(each) for each in read_destinations(settings)}
        self._crew = Crew(self._senders.values())
        health.problems.update({each.to.name: None for each in self._senders.values()})

    async def run(self) -> None:
        await self._crew.run()

    async def replace(self, destinations: Sequence[Destination]) -> None:
        """A receiver that stays keeps its sender, so a delivery that is under way is neither cut nor repeated."""
        kept = {each.key: self._senders[each.key] for each in destinations if each.key in self._senders}
        await self._crew.replace(kept.values())
        problems = {key: self._health.problems.pop(each.to.name, None) for key, each in self._senders.items()}
        self._senders = {each.key: kept.get(each.key) or self._new_sender(each) for each in destinations}
        for destination in destinations:
            self._senders[destination.key].to = destination
            self._health.problems[destination.name] = problems.get(destination.key)
        await self._crew.replace(self._senders.values())


class _Failure(Exception):
    """Its text is safe to show: the library's own would quote the URL."""


class _Sender:
    def __init__(
        self,
        to: Destination,
        outbox: Outbox,
        health: Reporter,
        clock: Callable[[], float],
        linked: Callable[[Document], Document],
    ) -> None:
        self.to, self._key, self._outbox = to, to.key, outbox
        self._health, self._clock, self._linked = health, clock, linked
        self._is_alertmanager = to.key.startswith("alertmanager")
        self._url = to.receiver.url.get_secret_value()
        self._taken, self._resent_at = 0, -float("inf")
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
        live, now = self._outbox.live, self._clock()
        owed = [notice for notice in live.owed(self._key) if notice.sequence > self._taken]
        if owed:
            sent = owed[-1]
            if own := [notice for notice in owed if notice.alert.get(ONLY_FOR, self._key) == self._key]:
                sent = await (
                    self._tell_alertmanager(own, now) if self._is_alertmanager else self._tell_webhook(own[0])
                )
            self._taken = sent.sequence
            self._outbox.offer([Event("cursor", self._key, {"sequence": sent.sequence})])
        elif self._is_alertmanager and not 0 <= now - self._resent_at < alertmanager.RESEND_S:
            ahead_s = self._ahead_s
            await self._resend(now)
            self._resent_at = now if self._ahead_s == ahead_s else -float("inf")
        return bool(owed)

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
        for start in range(0, max(len(alerts), 1), _BATCH):
            await self._post(alerts[start : start + _BATCH])

    async def _tell_alertmanager(self, owed: list[Notice], now: float) -> Notice:
        batch, ids = [], set()
        for notice in owed[:_BATCH]:
            # Two states of one alert in one request could be merged in either order.
            if notice.alert["id"] in ids:
                break
            ids.add(notice.alert["id"])
            alert, last = self._linked(notice.alert), notice
            if notice.event == "firing":
                batch.append(alertmanager.firing(alert, alert, now + self._ahead_s))
                self._ended.pop((alert["id"], alert["severity"]), None)
            else:
                batch.append(alertmanager.ended(alert, notice.at + self._ahead_s))
                self._ended[alert["id"], alert["severity"]] = notice
        await self._post(batch)
        return last

    async def _tell_webhook(self, notice: Notice) -> Notice:
        event = "silenced" if notice.alert.get("silenced") else notice.event
        if event != "ended":  # a change of severity is told by the `firing` that follows
            alert = self._linked(
                {name: value for name, value in notice.alert.items() if name not in ("silenced", ONLY_FOR)}
            )
            await self._post({"version": WEBHOOK_VERSION, "sequence": notice.sequence, "event": event, "alert": alert})
        return notice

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
        # These refuse the message itself, so another try would only block all that follow it.
        if status in (400, 413, 422):
            self._health.report(self.to.name, f"a notification was refused with HTTP {status}, and dropped")
        elif status >= 300:
            raise _Failure(f"HTTP {status}")
        else:
            self._health.report(self.to.name, None)
