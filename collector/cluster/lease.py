"""Which diagnoser should be active: a key in a bucket whose entries expire.

It only keeps diagnosers from competing. What makes a deposed one harmless is the journal.
"""

import asyncio
import logging
import math
import time
import uuid
from contextlib import suppress

from nats.js.errors import BucketNotFoundError, KeyNotFoundError
from nats.js.kv import KeyValue

from collector.cluster.broker import BROKER_ERRORS, RETRY_S, Broker
from collector.config import ClusterSettings

log = logging.getLogger(__name__)

BUCKET, KEY = "fabricwatch_lease", "active"


class Lease:
    def __init__(self, broker: Broker, settings: ClusterSettings) -> None:
        self.wanted = False
        self._broker, self._settings, self._lasts_s = broker, settings, settings.lease_s
        self._holder = f"{settings.name} {uuid.uuid4().hex}".encode()
        self._until, self._revision = -math.inf, 0
        self._seen_free = False

    @property
    def held(self) -> bool:
        return time.monotonic() < self._until

    async def run(self) -> None:
        while True:
            try:
                await self._claim()
                await asyncio.sleep(self._lasts_s / 5 if self.held else RETRY_S)
            except BROKER_ERRORS:  # the journal's health says what is wrong with the broker
                await asyncio.sleep(RETRY_S)

    async def release(self) -> None:
        """So that a standby need not wait for the lease to run out."""
        if self.held:
            self._until = -math.inf
            with suppress(*BROKER_ERRORS):
                await (await self._bucket()).delete(KEY, last=self._revision)

    async def _claim(self) -> None:
        bucket = await self._bucket()
        # It reads before it writes, since a renewal that timed out may have been made.
        try:
            entry = await bucket.get(KEY)
        except KeyNotFoundError:
            entry = None
        was_free, self._seen_free, began = self._seen_free, entry is None, time.monotonic()
        if entry is None or entry.value != self._holder:
            self._until = -math.inf
        if not self.wanted:
            return
        if entry and entry.value == self._holder:
            self._revision = await bucket.update(KEY, self._holder, last=entry.revision)
        elif entry is None and was_free:  # each replica expires the key by its own timer, so give them all time
            self._revision = await bucket.create(KEY, self._holder)
        else:
            return
        self._until = began + self._lasts_s

    async def _bucket(self) -> KeyValue:
        jetstream, settings = self._broker.jetstream, self._settings
        try:
            bucket = await jetstream.key_value(BUCKET)
        except BucketNotFoundError:
            bucket = await jetstream.create_key_value(bucket=BUCKET, ttl=settings.lease_s, replicas=settings.replicas)
        if not self.held and (ttl := (await bucket.status()).ttl) and ttl != self._lasts_s:
            log.warning("the lease lasts %g s, as its bucket says; delete %s to apply cluster.lease_s", ttl, BUCKET)
            self._lasts_s = ttl
        return bucket
