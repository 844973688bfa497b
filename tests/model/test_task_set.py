import asyncio
from contextlib import suppress

import pytest

from collector.model import tasks


class Redialling:
    """Its first cancellation is lost, as when its connection fails at the same moment."""

    def __init__(self):
        self.started = asyncio.Event()

    async def run(self):
        self.started.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()


@pytest.mark.anyio
async def test_a_set_stops_though_a_member_misses_a_cancellation(monkeypatch):
    monkeypatch.setattr(tasks, "_ASK_AGAIN_AFTER_S", 0.01)
    running = asyncio.create_task(tasks.TaskSet([member := Redialling()]).run())
    await member.started.wait()
    async with asyncio.timeout(20):
        await tasks.cancel(running)
    assert running.cancelled()


@pytest.mark.anyio
async def test_work_ends_with_its_block_though_it_misses_a_cancellation(monkeypatch):
    monkeypatch.setattr(tasks, "_ASK_AGAIN_AFTER_S", 0.01)
    async with asyncio.timeout(20), tasks.alongside((given := Redialling()).run()) as start:
        started = start(Redialling().run())
        await given.started.wait()
    assert started.cancelled()
