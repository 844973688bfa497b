"""The load generator: every device of a synthetic fabric on a gRPC connection of its own, in a process apart."""

import asyncio
import gc
import random
import resource
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

import grpc
import uvloop

from benchmarks.synthetic import INTERVAL_S, SyntheticFabric
from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import STREAM_METHOD, encode_declaration
from collector.wire.facts import encode_facts
from collector.wire.schedule import SLOT_S, next_sample_at

_OPTIONS = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0), ("grpc.enable_channelz", 0)]


class Load(NamedTuple):
    ports: int
    tls: bool
    backlog_s: float
    unaligned: bool
    settings: bool = True


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field. Packing a matrix this way skips a Python integer per value."""
    size, head = len(content), bytearray([number << 3 | 2])
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes(head) + bytes([size]) + content


class Fleet:
    def __init__(self, load: Load, address: str, authority: bytes | None) -> None:
        self._fabric, self._address, self._load = SyntheticFabric(load.ports), address, load
        self._credentials = grpc.ssl_channel_credentials(authority) if authority else None
        self._sent, self._errors = 0, list[str]()
        self._stopped = False

    async def run(self, orders: Connection) -> None:
        """Each order is the name of a method of the fabric with its arguments, or "stop". Each gets the totals back."""
        agents = [asyncio.create_task(self._agent(device)) for device in range(len(self._fabric.devices))]
        while not self._stopped:
            name, *arguments = await asyncio.to_thread(orders.recv)
            if name == "stop":
                self._stopped = True
                await asyncio.sleep(1)
            elif name != "totals":
                getattr(self._fabric, name)(*arguments)
            orders.send((self._sent, self._errors[:3]))
        await asyncio.wait(agents)

    async def _agent(self, device: int) -> None:
        # In the host agent's slots; or each at any moment, which wakes the collector for every report.
        start = next_sample_at(self._fabric.devices[device][0], INTERVAL_S, time.time())
        start += random.uniform(0, SLOT_S) if self._load.unaligned else 0
        await asyncio.sleep(start - time.time())
        if self._credentials:
            channel = grpc.aio.secure_channel(self._address, self._credentials, _OPTIONS)
        else:
            channel = grpc.aio.insecure_channel(self._address, _OPTIONS)
        call = channel.stream_stream(STREAM_METHOD)(wait_for_ready=True)
        reader = asyncio.create_task(self._read_acknowledgements(call))
        due, sequence = start - self._load.backlog_s, 0
        await call.wait_for_connection()
        declaration = encode_declaration(self._fabric.declaration(device), str(device))
        await call.write(pb.StreamRequest(send_time_ns=time.time_ns(), declaration=declaration).SerializeToString())
        if self._load.settings and (facts := self._fabric.facts(device)):
            await call.write(
                pb.StreamRequest(send_time_ns=time.time_ns(), facts=encode_facts(facts)).SerializeToString()
            )
        while not self._stopped and not reader.done():
            sequence += 1
            matrix = self._fabric.sample(device, sequence)
            report = pb.Report(sequence=sequence, sample_time_ns=round(due * 1e9)).SerializeToString()
            stamp = pb.StreamRequest(send_time_ns=time.time_ns()).SerializeToString()
            await call.write(stamp + _field(3, report + _field(3, matrix.tobytes())))
            self._sent += len(matrix)
            due += INTERVAL_S
            await asyncio.sleep(due - time.time())
        await reader

    async def _read_acknowledgements(self, call: grpc.aio.StreamStreamCall) -> None:
        try:
            async for _ in call:
                pass
        except grpc.aio.AioRpcError as error:
            self._errors.append(f"{error.code().name}: {error.details()}")


def run_fleet(orders: Connection, load: Load, address: str, authority: bytes | None) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    gc.disable()
    uvloop.run(Fleet(load, address, authority).run(orders))
