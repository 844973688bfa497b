"""`fabricwatch sim`: simulated switch and NIC agents, live or to a recording."""

import argparse
import logging
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from collector.cli.options import Commands, add_collector_flags, channel_credentials
from collector.cli.output import print_table
from collector.model.errors import InputError

if TYPE_CHECKING:
    from sim_agents.scenario import Scenario
    from sim_agents.simulation import Simulation

_RECORD_AFTER_LAST_FAULT_S = 900.0
_SETTINGS = ("fabric", "workload", "seed", "interval_s", "duration_s")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "sim",
        help="simulate a fabric, live or to a recording",
        description="Simulate switch and NIC agents. Flags take precedence over the scenario's own settings.",
    )
    add_collector_flags(parser, required=False)
    add = parser.add_argument
    add("--gnmi", metavar="H:P", help="switches serve gNMI here instead of streaming; prints the collector's config")
    add("--record", type=Path, metavar="F", help="write a .csv, .csv.gz or .parquet recording, faster than real time")
    add("--write-topology", type=Path, metavar="F", help="write the fabric's cables as a topology CSV")
    add("--scenario", metavar="F", help="a scenario file, or an example: storm, optics, congestion, thin-spine")
    add("--fabric", metavar="NAME", help="such as small, fat-tree-512, rail-512-8to1, nvl72-144 (default: rail-512)")
    add("--workload", metavar="NAME", help="allreduce (the default), allgather, moe or checkpoint")
    add("--seed", type=int, metavar="N", help="the same seed gives the same counters (default: 0)")
    add("--interval", dest="interval_s", type=float, metavar="S", help="seconds between samples (default: 10)")
    add("--duration", dest="duration_s", type=float, metavar="S", help="stop after this many simulated seconds")
    add("--list-faults", action="store_true", help="list what a scenario can inject")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.list_faults:
        _list_faults()
        return
    live = arguments.collector or arguments.gnmi
    if live and arguments.record:
        raise InputError("--record runs faster than real time, so it cannot go with --collector or --gnmi")
    if not (live or arguments.record or arguments.write_topology):
        raise InputError("say where the counters go: --collector H:P, --gnmi H:P or --record F")

    from sim_agents.export import write_recording, write_topology

    scenario = _scenario(arguments)
    # Live, the first interval is already over, so that the first reports go out at once.
    simulation = scenario.simulation(time.time() - scenario.interval_s) if live else scenario.simulation()
    _describe(simulation)
    if arguments.write_topology:
        write_topology(simulation.topology, arguments.write_topology)
    if arguments.record:
        last_fault_s = max((fault.at_s for fault in scenario.faults), default=0)
        write_recording(simulation, arguments.record, scenario.duration_s or last_fault_s + _RECORD_AFTER_LAST_FAULT_S)
    elif live:
        import asyncio

        logging.getLogger("collector.wire.client").addFilter(_OneAtATime())
        asyncio.run(_run_live(simulation, scenario.duration_s, arguments))


def _scenario(arguments: argparse.Namespace) -> "Scenario":
    from sim_agents.scenario import load_scenario, parse_scenario

    document = load_scenario(arguments.scenario).model_dump() if arguments.scenario else {}
    flags = {name: value for name in _SETTINGS if (value := getattr(arguments, name)) is not None}
    return parse_scenario(document | flags, "command line")


async def _run_live(simulation: "Simulation", duration_s: float | None, arguments: argparse.Namespace) -> None:
    from collector.model.catalogue import Role
    from sim_agents.live import LiveFabric

    credentials = channel_credentials(arguments)
    if not arguments.gnmi:
        await LiveFabric(simulation, arguments.collector, credentials).run(duration_s)
        return

    from sim_agents.gnmi_target import SwitchTargets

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


def _describe(simulation: "Simulation") -> None:
    topology, name = simulation.topology, simulation.network.fabric.name
    print(f"{name}: {len(topology.devices)} devices, {len(topology.links):,} links", file=sys.stderr)
    for fault in simulation.faults:
        print(f"at {fault.onset - simulation.start:g} s: {fault.name} at {fault.location}", file=sys.stderr)


def _list_faults() -> None:
    from sim_agents.faults import FAULTS

    rows = [(name, each.where, " or ".join(each.kinds) or "none", each.__doc__) for name, each in FAULTS.items()]
    print_table(("fault", "place", "right alert", "what happens"), rows)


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
