"""`fabricwatch topology`: show topology files, and plan a fabric."""

import argparse
from collections import Counter
from pathlib import Path

from collector.cli import topology_plan
from collector.cli.options import Commands
from collector.cli.output import print_json, print_table

_DEVICE_KEYS = ("name", "role", "rack", "height", "rail", "aliases")
_LINK_KEYS = ("device", "port", "peer_device", "peer_port", "speed_gbps", "domain", "length_m", "label", "peer_label")


def register(commands: Commands) -> None:
    parser = commands.add_parser("topology", help="show topology files, or plan a fabric")
    subcommands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    show = subcommands.add_parser(
        "show",
        help="merge topology files and list their devices and cables",
        description="Merge topology files: cable CSV (ours, NetBox's or SONiC's), NDT, P2P sheets as CSV or .xlsx,"
        " .topo, the output of ibnetdiscover, iblinkinfo or ibdiagnet2, PTM DOT, containerlab YAML or LLDP JSON.",
    )
    show.add_argument("files", nargs="+", type=Path, metavar="F")
    show.add_argument("--json", action="store_true", help="print one JSON document")
    show.set_defaults(run=_show)
    topology_plan.register(subcommands)


def _show(arguments: argparse.Namespace) -> None:
    from collector.topology.load import load_topology

    topology = load_topology(arguments.files)
    links = [
        (*link.a, *link.b, link.speed_gbps, link.domain, link.length_m, topology.label(link.a), topology.label(link.b))
        for link in topology.links
    ]
    if arguments.json:
        devices = [{key: getattr(device, key) for key in _DEVICE_KEYS} for device in topology.devices.values()]
        print_json({"devices": devices, "links": [dict(zip(_LINK_KEYS, link, strict=True)) for link in links]})
        return
    cables = Counter(end.device for link in topology.links for end in (link.a, link.b))
    print_table(
        ("Device", "Role", "Rack", "Height", "Rail", "Cabled ports"),
        [
            _cells(each.name, each.role, each.rack, each.height, each.rail, cables[each.name])
            for each in topology.devices.values()
        ],
    )
    print()
    print_table(
        ("Device", "Port", "Peer", "Peer port", "Gb/s", "Domain", "Metres", "Label", "Peer label"),
        [_cells(*link) for link in links],
    )
    roles = Counter(device.role or "of unknown role" for device in topology.devices.values())
    kinds = ", ".join(f"{count:,} {role}" for role, count in roles.most_common())
    print(f"\n{len(topology.devices):,} devices ({kinds or 'none'}), {len(topology.links):,} cables")


def _cells(*values: object) -> list[object]:
    return [f"{value:g}" if isinstance(value, float) else value for value in values]
