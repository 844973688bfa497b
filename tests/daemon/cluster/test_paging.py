"""Notifications across a failover, as real processes in real time."""

import pytest

from sim_agents.local_cluster import LocalCluster
from tests.daemon.cluster.test_losses import PATIENCE_S, firing
from tests.daemon.fleet import QUICK, Fleet, config_paging
from tests.daemon.processes import plain_device
from tests.support import eventually
from tests.webhook import Webhook

pytestmark = pytest.mark.needs("nats-server")


def test_the_next_diagnoser_repeats_what_was_in_doubt_and_delivers_what_was_refused(tmp_path):
    with Webhook() as hook, LocalCluster(tmp_path, nodes=1) as cluster:
        hook.status_of = lambda body: {"leaf1": 400, "leaf3": 503}.get(body["alert"]["device"])
        cluster.add("shard", "pod", {"detectors": QUICK})
        for name in ("active", "standby"):
            cluster.add("diagnoser", name, config_paging(hook), lease_s=5)
        cluster.start(*cluster.nodes, "active", "pod")
        eventually(lambda: cluster.active("active"), PATIENCE_S)
        cluster.start("standby")
        leaves = ["leaf1", "leaf2", "leaf3"]
        with Fleet([plain_device(name, interval_s=1) for name in leaves], cluster.grpc["pod"]) as fleet:
            for name in leaves:
                fleet.faulty = fleet.faulty | {name}
                eventually(lambda name=name: name in {each["alert"]["device"] for each in hook.sent}, PATIENCE_S)
            eventually(lambda: firing(cluster, "standby") == set(leaves), PATIENCE_S)
            cluster.stop("active")
            in_doubt = hook.sent[-1]
            hook.status_of = lambda body: None
            eventually(lambda: len(hook.received) >= 3, PATIENCE_S)
    assert [each["alert"]["device"] for each in hook.received] == ["leaf2", "leaf3", "leaf1"]
    first, second, third = (each["sequence"] for each in hook.received)
    assert first < second == in_doubt["sequence"] < third
