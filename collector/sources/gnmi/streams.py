"""The Subscribe streams of one connection, opened in the way that real switches put up with."""

import asyncio
import random
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import ExitStack, aclosing, suppress

import grpc
from google.protobuf.message import DecodeError

from collector.sources.gnmi.access import Access
from collector.sources.gnmi.call import CallError, stream_call
from collector.sources.gnmi.messages import SUBSCRIBE_METHOD, ResponseBatch, decode
from collector.sources.gnmi.profile import ProfileFile
from collector.sources.gnmi.requests import Wanted, older_paths, plan_streams, subscribe_request
from collector.sources.gnmi.settings import Target

RETRY_REFUSED_S = 300.0
SETUP_S = 3.0  # a request that has drawn neither sync_response nor an error by then counts as set up
BUSY_WAITS_S = (0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 6.4)
_CODES = grpc.StatusCode
_REFUSALS = (_CODES.INVALID_ARGUMENT, _CODES.NOT_FOUND, _CODES.UNIMPLEMENTED, _CODES.PERMISSION_DENIED, _CODES.UNKNOWN)
_CLOSED = "the target closed the stream"


class TargetError(Exception):
    """Ends a connection. The message is the target's `last_error`."""


class StreamClosed(TargetError):
    """The target ended a stream in good order, so what it sent is whole."""


class _Busy(TargetError):
    """Cumulus sets up and ends one subscription at a time, and cancels any request that comes meanwhile."""


