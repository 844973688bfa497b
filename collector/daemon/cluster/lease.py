"""Which diagnoser should be active: a key in a bucket whose entries expire.

It only keeps diagnosers from competing. What makes a deposed one harmless is the journal.
"""

import math
import time
import uuid
from contextlib import suppress

from nats.js.api import StreamConfig
from nats.js.errors import BucketNotFoundError, KeyNotFoundError
from nats.js.kv import KeyValue
from pydantic import TypeAdapter, ValidationError

from collector.daemon.cluster.broker import BROKER_ERRORS, RETRY_S, Broker
from collector.daemon.cluster.carry_over import Freshness
from collector.daemon.cluster.streams import Stream
from collector.model.tasks import pause
from collector.service.config import ClusterSettings

BUCKET, KEY = "fabricwatch_lease", "active"
_FRESHEST_KEY = "freshest"
_UNOPPOSED_S = 4.0  # time for every diagnoser that runs to connect again, and speak up
_CANDIDATE = TypeAdapter(tuple[Freshness, str])


class Lease:
    def __init__(self, broker: Broker, settings: ClusterSettings) -> None:
        self.wanted = False
        self._broker, self._settings, self._lasts_s = broker, settings, settings.lease_s
        self._stream = Stream(broker, StreamConfig(f"KV_{BUCKET}"), settings.replicas)
        self._holder = f"{settings.name} {uuid.uuid4().hex}".encode()
        self._until, self._revision = -math.inf, 0
        self._bucket: KeyValue | None = None
        self._seen_free = False
        self._freshest_since = time.monotonic()

    @property
    def held(self) -> bool:
        return time.monotonic() < self._until

    async def run(self) -> None:
        while True:
            try:
                await (self._renew() if self._bucket and self.held and self.wanted else self._claim())
                await pause(self._lasts_s / 5 if self.held else RETRY_S)
            except BROKER_ERRORS:  # the journal's health says what is wrong with the broker
                self._bucket = None
                await pause(RETRY_S)

    async def release(self) -> None:
        """So that a standby need not wait for the lease to run out."""
        if self._bucket and self.held:
            self._until = -math.inf
            with suppress(*BROKER_ERRORS):
                await self._bucket.delete(KEY, last=self._revision)

    async def is_freshest(self, own: Freshness) -> bool:
        """While there is no journal, keep asking: true once no diagnoser has shown a later store for a while."""
        if (bucket := self._bucket) is None:
            return False
        candidate, best = (own, self._settings.name), None
        with suppress(KeyNotFoundError, ValidationError):
            best = _CANDIDATE.validate_json((await bucket.get(_FRESHEST_KEY)).value or b"")
        if best != candidate:
            self._freshest_since = time.monotonic()
        if best is None or best <= candidate:
            await bucket.put(_FRESHEST_KEY, _CANDIDATE.dump_json(candidate))
        return time.monotonic() - self._freshest_since >= _UNOPPOSED_S

    async def _renew(self) -> None:
        assert self._bucket
        began = time.monotonic()
        self._revision = await self._bucket.update(KEY, self._holder, last=self._revision)
        self._until = began + self._lasts_s

    async def _claim(self) -> None:
        bucket = self._bucket = self._bucket or await self._open_bucket()
        try:
            entry = await bucket.get(KEY)
        except KeyNotFoundError:
            entry = None
        was_free, self._seen_free, began = self._seen_free, entry is None, time.monotonic()
        if entry and entry.value == self._holder and self.wanted:
            self._revision = entry.revision or 0  # a renewal that got no answer may have been made
            await self._renew()
            return
        self._until = -math.inf
        # Each replica expires the key by its own timer, so give them all time to.
        if entry is None and was_free and self.wanted:
            await self._apply_settings()
            self._revision = await bucket.create(KEY, self._holder)
            self._until = began + self._lasts_s

    async def _open_bucket(self) -> KeyValue:
        jetstream, settings = self._broker.jetstream, self._settings
        try:
            return await jetstream.key_value(BUCKET)
        except BucketNotFoundError:
            return await jetstream.create_key_value(bucket=BUCKET, ttl=settings.lease_s, replicas=settings.replicas)

    async def _apply_settings(self) -> None:
        """While nobody holds the lease, so that it lasts as long as its holder believes."""
        lasts_ns = round(self._lasts_s * 1e9)
        await self._stream.change(max_age=lasts_ns, duplicate_window=lasts_ns)
        await self._stream.attach()
