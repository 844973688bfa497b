"""Work that runs until it is no longer wanted."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, Protocol
from weakref import WeakSet

_ASK_AGAIN_AFTER_S = 1.0
_Work = Coroutine[Any, Any, None]
_Start = Callable[[_Work], asyncio.Task[None]]


class Runnable(Protocol):
    async def run(self) -> None: ...


class TaskSet:
    """Runs each of its members, which may come and go. If one fails, `run` does."""

    def __init__(self, members: Iterable[Runnable]) -> None:
        self._members = list(members)
        self._tasks: dict[Runnable, asyncio.Task[None]] = {}
        self._start: _Start | None = None

    async def run(self) -> None:
        try:
            async with alongside() as self._start:
                self._start_newcomers()
                await asyncio.Event().wait()
        finally:
            self._start = None

    async def replace(self, members: Iterable[Runnable]) -> None:
        """Those that stay are not disturbed. Those that leave have stopped before any newcomer starts."""
        self._members = list(members)
        await cancel(*(self._tasks.pop(each) for each in self._tasks.keys() - set(self._members)))
        self._start_newcomers()

    def _start_newcomers(self) -> None:
        for member in self._members:
            if self._start and member not in self._tasks:
                self._tasks[member] = self._start(member.run())


@asynccontextmanager
async def alongside(*work: _Work) -> AsyncIterator[_Start]:
    """Runs `work`, and whatever the block starts, until the block ends. If a part of it fails, the block does."""
    async with asyncio.TaskGroup() as group:
        tasks = WeakSet(map(group.create_task, work))

        def start(more: _Work) -> asyncio.Task[None]:
            tasks.add(task := group.create_task(more))
            return task

        try:
            yield start
        finally:
            await cancel(*tasks)  # the group would ask only once


async def run_until_stopped(*work: _Work) -> None:
    """Until SIGTERM or SIGINT. If a part of the work fails, this does."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with alongside(*work):
        await stop.wait()


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Again if need be, since a task can miss its cancellation."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_ASK_AGAIN_AFTER_S)


async def pause(seconds: float) -> None:
    """A sleep that ends a task which has missed its cancellation, so that a loop does not go round once more.

    Python 3.11 loses one that comes together with a reply, and gRPC and a TaskGroup one that comes with a failure.
    """
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    await asyncio.sleep(seconds)
