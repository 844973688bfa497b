"""`fabricwatch sweep`."""

import argparse
from pathlib import Path

from collector.cli.options import Commands, add_collector_flags
from collector.model.errors import InputError


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "sweep",
        help="stream every port and cable of this host's InfiniBand subnet to a collector",
        description="Read every switch and adapter in-band, through infiniband-diags. No counter is cleared.",
    )
    add_collector_flags(parser)
    parser.add_argument("--interval", type=float, default=10.0, metavar="S", help="seconds between sweeps (default 10)")
    parser.add_argument(
        "--timeout", type=float, default=120.0, metavar="S", help="seconds that one program may take (default 120)"
    )
    parser.add_argument("--node-name-map", type=Path, metavar="F", help='lines of 0xGUID "name" that rename nodes')
    parser.add_argument("--ca", metavar="NAME", help="the adapter to ask through (default: the first that is up)")
    parser.add_argument("--ca-port", type=int, metavar="N", help="the port of that adapter")
    parser.add_argument("--fabric", default="", metavar="NAME", help="the fabric's name in alerts")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    import asyncio
    from functools import partial

    from collector.cli.credentials import channel_credentials
    from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S, Declaration
    from collector.model.tasks import run_until_stopped
    from collector.parsing.names import checked_label
    from collector.sources.infiniband.diags import Diags
    from collector.sources.infiniband.inventory import SubnetInventory
    from collector.sources.infiniband.node_name_map import read_node_name_map
    from collector.sources.infiniband.sweep import Sweeper, run_sweeps
    from collector.wire.client import StreamingClient

    for flag, seconds in (("--interval", arguments.interval), ("--timeout", arguments.timeout)):
        if not MIN_INTERVAL_S <= seconds <= MAX_INTERVAL_S:
            raise InputError(f"{flag} must be from {MIN_INTERVAL_S:g} to {MAX_INTERVAL_S:g} seconds")
    template = Declaration("", (), (), arguments.interval, checked_label(arguments.fabric, "--fabric"), source="sweep")
    inventory = SubnetInventory(template, read_node_name_map(arguments.node_name_map))
    given = {"--Ca": arguments.ca, "--Port": arguments.ca_port}
    diags = Diags(arguments.timeout, [f"{flag}={value}" for flag, value in given.items() if value is not None])
    new_client = partial(StreamingClient, arguments.collector, channel_credentials(arguments), one_of_many=True)
    asyncio.run(run_until_stopped(run_sweeps(Sweeper(diags, inventory), new_client)))
