"""`fabricwatch agent`."""

import argparse
import logging
import socket
from pathlib import Path

from collector.cli.options import Commands, add_collector_flags
from collector.model.errors import InputError

log = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    parser = commands.add_parser("agent", help="stream this host's NIC and NVLink counters to a collector")
    add_collector_flags(parser)
    parser.add_argument(
        "--sysfs",
        type=Path,
        default=Path("/sys"),
        metavar="DIR",
        help="read only this tree and DIR/../dev/kmsg, in place of /sys",
    )
    parser.add_argument(
        "--interval", type=float, default=10.0, metavar="S", help="seconds between samples (default 10)"
    )
    parser.add_argument("--device", metavar="NAME", help="this host's name in the topology (default: its host name)")
    parser.add_argument("--fabric", default="", metavar="NAME", help="the fabric that this host is in")
    parser.add_argument("--rack", default="", metavar="NAME", help="the rack that this host is in")
    for flag, effect in (("--include", "report only"), ("--exclude", "leave out")):
        parser.add_argument(
            flag,
            action="extend",
            type=_patterns,
            default=[],
            metavar="PATTERN",
            help=f"{effect} the ports with such a name or netdev, as in 'mlx5_[0-7],eth*'; may be repeated",
        )
    parser.add_argument(
        "--probe", action="store_true", help="measure round trip and loss with UDP probes to a few other agents"
    )
    parser.set_defaults(run=run)


def _patterns(text: str) -> list[str]:
    patterns = text.replace(",", " ").split()
    if not patterns:
        raise argparse.ArgumentTypeError("the pattern is empty")
    return patterns


def run(arguments: argparse.Namespace) -> None:
    import asyncio

    from collector.cli.credentials import channel_credentials
    from collector.model.catalogue import Role
    from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S, Declaration
    from collector.parsing.names import checked_label
    from collector.sources.common.boot import boot_id
    from collector.sources.hosts.agent import OWN_SYSFS, host_at, run_agent
    from collector.sources.hosts.choice import PortChoice
    from collector.sources.hosts.facts import HostFacts, kernel_log_beside
    from collector.sources.hosts.sysfs import find_nics
    from collector.wire.client import StreamingClient

    if not MIN_INTERVAL_S <= arguments.interval <= MAX_INTERVAL_S:
        raise InputError(f"--interval must be from {MIN_INTERVAL_S:g} to {MAX_INTERVAL_S:g} seconds")
    device = socket.gethostname() if arguments.device is None else arguments.device.strip()
    if not device:
        raise InputError("--device is empty")
    for flag, name in (("--device", device), ("--fabric", arguments.fabric), ("--rack", arguments.rack)):
        checked_label(name, flag)
    if not (arguments.sysfs / "class").is_dir():
        raise InputError(f"{arguments.sysfs} is not a sysfs root: it has no folder named class")
    if arguments.sysfs != OWN_SYSFS and not find_nics(arguments.sysfs):
        log.warning("%s has no port yet under class/infiniband or class/net", arguments.sysfs)
    identity = Declaration(device, (), (), arguments.interval, arguments.fabric, boot_id(), Role.HOST, arguments.rack)
    client = StreamingClient(arguments.collector, channel_credentials(arguments))
    host = host_at(arguments.sysfs, PortChoice(tuple(arguments.include), tuple(arguments.exclude)))
    facts = HostFacts(kernel_log_beside(arguments.sysfs, identity.boot_id))
    asyncio.run(run_agent(identity, host, client, arguments.probe, facts))
