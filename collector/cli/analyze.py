"""`fabricwatch analyze`: find the faults in recordings, or in a Prometheus's past."""

import argparse
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from collector.cli import analyze_prometheus
from collector.cli.coverage import print_coverage
from collector.cli.job import print_findings, print_placement, print_verdict
from collector.cli.options import Commands
from collector.cli.output import print_json, print_text
from collector.model.errors import InputError


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "analyze",
        help="find the faults in recordings, or in a Prometheus",
        description="Run the collector's detectors over past port samples, and list every alert.",
    )
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="CSV, gzipped CSV, Parquet, or a directory of them; or a subnet's dumps",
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
    parser.add_argument("--nodes", metavar="RANGE", help="also say whether the network harmed a job on these nodes")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
    analyze_prometheus.add_flags(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from collector.answers.inspect.dumps import Dumps
    from collector.answers.inspect.wording import plan_in_words
    from collector.cli.analyze_table import print_alerts
    from collector.engine import Engine
    from collector.service.config import load_config
    from collector.sources.recordings.naming import Naming
    from collector.sources.recordings.replay import replay
    from collector.sources.saved.steps import read_steps
    from collector.topology.hostlist import expand_hostlist
    from collector.topology.load import load_topology

    if bool(arguments.files) == bool(arguments.prometheus):
        raise InputError("give either recordings, or --prometheus URL")
    analyze_prometheus.check_flags(arguments)
    naming, config = Naming(arguments.map, arguments.value), load_config(arguments.config)
    nodes = None if arguments.nodes is None else expand_hostlist(arguments.nodes)
    if nodes == ():
        raise InputError("--nodes names no node")
    plan = load_topology(arguments.topology)
    engine, dumps = Engine(config.detectors, plan, ignore=config.ignore), Dumps(arguments.files, plan)
    is_replayed = bool(dumps.recordings or arguments.prometheus)
    if nodes and not is_replayed:
        raise InputError("--nodes needs samples over time, and a listing has none")
    with _progress_bar() as progress:
        past = analyze_prometheus.open_past(arguments, config.prometheus, progress) if arguments.prometheus else None
        steps = analyze_prometheus.with_survey(past, engine) if past else read_steps(dumps.recordings, naming, progress)
        if nodes:
            from collector.answers.impact.answer import in_brief
            from collector.answers.offline import impact_throughout, replayed

            with replayed(steps, engine) as (alerts, view):
                impact = impact_throughout(view, nodes)
        else:
            alerts = replay(steps, engine) if is_replayed else []
    alerts, coverage = [replace(each, severity=each.worst_severity) for each in alerts], engine.coverage().to_json()
    if inspection := dumps.inspected(time.time(), config.detectors, list(config.ignore)):
        alerts, coverage = dumps.with_faults(alerts, inspection), coverage if is_replayed else inspection.coverage
    survey = past.survey().with_coverage(engine.coverage()) if past else None
    if arguments.json:
        found = {"found": survey.to_json()} if survey else {}
        job = {"job": in_brief(impact)} if nodes else {}
        print_json({"alerts": [alert.to_json() for alert in alerts], "coverage": coverage, **found, **job})
        return
    print_alerts(alerts)
    if inspection and inspection.cables:
        print()
        print_text(plan_in_words(inspection.cables.comparison))
    print()
    print_coverage(coverage)
    if survey and survey.unread:
        print()
        print_text("\n".join(survey.gaps_in_words()))
    if nodes:
        print()
        print_verdict(impact, f"Nodes {arguments.nodes.strip()}")
        print_findings(impact)
        print_placement(impact)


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
