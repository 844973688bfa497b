"""`fabricwatch report`."""

import argparse
import sys
from datetime import timedelta
from typing import Any

from collector.cli.client import Client, add_client_flags
from collector.cli.options import Commands
from collector.cli.output import print_json, print_table

_SHOWN_PASSES, _MOST_SHOWN = 10, 1000


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "report",
        help="pass, fail or unknown for every cable",
        description="Judge every cable, worst first. The table leaves out most passes; JSON and CSV list them all.",
    )
    add_client_flags(parser)
    parser.add_argument("--since", default="2h", metavar="T", help="2h (the default), RFC 3339 or Unix seconds")
    parser.add_argument("--verdict", type=str.lower, choices=("fail", "unknown", "pass"), help="list only these")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON document")
    form.add_argument("--csv", action="store_true", help="print CSV")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    client, query = Client(arguments), {"since": arguments.since, "verdict": arguments.verdict}
    if arguments.csv:
        sys.stdout.buffer.write(client.get("report", "text/csv", query | {"format": "csv"}))
    elif arguments.json:
        print_json(client.json("report", **query))
    else:
        _print(client.json("report", **query, limit=_MOST_SHOWN), arguments.verdict)


def _print(report: dict[str, Any], verdict: str | None) -> None:
    counts, cables = report["counts"], report["cables"]
    if not verdict:
        cables = cables[: counts["fail"] + counts["unknown"] + _SHOWN_PASSES]
    if cables:
        print_table(
            ("Verdict", "Cable", "Serials", "BER", "Earlier", "Watched", "Why, and what to do"), map(_row, cables)
        )
        print()
    totals = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"Cables since {report['since'][:19].replace('T', ' ')} UTC: {totals}.")
    if left_out := (counts[verdict] if verdict else sum(counts.values())) - len(cables):
        print(f"{left_out:,} more are not shown; --csv and --json list them all.")


def _row(cable: dict[str, Any]) -> tuple[Any, ...]:
    far_end = f"\n{cable['peer_device']} {cable['peer_port']}" if cable["peer_device"] else ""
    fault = ", ".join(filter(None, (cable["kind"], cable["cause"], cable["state"])))
    return (
        cable["verdict"],
        f"{cable['device']} {cable['port']}{far_end}",
        f"{cable['module_serial'] or ''}\n{cable['peer_module_serial'] or ''}".rstrip(),
        None if cable["pre_fec_ber"] is None else f"{cable['pre_fec_ber']:.1e}",
        cable["earlier_incidents"],
        timedelta(seconds=cable["watched_s"]),
        "\n".join(filter(None, (fault, cable["reason"], cable["action"]))),
    )
