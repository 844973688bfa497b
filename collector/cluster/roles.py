"""Choose the daemon that `cluster.role` asks for."""

from importlib.util import find_spec

from collector.config import Config
from collector.daemon import Daemon
from collector.model.errors import InputError


def cluster_daemon(config: Config) -> Daemon:
    assert config.cluster
    if find_spec("nats") is None:
        raise InputError("a cluster needs the NATS client: run pip install '.[cluster]' in the checkout")
    from collector.cluster.diagnoser import ClusterDiagnoser
    from collector.cluster.shard import Shard

    return Shard(config) if config.cluster.role == "shard" else ClusterDiagnoser(config)
