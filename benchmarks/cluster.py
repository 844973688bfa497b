"""Drive one diagnoser, on one core, with a large site's updates through a three-node NATS cluster.

One simulated pod goes through the real port stage, and its updates are published under the names of many pods, by
the shards' own code. Two of the pods have faults. The broker, the diagnoser and the clock are real.
"""

import argparse
import asyncio
import gc
import json
import math
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from collector.cli.output import print_table
from collector.daemon.cluster.backlog import Backlog
from collector.daemon.cluster.broker import Broker
from collector.daemon.cluster.packer import Packer
from collector.daemon.cluster.streams import UPDATES_OF
from collector.engine import Engine
from collector.model.component_health import ComponentHealth
from collector.model.errors import InputError
from collector.model.samples import Declaration, Endpoint
from collector.model.updates import Update
from collector.service.config import ClusterSettings
from sim_agents.local_cluster import LocalCluster
from sim_agents.simulation import Simulation

INTERVAL_S = 10.0
POD, POD_PORTS, PODS_PER_SHARD = "rail-1024", 4096, 16
FAULTS = {"stuck_nic": "pause_storm", "dirty_connector": "bad_link", "link_down": "link_down"}
FAULTY_PODS = 2
KEPT_UP_S = 5.0
SETTLE_WITHIN_S = 180.0
DIAGNOSER = "diagnoser"


class Pod:
    """A copy of the simulated pod, with its own names, that samples at its own moment of the interval."""

    def __init__(self, number: int, phase_s: float) -> None:
        self.prefix, self.phase_s = f"pod{number:03}-", phase_s
        self._renamed: dict[str, tuple[Declaration, Declaration]] = {}

    def copy(self, update: Update, now: float) -> Update:
        shift = self.phase_s
        findings = [
            each._replace(device=self.prefix + each.device, since=each.since + shift, seen_at=each.seen_at + shift)
            for each in update.findings
        ]
        declarations = [self._rename(each) for each in update.declarations]
        return replace(update, now=now, declarations=declarations, times=update.times + shift, findings=findings)

    def _rename(self, declaration: Declaration) -> Declaration:
        known = self._renamed.get(declaration.device)
        if known is None or known[0] is not declaration:
            ports = tuple(
                port._replace(
                    neighbor=port.neighbor and Endpoint(self.prefix + port.neighbor.device, port.neighbor.port)
                )
                for port in declaration.ports
            )
            device, rack = self.prefix + declaration.device, declaration.rack and self.prefix + declaration.rack
            known = self._renamed[declaration.device] = (
                declaration,
                replace(declaration, device=device, ports=ports, rack=rack),
            )
        return known[1]


class Site:
    def __init__(self, cluster: LocalCluster, pods: int) -> None:
        self.pods = [Pod(number, INTERVAL_S * number / pods) for number in range(pods)]
        health = ComponentHealth()
        self.broker = Broker(ClusterSettings(**cluster.settings("shard", "benchmark")), health)
        names = [f"shard-{number}" for number in range(math.ceil(pods / PODS_PER_SHARD))]
        self.shards = [(Packer(), Backlog(self.broker, UPDATES_OF + name, health)) for name in names]
        self.port_samples, self.packing_s, self.late_s = 0, 0.0, 0.0
        start = time.time() - INTERVAL_S
        self.simulations = [Simulation(POD, interval_s=INTERVAL_S, start=start, nuisances=False) for _ in range(2)]
        self._stages = [Engine().ports for _ in self.simulations]

    def start_faults(self) -> None:
        for fault in FAULTS:
            self.simulations[1].inject(fault, severity=1)

    async def run(self) -> None:
        await asyncio.gather(self.broker.run(), self._publish(), *(backlog.run() for _, backlog in self.shards))

    async def _publish(self) -> None:
        await asyncio.sleep(1)  # for the connection
        while True:
            healthy, faulty = (
                list(stage.step(simulation.step(), simulation.now))
                for stage, simulation in zip(self._stages, self.simulations, strict=True)
            )
            for number, pod in enumerate(self.pods):
                due = self.simulations[0].now + pod.phase_s
                await asyncio.sleep(max(due - time.time(), 0.002))
                self.late_s = time.time() - due
                packer, backlog = self.shards[number % len(self.shards)]
                for update in faulty if number < FAULTY_PODS else healthy:
                    copy, began = pod.copy(update, time.time()), time.thread_time()
                    for message in packer.pack(copy):
                        backlog.add(*message)
                    self.packing_s += time.thread_time() - began
                    self.port_samples += update.summary.shape[1]


def scrape(cluster: LocalCluster) -> dict[str, float]:
    lines = cluster.get(DIAGNOSER, "/metrics").text.splitlines()
    wanted = "\n".join(line for line in lines if line.startswith("fabricwatch_updates_"))
    samples = (sample for family in text_string_to_metric_families(wanted) for sample in family.samples)
    return {sample.name.removeprefix("fabricwatch_"): sample.value for sample in samples}


