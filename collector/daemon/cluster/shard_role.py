"""A shard: the port stage of some devices, with the broker in place of the diagnosis."""

import asyncio
import math
import time
from collections.abc import Iterable

from nats.aio.msg import Msg
from pydantic import TypeAdapter

from collector.daemon.cluster.backlog import Backlog
from collector.daemon.cluster.broker import Broker
from collector.daemon.cluster.codec import Purpose
from collector.daemon.cluster.duties import DutiesReply, Offer, Orders
from collector.daemon.cluster.packer import Packer, roll
from collector.daemon.cluster.streams import DECLARATIONS_OF, DUTIES_OF, FORGET_AT, PASTS_FOR, UPDATES_OF
from collector.engine import Engine
from collector.engine.fabric.timeline import Duties
from collector.model.lateness import FORGET_SILENT_AFTER_S, overdue_after
from collector.model.samples import Declaration, Report
from collector.model.tasks import pause
from collector.model.updates import Update
from collector.service.baseline_recall import PASTS
from collector.service.port_side import PortSide
from collector.service.running import Service
from collector.service.runtime import Runtime

_ROLL_CALL_EVERY_S = 10.0
_DURABLE_WITHIN_S = 4.0
_UNASKED_S = 20.0
_NAMES, _RETIREMENTS = TypeAdapter(list[str]), TypeAdapter(dict[str, float])


class Shard:
    """The port side's downstream."""

    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.config.cluster
        assert settings
        handlers = {DECLARATIONS_OF + settings.name: self._declare, FORGET_AT + settings.name: self._forget}
        handlers[DUTIES_OF + settings.name] = self._tell_duties
        handlers[PASTS_FOR + settings.name] = self._recall
        self._runtime, self._broker = runtime, Broker(settings, runtime.health, handlers)
        self._packer, self._loop, self._called_at = Packer(), asyncio.get_running_loop(), -math.inf
        self._backlog = backlog = Backlog(self._broker, UPDATES_OF + settings.name, runtime.health)
        self._group, self._asked_at = settings.failover_group, -math.inf
        self._left: set[str] = set()  # the sources that another shard was last said to read
        self._stage = Engine(runtime.config.detectors, source=settings.name).ports
        self._port_side = PortSide(runtime, self._stage, self)
        self.service = Service(runtime, self._port_side)
        runtime.figures |= {
            "shard_backlog_bytes": ("Updates that the broker has yet to take.", lambda: backlog.bytes),
            "shard_dropped_updates_total": ("Updates dropped from a full backlog.", lambda: backlog.dropped),
            "shard_published_bytes_total": ("Updates that the broker has taken.", lambda: backlog.published_bytes),
        }

    async def start(self) -> None:
        self._runtime.background(self._broker.run(), "broker")
        self._runtime.background(self._backlog.run(), "updates")
        await self._port_side.start()
        if self._group:
            self._runtime.background(self._read_while_unasked(), "failover")

    def step(self, items: list[Report], now: float) -> None:
        self._port_side.step(items, now)

    def take(self, updates: Iterable[Update], now: float) -> None:
        idle = True
        for update in updates:
            self._publish(update)
            idle = False
        if idle:  # every report was a repeat, but the heartbeat is due
            self._publish(Update("", now, self._stage.listening_since))
        self._name_dismissed(now)
        if not 0 <= now - self._called_at < _ROLL_CALL_EVERY_S:
            self._called_at = now
            self._name_overdue(now)

    async def make_durable(self) -> None:
        await self._backlog.flush(_DURABLE_WITHIN_S)

    def is_behind(self) -> bool:
        return False  # the broker holds what no diagnoser has acted on

    def expect(self, declaration: Declaration, last_sample_at: float) -> None:
        """The next roll call names it."""

    async def dismiss(self, devices: list[str]) -> None:
        """The next round finds them gone, and names them."""

    async def forget_departed(self, silent_since: float, also: list[str]) -> list[str]:
        return also

    def _publish(self, update: Update, purpose: Purpose = "samples") -> None:
        for origin, data in self._packer.pack(update, purpose):
            self._loop.call_soon_threadsafe(self._backlog.add, origin, data)

    def _name_dismissed(self, now: float) -> None:
        """Evicted devices are not to be missed. Of the long silent the diagnoser is the judge."""
        ports, packer = self._stage, self._packer
        gone = packer.keep_only(ports.devices.reporters.keys())
        if dismissed := [(each, time) for each, time in gone if now - time < FORGET_SILENT_AFTER_S]:
            self._publish(roll(dismissed, now, ports.listening_since), "dismissed")
            packer.keep_only(ports.devices.reporters.keys())

    def _name_overdue(self, now: float) -> None:
        """Or a diagnoser that started after their last sample would not miss them."""
        ports, too_large = self._stage, self._packer.too_large
        overdue = [
            (each.declaration, each.time)
            for each in ports.devices.reporters.values()
            if now - each.heard_at > overdue_after(each.declaration.interval_s) and math.isfinite(each.time)
        ]
        if overdue:
            self._publish(roll(overdue, now, ports.listening_since), "overdue")
        problem = f"too large for a message, so not diagnosed: {', '.join(sorted(too_large)[:5])}"
        self._runtime.health.report("devices", problem if too_large else None)

    async def _declare(self, request: Msg) -> None:
        await request.respond(await asyncio.to_thread(self._packer.declarations, _NAMES.validate_json(request.data)))

    async def _tell_duties(self, request: Msg) -> None:
        sources = self._port_side.fetched
        if request.data:
            orders, self._asked_at = Orders.model_validate_json(request.data), time.monotonic()
            self._left = self._left.union(orders.leave).difference(orders.read)
            await sources.reassign(orders.read, orders.leave)
        duties = Duties([each.name for each in sources.gnmi.status()], [each.name for each in sources.configured])
        names = sources.names if self._group else {}
        offers = {key: Offer(name=name, is_reading=sources.reads(key)) for key, name in names.items()}
        reply = DutiesReply(duties=duties, now=self._runtime.clock(), group=self._group, offers=offers)
        await request.respond(reply.model_dump_json().encode())

    async def _read_while_unasked(self) -> None:
        """With no diagnoser to say who reads, a new source is better read twice than never. Repeats count once."""
        self._asked_at = time.monotonic()
        while True:
            await pause(1)
            if time.monotonic() - self._asked_at > _UNASKED_S:
                await self._port_side.fetched.reassign(self._port_side.fetched.names.keys() - self._left)

    async def _recall(self, request: Msg) -> None:
        pasts = PASTS.validate_json(request.data)
        await self._runtime.worker.call(lambda: self._stage.recall(pasts))
        await request.respond(b"")

    async def _forget(self, request: Msg) -> None:
        """Retired devices, unless they have reported since."""
        retired, reporters = _RETIREMENTS.validate_json(request.data), self._stage.devices.reporters
        gone = [name for name, at in retired.items() if (known := reporters.get(name)) and known.time <= at]
        if gone:
            await self._port_side.forget(gone)
