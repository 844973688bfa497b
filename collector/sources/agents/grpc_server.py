"""The collector's end of the native streams."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from collector.model.address import join_address, split_address
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import MAX_NAME_LENGTH, Report
from collector.sources.agents.admission import Admission, Refusal, Registration
from collector.sources.agents.identity import ServerCertificates, read_identity
from collector.sources.agents.probe_rings import Rings
from collector.sources.agents.settings import GrpcSettings
from collector.sources.common.clock_offset import ClockOffset
from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import MAX_MESSAGE_BYTES, Decoder, decode_time
from collector.wire.facts import decode_facts
from collector.wire.probing import Plan, decode_offer, encode_plan

log = logging.getLogger(__name__)

_SERVICE = pb.DESCRIPTOR.services_by_name["TelemetryService"].full_name
_DECLARE_WITHIN_S = 120.0
_LAST_WRITES_S = 0.2
_AHEAD_OF_SENDING_S = 60.0
_FACTS_PER_REPORT = 128  # so many settings or events cost as much of the rate limit as a report
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second daemon binds the same port in silence
    # Above our own limit: gRPC refuses a message without telling us, and an agent that is still writing sees INTERNAL.
    ("grpc.max_receive_message_length", 8 * MAX_MESSAGE_BYTES),
    # The defaults refuse a fleet that reconnects at once.
    ("grpc.server.max_pending_requests", 100_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
    ("grpc.server_max_unrequested_time_in_server", 300),
    # A small fixed window leaves a backlog with its agent, and not in our buffers.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 16_384),
    ("grpc.keepalive_time_ms", 300_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 20_000),
    ("grpc.enable_channelz", 0),
]


class GrpcServer:
    def __init__(
        self,
        settings: GrpcSettings,
        admission: Admission,
        submit: Callable[[Report], Awaitable[None]],
        is_overloaded: Callable[[], bool],
        clock: Callable[[], float],
    ) -> None:
        self.address = settings.listen
        self.streams = 0
        self.refusals: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()
        self._settings, self._admission, self._submit = settings, admission, submit
        self._is_overloaded, self._clock = is_overloaded, clock
        self._logged_at: dict[str, float] = {}
        self._rings = Rings()
        self._identity = read_identity(settings.tls) if settings.tls else None
        self._renewed: ServerCertificates | None = None  # for gRPC to pick up at the next handshake

    async def start(self) -> None:
        self._server = server = grpc.aio.server(options=_OPTIONS)
        handlers: dict[str, Any] = {"Stream": grpc.stream_stream_rpc_method_handler(self._stream)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(_SERVICE, handlers)])
        self._health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        await self._health.set(_SERVICE, health_pb2.HealthCheckResponse.SERVING)
        reflection.enable_server_reflection([_SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        listen, tls = self.address, self._identity
        try:
            port = server.add_secure_port(listen, self._credentials(tls)) if tls else server.add_insecure_port(listen)
        except RuntimeError:
            causes = "the address is in use or not of this machine" + (", or grpc.tls is not a PEM pair" if tls else "")
            raise InputError(f"cannot listen for gRPC on {listen}: {causes}") from None
        self.address = join_address(split_address(listen)[0], port)
        await server.start()

    async def stop(self) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(grace=None)

    async def present(self, identity: ServerCertificates | None) -> None:
        """New connections get this certificate. Open ones stay, unless an authority is no longer trusted."""
        earlier, self._identity = self._identity, identity
        if identity and earlier and identity.distrusts_some_of(earlier):
            # gRPC cannot close one connection. Agents dial again, and send what was not acknowledged.
            await self.stop()
            await self.start()
        elif identity != earlier:
            self._renewed = identity

    def _credentials(self, identity: ServerCertificates) -> grpc.ServerCredentials:
        def fetch() -> Any:
            """None keeps the certificate that is in use."""
            renewed, self._renewed = self._renewed, None
            return renewed.configuration() if renewed else None

        self._renewed = None
        return grpc.dynamic_ssl_server_credentials(identity.configuration(), fetch, bool(identity.client_ca))

    async def _stream(self, _requests: Any, context: Any) -> None:
        stream = _AgentStream(self._admission, self._rings, self._certified(context), self.dropped)
        self.streams += 1
        try:
            async with asyncio.timeout(_DECLARE_WITHIN_S):
                encoded = await context.read()
            while encoded is not grpc.aio.EOF:
                if report := stream.take(encoded, self._clock(), not self._is_overloaded()):
                    await self._submit(report)
                    report = None  # or each of thousands of idle streams holds its last matrix
                if sequence := stream.advance():
                    await context.write(pb.StreamResponse(acknowledged_sequence=sequence).SerializeToString())
                if response := stream.reply_to_offer():
                    await context.write(response)
                encoded = None
                encoded = await context.read()
        except (InputError, DecodeError) as error:
            await self._refuse(context, stream, Refusal(grpc.StatusCode.INVALID_ARGUMENT, "malformed", str(error)))
        except TimeoutError:
            await self._refuse(
                context, stream, Refusal(grpc.StatusCode.DEADLINE_EXCEEDED, "idle", "no declaration came")
            )
        except Refusal as refusal:
            await self._refuse(context, stream, refusal)
        finally:
            self.streams -= 1
            stream.close()

    def _certified(self, context: Any) -> list[str] | None:
        if not (self._settings.tls and self._settings.tls.client_ca):
            return None
        return [name.decode(errors="replace") for name in context.peer_identities() or ()]

    async def _refuse(self, context: Any, stream: "_AgentStream", refusal: Refusal) -> None:
        self.refusals[refusal.reason] += 1
        stream.close()
        if (now := self._clock()) - self._logged_at.get(refusal.reason, 0) >= 1:
            self._logged_at[refusal.reason] = now
            log.warning("refused %s from %s: %s", stream.device or "a stream", context.peer(), refusal)
        # If a write of the agent's is cut short, its library reports INTERNAL in place of our status.
        if refusal.reason != "idle":  # there a read is still pending
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_WRITES_S):
                    while await context.read() is not grpc.aio.EOF:
                        pass
        await context.abort(refusal.code, str(refusal))


class _AgentStream:
    """The protocol's rules for one stream."""

    def __init__(self, admission: Admission, rings: Rings, certified: list[str] | None, dropped: Counter[str]) -> None:
        self._admission, self._certified, self._dropped = admission, certified, dropped
        self._rings, self._rules_version = rings, admission.rules_version
        self._plan: Plan | None = None
        self.device = ""
        self._decoder: Decoder | None = None
        self._registration: Registration | None = None
        self._facts: DeviceFacts | None = None
        self._new_facts: DeviceFacts | None = None  # on the agent's clock, until a report tells its offset
        self._offset = ClockOffset()
        self._acknowledged = self._taken = 0
        self._taken_at = 0.0

    def take(self, encoded: bytes, now: float, punctual: bool) -> Report | None:
        if len(encoded) > MAX_MESSAGE_BYTES:
            limit = f"{MAX_MESSAGE_BYTES >> 20} MiB ({MAX_MESSAGE_BYTES} bytes)"
            cause = f"a message of {len(encoded)} bytes is over the limit of {limit}; send fewer ports or columns"
            raise Refusal(grpc.StatusCode.RESOURCE_EXHAUSTED, "limit", cause)
        request = pb.StreamRequest.FromString(encoded)
        sent_at = decode_time(request.send_time_ns, "send_time_ns")
        offset, registration = self._offset.note(sent_at, now, punctual), self._registration
        if registration and registration.holder is not self:
            raise Refusal(grpc.StatusCode.ABORTED, "replaced", f"{self.device} was retired, or has a newer stream")
        if request.HasField("declaration"):
            self._declare(request.declaration, now)
            return None
        if not (registration and self._decoder):
            raise InputError("a stream must begin with a declaration")
        if self._rules_version != self._admission.rules_version:
            self._rules_version = self._admission.rules_version
            self._admission.confirm(self._decoder.declaration, self._certified)
        registration.charge(1, now)
        if request.HasField("probe_offer"):
            offer, fabric = decode_offer(request.probe_offer), self._decoder.declaration.fabric
            # By its sending: an offer that was kept waiting does not show that its agent is there now.
            self._plan = self._rings.exchange(self, fabric, self.device, offer, min(sent_at + offset, now), now)
            return None
        if not request.HasField("report"):
            if request.HasField("facts"):
                registration.charge((len(request.facts.settings) + len(request.facts.events)) / _FACTS_PER_REPORT, now)
                self._new_facts = decode_facts(request.facts, self._decoder.declaration)
            return None  # any other kind of message is from a later release
        report, sequence = self._decoder.decode(request.report), request.report.sequence
        if not sequence:
            raise InputError("sequence is 0; the first report is 1")
        if sequence <= registration.sequence:
            if report.time <= registration.newest_sample_at:
                return None  # sent again after a reconnect
            registration.renumber()  # a new sample under an old number: the agent has restarted and kept its agent_id
            self._acknowledged = 0
        if registration.sequence and sequence > registration.sequence + 1:
            self._dropped["by_agent"] += min(sequence - registration.sequence - 1, 10**6)
        self._taken, self._taken_at = sequence, report.time
        report.clock_offset = registration.clock.offset_of(report.time, report.declaration.interval_s, sent_at, offset)
        if report.time + report.clock_offset > sent_at + offset + _AHEAD_OF_SENDING_S:
            self._dropped["from_the_future"] += 1  # taken before the clock was set back; it would mask all later ones
            return None
        if self._new_facts:
            self._facts, self._new_facts = self._new_facts.shifted(report.clock_offset), None
        report.facts = self._facts
        return report

    def advance(self) -> int | None:
        """Once the report is queued. Returns a sequence number to acknowledge, if there is a new one."""
        registration = self._registration
        if not registration or registration.holder is not self:
            return None
        if self._taken:
            registration.sequence, self._taken = self._taken, 0
            registration.newest_sample_at = max(registration.newest_sample_at, self._taken_at)
            registration.reports += 1
        if registration.checkpointed <= self._acknowledged:
            return None
        self._acknowledged = registration.checkpointed
        return self._acknowledged

    def reply_to_offer(self) -> bytes | None:
        plan, self._plan = self._plan, None
        return None if plan is None else pb.StreamResponse(probe_plan=encode_plan(plan)).SerializeToString()

    def close(self) -> None:
        self._rings.leave(self)
        if self._registration and self._registration.holder is self:
            self._registration.holder = None

    def _declare(self, message: pb.Declaration, now: float) -> None:
        decoder = Decoder(message)
        if self.device and decoder.declaration.device != self.device:
            raise InputError(f"this stream is for {self.device}; another device needs a stream of its own")
        if len(message.agent_id) > MAX_NAME_LENGTH:
            raise InputError(f"agent_id must be {MAX_NAME_LENGTH} characters at most")
        self.device, self._facts, self._new_facts = decoder.declaration.device, None, None
        decoder.declaration = self._admission.identify(decoder.declaration, self._certified)
        self._registration = self._admission.claim(decoder.declaration, message.agent_id, self, now)
        self._decoder = decoder
