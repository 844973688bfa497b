import pytest

from sim_agents.local_cluster import LocalCluster


@pytest.fixture
def nats(tmp_path):
    """One NATS node."""
    with LocalCluster(tmp_path, nodes=1) as cluster:
        cluster.start(*cluster.nodes)
        yield cluster
