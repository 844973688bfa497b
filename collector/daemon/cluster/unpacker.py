"""The shards' messages as updates again, with the declarations that they only refer to."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collector.daemon.cluster.codec import (
    RESTATE_FACTS_S,
    DeviceEntry,
    Message,
    MessageHeader,
    Origin,
    Purpose,
    decode,
    digest,
    read_facts,
)
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import Declaration
from collector.model.updates import Update
from collector.topology.names import device_key
from collector.wire.codec import read_declaration

log = logging.getLogger(__name__)

_SMALL_BYTES = 2048


class Arrival(NamedTuple):
    update: Update
    purpose: Purpose
    retired: dict[str, float]  # devices that the shard still waits for, and should forget


class _StatedFacts(NamedTuple):
    text: str
    facts: DeviceFacts | None
    at: float


@dataclass(slots=True)
class _ShardRun:
    last: Origin
    replaced_run: str = ""
    whole_since: float = -math.inf  # on its clock; before then we missed some of what it said


class Unpacker:
    def __init__(self, ask: Callable[[str, list[str]], Awaitable[bytes | None]]) -> None:
        """`ask` gets a shard's message with the declarations of some devices, or None if it does not answer."""
        self.retired: dict[str, float] = {}  # when, by device or shard
        self.namesakes: dict[str, float] = {}  # when two running shards last used a name
        self.undeclared = 0
        self._ask = ask
        self._declared: dict[str, tuple[str, Declaration | None]] = {}
        self._only_shard: dict[str, str | None] = {}  # by device_key; None once two have reported it
        self._senders: dict[str, _ShardRun] = {}
        self._stated: dict[str, _StatedFacts] = {}

    async def unpack(self, shard: str, data: bytes) -> Arrival | None:
        """None for what a shard said before it was retired."""
        message = await self._open(data)
        header = message.header
        if header.now <= self.retired.get(shard, -math.inf):
            return None
        sender = self._follow(shard, header.origin, header.now)
        retired = {
            each.device: at for each in header.devices if each.time <= (at := self.retired.get(each.device, -math.inf))
        }
        wanted = [each for each in header.devices if each.device not in retired]
        if header.purpose == "dismissed":
            # One that has failed over is a newcomer to its new shard, but not to us.
            wanted = [each for each in wanted if self._only_shard.get(device_key(each.device)) == shard]
        if missing := await self._fetch(shard, wanted):
            self.undeclared += missing
            sender.whole_since = header.now
        found = {each.device: declaration for each in wanted if (declaration := self._declaration(each))}
        kept = np.array([each.device in found for each in header.devices], bool)
        ports = np.repeat(kept, np.array([each.ports for each in header.devices], np.intp))
        update = Update(
            shard,
            header.now,
            max(header.listening_since, sender.whole_since),
            list(found.values()),
            np.array([each.time for each in header.devices])[kept],
            message.summary if kept.all() else message.summary[:, ports],
            [finding for finding in message.findings if finding.device in found],
            message.tally.only(kept, ports) if message.tally else None,
        )
        if header.purpose == "samples" and (header.facts or self._stated):
            update.facts = [self._facts(header, each) for each in update.declarations]
        for device in found:
            if header.purpose == "dismissed":
                self.forget(device)
            elif self._only_shard.setdefault(device_key(device), shard) != shard:
                self._only_shard[device_key(device)] = None
        return Arrival(update, header.purpose, retired if header.purpose == "overdue" else {})

    def forget(self, device: str) -> None:
        self._declared.pop(device, None)
        self._stated.pop(device, None)
        self._only_shard.pop(device_key(device), None)

    def _facts(self, header: MessageHeader, declaration: Declaration) -> DeviceFacts | None:
        """Those that are no longer restated lapse, as after a move to a shard of an earlier release."""
        device = declaration.device
        known = self._stated.get(device) or _StatedFacts("", None, -math.inf)
        if (text := header.facts.get(device)) is None:
            return known.facts if header.now - known.at < 3 * RESTATE_FACTS_S else None
        try:
            facts = known.facts if known.facts and text == known.text else read_facts(text, declaration)
        except InputError as error:
            log.error("the settings and log events of %.128r are left out: %s", device, error)
            facts = None
        self._stated[device] = _StatedFacts(text, facts, header.now)
        return facts

    def _follow(self, shard: str, origin: Origin, now: float) -> _ShardRun:
        """A device whose update was lost on the way is not silent."""
        sender = self._senders.setdefault(shard, _ShardRun(origin, whole_since=now))
        if origin.run != sender.last.run:
            if origin.run == sender.replaced_run:
                self.namesakes[shard] = now
            sender.replaced_run, sender.whole_since = sender.last.run, now
        elif origin.serial > sender.last.serial + 1:
            sender.whole_since = now
        sender.last = origin
        return sender

    async def _fetch(self, shard: str, entries: list[DeviceEntry]) -> int:
        """Returns how many declarations are still missing."""
        before = math.inf
        while 0 < len(missing := [each.device for each in entries if not self._knows(each)]) < before:
            before = len(missing)
            if reply := await self._ask(shard, missing):
                await self._open(reply)
        return len(missing)

    def _knows(self, entry: DeviceEntry) -> bool:
        return self._declared.get(entry.device, ("",))[0] == entry.digest

    def _declaration(self, entry: DeviceEntry) -> Declaration | None:
        known = self._declared[entry.device][1] if self._knows(entry) else None
        return known if known and (known.device, len(known.ports)) == (entry.device, entry.ports) else None

    async def _open(self, data: bytes) -> Message:
        """A site's declarations take many seconds to read, and the lease must be renewed meanwhile."""
        return await asyncio.to_thread(self._learn, data) if len(data) > _SMALL_BYTES else self._learn(data)

    def _learn(self, data: bytes) -> Message:
        message = decode(data)
        for entry in message.header.devices:
            if (blob := message.declarations.get(entry.device)) and not self._knows(entry):
                try:
                    self._declared[entry.device] = (digest(blob), read_declaration(blob))
                except InputError as error:
                    log.error("%.128r is left out of the diagnosis: %s", entry.device, error)
                    self._declared[entry.device] = (digest(blob), None)
        return message
