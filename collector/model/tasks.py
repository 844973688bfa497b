"""Work that runs until it is no longer wanted."""

import asyncio
import signal
from collections.abc import Coroutine, Iterable
from typing import Any, Protocol

_ASK_AGAIN_AFTER_S = 1.0


class Runnable(Protocol):
    async def run(self) -> None: ...


class TaskSet:
    """Runs each of its members, which may come and go. If one fails, `run` does."""

    def __init__(self, members: Iterable[Runnable]) -> None:
        self._members = list(members)
        self._tasks: dict[Runnable, asyncio.Task[None]] = {}
        self._group: asyncio.TaskGroup | None = None

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self._group:
                self._start_newcomers()
                try:
                    await asyncio.Event().wait()
                finally:
                    await cancel(*self._tasks.values())  # the group would ask only once
        finally:
            self._group = None

    async def replace(self, members: Iterable[Runnable]) -> None:
        """Those that stay are not disturbed. Those that leave have stopped before any newcomer starts."""
        self._members = list(members)
        await cancel(*(self._tasks.pop(each) for each in self._tasks.keys() - set(self._members)))
        self._start_newcomers()

    def _start_newcomers(self) -> None:
        for member in self._members:
            if self._group and member not in self._tasks:
                self._tasks[member] = self._group.create_task(member.run())


async def run_until_stopped(*work: Coroutine[Any, Any, None]) -> None:
    """Until SIGTERM or SIGINT. If a part of the work fails, this does."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each) for each in work]
        await stop.wait()
        await cancel(*tasks)


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Again if need be: gRPC can swallow a cancellation, and so can a TaskGroup whose task fails at that moment."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_ASK_AGAIN_AFTER_S)
