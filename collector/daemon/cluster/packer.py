"""A shard's updates as numbered messages of a size that the broker takes."""

import uuid
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np

from collector.daemon.cluster.codec import MOST_PORTS, RESTATE_FACTS_S, Origin, Purpose, digest, encode, write_facts
from collector.daemon.cluster.streams import MAX_MESSAGE_BYTES
from collector.model.facts import DeviceFacts
from collector.model.samples import Declaration
from collector.model.updates import SIGNALS, Update
from collector.wire.codec import serialized


class _Packed(NamedTuple):
    declaration: Declaration
    digest: str
    time: float


class _PackedFacts(NamedTuple):
    facts: DeviceFacts
    text: str
    sent_at: float


class Packer:
    def __init__(self) -> None:
        self.too_large: set[str] = set()  # devices that fit no message even alone
        self._origin = Origin(uuid.uuid4().hex[:16], 0)
        self._declared: dict[str, _Packed] = {}
        self._stated: dict[str, _PackedFacts] = {}

    def pack(self, update: Update, purpose: Purpose = "samples") -> Iterator[tuple[Origin, bytes]]:
        declared = [self._declare(each) for each in update.declarations]
        origin = self._origin._replace(serial=self._origin.serial + 1)
        due = self._facts_due(update)
        facts = {device: each.text for device, each in due.items()}
        data = encode(update, origin, declared, purpose, facts) if update.summary.shape[1] <= MOST_PORTS else None
        if data and len(data) <= MAX_MESSAGE_BYTES:
            self._origin = origin
            for each, time, (known_as, _) in zip(update.declarations, update.times.tolist(), declared, strict=True):
                self._declared[each.device] = _Packed(each, known_as, time)
                self.too_large.discard(each.device)
            self._stated |= due
            yield origin, data
        elif len(declared) == 1:
            self.too_large.add(update.declarations[0].device)
        else:
            first = np.arange(len(declared)) < len(declared) // 2
            yield from self.pack(update.only(first), purpose)
            yield from self.pack(update.only(~first), purpose)

    def declarations(self, devices: Sequence[str]) -> bytes:
        """One message with as many of them as fit, as they were last packed. Any thread may call this."""
        known = [found.declaration for name in dict.fromkeys(devices) if (found := self._declared.get(name))]
        while True:
            update = roll([(each, 0.0) for each in known], 0.0, 0.0)
            data = encode(update, self._origin, [(digest(blob), blob) for blob in map(serialized, known)], "overdue")
            if len(data) <= MAX_MESSAGE_BYTES and update.summary.shape[1] <= MOST_PORTS:
                return data
            known = known[: len(known) // 2]

    def keep_only(self, devices: Set[str]) -> list[tuple[Declaration, float]]:
        """Returns the others, with the times of their last samples."""
        self.too_large = {name for name in self.too_large if name in devices}
        gone = [self._declared.pop(name) for name in self._declared.keys() - devices]
        for each in gone:
            self._stated.pop(each.declaration.device, None)
        return [(each.declaration, each.time) for each in gone]

    def _facts_due(self, update: Update) -> dict[str, _PackedFacts]:
        due = {}
        for declaration, facts in zip(update.declarations, update.facts, strict=False):
            before = self._stated.get(declaration.device)
            if before and facts is before.facts:
                if not 0 <= update.now - before.sent_at < RESTATE_FACTS_S:
                    due[declaration.device] = before._replace(sent_at=update.now)
            elif facts:
                due[declaration.device] = _PackedFacts(facts, write_facts(facts), update.now)
        return due

    def _declare(self, declaration: Declaration) -> tuple[str, bytes]:
        before, known_as, _ = self._declared.get(declaration.device, (None, "", 0))
        if before is declaration:
            return known_as, b""
        blob = serialized(declaration)
        return digest(blob), b"" if digest(blob) == known_as else blob


def roll(devices: list[tuple[Declaration, float]], now: float, listening_since: float) -> Update:
    """An update that names devices, and says nothing of their ports."""
    declarations, times = [each for each, _ in devices], [time for _, time in devices]
    unknown = np.broadcast_to(np.float32("nan"), (len(SIGNALS), sum(len(each.ports) for each in declarations)))
    return Update("", now, listening_since, declarations, np.array(times), unknown)
