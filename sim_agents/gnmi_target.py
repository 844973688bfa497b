"""Simulated switches that serve gNMI on one address. A request picks its switch with the `target` of its prefix."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import lru_cache
from typing import Any

import grpc
import yaml
from gnmi_pb import gnmi_pb2 as pb  # type: ignore[import-untyped]

from collector.model.address import join_address, split_address
from collector.model.errors import InputError
from collector.model.samples import Report
from sim_agents.gnmi_dialect import Leaf, LeafPath, Value, leaves_of

_ENCODINGS = (pb.PROTO, pb.JSON, pb.JSON_IETF)
_MODELS = ("openconfig-interfaces", "openconfig-qos", "openconfig-platform", "openconfig-lldp")
_QUEUED_REPORTS = 64


class SwitchTargets:
    """Each published report is one sample, whatever interval a client asks for. Use it from one event loop."""

    def __init__(self, address: str, device_names: Iterable[str]) -> None:
        self.address = address  # after `start`, with the port that was bound
        self._latest: dict[str, Report | None] = dict.fromkeys(device_names)
        self._listeners: dict[str, set[asyncio.Queue[Report]]] = {name: set() for name in self._latest}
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
                if queue.full():
                    queue.get_nowait()
                queue.put_nowait(report)

    def config_snippet(self) -> str:
        """The collector's config for these switches; with interval, role and rack for those that have published."""
        host, port = split_address(self.address)
        address = join_address("127.0.0.1", port) if host in ("0.0.0.0", "::") else self.address
        targets = []
        for name, report in self._latest.items():
            target: dict[str, object] = {"name": name, "address": address, "path_target": name}
            target |= {"profile": "cumulus", "plaintext": True}
            if report:
                given = report.declaration
                known = {"role": str(given.role or ""), "rack": given.rack, "fabric": given.fabric}
                target |= {"interval_s": float(given.interval_s)} | {key: word for key, word in known.items() if word}
            targets.append(target)
        return yaml.safe_dump({"gnmi": {"targets": targets}}, sort_keys=False, default_flow_style=None, width=1000)

    async def _capabilities(self, request: pb.CapabilityRequest, context: Any) -> pb.CapabilityResponse:
        models = [pb.ModelData(name=name, organization="OpenConfig working group") for name in _MODELS]
        return pb.CapabilityResponse(supported_models=models, supported_encodings=_ENCODINGS, gNMI_version="0.10.0")

    async def _subscribe(
        self, requests: AsyncIterator[pb.SubscribeRequest], context: Any
    ) -> AsyncIterator[pb.SubscribeResponse]:
        wanted = (await anext(requests, pb.SubscribeRequest())).subscribe
        device = wanted.prefix.target or (next(iter(self._latest)) if len(self._latest) == 1 else "")
        if not wanted.subscription:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the first request must list subscriptions")
        if wanted.encoding not in _ENCODINGS:
            await context.abort(grpc.StatusCode.UNIMPLEMENTED, "the encoding must be PROTO, JSON or JSON_IETF")
        if device not in self._latest:
            await context.abort(grpc.StatusCode.NOT_FOUND, "the target of the prefix must name a simulated switch")
        view = _View(wanted)
        queue = asyncio.Queue[Report](_QUEUED_REPORTS)
        self._listeners[device].add(queue)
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
                for response in view.sample(await queue.get()):
                    yield response
        finally:
            self._listeners[device].remove(queue)


class _View:
    """What one client asked for, and what it has been sent."""

    def __init__(self, wanted: pb.SubscriptionList) -> None:
        self._target, self._encoding = wanted.prefix.target, wanted.encoding
        self._paths = tuple(
            tuple((element.name, tuple(element.key.items())) for element in (*wanted.prefix.elem, *one.path.elem))
            for one in wanted.subscription
        )
        self._leaves: list[Leaf] = []
        self._sent: set[Leaf] = set()
        self._response = pb.SubscribeResponse()
        self._slots: list[tuple[int, pb.TypedValue]] = []

    def sample(self, report: Report | None) -> Iterator[pb.SubscribeResponse]:
        """One notification for the switch. It is built anew only when leaves come or go."""
        if report is None:
            return
        leaves, values = leaves_of(report)
        del self._response.update.delete[:]
        if leaves != self._leaves:
            self._rebuild(leaves)
        self._response.update.timestamp = round(report.time * 1e9)
        for index, typed in self._slots:
            self._write(typed, values[index])
        if self._slots or self._response.update.delete:
            yield self._response

    def _rebuild(self, leaves: list[Leaf]) -> None:
        wanted = {leaf: index for index, leaf in enumerate(leaves) if self._is_wanted(leaf)}
        self._response = pb.SubscribeResponse()
        notification = self._response.update
        notification.prefix.target = self._target
        notification.delete.extend(map(_encode, self._sent - wanted.keys()))
        self._slots = [(index, notification.update.add(path=_encode(leaf)).val) for leaf, index in wanted.items()]
        self._leaves, self._sent = leaves, set(wanted)

    def _is_wanted(self, leaf: Leaf) -> bool:
        return any(
            _starts_alike(wanted, leaf.entry) and _covers(wanted[len(leaf.entry) :], leaf.path)
            for wanted in self._paths
        )

    def _write(self, typed: pb.TypedValue, value: Value) -> None:
        if self._encoding == pb.JSON_IETF:  # RFC 7951 writes 64-bit numbers and decimals as strings
            typed.json_ietf_val = json.dumps(str(value)).encode()
        elif self._encoding == pb.JSON:
            typed.json_val = json.dumps(value).encode()
        elif isinstance(value, str):
            typed.string_val = value
        elif isinstance(value, int):
            typed.uint_val = value
        else:
            typed.double_val = value


@lru_cache(maxsize=8192)
def _starts_alike(wanted: LeafPath, path: LeafPath) -> bool:
    return all(
        name.rpartition(":")[2] in ("*", own_name) and all(key[1] == "*" or key in own_keys for key in keys)
        for (name, keys), (own_name, own_keys) in zip(wanted, path, strict=False)
    )


def _covers(wanted: LeafPath, path: LeafPath) -> bool:
    return len(wanted) <= len(path) and _starts_alike(wanted, path)


def _encode(leaf: Leaf) -> pb.Path:
    return pb.Path(elem=_elements(leaf.entry) + _elements(leaf.path))


@lru_cache(maxsize=8192)
def _elements(path: LeafPath) -> list[pb.PathElem]:
    return [pb.PathElem(name=name, key=dict(keys)) for name, keys in path]
