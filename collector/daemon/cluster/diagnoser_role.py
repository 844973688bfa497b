"""A diagnoser, active or on standby: the fabric stage, with the broker in place of the port stage."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from typing import Any

from collector.alerting.ledger import NotSaved
from collector.daemon.cluster.broker import BROKER_ERRORS, RETRY_S, Broker, describe, pause
from collector.daemon.cluster.feed import Delivery, Feed
from collector.daemon.cluster.journal import Journal
from collector.daemon.cluster.lease import Lease
from collector.daemon.cluster.roster import Roster
from collector.daemon.wiring import FORGET_SILENT_AFTER_S, Daemon
from collector.model.errors import InputError
from collector.store.events import Event

log = logging.getLogger(__name__)

_MARK_EVERY_S = 1.0
_DEAF_AFTER_S = 3.0
# A round costs more the larger the fabric, so let more updates queue for one than a collector lets reports.
_PORTS_PER_QUEUED_PORT = 8


class ClusterDiagnoser(Daemon):
    has_port_side = False
    _connected = _active = False

    async def connect(self) -> None:
        settings, fabric_side = self.config.cluster, self.service.fabric_side
        assert settings and fabric_side
        broker, self._fabric_side, self._name = Broker(settings, self.health), fabric_side, settings.name
        self._lease = Lease(broker, settings)
        self._feed = feed = Feed(broker, settings.replicas, self.health, self._deliver)
        feed.leading = lambda: self._active and fabric_side.ledger.writable and self._lease.held
        self._journal = fabric_side.ledger.journal = Journal(
            broker, settings.replicas, fabric_side.ledger, lambda: self._lease.held
        )
        self._journal.on_followed = self._followed
        self._roster = Roster(self.engine.diagnoser, feed.unpacker.retired)
        self._followed(fabric_side.ledger.store.records("retired") + fabric_side.ledger.store.records("shard"))
        self._taken = self._diagnosed = 0
        self._stepped_at, self._warm_up_s = -math.inf, 0.0
        self.service.figures |= {
            "updates_read_bytes_total": ("Updates read from the broker.", lambda: feed.read_bytes),
            "updates_refused_total": ("Updates that were malformed or of a newer format.", lambda: feed.refused),
            "updates_undeclared_total": (
                "Device samples skipped because no shard gave their declaration.",
                lambda: feed.unpacker.undeclared,
            ),
            "updates_lag_seconds": ("How long the broker had held the last update read.", lambda: feed.lag_s),
        }
        self._connected = True
        self.background(broker.run(), "broker")
        self.on_stop(self._lease.release)
        self.background(self._lease.run(), "lease")
        self.background(self._take_turns(), "journal")

    def step(self, items: list[Any], now: float) -> None:
        if not self._connected:
            return  # the engine's thread starts first
        diagnoser, began = self.engine.diagnoser, time.monotonic()
        if not self._feed.leading() or began - min(self._feed.answered_at, self._stepped_at) > _DEAF_AFTER_S:
            diagnoser.stage.timeline.listening_since = now  # no shard is lost because we could not hear it
        self._roster.read_news(now)
        deliveries: list[Delivery] = items
        for sequence, arrival in deliveries:
            self._taken = sequence
            if arrival:
                self._roster.take(arrival, now)
        # A deposed diagnoser would draw conclusions that it cannot record. Its updates wait for it to lead again.
        if self._fabric_side.ledger.writable or self._taken <= self._feed.bookmark.done:
            self._fabric_side.publish(diagnoser.step(now), now)
            if not diagnoser.stage.timeline.catching_up:
                self._diagnosed = self._taken
        fabric = diagnoser.stage.fabric
        self._warm_up_s = 1.5 * float(fabric.interval[fabric.monitored].max(initial=0)) + 2
        self._stepped_at = time.monotonic()

    async def retire(self, device: str) -> bool:
        if name := await self._fabric_side.retire(device):
            self._followed([Event("retired", name, {"at": self.clock()})])
        return name is not None

    async def tidy(self) -> None:
        # A standby forgets too, or it would find these devices silent when it takes over.
        diagnoser, now = self.engine.diagnoser, self.clock()
        silent = await self.worker.call(lambda: diagnoser.stage.timeline.unheard_since(now - FORGET_SILENT_AFTER_S))
        for device in silent:
            self._feed.unpacker.forget(device)
        if not self._active:
            await self.worker.call(lambda: diagnoser.forget_departed(now - FORGET_SILENT_AFTER_S, [], now))
        await super().tidy()
        if self._active:
            with suppress(InputError, *BROKER_ERRORS):  # the next time will do
                await self._journal.expire(now - self.config.retention_days * 86_400)

    async def _deliver(self, delivery: Delivery) -> None:
        ports = delivery.arrival.update.summary.shape[1] if delivery.arrival else 0
        await self.worker.put(delivery, ports // _PORTS_PER_QUEUED_PORT + 1)

    def _followed(self, events: list[Event]) -> None:
        for kind, name, data, _ in events:
            if kind == "retired" and data:
                self._feed.unpacker.retired[name] = data["at"]
                self._feed.unpacker.forget(name)
        self._roster.news.extend(event for event in events if event.kind in ("retired", "shard"))

    async def _take_turns(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            reading = None
            await pause(RETRY_S)  # time to connect, so that a normal start logs no error
            while True:
                try:
                    await self._journal.follow()
                    self.health.report("journal", None)
                    # Not sooner, or the updates of a retired device could bring it back.
                    reading = reading or tasks.create_task(self._feed.run())
                    self._lease.wanted = self._feed.warm
                    if self._lease.held:
                        await self._lead()
                except (NotSaved, InputError, *BROKER_ERRORS) as error:
                    self._lease.wanted &= not isinstance(error, InputError)
                    self.health.report("journal", describe(error))
                await pause(RETRY_S)

    async def _lead(self) -> None:
        ledger = self._fabric_side.ledger
        try:
            await self._journal.lead(self._name, self.clock())
            await self._fabric_side.resume()
            await self.worker.call(self._roster.record_again)
            # Whatever was found just before the last leader failed is raised now, before newer samples replace it.
            await self.worker.call(self.worker.round)
            self._active = True
            log.info("this diagnoser is active")
            while self._feed.leading():
                # Read in the engine's thread, so that the alerts of these updates have been offered by now.
                done, shards = await self.worker.call(lambda: (self._diagnosed, self._roster.unrecorded()))
                await ledger.commit(shards)
                with suppress(*BROKER_ERRORS):  # an old bookmark only makes the next leader read more
                    await self._feed.mark(done, self._warm_up_s)
                await pause(_MARK_EVERY_S)
        finally:
            if self._active:
                log.info("this diagnoser is no longer active")
            self._active = False
            ledger.stand_by()
