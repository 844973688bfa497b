"""Notifications built by hand, and a gNMI target on loopback that sends them."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import cache

import grpc
from gnmi_pb import gnmi_pb2 as pb
from gnmi_pb import gnmi_pb2_grpc

from collector.sources.gnmi.device import TargetDevice
from collector.sources.gnmi.messages import decode
from collector.sources.gnmi.paths import encode_path
from collector.sources.gnmi.profile import load_profiles
from collector.sources.gnmi.settings import GnmiSettings, Target
from collector.sources.gnmi.subscriber import Subscriptions

T0 = 1_767_225_600.0
SYNC = pb.SubscribeResponse(sync_response=True)
SWP1 = "/interfaces/interface[name=swp1]"
built_in_profiles = cache(load_profiles)


def typed(value):
    if isinstance(value, pb.TypedValue):
        return value
    if isinstance(value, dict | list):
        return pb.TypedValue(json_ietf_val=json.dumps(value).encode())
    return pb.TypedValue(**{{int: "uint_val", float: "double_val", str: "string_val"}[type(value)]: value})


def notification(prefix, updates=(), time=T0, deletes=(), atomic=False):
    return pb.SubscribeResponse(
        update=pb.Notification(
            timestamp=round(time * 1e9),
            prefix=encode_path(prefix),
            update=[pb.Update(path=encode_path(path), val=typed(value)) for path, value in dict(updates).items()],
            delete=map(encode_path, deletes),
            atomic=atomic,
        )
    )


def ports_of(report):
    return {port.name: report.port_values(row) for row, port in enumerate(report.declaration.ports)}


class Switch:
    """What the collector makes of a target's notifications, without a network."""

    def __init__(self, profile="openconfig", profiles=None):
        self.device = TargetDevice(
            Target(name="leaf1", address="127.0.0.1:1"), (profiles or built_in_profiles())[profile]
        )

    def send(self, prefix, updates=(), time=T0, arrival=None, **options):
        return self.receive(notification(prefix, updates, time, **options), arrival or time)

    def receive(self, response, arrival=T0, path_target=""):
        (batch,) = decode([response.SerializeToString()])
        self.device.absorb(batch, arrival, path_target)
        return self

    def report(self, now=T0):
        return self.device.report(now)

    def values(self, port="swp1"):
        return ports_of(self.report())[port]


@asynccontextmanager
async def serving(subscribe, credentials=None):
    """`subscribe(subscription_list, context)` yields responses; the stream then stays open. Gives the address."""

    class Servicer(gnmi_pb2_grpc.gNMIServicer):
        async def Subscribe(self, requests, context):
            async for response in subscribe((await anext(requests)).subscribe, context):
                yield response
            await asyncio.Event().wait()

    server = grpc.aio.server()
    gnmi_pb2_grpc.add_gNMIServicer_to_server(Servicer(), server)
    port = (
        server.add_secure_port("127.0.0.1:0", credentials) if credentials else server.add_insecure_port("127.0.0.1:0")
    )
    await server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        await server.stop(None)


def sending(*responses):
    async def subscribe(request, context):
        for response in responses:
            yield response

    return subscribe


@asynccontextmanager
async def subscribed(*targets, clock=lambda: T0, submit=None, **settings):
    """Gives the subscriptions and the list that their reports arrive in."""
    reports = []

    async def keep(report):
        reports.append(report)

    subscriptions = Subscriptions(GnmiSettings(targets=targets, **settings), submit or keep, clock)
    task = asyncio.create_task(subscriptions.run())
    try:
        yield subscriptions, reports
        assert not task.done()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def plain(address, name="leaf1", **settings):
    return {"name": name, "address": address, "plaintext": True} | settings


async def until(check):
    async with asyncio.timeout(60):
        while not (result := check()):
            await asyncio.sleep(0.005)
    return result
