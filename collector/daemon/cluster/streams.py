"""What a cluster keeps in JetStream, and how it is read."""

import asyncio
import json
import logging
from base64 import b64decode
from dataclasses import replace
from typing import Any, NamedTuple

from nats.js.api import StreamConfig
from nats.js.errors import APIError

from collector.daemon.cluster.broker import REQUEST_S, Broker
from collector.model.alert import unix_seconds

log = logging.getLogger(__name__)

# The broker hands a stored message back in base64, and that too must stay under its default limit of 1 MiB.
MAX_MESSAGE_BYTES = 750_000

UPDATES_OF = "fabricwatch.updates."
BOOKMARK = "fabricwatch.bookmark"
RECORD = "fabricwatch.journal."
DECLARATIONS_OF = "fabricwatch.shards.declare."
DUTIES_OF = "fabricwatch.shards.duties."
FORGET_AT = "fabricwatch.shards.forget."
PASTS_FOR = "fabricwatch.shards.pasts."

UPDATES = StreamConfig("fabricwatch_updates", subjects=[UPDATES_OF + "*", BOOKMARK], max_age=900, max_bytes=4 << 30)
JOURNAL = StreamConfig("fabricwatch_journal", subjects=[RECORD + ">"], max_msgs_per_subject=1)

_NO_MESSAGE, _NO_STREAM = 10037, 10059
_WIDEST_WINDOW = 16


class StreamMessage(NamedTuple):
    sequence: int
    subject: str
    data: bytes
    time: float


class Stream:
    """Reads by sequence number from the stream's leader.

    A consumer would be state on one server, to be lost with it, and could sit on a replica that lags.
    """

    def __init__(self, broker: Broker, config: StreamConfig, replicas: int) -> None:
        self.name = str(config.name)
        self.identity = ""  # differs for a stream that was deleted and made again, whose numbers start over
        self._broker, self._config = broker, replace(config, num_replicas=replicas)
        self._window = 1

    async def attach(self) -> int:
        """Create the stream if there is none, and return its last sequence.

        An operator's changes to it stay, except that it never has fewer copies than the config asks for.
        """
        if (info := await self._request("INFO", {}, _NO_STREAM)) is None:
            await self._broker.jetstream.add_stream(self._config)
            return await self.attach()
        before, self.identity = self.identity, f"{self.name} {info['created']}"
        if before != self.identity and info["config"]["num_replicas"] < (self._config.num_replicas or 1):
            try:
                await self.change(num_replicas=self._config.num_replicas)
            except APIError as error:
                log.error("the stream %s has fewer copies than cluster.replicas: %s", self.name, error.description)
        return int(info["state"]["last_seq"])

    async def change(self, **settings: Any) -> None:
        """Those that it has already are no change."""
        info = await self._request("INFO", {}, _NO_STREAM)
        if info and not settings.items() <= info["config"].items():
            await self._request("UPDATE", info["config"] | settings, _NO_STREAM)

    async def after(self, sequence: int, up_to: int | None = None) -> list[StreamMessage]:
        """The next few messages; none at the end. It asks for more at a time while they keep coming."""
        last = sequence + self._window if up_to is None else min(sequence + self._window, up_to)
        asked = [self._get({"seq": each, "next_by_subj": ">"}) for each in range(sequence + 1, last + 1)]
        found: dict[int, StreamMessage] = {}
        for reply in await asyncio.gather(*asked):
            if reply is None:
                break  # a later request may have seen a message that came after this one was answered
            found[reply.sequence] = reply
        self._window = min(2 * self._window, _WIDEST_WINDOW) if len(found) == len(asked) else 1
        return [found[each] for each in sorted(found) if up_to is None or each <= up_to]

    async def latest(self, subject: str) -> StreamMessage | None:
        return await self._get({"last_by_subj": subject})

    async def delete(self, sequence: int) -> None:
        await self._request("MSG.DELETE", {"seq": sequence, "no_erase": True}, _NO_MESSAGE)

    async def _get(self, query: dict[str, Any]) -> StreamMessage | None:
        if (reply := await self._request("MSG.GET", query, _NO_MESSAGE)) is None:
            return None
        message = reply["message"]
        data = b64decode(message.get("data", ""))
        return StreamMessage(message["seq"], message["subject"], data, unix_seconds(message["time"]))

    async def _request(self, operation: str, body: dict[str, Any], absent: int) -> Any:
        subject = f"$JS.API.STREAM.{operation}.{self.name}"
        reply = json.loads((await self._broker.client.request(subject, json.dumps(body).encode(), REQUEST_S)).data)
        if (error := reply.get("error")) and error.get("err_code") != absent:
            raise APIError(error.get("code"), error.get("description"), error.get("err_code"))
        return None if error else reply
