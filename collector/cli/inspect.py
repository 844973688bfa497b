"""`fabricwatch inspect`."""

import argparse
from pathlib import Path

from collector.cli.options import Commands
from collector.cli.output import print_json
from collector.parsing.terminal import printable


def register(commands: Commands) -> None:
    parser = commands.add_parser("inspect", help="judge the ports in a sysfs root or in a tool's saved output")
    parser.add_argument(
        "path",
        type=Path,
        metavar="PATH",
        help="a sysfs root, or the output of ethtool, mlxlink, ibstat, ibstatus, perfquery, ibqueryerrors, "
        "iblinkinfo, ibdiagnet, nvidia-smi nvlink or SONiC's show interfaces counters",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON document, with every port")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from collector.answers.inspect.verdicts import judge
    from collector.answers.inspect.wording import as_json, as_text
    from collector.sources.saved.outputs import read_path

    judgements = judge(read_path(arguments.path))
    if arguments.json:
        print_json({"ports": [as_json(judgement) for judgement in judgements]})
    else:
        print(printable(as_text(judgements)))
