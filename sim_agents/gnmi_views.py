"""The notifications that one subscription gets of a simulated switch."""

import json
from collections.abc import Iterator
from functools import lru_cache

from gnmi_pb import gnmi_pb2 as pb  # type: ignore[import-untyped]

from collector.model.samples import Report
from sim_agents.gnmi_dialect import Dialect, Leaf, LeafPath, Value
from sim_agents.gnmi_sonic import TABLES, Databases


class TableView:
    """SONiC sends each table whole, in a notification of its own, as JSON_IETF whatever the client asked for."""

    def __init__(self, wanted: pb.SubscriptionList) -> None:
        self._prefix, self._databases = wanted.prefix, Databases()
        self._paths = {"/".join(each.name for each in one.path.elem): one.path for one in wanted.subscription}

    def unknown_paths(self) -> list[str]:
        return [text for text in self._paths if text not in TABLES[self._prefix.target]]

    def sample(self, report: Report | None) -> Iterator[pb.SubscribeResponse]:
        if report is None:
            return
        self._databases.write(report)
        for text, path in self._paths.items():
            table = json.dumps(self._databases.tables[self._prefix.target, text]).encode()
            updates = [pb.Update(path=path, val=pb.TypedValue(json_ietf_val=table))]
            notification = pb.Notification(timestamp=round(report.time * 1e9), prefix=self._prefix, update=updates)
            yield pb.SubscribeResponse(update=notification)


class LeafView:
    """What one client asked for, and what it has been sent."""

    def __init__(self, wanted: pb.SubscriptionList, dialect: Dialect) -> None:
        self._dialect = dialect
        self._target, self._encoding = wanted.prefix.target, wanted.encoding
        self._paths = tuple(
            tuple((element.name, tuple(element.key.items())) for element in (*wanted.prefix.elem, *one.path.elem))
            for one in wanted.subscription
        )
        self._leaves: list[Leaf] = []
        self._sent: set[Leaf] = set()
        self._response = pb.SubscribeResponse()
        self._slots: list[tuple[int, pb.TypedValue]] = []

    def unknown_paths(self) -> list[str]:
        return ["/".join(name for name, _ in path) for path in self._paths if not self._dialect.has(path)]

    def sample(self, report: Report | None) -> Iterator[pb.SubscribeResponse]:
        """One notification for the switch. It is built anew only when leaves come or go."""
        if report is None:
            return
        leaves, values = self._dialect.leaves_of(report)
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
