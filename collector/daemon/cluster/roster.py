"""Which shards and devices a diagnoser waits for, kept alike on every diagnoser."""

import math
from collections import deque
from collections.abc import Mapping
from itertools import compress

import numpy as np

from collector.daemon.cluster.unpacker import Arrival
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.graph import Node
from collector.engine.fabric.timeline import Duties
from collector.model.lateness import FORGET_SILENT_AFTER_S
from collector.model.samples import Declaration
from collector.store.events import Event
from collector.topology.identity import full_name
from collector.topology.names import NameIndex, plain_name

_RECORD_EVERY_S = 600.0


class Roster:
    """For the engine's thread, except that any may add to `news`."""

    def __init__(self, diagnoser: Diagnoser, retired: Mapping[str, float]) -> None:
        self.news: deque[Event] = deque()  # the journal's "shard" and "retired" records
        self._diagnoser, self._stage, self._retired = diagnoser, diagnoser.stage, retired
        self._recorded: dict[str, float] = {}
        self._retired_names = NameIndex[str]()

    def take(self, arrival: Arrival, now: float) -> None:
        update = arrival.update
        # A shard or a device may have been retired while this waited in the queue.
        if self._was_retired(update.source, update.now):
            return
        self._hear(update.source, now)
        devices = list(zip(update.declarations, update.times.tolist(), strict=True))
        kept = np.array([not self._device_was_retired(each, time) for each, time in devices], bool)
        if arrival.purpose == "samples":
            self._diagnoser.take(update.only(kept), now)
            return
        for declaration, time in compress(devices, kept):
            name = declaration.device
            if arrival.purpose == "dismissed":
                self.news.append(Event("retired", name, {"at": time}))
            elif not (self._is_awaited(declaration) or self._has_departed(full_name(declaration), now - time)):
                self._diagnoser.expect(declaration, time, update.source)

    def read_news(self, now: float) -> None:
        fabric = self._stage.fabric
        while self.news:
            kind, name, data, _ = self.news.popleft()
            if data and kind == "shard":
                if not self._was_retired(name, data["heard_at"]):
                    self._hear(name, data["heard_at"])
                    if "duties" in data:
                        self._stage.timeline.shard_duties[name] = Duties(*data["duties"])
            elif kind == "shard":
                if (node := fabric.node(name)) and node.is_shard:
                    self._diagnoser.retire(node.name, now)
            elif data:
                self._retired_names.add(name, name)
                node = fabric.node(name)
                if node and _is_called(node, name) and (node.is_shard or fabric.time[node.index] <= data["at"]):
                    self._diagnoser.retire(node.name, now)

    def unrecorded(self) -> list[Event]:
        """Records by which a shard that is gone is still missed after a restart."""
        heard_at = self._stage.timeline.shards_heard_at
        recorded = self._recorded = {name: at for name, at in self._recorded.items() if name in heard_at}
        due = {name: at for name, at in heard_at.items() if at - recorded.get(name, -math.inf) > _RECORD_EVERY_S}
        recorded |= due
        duties = {name: {"duties": each} for name, each in self._stage.timeline.shard_duties.items()}
        return [Event("shard", name, {"heard_at": at} | duties.get(name, {})) for name, at in due.items()]

    def note_duties(self, by_shard: Mapping[str, Duties]) -> None:
        timeline = self._stage.timeline
        for name, duties in by_shard.items():
            if name in timeline.shards_heard_at and duties != timeline.shard_duties.get(name):
                timeline.shard_duties[name] = duties
                self._recorded.pop(name, None)

    def record_again(self) -> None:
        """A new leader cannot know which of its earlier writes got through."""
        self._recorded = {}

    def _was_retired(self, name: str, after: float) -> bool:
        return after <= self._retired.get(name, -math.inf)

    def _device_was_retired(self, declaration: Declaration, after: float) -> bool:
        """A shard may know a retired device by another spelling."""
        if self._was_retired(declaration.device, after):
            return True
        if not self._retired or self._stage.timeline.knows(declaration.device):
            return False
        spellings = self._retired_names.candidates(full_name(declaration))
        return any(self._was_retired(name, after) for name in spellings) and not self._is_awaited(declaration)

    def _is_awaited(self, declaration: Declaration) -> bool:
        return self._stage.timeline.knows(self._diagnoser.identities.resolve(declaration).device)

    def _has_departed(self, device: str, silent_s: float) -> bool:
        """A shard can go on naming a device that has been forgotten here."""
        node = self._stage.fabric.node(device)
        return silent_s > FORGET_SILENT_AFTER_S and not (node and node.planned)

    def _hear(self, shard: str, at: float) -> None:
        heard_at = self._stage.timeline.shards_heard_at
        if shard not in heard_at:
            self._stage.fabric.add_shard(shard)
        heard_at[shard] = max(at, heard_at.get(shard, at))


def _is_called(node: Node, name: str) -> bool:
    """Not by a short form: once `gpu7` has been retired, that name would lead to `gpu7.west.example`."""
    names = (node.name, full_name(node.declaration)) if node.declaration else (node.name,)
    return plain_name(name) in map(plain_name, names)
