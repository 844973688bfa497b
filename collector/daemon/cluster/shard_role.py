"""A shard: the port stage of some devices, with the broker in place of the diagnosis."""

import asyncio
import math
from typing import Any

from nats.aio.msg import Msg
from pydantic import TypeAdapter

from collector.daemon.cluster.backlog import Backlog
from collector.daemon.cluster.broker import Broker
from collector.daemon.cluster.codec import Purpose
from collector.daemon.cluster.packer import Packer, roll
from collector.daemon.cluster.streams import DECLARATIONS_OF, FORGET_AT, UPDATES_OF
from collector.daemon.wiring import FORGET_SILENT_AFTER_S, Daemon
from collector.model.updates import Update

_ROLL_CALL_EVERY_S = 10.0
_DURABLE_WITHIN_S = 4.0
_NAMES, _RETIREMENTS = TypeAdapter(list[str]), TypeAdapter(dict[str, float])


class Shard(Daemon):
    has_fabric_side = False
    _connected = False

    async def connect(self) -> None:
        settings = self.config.cluster
        assert settings
        broker = Broker(settings, self.health)
        broker.handlers = {DECLARATIONS_OF + settings.name: self._declare, FORGET_AT + settings.name: self._forget}
        self._packer, self._loop, self._called_at = Packer(), asyncio.get_running_loop(), -math.inf
        self._backlog = backlog = Backlog(broker, UPDATES_OF + settings.name, self.health)
        self.service.figures |= {
            "shard_backlog_bytes": ("Updates that the broker has yet to take.", lambda: backlog.bytes),
            "shard_dropped_updates_total": ("Updates dropped from a full backlog.", lambda: backlog.dropped),
            "shard_published_bytes_total": ("Updates that the broker has taken.", lambda: backlog.published_bytes),
        }
        self._connected = True
        self.background(broker.run(), "broker")
        self.background(backlog.run(), "updates")

    def step(self, items: list[Any], now: float) -> None:
        assert self.service.port_side
        if not self._connected:
            return  # the engine's thread starts first, and no report can have come yet
        self.service.port_side.before_step(items, now)
        idle = True
        for update in self.engine.ports.step(items, now):
            self._publish(update)
            idle = False
        if idle:  # every report was a repeat, but the heartbeat is due
            self._publish(Update("", now, self.engine.ports.listening_since))
        self._name_dismissed(now)
        if not 0 <= now - self._called_at < _ROLL_CALL_EVERY_S:
            self._called_at = now
            self._name_overdue(now)

    async def make_durable(self) -> None:
        await self._backlog.flush(_DURABLE_WITHIN_S)

    def _publish(self, update: Update, purpose: Purpose = "samples") -> None:
        for origin, data in self._packer.pack(update, purpose):
            self._loop.call_soon_threadsafe(self._backlog.add, origin, data)

    def _name_dismissed(self, now: float) -> None:
        """Strangers that have lost their seats are not to be missed. Of the long silent the diagnoser is the judge."""
        ports, packer = self.engine.ports, self._packer
        gone = packer.keep_only(ports.devices.reporters.keys())
        if dismissed := [(each, time) for each, time in gone if now - time < FORGET_SILENT_AFTER_S]:
            self._publish(roll(dismissed, now, ports.listening_since), "dismissed")
            packer.keep_only(ports.devices.reporters.keys())

    def _name_overdue(self, now: float) -> None:
        """Or a diagnoser that started after their last sample would not miss them."""
        ports, too_large = self.engine.ports, self._packer.too_large
        overdue = [
            (each.declaration, each.time)
            for each in ports.devices.reporters.values()
            if now - each.heard_at > 2 * each.declaration.interval_s and math.isfinite(each.time)
        ]
        if overdue:
            self._publish(roll(overdue, now, ports.listening_since), "overdue")
        problem = f"too large for a message, so not diagnosed: {', '.join(sorted(too_large)[:5])}"
        self.health.report("devices", problem if too_large else None)

    async def _declare(self, request: Msg) -> None:
        await request.respond(await asyncio.to_thread(self._packer.declarations, _NAMES.validate_json(request.data)))

    async def _forget(self, request: Msg) -> None:
        """Retired devices, unless they have reported since."""
        retired, reporters = _RETIREMENTS.validate_json(request.data), self.engine.ports.devices.reporters
        gone = [name for name, at in retired.items() if (known := reporters.get(name)) and known.time <= at]
        if gone and self.service.port_side:
            await self.service.port_side.forget(gone)
