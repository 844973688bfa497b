"""The agent's end of a stream: a bounded backlog, reconnection and resending."""

import asyncio
import logging
import random
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import grpc

from collector.model.facts import DeviceFacts
from collector.model.lateness import RESENT_S
from collector.model.samples import Declaration, Report
from collector.model.tasks import pause
from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import MAX_MESSAGE_BYTES, STREAM_METHOD, encode_declaration, encode_report
from collector.wire.facts import encode_facts
from collector.wire.probing import Offer, Plan, decode_plan, encode_offer

log = logging.getLogger(__name__)

BACKLOG_S = 900.0
_STATUS_WITHIN_S = 5.0
_Call: TypeAlias = "grpc.aio.StreamStreamCall[bytes, pb.StreamResponse]"
_CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.enable_retries", 0),
]


def backoff_delays(first_s: float = 0.5, longest_s: float = 10.0) -> Iterator[float]:
    """Doubling waits, jittered so that a fleet does not return in step."""
    ceiling = first_s
    while True:
        yield random.uniform(ceiling / 2, ceiling)
        ceiling = min(2 * ceiling, longest_s)


async def _status_of(call: _Call) -> tuple[grpc.StatusCode, str]:
    """When a stream's end cuts a write short, gRPC gives the call a status of its own until the collector's arrives.

    See https://github.com/grpc/grpc/issues/36066.
    """
    given_up_at = time.monotonic() + _STATUS_WITHIN_S
    while await call.details() == "Internal error from Core" and time.monotonic() < given_up_at:
        await asyncio.sleep(0.01)
    return await call.code(), await call.details()


class _Held(NamedTuple):
    sequence: int
    declaration: Declaration
    encoded: bytes  # empty once it has been given up, so that the sequence keeps no gap
    facts: DeviceFacts | None