class Streams:
    def __init__(
        self,
        target: Target,
        file: ProfileFile,
        access: Access,
        receive: Callable[[str, ResponseBatch], None],
        keep_waiting: Callable[[], None],
        gather_s: float,
    ) -> None:
        """`receive` takes a stream's path target and the next of its responses."""
        self.unsynced: set[Wanted] = set()
        self.refused: dict[Wanted, str] = {}
        self._target, self._file, self._access = target, file, access
        self._receive, self._keep_waiting = receive, keep_waiting
        self._gather_s = gather_s
        self._streams: set[Wanted] = set()
        self._older = older_paths(file)

    def open(self, tasks: asyncio.TaskGroup) -> None:
        for wanted in plan_streams(self._file, self._target):
            self._streams.add(wanted)
            self.unsynced.add(wanted)
            tasks.create_task(self._subscribe(wanted, tasks))

    async def _subscribe(self, wanted: Wanted, tasks: asyncio.TaskGroup) -> None:
        """A target refuses a whole request for one path that it lacks.

        Each path is then tried in turn, and those that work share a stream again, since NVOS allows few.
        """
        turn = asyncio.Lock()
        await self._attempt(wanted, turn)
        accepted, refused = await self._sort_out(wanted, turn)
        self._streams.remove(wanted)
        self.unsynced.discard(wanted)
        self._streams.update(refused)
        if accepted.paths:
            self._start(accepted, turn, tasks)
        for single, refusal in refused.items():
            tasks.create_task(self._retry(single, refusal, turn))

    async def _sort_out(self, wanted: Wanted, turn: asyncio.Lock) -> tuple[Wanted, dict[Wanted, str]]:
        accepted, refused = [], {}
        for single in wanted.one_by_one():
            (path,) = single.paths
            refusal = await self._attempt(single, turn, trial=True)
            older = self._older.get(path)
            if not refusal:
                accepted.append(path)
            elif older and not await self._attempt(single._replace(paths=(older,)), turn, trial=True):
                accepted.append(older)
            else:
                refused[single] = refusal
            self._keep_waiting()
        return wanted._replace(paths=tuple(dict.fromkeys(accepted))), refused

    def _start(self, wanted: Wanted, turn: asyncio.Lock, tasks: asyncio.TaskGroup) -> None:
        self._streams.add(wanted)
        self.unsynced.add(wanted)
        tasks.create_task(self._follow(wanted, turn, tasks))

    async def _follow(self, wanted: Wanted, turn: asyncio.Lock, tasks: asyncio.TaskGroup) -> None:
        """Paths that pass alone and are refused together get a stream each."""
        refusal = await self._attempt(wanted, turn)
        self.unsynced.discard(wanted)
        if len(wanted.paths) == 1:
            await self._retry(wanted, refusal, turn)
        self._streams.remove(wanted)
        for single in wanted.one_by_one():
            self._start(single, turn, tasks)

    async def _retry(self, single: Wanted, refusal: str, turn: asyncio.Lock) -> None:
        while True:
            self.refused[single] = refusal
            if self.refused.keys() == self._streams:
                raise TargetError(f"every path was refused: {refusal}")
            await asyncio.sleep(RETRY_REFUSED_S)
            try:
                refusal = await self._attempt(single, turn)
            except TargetError as error:
                if single not in self.refused:
                    raise
                refusal = str(error)  # a switch with no room for one more stream keeps those that it has

    async def _attempt(self, wanted: Wanted, turn: asyncio.Lock, trial: bool = False) -> str:
        """Returns why the target refused the request. A trial that passes returns no reason."""
        read = self._try_out if trial else self._read
        try:
            for wait_s in BUSY_WAITS_S:
                with suppress(_Busy):
                    return await read(wanted, turn)
                self._keep_waiting()
                await asyncio.sleep(wait_s * random.uniform(0.5, 1))
            return await read(wanted, turn)
        except DecodeError:
            raise TargetError("the target sent a message that is not gNMI") from None

    async def _try_out(self, wanted: Wanted, turn: asyncio.Lock) -> str:
        try:
            async with turn, asyncio.timeout(SETUP_S), self._call(wanted) as call:
                async for messages in call:
                    if any(batch.syncs for batch in _decode(messages)):
                        return ""
        except TimeoutError:
            return ""
        except CallError as error:
            return _refusal(error)
        return _CLOSED

    async def _read(self, wanted: Wanted, turn: asyncio.Lock) -> str:
        was_accepted = False  # SONiC can send the values of one path, and then refuse the next
        updates = 0
        await turn.acquire()
        with ExitStack() as setting_up:
            setting_up.callback(turn.release)
            setting_up.callback(asyncio.get_running_loop().call_later(SETUP_S, setting_up.close).cancel)
            try:
                async with self._call(wanted) as call:
                    async for messages in call:
                        for batch in _decode(messages):
                            if batch.syncs:
                                self.unsynced.discard(wanted)
                                setting_up.close()
                            self._receive(wanted.path_target, batch)
                            updates += batch.updates
                            if not was_accepted and updates and wanted not in self.unsynced:
                                was_accepted = True
                                self.refused.pop(wanted, None)
            except CallError as error:
                if was_accepted:
                    raise TargetError(str(error)) from None
                return _refusal(error)
        if updates:
            raise StreamClosed(_CLOSED)
        return _CLOSED

    def _call(self, wanted: Wanted) -> aclosing[AsyncGenerator[list[bytes], None]]:
        """Each has its own TCP connection: SONiC ends a stream when another starts from the same address and port."""
        request = subscribe_request(wanted, self._file, self._target.interval_s).SerializeToString()
        metadata = self._access.metadata(self._file.basic_auth)
        address, tls = self._target.address, self._access.tls
        return aclosing(stream_call(address, tls, SUBSCRIBE_METHOD, metadata, request, self._gather_s))


def _decode(messages: list[bytes]) -> Iterator[ResponseBatch]:
    for batch in decode(messages):
        if batch.error is not None:
            raise TargetError(f"the target reports: {batch.error}")
        yield batch


def _refusal(error: CallError) -> str:
    """Raises where the error is not about the request's paths."""
    if "system is busy" in error.details.lower():
        raise _Busy(str(error)) from None
    if error.code not in _REFUSALS:
        raise TargetError(str(error)) from None
    return str(error)
