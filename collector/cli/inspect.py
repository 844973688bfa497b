"""`fabricwatch inspect`."""

import argparse
import gc
import socket
import sys
import time
from pathlib import Path

from collector.cli.options import Commands
from collector.cli.output import print_json
from collector.cli.report import add_paper_flags, paper_form
from collector.model.errors import InputError
from collector.parsing.terminal import printable


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "inspect",
        help="find the faults of this host, or in the saved output of any number of hosts",
        description="Judge hosts together, with no collector. It reads sysfs, kernel logs and the output of tools such "
        "as ibstat, ibv_devinfo, ethtool, mlxlink, lspci, mlnx_qos, nvidia-smi, ibnetdiscover, iblinkinfo "
        "and ibdiagnet. With a plan, it also judges the cabling.",
    )
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="saved output, also of pdsh or clush; a folder for each host; or a sysfs root (default: this host)",
    )
    parser.add_argument(
        "--topology", type=Path, metavar="PLAN", action="append", default=[], help="a topology file; may be repeated"
    )
    parser.add_argument("--config", type=Path, metavar="F", help="the daemon's config file, for its detector settings")
    add_paper_flags(parser, "print one JSON document, with every port")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    gc.disable()  # nearly all that is read stays in use until the end, so collections only cost time
    try:
        _inspect(arguments)
    finally:
        gc.enable()


def _inspect(arguments: argparse.Namespace) -> None:
    from collector.answers.inspect.inspection import inspect
    from collector.answers.inspect.wording import reply_as_json, reply_as_text
    from collector.sources.saved.paths import read_paths
    from collector.topology.load import load_topology

    form, _ = paper_form(arguments)
    if form != "json" and not arguments.topology:
        raise InputError("--worklist, --csv and --html judge cables against a plan; give it with --topology")
    topology, detectors, ignore = load_topology(arguments.topology) if arguments.topology else None, None, []
    if arguments.config:
        from collector.service.config import load_config

        config = load_config(arguments.config)
        detectors, ignore = config.detectors, list(config.ignore)
    if arguments.paths:
        fleet = read_paths(arguments.paths, with_empty_ports=bool(topology))
    else:
        from collector.sources.hosts.agent import OWN_SYSFS, host_at
        from collector.sources.hosts.choice import PortChoice
        from collector.sources.saved.this_host import read_this_host

        fleet = read_this_host(host_at(OWN_SYSFS, PortChoice()), socket.gethostname())
    inspection = inspect(fleet, time.time(), topology, detectors, ignore)
    if form != "json" and inspection.cables:
        from collector.answers.acceptance.papers import written

        pieces, _ = written(inspection.cables, form, title=arguments.title or "")
        sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
    elif arguments.json:
        print_json(reply_as_json(inspection))
    else:
        print(printable(reply_as_text(inspection)))
