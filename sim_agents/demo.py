"""`fabricwatch demo`: a collector, a simulated fabric and a tour of faults, with nothing to set up."""

import argparse

from collector.cli.options import Commands
from collector.model.address import DEFAULT_HTTP


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "demo",
        help="see it work on a simulated 512-GPU fabric",
        description="Run a collector and a simulated fabric through a tour of faults, until Ctrl-C. Nothing is kept.",
    )
    parser.add_argument(
        "--http", metavar="H:P", default=DEFAULT_HTTP, help="the web page, API and metrics (default %(default)s)"
    )
    parser.add_argument("--insecure", action="store_true", help="allow an --http address beyond loopback")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    import uvloop

    from collector.daemon.process import prepare_process
    from collector.model.address import split_address
    from sim_agents.demo_run import run_demo

    split_address(arguments.http)
    prepare_process("warning")
    uvloop.run(run_demo(arguments.http, arguments.insecure))
