"""A diagnoser, active or on standby: the fabric stage, with the broker in place of the port stage."""

import asyncio
import logging
import math
import time
from contextlib import suppress

from collector.alerting.ledger import NotSaved
from collector.daemon.cluster.broker import BROKER_ERRORS, REQUEST_S, RETRY_S, Broker, describe
from collector.daemon.cluster.carry_over import freshness
from collector.daemon.cluster.duties import ASK_EVERY_S, ask_shards, clock_problem
from collector.daemon.cluster.feed import Delivery, UpdateFeed
from collector.daemon.cluster.journal import ClusterJournal
from collector.daemon.cluster.lease import Lease
from collector.daemon.cluster.readers import Readers
from collector.daemon.cluster.roster import Roster
from collector.daemon.cluster.streams import PASTS_FOR
from collector.engine.diagnoser import Diagnoser
from collector.model.baselines import PortPast
from collector.model.errors import InputError
from collector.model.lateness import FORGET_SILENT_AFTER_S
from collector.model.tasks import alongside, pause
from collector.service.baseline_recall import PASTS, BaselineRecall
from collector.service.fabric_side import FabricSide
from collector.service.redating import no_later_than, redate_records
from collector.service.running import Service
from collector.service.runtime import TIDY_EVERY_S, Runtime
from collector.store.events import Event

log = logging.getLogger(__name__)

_MARK_EVERY_S = 1.0
_DEAF_AFTER_S = 3.0
# A round costs more the larger the fabric, so let more updates queue for one than a collector lets reports.
_PORTS_PER_QUEUED_PORT = 8


