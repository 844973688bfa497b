"""`fabricwatch port`."""

import argparse
from collections.abc import Callable
from typing import Any

from collector.cli.client import Client, add_question
from collector.cli.options import Commands
from collector.cli.output import print_table, print_text
from collector.parsing.times import duration, to_the_second

_MOST_LISTED = 100
_WORDS = {
    "flap": "link dropped",
    "module": "module replaced",
    "pause": "heavy pause",
    "unwatched": "not watched",
    "setting": "setting changed",
    "log": "log line",
}
_LEVELS: dict[str, tuple[str, Callable[[list[float]], float], str]] = {
    "pre_fec_ber": ("Pre-FEC BER", max, "{:.1e}"),
    "effective_ber": ("Effective BER", max, "{:.1e}"),
    "rx_power_dbm": ("RX power", min, "{:.1f} dBm"),
    "tx_power_dbm": ("TX power", min, "{:.1f} dBm"),
    "module_temp_c": ("Module", max, "{:.0f} C"),
    "peak_load": ("Peak load", max, "{:.0%}"),
}


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "port",
        help="show one port's past",
        description="The events and levels of both ends, and when they were not watched. --json has every roll-up.",
    )
    parser.add_argument("device", metavar="DEVICE")
    parser.add_argument("port", metavar="PORT")
    parser.add_argument("--since", metavar="T", help="2h, RFC 3339 or Unix seconds (default: a day before --until)")
    parser.add_argument("--until", metavar="T", help="default: now")
    add_question(parser, _ask, _print)


def _ask(client: Client, arguments: argparse.Namespace) -> Any:
    query = {name: getattr(arguments, name) for name in ("device", "port", "since", "until")}
    return client.json("ports/history", **query)


def _print(history: dict[str, Any]) -> None:
    ends = [history, history["peer"]] if history["peer"] else [history]
    print(f"From {to_the_second(history['since'])} to {to_the_second(history['until'])} UTC")
    for end in ends:
        print_text(f"{_place(end)}: {_summary(end)}")
    events = sorted(((event, end) for end in ends for event in end["events"]), key=lambda pair: pair[0]["time"])
    if events:
        print()
        print_table(
            ("From (UTC)", "To", "Port", "Event", "Count", ""), [_row(*each) for each in events[-_MOST_LISTED:]]
        )
    if earlier := max(len(events) - _MOST_LISTED, 0) + sum(end["events_left_out"] for end in ends):
        print(f"{earlier:,} earlier events are not listed. Give --until to see them.")
    if levels := [name for name in _LEVELS if any(_known(end, name) for end in ends)]:
        print()
        rows = [(_LEVELS[name][0], *(_level(end, name) for end in ends)) for name in levels]
        print_table(("Latest (worst)", *map(_place, ends)), rows)


def _summary(end: dict[str, Any]) -> str:
    totals = dict(end["totals"])
    unwatched_s = totals.pop("unwatched")
    seen = ", ".join(f"{_WORDS.get(kind, kind)}: {_amount(kind, count)}" for kind, count in totals.items() if count)
    if not end["watched_s"]:
        return "not watched in this period." + (f" Counted afterwards: {seen}." if seen else "")
    if not unwatched_s:
        return f"watched throughout; {seen or 'no event'}."
    watched = f"watched for {duration(end['watched_s'])}, and not for {duration(unwatched_s)}"
    return f"{watched}; {seen or 'no event while watched'}."


def _row(event: dict[str, Any], end: dict[str, Any]) -> tuple[str, ...]:
    kind, times = event["kind"], (to_the_second(event["time"]), to_the_second(event["until"]))
    return (*times, _place(end), _WORDS.get(kind, kind), _amount(kind, event["count"]), event["detail"])


def _level(end: dict[str, Any], name: str) -> str:
    _, worst, layout = _LEVELS[name]
    values = _known(end, name)
    return f"{layout.format(values[-1])} ({layout.format(worst(values))})" if values else "not reported"


def _known(end: dict[str, Any], name: str) -> list[float]:
    return [value for value in end["series"][name] if value is not None]


def _amount(kind: str, count: float) -> str:
    if kind in ("pause", "unwatched"):
        return duration(count) if count >= 1 else "under 1 s"
    return f"{count:,.0f}"


def _place(end: dict[str, Any]) -> str:
    return f"{end['device']} {end['port']}"
