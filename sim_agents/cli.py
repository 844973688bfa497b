"""`fabricwatch sim`: simulated switch and NIC agents, live or to a recording."""

import argparse
from pathlib import Path

from collector.cli.options import Commands, add_collector_flags
from collector.cli.output import print_table
from collector.model.errors import InputError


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
    add("--scenario", metavar="F", help="a scenario file, or an example: storm, optics, congestion, thin-spine, hosts")
    add("--fabric", metavar="NAME", help="such as small, fat-tree-512, rail-512-8to1, nvl72-144 (default: rail-512)")
    add(
        "--workload",
        metavar="NAME",
        help="allreduce (the default), allgather, moe, checkpoint, training, phased or shared",
    )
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

    from sim_agents.runner import run_scenario

    run_scenario(arguments)


def _list_faults() -> None:
    from sim_agents.faults import FAULTS

    rows = [(name, each.where, " or ".join(each.kinds) or "none", each.__doc__) for name, each in FAULTS.items()]
    print_table(("fault", "place", "right alert", "what happens"), rows)
