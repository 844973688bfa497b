"""A broker that loses its storage, and a shard that goes with its sources, as real processes in real time."""

import shutil
import signal
import time

import httpx
import pytest

from sim_agents.local_cluster import LocalCluster
from tests.daemon.fleet import QUICK, Fleet, config_paging
from tests.daemon.processes import plain_device
from tests.harness import Clock, Collector
from tests.support import eventually
from tests.webhook import Webhook

pytestmark = pytest.mark.needs("nats-server")
PATIENCE_S = 120


def listed(cluster, name, what, **query):
    return httpx.get(f"{cluster.urls[name]}/api/v1/{what}", params=query, trust_env=False).json()[what]


def firing(cluster, name):
    return {each["device"] for each in listed(cluster, name, "alerts", state="firing", kind="bad_link")}


@pytest.mark.parametrize("standby_is_back_first", [False, True])
def test_what_ended_while_the_standby_was_away_stays_ended_after_the_broker_is_wiped(tmp_path, standby_is_back_first):
    with Webhook() as hook, LocalCluster(tmp_path, nodes=1) as cluster, httpx.Client(trust_env=False) as http:
        config, (broker,) = config_paging(hook), cluster.nodes
        cluster.add("shard", "pod", {"detectors": QUICK})
        for name in ("active", "standby"):
            cluster.add("diagnoser", name, config, lease_s=5)
        cluster.start(broker, "active", "pod")
        eventually(lambda: cluster.active("active"), PATIENCE_S)
        cluster.start("standby")
        silences = f"{cluster.urls['active']}/api/v1/silences"
        with Fleet([plain_device(name, interval_s=1) for name in ("leaf1", "leaf2")], cluster.grpc["pod"]) as fleet:
            silence = eventually(lambda: http.post(silences, json={"device": "leaf2", "duration": "1h"}).json()["id"])
            fleet.faulty = {"leaf1"}
            eventually(lambda: listed(cluster, "standby", "silences") and firing(cluster, "standby"), PATIENCE_S)
            cluster.stop("standby")
            fleet.faulty = set()
            eventually(lambda: http.delete(f"{silences}/{silence}").status_code in (204, 404))
            eventually(lambda: not firing(cluster, "active"), PATIENCE_S)

            cluster.stop(broker)
            shutil.rmtree(tmp_path / broker)
            if standby_is_back_first:
                cluster.start("standby")
                eventually(lambda: cluster.status("standby") == "standby", PATIENCE_S)
            eventually(lambda: cluster.status("active") == "standby")
            cluster.start(broker)
            assert eventually(lambda: cluster.active("active", "standby"), PATIENCE_S) == "active"
            if not standby_is_back_first:
                cluster.start("standby")
            cluster.stop("active", how=signal.SIGTERM)
            eventually(lambda: cluster.active("standby"), PATIENCE_S)

            assert listed(cluster, "standby", "silences") == [] and firing(cluster, "standby") == set()
            fleet.faulty = {"leaf2"}
            eventually(lambda: "leaf2" in {each["alert"]["device"] for each in hook.received}, PATIENCE_S)
            ends = {
                each["sequence"]
                for each in hook.received
                if each["event"] == "resolved" and each["alert"]["kind"] == "bad_link"
            }
            assert len(ends) == 1


def test_a_silence_outlasts_a_wiped_broker_though_only_a_stale_diagnoser_was_left(nats):
    def silence(name, device):
        body = {"device": device, "duration": "1h"}
        return eventually(
            lambda: httpx.post(f"{nats.urls[name]}/api/v1/silences", json=body, trust_env=False).json()["id"]
        )

    def silences(name):
        return {each["id"] for each in listed(nats, name, "silences")}

    for name in ("later", "stale"):
        nats.add("diagnoser", name, lease_s=5)
    nats.start("later")
    eventually(lambda: nats.active("later"), PATIENCE_S)
    nats.start("stale")
    first = silence("later", "leaf1")
    eventually(lambda: silences("stale"), PATIENCE_S)
    nats.stop("stale")
    second = silence("later", "leaf2")
    nats.stop("later", *nats.nodes)
    shutil.rmtree(nats.folder / nats.nodes[0])
    nats.start(*nats.nodes, "stale")
    eventually(lambda: nats.active("stale"), PATIENCE_S)
    assert silences("stale") == {first}
    nats.start("later")
    eventually(lambda: silences("stale") == silences("later") == {first, second}, PATIENCE_S)
    eventually(lambda: nats.active("stale", "later"), PATIENCE_S)


def test_a_lost_shards_alert_names_the_targets_and_sources_that_did_not_fail_over(tmp_path):
    with LocalCluster(tmp_path, nodes=1) as cluster:
        down = cluster.address()  # bound by this test, with nothing listening
        targets = [{"name": name, "address": down, "profile": "cumulus", "plaintext": True} for name in ("sw2", "sw1")]
        cluster.add(
            "shard", "pod", {"gnmi": {"targets": targets}, "prometheus": f"http://{down}", "ufm": f"http://{down}"}
        )
        cluster.add("diagnoser", "only", {"detectors": {"shard_lost": {"silent_s": 5}}}, lease_s=5)
        cluster.start(*cluster.nodes, "only", "pod")
        eventually(lambda: b"prometheus_1" in (tmp_path / "only" / "alerts.db-wal").read_bytes(), PATIENCE_S)
        # The diagnoser goes too, so that only the journal can tell it what the shard was reading.
        cluster.stop("only", "pod")
        shutil.rmtree(tmp_path / "only")
        cluster.start("only")
        [alert] = eventually(lambda: listed(cluster, "only", "alerts"), PATIENCE_S)
    assert (alert["kind"], alert["device"], alert["evidence"]["devices_unwatched"]) == ("shard_lost", "pod", 2)
    assert "2 gNMI targets did not fail over: sw1, sw2." in alert["summary"]
    assert "2 sources did not fail over: prometheus_1, ufm_1." in alert["summary"]


def test_a_diagnoser_says_which_shard_has_another_time(nats):
    def member(role, name, clock):
        return Collector(nats.folder / name, {"cluster": nats.settings(role, name)}, clock=clock)

    with (
        member("diagnoser", "only", time.time) as diagnoser,
        member("shard", "right", time.time),
        member("shard", "slow", Clock(time.time() - 3600)),
    ):
        assert eventually(lambda: diagnoser.http.get("/readyz").json()["problems"]["shard_clocks"]).endswith(": slow")
