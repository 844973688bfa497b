"""What `fabricwatch sim` does once its flags are read. Apart from them, since the simulator is slow to load."""

import argparse
import asyncio
import logging
import sys
import time

from collector.cli.credentials import channel_credentials
from collector.model.catalogue import Role
from collector.model.errors import InputError
from sim_agents.export import write_recording, write_topology
from sim_agents.gnmi_target import SwitchTargets
from sim_agents.live import LiveFabric
from sim_agents.scenario import Scenario, load_scenario, parse_scenario
from sim_agents.simulation import Simulation

_RECORD_AFTER_LAST_FAULT_S = 900.0
_SETTINGS = ("fabric", "workload", "seed", "interval_s", "duration_s")


def run_scenario(arguments: argparse.Namespace) -> None:
    live = arguments.collector or arguments.gnmi
    scenario = _scenario(arguments)
    # Live, the first interval is already over, so that the first reports go out at once.
    simulation = scenario.simulation(time.time() - scenario.interval_s) if live else scenario.simulation()
    _describe(simulation)
    if arguments.write_topology:
        if simulation.plan is None:
            raise InputError(f"--write-topology: a scenario with topology: {scenario.topology} has no plan to write")
        write_topology(simulation.plan, arguments.write_topology)
    if arguments.record:
        last_fault_s = max((fault.at_s for fault in scenario.faults), default=0)
        write_recording(simulation, arguments.record, scenario.duration_s or last_fault_s + _RECORD_AFTER_LAST_FAULT_S)
    elif live:
        logging.getLogger("collector.wire.client").addFilter(_OneAtATime())
        asyncio.run(_run_live(simulation, scenario.duration_s, arguments))


def _scenario(arguments: argparse.Namespace) -> Scenario:
    document = load_scenario(arguments.scenario).model_dump() if arguments.scenario else {}
    flags = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    return parse_scenario(document | flags, "command line")


async def _run_live(simulation: Simulation, duration_s: float | None, arguments: argparse.Namespace) -> None:
    credentials = channel_credentials(arguments)
    if not arguments.gnmi:
        await LiveFabric(simulation, arguments.collector, credentials).run(duration_s)
        return

    devices = simulation.topology.devices
    switches = [name for name in devices if devices[name].role not in (Role.HOST, Role.NVSWITCH)]
    streamed = [name for name in devices if name not in switches] if arguments.collector else []
    targets = SwitchTargets(arguments.gnmi, switches)
    live = LiveFabric(simulation, arguments.collector, credentials, streamed=streamed, on_report=targets.publish)
    await targets.start()
    try:
        live.step()  # the config names each switch's interval and role, which its first report tells
        print(targets.config_snippet(), end="", flush=True)
        await live.run(duration_s)
    finally:
        await targets.stop()


def _describe(simulation: Simulation) -> None:
    topology, name = simulation.topology, simulation.network.fabric.name
    print(f"{name}: {len(topology.devices)} devices, {len(topology.links):,} links", file=sys.stderr)
    for fault in simulation.faults:
        print(f"at {fault.onset - simulation.start:g} s: {fault.name} at {fault.location}", file=sys.stderr)


class _OneAtATime(logging.Filter):
    """Every agent has the same trouble with a collector, and one may speak for all."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.created < self._quiet_until:
            return False
        self._quiet_until = record.created + 10
        return True
