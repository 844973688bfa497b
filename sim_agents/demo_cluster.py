"""Three NATS nodes, three shards, two diagnosers and a simulated fabric on loopback, until Ctrl-C."""

import asyncio
import logging
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from collector.model.errors import InputError
from sim_agents.local_cluster import LocalCluster, sharded_fabric
from sim_agents.simulation import Simulation

SHARDS, DIAGNOSERS = ("shard-1", "shard-2", "shard-3"), ("diagnoser-1", "diagnoser-2")
_START_WITHIN_S = 120.0


async def run(cluster: LocalCluster) -> None:
    for name in SHARDS:
        cluster.add("shard", name)
    for name in DIAGNOSERS:
        cluster.add("diagnoser", name)
    cluster.start(*cluster.nodes, *SHARDS, *DIAGNOSERS)
    print(f"Starting; the configs and logs are in {cluster.folder}")
    deadline = time.monotonic() + _START_WITHIN_S
    while not await asyncio.to_thread(cluster.active, *DIAGNOSERS):
        ended = [name for name, process in cluster.processes.items() if process.poll() is not None]
        if ended or time.monotonic() > deadline:
            name = (*ended, *DIAGNOSERS)[0]
            raise InputError(f"{name} did not come up:\n{(cluster.folder / f'{name}.log').read_text()[-2000:]}")
        await asyncio.sleep(0.5)
    for name, process in cluster.processes.items():
        print(f"  {name:12} pid {process.pid:<8} {cluster.urls.get(name, '')}")
    print(
        "A stuck NIC and a dirty connector are about to show. Then `kill -9` any of these, and watch the alerts stay."
    )

    simulation = Simulation("rail-128", interval_s=2, start=time.time(), nuisances=False)
    simulation.inject("stuck_nic", after_s=10)
    simulation.inject("dirty_connector", after_s=10)
    addresses, devices = list(cluster.grpc.values()), enumerate(simulation.topology.devices)
    lists = {device: addresses[index % 3 :] + addresses[: index % 3] for index, device in devices}
    await asyncio.gather(sharded_fabric(simulation, lists).run(), narrate(cluster))


async def narrate(cluster: LocalCluster) -> None:
    active, told = None, dict[str, str]()
    while True:
        before, active = active, await asyncio.to_thread(cluster.active, *DIAGNOSERS)
        if active != before:
            print(time.strftime("%T"), f"{active} is active: {cluster.urls[active]}" if active else "none is active")
        with suppress(httpx.TransportError):  # it has just been killed
            reply = await asyncio.to_thread(cluster.get, active, "/api/v1/alerts") if active else None
            for alert in reversed(reply.json()["alerts"] if reply else []):
                if told.get(alert["id"]) != alert["state"]:
                    told[alert["id"]] = alert["state"]
                    print(time.strftime("%T"), alert["state"], alert["id"], f"{alert['kind']}: {alert['summary']}")
        await asyncio.sleep(1)


def main() -> int:
    logging.basicConfig(level=logging.ERROR)  # or every agent of a killed shard says so
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        with tempfile.TemporaryDirectory(prefix="fabricwatch-") as folder, LocalCluster(Path(folder)) as cluster:
            asyncio.run(run(cluster))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
