"""The Subscribe requests that a profile asks of a target."""

from collections import defaultdict
from typing import NamedTuple

from gnmi_pb import gnmi_pb2  # type: ignore[import-untyped]

from collector.sources.gnmi.paths import encode_path
from collector.sources.gnmi.profile import ProfileFile
from collector.sources.gnmi.settings import Target

HEARTBEAT_INTERVALS = 6


class Wanted(NamedTuple):
    """The paths of one stream."""

    path_target: str
    origin: str
    paths: tuple[str, ...]

    def one_by_one(self) -> list["Wanted"]:
        return [self._replace(paths=(path,)) for path in self.paths]


def plan_streams(file: ProfileFile, target: Target) -> list[Wanted]:
    """As few streams as possible, since switches allow few."""
    streams = defaultdict[tuple[str, str], list[str]](list)
    for group in filter(None, file.subscribe.values()):
        streams[group.target or target.path_target or file.path_target, group.origin] += group.paths
    return [Wanted(*scope, tuple(dict.fromkeys(paths))) for scope, paths in streams.items()]


def older_paths(file: ProfileFile) -> dict[str, str]:
    return {path: older for group in filter(None, file.subscribe.values()) for path, older in group.older.items()}


def subscribe_request(wanted: Wanted, file: ProfileFile, interval_s: float) -> gnmi_pb2.SubscribeRequest:
    interval_ns = round(interval_s * 1e9)
    subscriptions = [
        gnmi_pb2.Subscription(
            path=encode_path(path, wanted.origin),
            mode=gnmi_pb2.SAMPLE,
            sample_interval=interval_ns,
            suppress_redundant=file.suppress_repeats,
            heartbeat_interval=HEARTBEAT_INTERVALS * interval_ns if file.suppress_repeats else 0,
        )
        for path in wanted.paths
    ]
    return gnmi_pb2.SubscribeRequest(
        subscribe=gnmi_pb2.SubscriptionList(
            prefix=gnmi_pb2.Path(target=wanted.path_target),
            subscription=subscriptions,
            mode=gnmi_pb2.SubscriptionList.STREAM,
            encoding=file.encoding.upper(),
        )
    )
