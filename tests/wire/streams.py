"""An agent written by hand from the protocol, so that it can also break the rules."""

import queue

import grpc

from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import encode_declaration, encode_report
from tests.wire import telemetry_pb2_grpc


class RawStream:
    def __init__(self, address, clock):
        self._clock, self._requests = clock, queue.SimpleQueue()
        self._channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        stub = telemetry_pb2_grpc.TelemetryServiceStub(self._channel)
        self.call = stub.Stream(iter(self._requests.get, None), timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._requests.put(None)
        self._channel.close()

    def send(self, **fields):
        self._requests.put(pb.StreamRequest(**{"send_time_ns": round(self._clock() * 1e9), **fields}))

    def declare(self, declaration, agent_id="first"):
        self.send(declaration=encode_declaration(declaration, agent_id))

    def report(self, report, sequence):
        self.send(report=encode_report(report, sequence))

    def finish(self):
        """Ends the stream, and returns its status code's name and its message."""
        self._requests.put(None)
        return self.call.code().name, self.call.details()
