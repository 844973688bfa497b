"""Choose the daemon that `cluster.role` asks for."""

from importlib.util import find_spec

from collector.daemon.wiring import Daemon
from collector.model.errors import InputError
from collector.service.config import Config


def cluster_daemon(config: Config) -> Daemon:
    assert config.cluster
    if find_spec("nats") is None:
        raise InputError("a cluster needs the NATS client: run pip install '.[cluster]' in the checkout")
    from collector.daemon.cluster.diagnoser_role import ClusterDiagnoser
    from collector.daemon.cluster.shard_role import Shard

    return Shard(config) if config.cluster.role == "shard" else ClusterDiagnoser(config)
