"""`fabricwatch analyze`: find the faults in recordings."""

import argparse
import logging
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from collector.cli.options import Commands
from collector.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from collector.model.alert import Alert


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "analyze",
        help="find the faults in recordings",
        description="Run the collector's detectors over recorded port samples, and list every alert.",
    )
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="CSV, gzipped CSV, Parquet, or a directory of them"
    )
    parser.add_argument(
        "--topology", type=Path, metavar="F", help="a topology file; may be repeated", action="append", default=[]
    )
    parser.add_argument(
        "--map",
        metavar="THEIRS=OURS",
        help="give a column one of our names; #1 is the first column",
        action="append",
        default=[],
    )
    parser.add_argument(
        "--value",
        metavar="OURS:TEXT=NUMBER",
        help="read a text as a number; * is any other text",
        action="append",
        default=[],
    )
    parser.add_argument("--config", type=Path, metavar="F", help="the daemon's config file, for its detector settings")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from collector.engine import Engine
    from collector.service.config import load_config
    from collector.sources.recordings.naming import Naming
    from collector.sources.recordings.reader import read_steps
    from collector.sources.recordings.replay import replay
    from collector.topology.load import load_topology

    naming = Naming(arguments.map, arguments.value)
    engine = Engine(load_config(arguments.config).detectors, load_topology(arguments.topology))
    with _progress_bar() as progress:
        alerts = replay(read_steps(arguments.files, naming, progress), engine)
    if arguments.json:
        print_json({"alerts": [alert.to_json() for alert in alerts]})
    else:
        _print_alerts(alerts)


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    if not sys.stderr.isatty():
        yield lambda stage, done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=1)
        # The bar has replaced sys.stderr with a stream that prints above it.
        logging.basicConfig(format="%(levelname)s %(message)s", force=True)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def _print_alerts(alerts: list["Alert"]) -> None:
    if not alerts:
        print("No alerts.")
        return
    print_table(
        ("#", "Detected (UTC)", "Kind", "Severity", "Place", "Cause", "Outcome"),
        [
            (number, _clock(alert.detected_at), alert.kind, alert.severity, _place(alert), alert.cause, _outcome(alert))
            for number, alert in enumerate(alerts, 1)
        ],
    )
    for number, alert in enumerate(alerts, 1):
        print()
        for lead, text in ((f"{number}.", alert.summary), ("", f"Action: {alert.action}")):
            print(textwrap.fill(printable(text), 100, initial_indent=f"{lead:<4}", subsequent_indent=" " * 4))
    firing = sum(alert.state == "firing" for alert in alerts)
    print(f"\n{len(alerts)} alert{'s' * (len(alerts) > 1)}, {firing} still firing at the end.")


def _place(alert: "Alert") -> str:
    return f"{alert.device} {alert.port or ''}".rstrip()


def _clock(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"


def _outcome(alert: "Alert") -> str:
    if alert.resolved_at is None:
        return "firing"
    return f"{'superseded' if alert.superseded_by else 'resolved'} {_clock(alert.resolved_at)}"
