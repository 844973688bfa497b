"""The demo's process: one event loop for the daemon, the simulated agents and the tour."""

import asyncio
import signal
import tempfile
import time
from pathlib import Path

from collector.daemon.wiring import Daemon
from collector.engine.detectors.registry import KINDS
from collector.model.address import is_loopback, split_address
from collector.model.catalogue import Role
from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.service.config import Config
from sim_agents.demo_routes import fault_router
from sim_agents.export import write_topology
from sim_agents.live import LiveFabric
from sim_agents.quirks import Quirks
from sim_agents.simulation import Simulation
from sim_agents.tour import Tour

FABRIC = "rail-512"
WORKLOAD = "allgather"  # it crosses the spines, so a storm has somewhere to spread
INTERVAL_S = 2.0
HEAD_START_S = 60.0  # replayed at start-up, so that every port has a baseline
# Far shorter than the defaults, so that a repair shows while the user is still looking.
_HOLD_S = 15.0
_FLAPPING_HOLD_S = 120.0  # longer than the time between two flaps


def demo_config(folder: Path, http: str, insecure: bool = False) -> Config:
    detectors = {kind: {"hold_s": _HOLD_S} for kind in KINDS}
    detectors["link_flapping"]["hold_s"] = _FLAPPING_HOLD_S
    return Config.model_validate(
        {
            "data_dir": folder,
            "topology": [folder / "links.csv"],
            "insecure": insecure,
            "grpc": {"listen": "127.0.0.1:0"},
            "http": {"listen": http},
            "detectors": detectors,
        }
    )


def demo_simulation(now: float) -> Simulation:
    return Simulation(FABRIC, WORKLOAD, interval_s=INTERVAL_S, start=now - HEAD_START_S, quirks=Quirks(settings=True))


async def run_demo(http: str, insecure: bool) -> None:
    if not (insecure or is_loopback(split_address(http)[0])):
        raise InputError(f"the demo has no token, so anyone who can reach {http} could use it: pass --insecure")
    stopped = asyncio.Event()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, stopped.set)
    with tempfile.TemporaryDirectory(prefix="fabricwatch-demo-") as folder:
        simulation = demo_simulation(time.time())
        config = demo_config(Path(folder), http, insecure)
        write_topology(simulation.topology, config.topology[0])
        tour = Tour(simulation, HEAD_START_S, lambda line: print(line, flush=True))
        daemon = Daemon(config, routers=[fault_router(tour)])
        async with daemon.running() as service:
            assert service.fabric_side and service.port_side
            await service.fabric_side.jobs.put([_training_job(simulation)])
            print(_welcome(simulation, daemon.http_url), flush=True)
            service.runtime.background(LiveFabric(simulation, [service.port_side.grpc.address]).run(), "simulator")
            service.runtime.background(tour.run(), "tour")
            await stopped.wait()


def _training_job(simulation: Simulation) -> Job:
    hosts = tuple(name for name, device in simulation.topology.devices.items() if device.role is Role.HOST)
    return Job(id="1", name="pretrain", user="demo", nodes=hosts, started_at=simulation.start)


def _welcome(simulation: Simulation, url: str) -> str:
    topology = simulation.topology
    return f"""\
Fabricwatch is watching a simulated fabric: {FABRIC}, {len(topology.devices)} devices, {len(topology.links):,} links.

  Web page  {url}/
  Alerts    curl {url}/api/v1/alerts
  Metrics   {url}/metrics

A bad link and a pause storm will show within half a minute. Ctrl-C stops the demo.
"""
