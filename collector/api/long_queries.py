"""Queries that read history. Each route runs one at a time, so their threads and memory are bounded, the pool that
other requests use is never full, and a port's page does not wait for a month's report.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from fastapi import HTTPException, Request
from fastapi.responses import StreamingResponse

from collector.model.allowance import ALLOWANCE, Abandoned, Allowance, check_allowance

MOST_WAITING = 32
_RETRY_AFTER_S = 10
_CLIENT_CLOSED_REQUEST = 499


@dataclass(slots=True)
class QueryQueue:
    running: asyncio.Lock = field(default_factory=asyncio.Lock)
    length: int = 0  # with the query that runs


@asynccontextmanager
async def long_query(request: Request) -> AsyncIterator[None]:
    """Waits for this route's turn. If the client leaves, the wait ends, or the work does at its next step."""
    queue: QueryQueue = request.app.state.query_queues[request.scope["route"].name]
    if queue.length > MOST_WAITING:
        detail = f"{MOST_WAITING} queries of this kind are waiting already, which is the limit; try again later"
        raise HTTPException(503, detail, {"Retry-After": str(_RETRY_AFTER_S)})
    allowance, scope = Allowance(), anyio.CancelScope()

    async def watch_client() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        allowance.withdrawn = True
        scope.cancel()  # it waits for a thread that is at work, so the turn is not passed on too early

    queue.length += 1
    watcher, token = asyncio.create_task(watch_client()), ALLOWANCE.set(allowance)
    try:
        with scope:
            async with queue.running:
                yield
    except Abandoned:
        raise HTTPException(_CLIENT_CLOSED_REQUEST) from None
    finally:
        queue.length -= 1
        allowance.withdrawn = True  # for a thread that a shutdown has left behind
        watcher.cancel()
        ALLOWANCE.reset(token)
    if scope.cancelled_caught:
        raise HTTPException(_CLIENT_CLOSED_REQUEST)


def prepared_response(pieces: Iterable[str], media_type: str) -> StreamingResponse:
    """It blocks while it makes the whole body. A slow client then holds only compressed text, and no query's turn."""
    packed = []
    for piece in pieces:
        check_allowance()
        packed.append(zlib.compress(piece.encode(), 1))
    return StreamingResponse(map(zlib.decompress, packed), media_type=media_type)
