"""Which shards and devices a diagnoser waits for, kept alike on every diagnoser."""

import math
from collections import deque
from collections.abc import Mapping

from collector.cluster.unpacker import Arrival
from collector.diagnoser import Diagnoser
from collector.service.daemon import FORGET_SILENT_AFTER_S
from collector.store.events import Event

_RECORD_EVERY_S = 600.0


class Roster:
    """For the engine's thread, except that any may add to `news`."""

    def __init__(self, diagnoser: Diagnoser, retired: Mapping[str, float]) -> None:
        self.news: deque[Event] = deque()  # the journal's "shard" and "retired" records
        self._diagnoser, self._stage, self._retired = diagnoser, diagnoser.stage, retired
        self._recorded: dict[str, float] = {}

    def take(self, arrival: Arrival, now: float) -> None:
        update = arrival.update
        self._hear(update.source, now)
        if arrival.purpose == "samples":
            self._diagnoser.take(update, now)
            return
        for declaration, time in zip(update.declarations, update.times.tolist(), strict=True):
            name = declaration.device
            if arrival.purpose == "dismissed":
                self.news.append(Event("retired", name, {"at": time}))
            elif not self._stage.timeline.knows(name) and self._is_missed(name, time, now):
                self._stage.expect(declaration, time, update.source)

    def read_news(self, now: float) -> None:
        fabric = self._stage.fabric
        while self.news:
            kind, name, data, _ = self.news.popleft()
            node = fabric.node(name)
            if data and kind == "shard":
                self._hear(name, data["heard_at"])
            elif data and node and node.name == name and (node.is_shard or fabric.time[node.index] <= data["at"]):
                self._diagnoser.retire(name, now)

    def unrecorded(self) -> list[Event]:
        """Records by which a shard that is gone is still missed after a restart."""
        heard_at = self._stage.timeline.shards_heard_at
        recorded = self._recorded = {name: at for name, at in self._recorded.items() if name in heard_at}
        due = {name: at for name, at in heard_at.items() if at - recorded.get(name, -math.inf) > _RECORD_EVERY_S}
        recorded |= due
        return [Event("shard", name, {"heard_at": at}) for name, at in due.items()]

    def record_again(self) -> None:
        """A new leader cannot know which of its earlier writes got through."""
        self._recorded = {}

    def _is_missed(self, device: str, last_sample_at: float, now: float) -> bool:
        """A shard goes on naming a device for a while after it was retired here, or forgotten as departed."""
        node = self._stage.fabric.node(device)
        departed = now - last_sample_at > FORGET_SILENT_AFTER_S and not (node and node.planned)
        return not departed and last_sample_at > self._retired.get(device, -math.inf)

    def _hear(self, shard: str, at: float) -> None:
        heard_at = self._stage.timeline.shards_heard_at
        if shard not in heard_at:
            self._stage.fabric.add_shard(shard)
        heard_at[shard] = max(at, heard_at.get(shard, at))