class ClusterDiagnoser:
    def __init__(self, runtime: Runtime) -> None:
        config, settings = runtime.config, runtime.config.cluster
        assert settings
        self._runtime, self._name, self._active = runtime, settings.name, False
        self._broker = broker = Broker(settings, runtime.health)
        self._lease = Lease(broker, settings)
        self._feed = feed = UpdateFeed(broker, settings.replicas, runtime.health, self._deliver, self._is_leading)
        self._fabric_side = side = FabricSide(runtime, Diagnoser(config.detectors, config.drain), self._append)
        self._journal = ClusterJournal(broker, settings.replicas, side.ledger, lambda: self._lease.held, self._followed)
        self._roster = Roster(side.diagnoser, feed.unpacker.retired)
        feed.recorded = side.history.position
        self._readers = Readers()
        self._taken = self._diagnosed = 0
        self._stepped_at, self._warm_up_s = -math.inf, 0.0
        self.recall = BaselineRecall(runtime, side, self._tell_pasts)
        self.service = Service(runtime, fabric_side=side, retire=self._retire)
        runtime.figures |= {
            "updates_read_bytes_total": ("Updates read from the broker.", lambda: feed.read_bytes),
            "updates_refused_total": ("Updates that were malformed or of a newer format.", lambda: feed.refused),
            "updates_undeclared_total": (
                "Device samples skipped because no shard gave their declaration.",
                lambda: feed.unpacker.undeclared,
            ),
            "updates_lag_seconds": ("How long the broker had held the last update read.", lambda: feed.lag_s),
        }

    async def start(self) -> None:
        runtime, store = self._runtime, self._fabric_side.ledger.store
        self._followed(store.records("retired") + store.records("shard"))
        await self.recall.start()
        runtime.background(self._broker.run(), "broker")
        runtime.on_stop.push_async_callback(self._lease.release)
        runtime.background(self._lease.run(), "lease")
        runtime.background(self._take_turns(), "journal")
        runtime.every(TIDY_EVERY_S, self._tidy)
        runtime.every(ASK_EVERY_S, self._ask_shards)
        self._fabric_side.start()

    def step(self, items: list[Delivery], now: float) -> None:
        diagnoser, began = self._fabric_side.diagnoser, time.monotonic()
        if not self._is_leading() or began - min(self._feed.answered_at, self._stepped_at) > _DEAF_AFTER_S:
            diagnoser.stage.timeline.listening_since = now  # no shard is lost because we could not hear it
        self._roster.read_news(now)
        for sequence, arrival, is_past in items:
            self._taken = sequence
            if arrival and not is_past:
                self._roster.take(arrival._replace(update=no_later_than(arrival.update, now)), now)
            elif arrival and arrival.purpose == "samples":
                diagnoser.pass_on(no_later_than(arrival.update, now))
            self._fabric_side.history.position = self._feed.position_of(sequence)
        # A deposed diagnoser would draw conclusions that it cannot record. Its updates wait for it to lead again.
        if self._fabric_side.ledger.writable or self._taken <= self._feed.bookmark.done:
            self._fabric_side.take((), now)
            if not diagnoser.stage.timeline.catching_up:
                self._diagnosed = self._taken
        fabric = diagnoser.stage.fabric
        self._warm_up_s = 1.5 * float(fabric.interval[fabric.monitored].max(initial=0)) + 2
        self._stepped_at = time.monotonic()

    async def _retire(self, device: str) -> bool:
        if name := await self._fabric_side.retire(device):
            self._followed([Event("retired", name, {"at": self._runtime.clock()})])
        return name is not None

    async def _ask_shards(self) -> None:
        shards = await self._runtime.worker.call(lambda: list(self._fabric_side.stage.timeline.shards_heard_at))
        answers = await ask_shards(self._broker, shards, self._runtime.clock, {})
        self._runtime.health.report("shard_clocks", clock_problem(answers))
        orders = self._readers.orders(shards, {shard: each.reply for shard, each in answers.items()}, time.monotonic())
        if self._is_leading():
            await ask_shards(self._broker, orders, self._runtime.clock, orders)
        duties = self._readers.duties(answers)
        await self._runtime.worker.call(lambda: self._roster.note_duties(duties))

    async def _tell_pasts(self, shard: str, pasts: list[PortPast]) -> bool:
        try:
            await self._broker.client.request(PASTS_FOR + shard, PASTS.dump_json(pasts), REQUEST_S)
        except BROKER_ERRORS:
            return False
        return True

    async def _tidy(self) -> None:
        # A standby forgets too, or it would find these devices silent when it takes over.
        diagnoser, clock = self._fabric_side.diagnoser, self._runtime.clock
        since = clock.ago(FORGET_SILENT_AFTER_S)
        silent = await self._runtime.worker.call(lambda: diagnoser.stage.timeline.unheard_since(since))
        for device in silent:
            self._feed.unpacker.forget(device)
        if not self._active:
            await self._runtime.worker.call(lambda: diagnoser.forget_departed(since, [], clock()))
            return
        with suppress(NotSaved, InputError, *BROKER_ERRORS):  # the next time will do
            await self._fabric_side.forget_departed(since, [])
            await self._journal.expire(clock.ago(self._runtime.config.retention_s))

    def _is_leading(self) -> bool:
        return self._active and self._fabric_side.ledger.writable and self._lease.held

    async def _append(self, events: list[Event]) -> tuple[str, int]:
        return await self._journal.append(events)

    async def _deliver(self, delivery: Delivery) -> None:
        ports = delivery.arrival.update.summary.shape[1] if delivery.arrival else 0
        await self._runtime.worker.put(delivery, ports // _PORTS_PER_QUEUED_PORT + 1)

    def _followed(self, events: list[Event]) -> None:
        for kind, name, data, _ in events:
            if kind == "retired" and data:
                self._feed.unpacker.retired[name] = data["at"]
                self._feed.unpacker.forget(name)
        self._roster.news.extend(event for event in events if event.kind in ("retired", "shard"))

    async def _take_turns(self) -> None:
        async with alongside() as start:
            reading = None
            await pause(RETRY_S)  # time to connect, so that a normal start logs no error
            while True:
                try:
                    await self._journal.follow(self._runtime.clock())
                    self._runtime.health.report("journal", None)
                    # Not sooner, or the updates of a retired device could bring it back.
                    reading = reading or start(self._feed.run())
                    self._lease.wanted = self._feed.warm and await self._may_lead()
                    if self._lease.wanted and self._lease.held:
                        await self._lead()
                except (NotSaved, InputError, *BROKER_ERRORS) as error:
                    self._lease.wanted &= not isinstance(error, InputError)
                    self._runtime.health.report("journal", describe(error))
                await pause(RETRY_S)

    async def _may_lead(self) -> bool:
        if self._journal.is_whole:
            return True
        return await self._lease.is_freshest(await asyncio.to_thread(freshness, self._fabric_side.ledger))

    async def _lead(self) -> None:
        ledger = self._fabric_side.ledger
        try:
            await self._journal.lead(self._name, self._runtime.clock())
            await redate_records(ledger, self._runtime.clock)  # the last leader may have had another time
            await self._fabric_side.resume()
            await self._runtime.worker.call(self._roster.record_again)
            # Whatever was found just before the last leader failed is raised now, before newer samples replace it.
            await self._runtime.worker.call(self._runtime.worker.round)
            self._active = True
            log.info("this diagnoser is active")
            while self._is_leading():
                # Read in the engine's thread, so that the alerts of these updates have been offered by now.
                done, shards = await self._runtime.worker.call(lambda: (self._diagnosed, self._roster.unrecorded()))
                await ledger.commit(shards)
                with suppress(*BROKER_ERRORS):  # an old bookmark only makes the next leader read more
                    await self._feed.mark(done, self._warm_up_s)
                    await self._journal.yield_if_overtaken()
                await pause(_MARK_EVERY_S)
        finally:
            if self._active:
                log.info("this diagnoser is no longer active")
            self._active = False
            ledger.stand_by()
