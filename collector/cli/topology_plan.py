"""`fabricwatch topology plan`: size a fabric."""

import argparse

from collector.cli.options import Commands
from collector.cli.output import print_json, print_table
from collector.topology.designs import WATTS_PER_LINK, plan_fabric


def register(subcommands: Commands) -> None:
    parser = subcommands.add_parser(
        "plan",
        help="size a fat-tree or rail-optimized fabric",
        description=f"Count the switches, links and optics power (at {WATTS_PER_LINK:g} W a link) of a fabric.",
    )
    parser.add_argument("--design", choices=("fat-tree", "rail"), required=True)
    parser.add_argument("--gpus", type=int, metavar="N", required=True, help="GPUs, with one NIC each")
    parser.add_argument("--radix", type=int, metavar="N", default=64, help="ports of a switch (default: 64)")
    parser.add_argument("--uplinks", type=int, metavar="N", help="uplinks of a leaf (default: half its ports)")
    parser.add_argument("--spines", type=int, metavar="N", help="spines (default: the fewest that share them evenly)")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    plan = plan_fabric(arguments.design, arguments.gpus, arguments.radix, arguments.uplinks, arguments.spines)
    counts = {name: getattr(plan, name) for name in ("leaves", "spines", "cores", "switches", "links")}
    kilowatts, ratio = round(plan.optics_kw, 1), round(plan.oversubscription, 2)
    if arguments.json:
        print_json(counts | {"optics_kw": kilowatts, "oversubscription": ratio})
    else:
        print_table([*counts, "optics", "oversubscription"], [[*counts.values(), f"{kilowatts} kW", f"{ratio:g}:1"]])
