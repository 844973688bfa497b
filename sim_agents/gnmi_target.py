"""Simulated switches that serve gNMI on one address, and refuse what the real servers refuse."""

import asyncio
import base64
from collections.abc import AsyncIterator, Iterable
from typing import Any

import grpc
import yaml
from gnmi_pb import gnmi_pb2 as pb  # type: ignore[import-untyped]

from collector.model.address import join_address, split_address
from collector.model.errors import InputError
from collector.model.samples import Report
from sim_agents.gnmi_platforms import PLATFORMS
from sim_agents.gnmi_views import LeafView, TableView

_CODES = grpc.StatusCode
_MODELS = ("openconfig-interfaces", "openconfig-qos", "openconfig-platform", "openconfig-lldp")
_QUEUED_REPORTS = 64


class SwitchTargets:
    """Each published report is one sample, whatever interval a client asks for. Use it from one event loop."""

    def __init__(
        self, address: str, device_names: Iterable[str], platform: str = "cumulus", login: tuple[str, str] | None = None
    ) -> None:
        """`login` is the user name and password that clients must give."""
        self.address = address  # after `start`, with the port that was bound
        self._latest: dict[str, Report | None] = dict.fromkeys(device_names)
        self._platform, self._login = PLATFORMS[platform], login
        if self._platform.targets and len(self._latest) != 1:
            raise InputError(f"on {platform} a request's target cannot pick a switch, so each needs its own address")
        # A queue's None ends its stream.
        self._listeners: dict[str, set[asyncio.Queue[Report | None]]] = {name: set() for name in self._latest}
        self._by_connection: dict[str, asyncio.Queue[Report | None]] = {}
        self._busy: set[str] = set()
        self._server: grpc.aio.Server | None = None

    async def start(self) -> None:
        host, _ = split_address(self.address)
        methods: dict[str, Any] = {
            "Capabilities": grpc.unary_unary_rpc_method_handler(
                self._capabilities, pb.CapabilityRequest.FromString, pb.CapabilityResponse.SerializeToString
            ),
            "Subscribe": grpc.stream_stream_rpc_method_handler(
                self._subscribe, pb.SubscribeRequest.FromString, pb.SubscribeResponse.SerializeToString
            ),
        }
        handler = grpc.method_handlers_generic_handler("gnmi.gNMI", methods)
        server = grpc.aio.server(handlers=[handler], options=[("grpc.so_reuseport", 0)])
        try:
            self.address = join_address(host, server.add_insecure_port(self.address))
        except RuntimeError:
            raise InputError(f"cannot serve gNMI on {self.address}: is it in use?") from None
        await server.start()
        self._server = server

    async def stop(self) -> None:
        if self._server:
            await self._server.stop(None)

    def publish(self, report: Report) -> None:
        """Reports of other devices are ignored. A client that falls behind loses its oldest samples."""
        device = report.declaration.device
        if device in self._latest:
            self._latest[device] = report
            for queue in self._listeners[device]:
                _push(queue, report)

    def config_snippet(self) -> str:
        """The collector's config for these switches; with interval, role and rack for those that have published."""
        host, port = split_address(self.address)
        address = join_address("127.0.0.1", port) if host in ("0.0.0.0", "::") else self.address
        targets = []
        for name, report in self._latest.items():
            target: dict[str, object] = {"name": name, "address": address}
            target |= {} if self._platform.targets else {"path_target": name}
            target |= {"profile": self._platform.profile, "plaintext": True}
            if report:
                given = report.declaration
                known = {"role": str(given.role or ""), "rack": given.rack, "fabric": given.fabric}
                target |= {"interval_s": float(given.interval_s)} | {key: word for key, word in known.items() if word}
            targets.append(target)
        return yaml.safe_dump({"gnmi": {"targets": targets}}, sort_keys=False, default_flow_style=None, width=1000)

    async def _capabilities(self, request: pb.CapabilityRequest, context: Any) -> pb.CapabilityResponse:
        models = [pb.ModelData(name=name, organization="OpenConfig working group") for name in _MODELS]
        return pb.CapabilityResponse(
            supported_models=models, supported_encodings=self._platform.encodings, gNMI_version="0.10.0"
        )

    async def _subscribe(
        self, requests: AsyncIterator[pb.SubscribeRequest], context: Any
    ) -> AsyncIterator[pb.SubscribeResponse]:
        wanted = (await anext(requests, pb.SubscribeRequest())).subscribe
        device = await self._admit(wanted, context)
        view = LeafView(wanted, self._platform.dialect) if self._platform.dialect else TableView(wanted)
        if unknown := view.unknown_paths():
            await context.abort(_CODES.INVALID_ARGUMENT, f"no such path: {unknown[0]}")
        queue = asyncio.Queue[Report | None](_QUEUED_REPORTS)
        self._listeners[device].add(queue)
        if self._platform.one_stream_per_connection:
            if older := self._by_connection.get(context.peer()):
                _push(older, None)
            self._by_connection[context.peer()] = queue
        try:
            report = None if wanted.updates_only else self._latest[device]
            while True:
                for response in view.sample(report):
                    yield response
                yield pb.SubscribeResponse(sync_response=True)
                if wanted.mode != pb.SubscriptionList.POLL or await anext(requests, None) is None:
                    break
                report = self._latest[device]
            while wanted.mode == pb.SubscriptionList.STREAM:
                if (report := await queue.get()) is None:
                    await context.abort(_CODES.INVALID_ARGUMENT, "a newer subscription came on this connection")
                for response in view.sample(report):
                    yield response
        finally:
            self._listeners[device].remove(queue)
            self._by_connection = {peer: each for peer, each in self._by_connection.items() if each is not queue}

    async def _admit(self, wanted: pb.SubscriptionList, context: Any) -> str:
        """Returns the switch that the request is for."""
        platform, device = self._platform, str(wanted.prefix.target)
        if not self._is_logged_in(dict(context.invocation_metadata())):
            await context.abort(_CODES.UNAUTHENTICATED, "authentication failed")
        if not wanted.subscription:
            await context.abort(_CODES.INVALID_ARGUMENT, "the first request must list subscriptions")
        if wanted.encoding not in platform.encodings:
            await context.abort(_CODES.UNIMPLEMENTED, f"no encoding {pb.Encoding.Name(wanted.encoding)}")
        if platform.targets and device not in platform.targets:
            await context.abort(_CODES.NOT_FOUND, f"the target of the prefix must be {' or '.join(platform.targets)}")
        if platform.targets or (not device and len(self._latest) == 1):
            (device,) = self._latest
        if device not in self._latest:
            await context.abort(_CODES.NOT_FOUND, "the target of the prefix must name a simulated switch")
        if len(self._listeners[device]) == platform.most_subscribers:
            await context.abort(_CODES.RESOURCE_EXHAUSTED, "too many subscribers")
        if device in self._busy:
            await context.abort(_CODES.CANCELLED, "System is busy")
        if platform.setup_s:
            self._busy.add(device)
            try:
                await asyncio.sleep(platform.setup_s)
            finally:
                self._busy.remove(device)
        return device

    def _is_logged_in(self, metadata: dict[str, str]) -> bool:
        if self._login is None:
            return True
        if self._platform.basic_auth:
            return metadata.get("authorization") == f"Basic {base64.b64encode(':'.join(self._login).encode()).decode()}"
        return (metadata.get("username"), metadata.get("password")) == self._login


def _push(queue: asyncio.Queue[Report | None], report: Report | None) -> None:
    if queue.full():
        queue.get_nowait()
    queue.put_nowait(report)
