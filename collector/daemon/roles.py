"""What a daemon does: all of the work, or one half of it in a cluster."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Protocol

from collector.daemon.single_role import SingleCollector
from collector.model.errors import InputError
from collector.service.config import Config
from collector.service.running import Service
from collector.service.runtime import Runtime


class DaemonRole(Protocol):
    service: Service

    def step(self, items: list[Any], now: float) -> None:
        """One round, in the engine's thread, over what was queued for it."""

    async def start(self) -> None:
        """Open the ways in and out. The engine's thread runs by now."""


def role_for(config: Config) -> Callable[[Runtime], DaemonRole]:
    if config.cluster is None:
        return SingleCollector
    if find_spec("nats") is None:
        raise InputError("a cluster needs the NATS client: run pip install '.[cluster]' in the checkout")
    from collector.daemon.cluster.diagnoser_role import ClusterDiagnoser
    from collector.daemon.cluster.shard_role import Shard

    return Shard if config.cluster.role == "shard" else ClusterDiagnoser