def totals(cluster: LocalCluster, site: Site) -> np.ndarray:
    def cpu_s(name: str) -> float:
        return sum(psutil.Process(cluster.processes[name].pid).cpu_times()[:2])

    published = sum(backlog.published_bytes for _, backlog in site.shards)
    broker_s = sum(map(cpu_s, cluster.nodes))
    return np.array([time.monotonic(), cpu_s(DIAGNOSER), broker_s, site.packing_s, site.port_samples, published])


async def delay_s(cluster: LocalCluster, site: Site) -> float:
    """Scrapes the diagnoser once an interval, as Prometheus would."""
    await asyncio.sleep(INTERVAL_S)
    figures = await asyncio.to_thread(scrape, cluster)
    backlogs = [backlog for _, backlog in site.shards]
    bytes_per_s = max(sum(each.published_bytes for each in backlogs), 1) / (time.time() - site.simulations[0].start)
    held_s = sum(each.bytes for each in backlogs) / bytes_per_s
    if figures["updates_undeclared_total"] or figures["updates_refused_total"]:
        sys.exit("the diagnoser skipped updates")
    return figures["updates_lag_seconds"] + max(site.late_s, 0) + held_s


async def measure(cluster: LocalCluster, pods: int, seconds: float) -> dict[str, float]:
    site, began = Site(cluster, pods), time.monotonic()
    traffic, calm = asyncio.create_task(site.run()), 0
    while calm < 2 and time.monotonic() - began < SETTLE_WITHIN_S and not traffic.done():
        behind_s = await delay_s(cluster, site)
        calm = calm + 1 if behind_s < KEPT_UP_S else 0
        print(f"settling: {behind_s:.1f} s behind", file=sys.stderr)
    settled_s, before = time.monotonic() - began, totals(cluster, site)
    site.start_faults()
    delays = [await delay_s(cluster, site) for _ in range(math.ceil(seconds / INTERVAL_S))]
    wall_s, diagnoser_s, broker_s, packing_s, samples, published = (totals(cluster, site) - before).tolist()
    alerts = (await asyncio.to_thread(cluster.get, DIAGNOSER, "/api/v1/alerts")).json()["alerts"]
    if traffic.done():
        traffic.result()
    traffic.cancel()
    due = {(pod.prefix, kind) for pod in site.pods[:FAULTY_PODS] for kind in FAULTS.values()}
    ports, rss = pods * POD_PORTS, psutil.Process(cluster.processes[DIAGNOSER].pid).memory_info().rss
    return {
        "ports": ports,
        "port_samples_per_second": round(samples / wall_s),
        "diagnoser_cores": round(diagnoser_s / wall_s, 3),
        "diagnoser_us_per_port_sample": round(1e6 * diagnoser_s / samples, 2),
        "diagnoser_rss_mb": round(rss / 2**20),
        "broker_bytes_per_port_sample": round(published / samples, 1),
        "broker_cores": round(broker_s / wall_s, 3),
        "shard_packing_us_per_port_sample": round(1e6 * packing_s / samples, 2),
        "seconds_to_settle": round(settled_s),
        "worst_delay_s": round(max(delays), 1),
        "kept_up": max(delays) < INTERVAL_S and delays[-1] < KEPT_UP_S,
        "faults": len(due),
        "faults_found": len(due & {(each["device"].partition("-")[0] + "-", each["kind"]) for each in alerts}),
        "alerts": len(alerts),
        "ports_per_core": round(samples * INTERVAL_S / diagnoser_s),
    }


def start(cluster: LocalCluster) -> None:
    """The diagnoser gets one core. All else shares the others, if there are any."""
    own, *others = sorted(os.sched_getaffinity(0))
    cluster.add("diagnoser", DIAGNOSER)
    os.sched_setaffinity(0, [own])
    cluster.start(DIAGNOSER)
    os.sched_setaffinity(0, others or [own])
    cluster.start(*cluster.nodes)
    deadline = time.monotonic() + 120
    while not cluster.active(DIAGNOSER):
        if time.monotonic() > deadline:
            sys.exit(f"the diagnoser did not start:\n{(cluster.folder / f'{DIAGNOSER}.log').read_text()}")
        time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ports", type=int, default=1_000_000, help=f"rounded up to pods of {POD_PORTS}")
    parser.add_argument("--seconds", type=float, default=90, help="measured, once the diagnoser has settled")
    arguments = parser.parse_args()
    if arguments.ports < 1 or arguments.seconds < 1:
        parser.error("--ports and --seconds must be 1 or more")
    gc.disable()  # a collection over a million declared ports would make the traffic late
    try:
        with tempfile.TemporaryDirectory() as folder, LocalCluster(Path(folder)) as cluster:
            start(cluster)
            figures = asyncio.run(measure(cluster, math.ceil(arguments.ports / POD_PORTS), arguments.seconds))
            log = (cluster.folder / f"{DIAGNOSER}.log").read_text()
    except InputError as error:
        parser.error(str(error))
    if "no longer active" in log:
        print(f"the diagnoser lost its lease:\n{log}", file=sys.stderr)
    rows = [
        [name.replace("_", " "), str(each) if isinstance(each, bool) else f"{each:,}"] for name, each in figures.items()
    ]
    print_table([f"Each port every {INTERVAL_S:g} s", "Measured"], rows)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
