"""Which shard of a failover group reads each gNMI target and polled source. It does no I/O.

The active diagnoser decides, so shards need no right to write to the broker. A source stays with its reader while
that answers, as an agent stays with its collector, and so the sources of one device stay together.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from collector.daemon.cluster.duties import DutiesReply, Orders
from collector.engine.fabric.timeline import Duties

HAND_OVER_AFTER_S = 8.0  # so that one unanswered question moves nothing, and shards that start together are all heard
_Source = tuple[str, str]  # its group and key


class Readers:
    def __init__(self) -> None:
        self._replies: dict[str, DutiesReply] = {}  # the latest of each shard
        self._reader: dict[_Source, str] = {}
        self._unread_since: dict[_Source, float] = {}

    def orders(self, shards: Collection[str], replies: Mapping[str, DutiesReply], now: float) -> dict[str, Orders]:
        """`replies` are from those of the `shards` that have just answered."""
        self._replies = {shard: reply for shard, reply in {**self._replies, **replies}.items() if shard in shards}
        orders, offered = defaultdict[str, Orders](Orders), _offered_by(replies)
        unread_since, self._unread_since = self._unread_since, {}
        for source, able in offered.items():
            key, before = source[1], self._reader.get(source)
            reading = [shard for shard in able if replies[shard].offers[key].is_reading]
            if not reading and before not in able:
                since = self._unread_since[source] = unread_since.get(source, now)
                if now - since < HAND_OVER_AFTER_S:
                    continue
            reader = self._reader[source] = before if before and before in (reading or able) else min(reading or able)
            for shard in able:
                (orders[shard].read if shard == reader else orders[shard].leave).append(key)
        known = _offered_by(self._replies)
        self._reader = {source: shard for source, shard in self._reader.items() if source in known}
        return dict(orders)

    def duties(self, answering: Collection[str]) -> dict[str, Duties]:
        """By shard, the targets and sources that no other could take over."""
        offered, duties = _offered_by({shard: self._replies[shard] for shard in self._replies.keys() & answering}), {}
        for shard, reply in self._replies.items():
            covered = {
                offer.name
                for key, offer in reply.offers.items()
                if any(other != shard for other in offered.get((reply.group, key), ()))
            }
            duties[shard] = Duties(*([name for name in names if name not in covered] for names in reply.duties))
        return duties


def _offered_by(replies: Mapping[str, DutiesReply]) -> dict[_Source, list[str]]:
    offered: dict[_Source, list[str]] = {}
    for shard, reply in replies.items():
        for key in reply.offers:
            offered.setdefault((reply.group, key), []).append(shard)
    return offered
