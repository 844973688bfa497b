"""What a diagnoser asks of each shard: what it reads by itself, and what time it has. It also says who reads what."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from collector.daemon.cluster.broker import BROKER_ERRORS, REQUEST_S, Broker
from collector.daemon.cluster.streams import DUTIES_OF
from collector.engine.fabric.timeline import Duties
from collector.sources.common.clock_offset import TOLERANCE_S

ASK_EVERY_S = 5.0


class Orders(BaseModel):
    """By the sources' keys. A source that neither names goes on as it is."""

    read: list[str] = []
    leave: list[str] = []


class Offer(BaseModel):
    """A source that a shard of a failover group has in its config."""

    name: str  # as in its duties
    is_reading: bool


class DutiesReply(BaseModel):
    duties: Duties
    now: FiniteFloat
    group: str = ""
    offers: dict[str, Offer] = {}


class Answer(NamedTuple):
    reply: DutiesReply
    apart_s: float  # its clock from ours, at the least


async def ask_shards(
    broker: Broker, shards: Iterable[str], clock: Callable[[], float], orders: Mapping[str, Orders]
) -> dict[str, Answer]:
    """Of the shards that answer."""
    answers = {}

    async def ask(shard: str) -> None:
        with suppress(ValidationError, *BROKER_ERRORS):
            asked_at, body = clock(), orders[shard].model_dump_json().encode() if shard in orders else b""
            reply = DutiesReply.model_validate_json(
                (await broker.client.request(DUTIES_OF + shard, body, REQUEST_S)).data
            )
            answers[shard] = Answer(reply, max(asked_at - reply.now, reply.now - clock(), 0))

    await asyncio.gather(*map(ask, shards))
    return answers


def clock_problem(answers: Mapping[str, Answer]) -> str | None:
    if not (apart := sorted(shard for shard, answer in answers.items() if answer.apart_s > TOLERANCE_S)):
        return None
    return f"over {TOLERANCE_S:g} s from this diagnoser's, so their samples may pass for stale: {', '.join(apart)}"
