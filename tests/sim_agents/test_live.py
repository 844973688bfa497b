import asyncio

import grpc
import pytest

from collector.wire import telemetry_pb2 as pb
from sim_agents.live import LiveFabric
from sim_agents.simulation import Simulation
from tests.wire import telemetry_pb2_grpc as pb_grpc


class Listener(pb_grpc.TelemetryServiceServicer):
    def __init__(self):
        self.requests, self.peers, self.changed = {}, set(), asyncio.Condition()

    async def Stream(self, requests, context):
        self.peers.add(context.peer())
        received = self.requests.setdefault((await anext(requests)).declaration.device, [])
        async for request in requests:
            async with self.changed:
                received.append(request)
                self.changed.notify_all()
            yield pb.StreamResponse()


@pytest.mark.anyio
async def test_each_device_streams_on_its_own_connection_by_its_own_clock():
    listener, server = Listener(), grpc.aio.server()
    pb_grpc.add_TelemetryServiceServicer_to_server(listener, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    simulation = Simulation("small", nuisances=False)
    simulation.clock_skew_s["gpu002"] = 3600
    simulation.inject("silent_agent", "leaf01", after_s=10)
    now = simulation.start

    async def sleep(seconds):
        nonlocal now
        sent = sum(client.sequence for client in live.clients.values())
        async with listener.changed:
            await listener.changed.wait_for(lambda: sum(map(len, listener.requests.values())) == sent)
        now += seconds

    live = LiveFabric(simulation, [address], clock=lambda: now, sleep=sleep)
    try:
        await asyncio.wait_for(live.run(30), 60)
    finally:
        await server.stop(None)

    def send_times(device):
        return [round(request.send_time_ns / 1e9 - simulation.start) for request in listener.requests[device]]

    assert len(listener.peers) == len(listener.requests) == 14
    assert [send_times(name) for name in ("gpu001", "gpu002", "leaf01")] == [[10, 20, 30], [3610, 3620, 3630], [10]]
