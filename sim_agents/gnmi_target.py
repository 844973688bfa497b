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
from sim_agents.gnmi_dialect import LeafPath, Value, leaves_by_prefix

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
        self._is_wanted = lru_cache(maxsize=None)(self._matches)
        self._sent: dict[LeafPath, set[LeafPath]] = {}

    def sample(self, report: Report | None) -> Iterator[pb.SubscribeResponse]:
        if report is None:
            return
        tree = leaves_by_prefix(report)
        for prefix in {**self._sent, **tree}:
            leaves = {path: value for path, value in tree.get(prefix, {}).items() if self._is_wanted(prefix, path)}
            gone, self._sent[prefix] = self._sent.get(prefix, set()) - leaves.keys(), set(leaves)
            if not (leaves or gone):
                continue
            response = pb.SubscribeResponse()
            notification = response.update
            notification.timestamp = round(report.time * 1e9)
            notification.prefix.CopyFrom(_encode(prefix))
            notification.prefix.target = self._target
            notification.delete.extend(map(_encode, gone))
            for path, value in leaves.items():
                self._write(notification.update.add(path=_encode(path)).val, value)
            yield response

    def _matches(self, prefix: LeafPath, path: LeafPath) -> bool:
        leaf = prefix + path
        return any(
            len(wanted) <= len(leaf)
            and all(
                name.rpartition(":")[2] in ("*", own_name) and all(key[1] == "*" or key in own_keys for key in keys)
                for (name, keys), (own_name, own_keys) in zip(wanted, leaf, strict=False)
            )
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
def _encode(path: LeafPath) -> pb.Path:
    return pb.Path(elem=[pb.PathElem(name=name, key=dict(keys)) for name, keys in path])
