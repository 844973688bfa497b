"""A shard's updates as numbered messages of a size that the broker takes."""

import uuid
from collections.abc import Iterator, Sequence

import numpy as np

from collector.cluster.codec import MOST_PORTS, Origin, digest, encode, serialized
from collector.cluster.streams import MAX_MESSAGE_BYTES
from collector.model.samples import Declaration
from collector.model.updates import SIGNALS, Update


class Packer:
    def __init__(self) -> None:
        self.too_large: set[str] = set()  # devices that fit no message even alone
        self._origin = Origin(uuid.uuid4().hex[:16], 0)
        self._declared: dict[str, tuple[Declaration, str]] = {}

    def pack(self, update: Update, unheard: bool = False) -> Iterator[tuple[Origin, bytes]]:
        declared = [self._declare(each) for each in update.declarations]
        origin = self._origin._replace(serial=self._origin.serial + 1)
        data = encode(update, origin, declared, unheard) if update.summary.shape[1] <= MOST_PORTS else None
        if data and len(data) <= MAX_MESSAGE_BYTES:
            self._origin = origin
            for each, (known_as, _) in zip(update.declarations, declared, strict=True):
                self._declared[each.device] = (each, known_as)
                self.too_large.discard(each.device)
            yield origin, data
        elif len(declared) == 1:
            self.too_large.add(update.declarations[0].device)
        else:
            first = np.arange(len(declared)) < len(declared) // 2
            yield from self.pack(update.only(first), unheard)
            yield from self.pack(update.only(~first), unheard)

    def declarations(self, devices: Sequence[str]) -> bytes:
        """One message with as many of them as fit, as they were last packed. Any thread may call this."""
        known = [found[0] for name in dict.fromkeys(devices) if (found := self._declared.get(name))]
        while True:
            update = roll(known, [0.0] * len(known), 0.0, 0.0)
            data = encode(update, self._origin, [(digest(blob), blob) for blob in map(serialized, known)], unheard=True)
            if len(data) <= MAX_MESSAGE_BYTES and update.summary.shape[1] <= MOST_PORTS:
                return data
            known = known[: len(known) // 2]

    def keep_only(self, devices: set[str]) -> None:
        self._declared = {name: each for name, each in self._declared.items() if name in devices}
        self.too_large &= devices

    def _declare(self, declaration: Declaration) -> tuple[str, bytes]:
        before, known_as = self._declared.get(declaration.device, (None, ""))
        if before is declaration:
            return known_as, b""
        blob = serialized(declaration)
        return digest(blob), b"" if digest(blob) == known_as else blob


def roll(declarations: list[Declaration], times: list[float], now: float, listening_since: float) -> Update:
    """An update that names devices, and says nothing of their ports."""
    unknown = np.broadcast_to(np.float32("nan"), (len(SIGNALS), sum(len(each.ports) for each in declarations)))
    return Update("", now, listening_since, declarations, np.array(times), unknown)