class StreamingClient:
    """Streams one device to the first of `collectors` that takes it. Use it from one event loop."""

    def __init__(
        self,
        collectors: Sequence[str],
        credentials: grpc.ChannelCredentials | None = None,
        clock: Callable[[], float] = time.time,
        backlog_s: float = BACKLOG_S,
        one_of_many: bool = False,
    ) -> None:
        """Clients that are `one_of_many` share a connection, and leave it to their owner to log `last_error`."""
        self._options = [*_CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", int(not one_of_many))]
        self._logs_errors = not one_of_many
        self._collectors = deque(collectors)
        self._credentials = credentials
        self._clock = clock
        self._backlog_s = backlog_s
        self._agent_id = uuid.uuid4().hex
        self._backlog: deque[_Held] = deque()
        self._more = asyncio.Event()
        self._offer: Offer | None = None  # yet to be sent
        self._follow_plan: Callable[[Plan], None] | None = None
        self.sequence = 0
        self.acknowledged = 0
        self.dropped = 0
        self.last_error: str | None = None

    def submit(self, report: Report) -> None:
        """Queue a report. A full backlog drops its oldest."""
        self.sequence += 1
        encoded = pb.StreamRequest(report=encode_report(report, self.sequence)).SerializeToString()
        self._backlog.append(_Held(self.sequence, report.declaration, encoded, report.facts))
        while len(self._backlog) > max(2, self._backlog_s / report.declaration.interval_s):
            self._drop_oldest()
        self._more.set()

    def offer_probes(self, offer: Offer, follow_plan: Callable[[Plan], None]) -> None:
        """Only the latest offer is sent, after the backlog. A collector that knows of probes replies with a plan."""
        self._offer, self._follow_plan = offer, follow_plan
        self._more.set()

    async def run(self) -> None:
        """Keep a stream open until cancelled."""
        while not self._backlog:
            self._more.clear()
            await self._more.wait()
        delays = backoff_delays()
        while True:
            acknowledged, began = self.acknowledged, time.monotonic()
            error = await self._stream_to(self._collectors[0])
            if self.acknowledged > acknowledged or time.monotonic() - began > 30:
                delays, self.last_error = backoff_delays(), None
            if error != self.last_error and self._logs_errors:
                log.warning("%s: %s: %s", self._backlog[-1].declaration.device, self._collectors[0], error)
            self.last_error = error
            self._collectors.rotate(-1)
            await pause(next(delays))

    async def _stream_to(self, address: str) -> str:
        """Returns why the stream ended."""
        channel = (
            grpc.aio.secure_channel(address, self._credentials, self._options)
            if self._credentials
            else grpc.aio.insecure_channel(address, self._options)
        )
        async with channel:
            call: _Call = channel.stream_stream(STREAM_METHOD, response_deserializer=pb.StreamResponse.FromString)()
            sender = asyncio.create_task(self._send(call))
            # Or a write that fails after the status has come would replace it.
            call.add_done_callback(lambda _: sender.cancel())  # type: ignore[arg-type]
            try:
                async for response in call:
                    self._acknowledge(response.acknowledged_sequence)
                    if self._follow_plan and response.HasField("probe_plan"):
                        self._follow_plan(decode_plan(response.probe_plan))
            except grpc.aio.AioRpcError:
                code, details = await _status_of(call)
                # Sending a malformed report again would hold up all that follow it.
                while code is grpc.StatusCode.INVALID_ARGUMENT and len(self._backlog) > 1:
                    self._drop_oldest()
                return f"{code.name}: {details}"
            finally:
                sender.cancel()
                await asyncio.gather(sender, return_exceptions=True)
        return "the collector closed the stream"

    def _drop_oldest(self) -> None:
        held = self._backlog.popleft()
        self.dropped += bool(held.encoded) and held.sequence > self.acknowledged

    def _acknowledge(self, sequence: int) -> None:
        self.acknowledged = max(self.acknowledged, min(sequence, self.sequence))
        # The last acknowledged report stays in any case, as the base of the next rise.
        while self._backlog[0].sequence < self.acknowledged - RESENT_S // self._backlog[0].declaration.interval_s:
            self._backlog.popleft()

    async def _send(self, call: _Call) -> None:
        await call.wait_for_connection()
        sent, declared, stated = 0, None, None
        while True:
            while sent == self.sequence:
                self._more.clear()
                if self._offer is not None:
                    request, self._offer = pb.StreamRequest(probe_offer=encode_offer(self._offer)), None
                    await call.write(self._stamp() + request.SerializeToString())
                await self._more.wait()
            held = self._backlog[max(0, sent + 1 - self._backlog[0].sequence)]
            sent = held.sequence
            if not held.encoded:
                continue
            if held.declaration is not declared and held.declaration != declared:
                declaration = encode_declaration(held.declaration, self._agent_id)
                message = self._stamp() + pb.StreamRequest(declaration=declaration).SerializeToString()
                if len(message) > MAX_MESSAGE_BYTES:
                    return await self._give_up(
                        call, message, [each.declaration == held.declaration for each in self._backlog]
                    )
                await call.write(message)
                stated = None
            if held.facts is not stated:
                stated = held.facts
                request = pb.StreamRequest(facts=encode_facts(stated or DeviceFacts()))
                await call.write(self._stamp() + request.SerializeToString())
            if len(message := self._stamp() + held.encoded) > MAX_MESSAGE_BYTES:
                limit = MAX_MESSAGE_BYTES - len(self._stamp())
                return await self._give_up(call, message, [len(each.encoded) > limit for each in self._backlog])
            await call.write(message)
            declared = held.declaration

    async def _give_up(self, call: _Call, message: bytes, is_unsendable: list[bool]) -> None:
        """Reports that are too large would hold up all that follow. One is sent all the same, as the stream's last
        message, so that the collector's log says why they are missing.
        """
        for index, held in enumerate(list(self._backlog)):
            if is_unsendable[index] and held.encoded:
                self._backlog[index] = held._replace(encoded=b"")
                self.dropped += 1
        await call.write(message)
        await call.done_writing()

    def _stamp(self) -> bytes:
        """Concatenated protobuf messages merge, so a held report needs no encoding to be sent again."""
        return pb.StreamRequest(send_time_ns=round(self._clock() * 1e9)).SerializeToString()
