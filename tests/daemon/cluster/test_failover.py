"""Three NATS nodes, three shards and two diagnosers as real processes, in real time."""

import signal
import time
from contextlib import contextmanager

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from collector.engine import Engine
from collector.service.config import Config
from sim_agents.local_cluster import LocalCluster, sharded_fabric
from sim_agents.simulation import Simulation
from tests.support import eventually

pytestmark = pytest.mark.needs("nats-server")

SHARDS, DIAGNOSERS = ("hosts", "leaves", "spines"), ("first", "second")
DETECTORS = {"pause_storm": {"lasting_s": 4}, "shard_lost": {"silent_s": 15}}
PATIENCE_S = 120
COMPARED = ("kind", "severity", "state", "device", "port", "peer_device", "peer_port", "cause", "affected", "hosts")


class Site:
    """Each tier of the fabric has its own shard, so every cable has its ends on two."""

    def __init__(self, cluster, portal):
        self.cluster, self.portal, self.reports = cluster, portal, []
        self.simulation = Simulation("small", interval_s=1, start=time.time(), nuisances=False)
        hosts, leaves, spines = cluster.grpc.values()
        lists = {"gpu": [hosts, leaves], "lea": [leaves, spines], "spi": [spines, hosts]}
        collectors = {device: lists[device[:3]] for device in self.simulation.topology.devices}
        self.live = sharded_fabric(self.simulation, collectors, on_report=self.reports.append)

    def inject(self, *fault):
        self.portal.call(self.simulation.inject, *fault)

    def active(self):
        running = [name for name in DIAGNOSERS if name in self.cluster.processes]
        return eventually(lambda: self.cluster.active(*running), PATIENCE_S)

    def reporting(self):
        devices = self.cluster.get(self.active(), "/api/v1/devices").json()["devices"]
        return {each["name"] for each in devices if each["reporting"]}

    def alerts(self, name=None):
        return self.cluster.get(name or self.active(), "/api/v1/alerts").json()["alerts"]

    def alert(self, kind, device):
        def find():
            return next(each for each in self.alerts() if (each["kind"], each["device"]) == (kind, device))

        return eventually(find, PATIENCE_S)

    def post(self, name, path, body):
        return httpx.post(f"{self.cluster.urls[name]}/api/v1{path}", json=body, timeout=60, trust_env=False)

    def alerts_of_one_collector(self):
        engine = Engine(Config(detectors=DETECTORS).detectors)
        reports, alerts, count = list(self.reports), {}, len(self.simulation.topology.devices)
        for start in range(0, len(reports) - count + 1, count):
            batch = reports[start : start + count]
            alerts |= {each.id: each for each in engine.step(batch, max(report.time for report in batch))}
        return [each.to_json() for each in (alerts | {each.id: each for each in engine.finish()}).values()]


@contextmanager
def running_site(folder):
    with LocalCluster(folder) as cluster, start_blocking_portal() as portal:
        for name in SHARDS:
            cluster.add("shard", name, {"detectors": DETECTORS})
        for name in DIAGNOSERS:
            cluster.add("diagnoser", name, {"detectors": DETECTORS}, lease_s=5)
        cluster.start(*cluster.nodes, *SHARDS, *DIAGNOSERS)
        eventually(lambda: all(cluster.status(name) in ("ready", "standby") for name in cluster.urls), PATIENCE_S)
        site = Site(cluster, portal)
        agents = portal.start_task_soon(site.live.run)
        try:
            eventually(lambda: site.reporting() == set(site.simulation.topology.devices), PATIENCE_S)
            yield site
        finally:
            agents.cancel()
            for name in (*DIAGNOSERS, *cluster.nodes):
                print(f"--- {name}", (folder / f"{name}.log").read_text()[-4000:], sep="\n")


def essence(alerts):
    return sorted(([each[name] for name in COMPARED] for each in alerts), key=str)


def ids(alerts):
    return sorted(each["id"] for each in alerts)


def test_faults_across_shards_give_one_collectors_alerts_which_outlive_any_one_process(tmp_path):
    with running_site(tmp_path) as site:
        cluster = site.cluster
        site.inject("stuck_nic", "gpu003", "mlx5_1")
        site.inject("dirty_connector", "spine01", "swp1")
        storm, cable = site.alert("pause_storm", "gpu003"), site.alert("bad_link", "spine01")
        eventually(lambda: essence(site.alerts()) == essence(site.alerts_of_one_collector()), PATIENCE_S)
        assert any(victim["device"].startswith("leaf") for victim in site.alert("pause_storm", "gpu003")["affected"])
        assert (cable["peer_device"][:4], site.alert("bad_link", "spine01")["cause"]) == ("leaf", "dirty_connector")
        eventually(lambda: site.post(site.active(), f"/alerts/{storm['id']}/acknowledge", {"by": "noc"}).is_success)
        silence = eventually(
            lambda: site.post(site.active(), "/silences", {"device": "gpu008", "duration": "1h"}).json()["id"]
        )

        # A shard: its agents move to the next on their list, where a new fault is found.
        cluster.stop("spines")
        site.inject("dirty_connector", "spine02", "swp9")
        expected = [storm, cable, site.alert("bad_link", "spine02"), site.alert("shard_lost", "spines")]
        assert ids(site.alerts()) == ids(expected)

        # The active diagnoser, just as a fault begins.
        killed = site.active()
        site.inject("dirty_connector", "gpu005", "mlx5_2")
        cluster.stop(killed)
        expected.append(site.alert("bad_link", "gpu005"))
        assert ids(site.alerts()) == ids(expected)
        cluster.start(killed)

        # The NATS node that the active diagnoser talks to.
        log = (tmp_path / f"{site.active()}.log").read_text()
        cluster.stop(max(cluster.nodes, key=lambda node: log.rfind(cluster.servers[cluster.nodes.index(node)])))
        site.inject("dirty_connector", "gpu007", "mlx5_3")
        expected.append(site.alert("bad_link", "gpu007"))
        assert ids(site.alerts()) == ids(expected)

        # The active diagnoser again: paused past its lease, with a fault for it to find when it wakes.
        paused = site.active()
        (other,) = set(DIAGNOSERS) - {paused}
        cluster.processes[paused].send_signal(signal.SIGSTOP)
        site.inject("dirty_connector", "gpu001", "mlx5_2")
        eventually(lambda: len(site.alerts(other)) > len(expected) and cluster.active(other), PATIENCE_S)
        cluster.processes[paused].send_signal(signal.SIGCONT)
        assert site.post(paused, f"/alerts/{cable['id']}/acknowledge", {"by": "too late"}).status_code == 503
        expected.append(site.alert("bad_link", "gpu001"))

        for name in DIAGNOSERS:
            eventually(lambda name=name: ids(site.alerts(name)) == ids(expected), PATIENCE_S)
            alerts = site.alerts(name)
            assert {each["state"] for each in alerts} == {"firing"}
            assert {each["id"]: each["acknowledged_by"] for each in alerts if each["acknowledged_at"]} == {
                storm["id"]: "noc"
            }
            assert silence in ids(cluster.get(name, "/api/v1/silences").json()["silences"])
