"""`fabricwatch report`."""

import argparse
import json
import sys
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from collector.cli.client import Client, add_client_flags
from collector.cli.options import Commands
from collector.cli.output import print_json, print_table
from collector.model.errors import InputError
from collector.model.whereabouts import place_in_words
from collector.parsing.times import to_the_second

if TYPE_CHECKING:
    from collector.answers.acceptance.papers import Form

_SHOWN_PASSES, _MOST_SHOWN = 10, 1000
_TIMEOUT_S = 600
_CRITERIA = ("preset", "min_watched", "min_load", "max_ber", "max_effective_ber", "max_symbol_ber", "max_flaps")
_EXIT_STATUS = {"pass": 0, "fail": 1, "unknown": 3}


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "report",
        help="pass, fail or unknown for every cable",
        description="Judge every cable, worst first. The table leaves out most passes; the other forms list them all.",
    )
    add_client_flags(parser)
    parser.add_argument(
        "--since",
        metavar="T",
        help="how long ago, RFC 3339 or Unix seconds (default: 2h before the end, or a fifth more than --min-watched)",
    )
    parser.add_argument("--until", metavar="T", help="the end of the period (default: now)")
    parser.add_argument("--verdict", type=str.lower, choices=("fail", "unknown", "pass"), help="list only these")
    parser.add_argument(
        "--strict", action="store_true", help="exit 1 if a cable fails, else 3 if one is unknown or there are none"
    )
    add_paper_flags(parser, "print one JSON document")
    criteria = parser.add_argument_group("criteria", "Each overrides the preset's.")
    criteria.add_argument("--preset", type=str.lower, choices=("nvidia",), help="NVIDIA's bring-up figures")
    criteria.add_argument("--min-watched", metavar="D", help="least time up and watched (default: half the period)")
    criteria.add_argument("--min-load", type=_load, metavar="SHARE", help="least mean load, as 0.3 or 30%%")
    criteria.add_argument("--max-ber", type=float, metavar="BER", help="before FEC")
    criteria.add_argument("--max-effective-ber", type=float, metavar="BER", help="after FEC")
    criteria.add_argument("--max-symbol-ber", type=float, metavar="BER", help="errors that cost frames, over the bits")
    criteria.add_argument("--max-flaps", type=int, metavar="N", help="link drops")
    parser.set_defaults(run=run)


def add_paper_flags(parser: argparse.ArgumentParser, json_help: str) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help=json_help)
    form.add_argument("--csv", action="store_true", help="print CSV")
    form.add_argument("--html", action="store_true", help="print the acceptance document")
    parser.add_argument("--title", metavar="TEXT", help="with --html: the name of the cluster or the run")
    parser.add_argument(
        "--worklist", action="store_true", help="print the failing cables in walking order, as text or with --csv"
    )


def run(arguments: argparse.Namespace) -> int:
    form, media_type = paper_form(arguments)
    if arguments.html and arguments.verdict:
        raise InputError("the document has every cable, so --html takes no --verdict")
    query = {name: getattr(arguments, name) for name in ("since", "until", "verdict", "title", *_CRITERIA)}
    as_table = form == "json" and not arguments.json
    client = Client(arguments, _TIMEOUT_S)
    query |= {"format": form, "limit": _MOST_SHOWN if as_table else None}
    body = client.request("GET", "report", media_type, query)
    if as_table:
        _print(json.loads(body), arguments.verdict)
    elif arguments.json:
        print_json(json.loads(body))
    else:
        sys.stdout.buffer.write(body)
    return _EXIT_STATUS[client.reply_headers.get("fabricwatch-verdict", "unknown")] if arguments.strict else 0


def paper_form(arguments: argparse.Namespace) -> tuple["Form", str]:
    if arguments.worklist and (arguments.json or arguments.html):
        raise InputError("--worklist comes as text, or with --csv")
    if arguments.csv:
        return "worklist_csv" if arguments.worklist else "csv", "text/csv"
    if arguments.worklist:
        return "worklist", "text/plain"
    return ("html", "text/html") if arguments.html else ("json", "application/json")


def _load(text: str) -> float:
    with suppress(ValueError):
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
        if 0 <= share <= 1:
            return share
    raise argparse.ArgumentTypeError(f"{text!r} is no share such as 0.3 or 30%")


def _print(report: dict[str, Any], verdict: str | None) -> None:
    counts, cables = report["counts"], report["cables"]
    if not verdict:
        cables = cables[: counts["fail"] + counts["unknown"] + max(_SHOWN_PASSES, report["repaired"])]
    if cables:
        print_table(
            ("Verdict", "Cable", "Where", "Serials", "BER", "Earlier", "Watched", "Why, and what to do"),
            map(_row, cables),
        )
        print()
    totals = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    since, until = (to_the_second(report[name]) for name in ("since", "until"))
    print(f"Cables since {since} UTC, until {until}: {totals}.")
    if any(value is not None for value in report["criteria"].values()):
        print("To pass:", *report["criteria_in_words"], sep="\n  ")
    if left_out := (counts[verdict] if verdict else sum(counts.values())) - len(cables):
        print(f"{left_out:,} more are not shown; --csv and --json list them all.")
    if advice := [f"{each['summary']} {each['action']}" for each in report["advice"]]:
        print("Advice, which changes no verdict:", *advice, sep="\n  ")


def _row(cable: dict[str, Any]) -> tuple[Any, ...]:
    ends = ("", "peer_") if cable["peer_device"] else ("",)
    fault = ", ".join(filter(None, (cable["kind"], cable["cause"], cable["state"])))
    return (
        cable["verdict"],
        "\n".join(f"{cable[f'{end}device']} {cable[f'{end}port']}" for end in ends),
        "\n".join(place_in_words(cable, end) for end in ends).rstrip(),
        f"{cable['module_serial'] or ''}\n{cable['peer_module_serial'] or ''}".rstrip(),
        None if cable["pre_fec_ber"] is None else f"{cable['pre_fec_ber']:.1e}",
        cable["earlier_incidents"],
        timedelta(seconds=cable["watched_s"]),
        "\n".join(filter(None, (fault, cable["reason"], cable["action"]))),
    )
