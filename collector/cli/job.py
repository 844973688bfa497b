"""`fabricwatch job`: was it the network?"""

import argparse
from itertools import groupby
from typing import Any

from collector.cli.client import Client, add_question
from collector.cli.job_log import ask_of_logs, print_log_verdict
from collector.cli.options import Commands
from collector.cli.output import print_table, print_text
from collector.model.errors import InputError
from collector.model.wording import some_of
from collector.parsing.times import to_the_second

_NAMED = 4
_NODES_SINCE = "1h"
_IN_SECONDS = ("pause", "unwatched")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "job",
        help="say what the network did to a job",
        description="Was the network at fault? Gives the verdict, what it cost, what was seen, and what could not be.",
    )
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("id", nargs="?", metavar="ID", help="as the scheduler shows it")
    subject.add_argument("--nodes", metavar="RANGE", help="in place of a job, any nodes, as in gpu[001-016]")
    subject.add_argument(
        "--log",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="what the job printed, and kernel logs: files, folders, or - for standard input. Needs no collector",
    )
    times = "RFC 3339, Unix seconds, or how long ago, as in 2h"
    parser.add_argument(
        "--since", metavar="T", help=f"{times} (default: the job's start; with --nodes, {_NODES_SINCE})"
    )
    parser.add_argument("--until", metavar="T", help="the same (default: its end, or now)")
    add_question(parser, _ask, _print)


def _ask(client: Client, arguments: argparse.Namespace) -> Any:
    if arguments.log:
        return ask_of_logs(client, arguments)
    if arguments.nodes is not None:
        if arguments.until and not arguments.since:
            raise InputError("with --nodes, --until needs --since")
        since = arguments.since or _NODES_SINCE
        return client.json("impact", nodes=arguments.nodes.strip(), since=since, until=arguments.until)
    return client.json("impact", job=arguments.id.strip(), since=arguments.since, until=arguments.until)


def _print(answer: dict[str, Any]) -> None:
    (print_log_verdict if "read" in answer else _print_impact)(answer)


def _print_impact(impact: dict[str, Any]) -> None:
    print_verdict(impact, f"Job {impact['job']['id']}" if impact["job"] else "The nodes")
    _print_seen(impact)
    print_placement(impact)
    _print_unseen(impact["unseen"])


def print_verdict(impact: dict[str, Any], subject: str) -> None:
    print_text(f"Network at fault: {impact['network_at_fault']}. {impact['reason']}")
    print_text(impact["pace"])
    counts = ", ".join(f"{name}: {count:,}" for name, count in impact["examined"].items())
    print_text(f"{subject}, from {to_the_second(impact['since'])} to {to_the_second(impact['until'])} UTC; {counts}.")


def print_findings(impact: dict[str, Any]) -> None:
    for finding in impact["findings"]:
        print_text(f"  {'Harm' if finding['proves_harm'] else 'Suspect'}: {finding['text']}")
    if impact["findings_left_out"]:
        print(f"  And {impact['findings_left_out']:,} more.")


def print_placement(impact: dict[str, Any]) -> None:
    if impact["placement"]:
        print("\nPlacement")
    for note in impact["placement"]:
        print_text(f"  {note['text']} ({some_of(note['devices'], _NAMED, note['device_count'])})")


def _print_seen(impact: dict[str, Any]) -> None:
    print("\nSeen")
    print_findings(impact)
    if not impact["events"]:
        print("  No drop, error, discard, retransmission or heavy pause is on record.")
        return
    rows = []
    for (device, port), events in groupby(impact["events"], lambda event: (event["device"], event["port"])):
        for kind, alike in groupby(sorted(events, key=lambda event: event["kind"]), lambda event: event["kind"]):
            rows.append((device, port, kind, *_summed(kind, list(alike))))
    print()
    print_table(("Device", "Port", "Event", "Count", "From", "To"), rows)
    if impact["places_left_out"]:
        print(f"Other ports and devices with events: {impact['places_left_out']:,}.")


def _summed(kind: str, events: list[dict[str, Any]]) -> tuple[str, str, str]:
    count = f"{sum(event['count'] for event in events):,}" + (" s" if kind in _IN_SECONDS else "")
    return count, to_the_second(events[0]["time"]), to_the_second(max(event["until"] for event in events))


def _print_unseen(unseen: list[dict[str, Any]]) -> None:
    if unseen:
        print("\nNot seen")
    for spot in unseen:
        where = some_of(spot["devices"], _NAMED, spot["device_count"])
        when = f"; between {to_the_second(spot['since'])} and {to_the_second(spot['until'])}" if spot["since"] else ""
        print_text(f"  {spot['text']} ({where}{when})")
