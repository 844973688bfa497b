"""`fabricwatch inspect`."""

import argparse
import textwrap
from pathlib import Path
from typing import Any

from collector.cli.options import Commands
from collector.cli.output import print_json
from collector.parsing.terminal import printable


def register(commands: Commands) -> None:
    parser = commands.add_parser("inspect", help="judge the ports in a sysfs root or in a tool's saved output")
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="a sysfs root, or the output of ethtool (-S, -m, --show-fec), mlxlink, perfquery or nvidia-smi nvlink",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from collector.model.catalogue import CATALOGUE
    from collector.sources.hosts.saved import read_path
    from collector.sources.hosts.verdict import judge

    ports = []
    for reading in read_path(arguments.path):
        verdict, reasons = judge(reading)
        ports.append(
            {
                "device": reading.device,
                "port": reading.port,
                "values": {name: reading.values[name] for name in CATALOGUE if name in reading.values},
                "saturated": sorted(reading.saturated),
                "verdict": verdict.name.lower(),
                "reasons": reasons,
            }
        )
    if arguments.json:
        print_json({"ports": ports})
    else:
        print(printable("\n\n".join(map(_describe, ports))))


def _describe(port: dict[str, Any]) -> str:
    values = " ".join(f"{name}={value}" for name, value in port["values"].items())
    lines = [f"{port['device']} port {port['port']}: {port['verdict']}"]
    for reason in port["reasons"]:
        lines += textwrap.wrap(reason, 100, initial_indent="  - ", subsequent_indent="    ")
    return "\n".join(lines + textwrap.wrap(values, 100, initial_indent="  ", subsequent_indent="  "))
