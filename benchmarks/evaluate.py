"""Accuracy on simulated faults: the engine against fixed per-port rules. Prints tables, then one line of JSON."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

# Set before NumPy loads: with a process per core, BLAS threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from rich.console import Console
from rich.progress import track

from benchmarks.fault_trials import ALERTING, Outcome, fault_scenarios, healthy_scenarios, run_trial
from benchmarks.scoring import Raised, Verdict, judge, summarize, timeliness
from collector.cli.output import print_table
from sim_agents.faults import FAULTS
from sim_agents.simulation import DEFAULT_START

_HEALTHY_SEED_OFFSET = 500


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parse(argv)
    faulty = fault_scenarios(arguments.seed, arguments.faults, arguments.kinds)
    healthy = healthy_scenarios(arguments.seed + max(_HEALTHY_SEED_OFFSET, len(faulty)), arguments.port_days)
    with ProcessPoolExecutor(arguments.processes) as pool:
        running, count = pool.map(run_trial, healthy + faulty), len(healthy) + len(faulty)
        outcomes = list(track(running, "Trials", count, console=Console(stderr=True), disable=not sys.stderr.isatty()))
    if arguments.list:
        for outcome in outcomes:
            _list_mistakes(outcome)
    rules = _report("Fixed per-port rules", outcomes, lambda outcome: outcome.rules, by_fault=False)
    engine = _report("Fabricwatch", outcomes, lambda outcome: outcome.engine, by_fault=True)
    print(json.dumps(engine | {"simulated": True, "first_seed": arguments.seed, "fixed_rules": rules}))


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluate", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=20_000, help="the first seed; tune on seeds below 1000 only (default: 20000)")
    add("--faults", type=int, default=8 * len(ALERTING), help="how many faults (default: eight of each)")
    add("--kinds", type=_fault_names, default=ALERTING, help="only these faults or alert kinds, with commas between")
    add("--port-days", type=float, default=2000, help="of healthy running (default: 2000)")
    add("--processes", type=int, default=2)
    add("--list", action="store_true", help="list every miss, wrong cause and extra alert, with its trial's seed")
    arguments = parser.parse_args(argv)
    if min(arguments.seed, arguments.faults, arguments.port_days, arguments.processes - 1) < 0:
        parser.error("numbers must not be negative, and there must be a process")
    return arguments


def _fault_names(text: str) -> list[str]:
    names = []
    for word in text.split(","):
        if not (matches := [name for name in ALERTING if word.strip() in (name, *FAULTS[name].kinds)]):
            raise argparse.ArgumentTypeError(f"{word!r} is neither a fault nor an alert kind")
        names += matches
    return list(dict.fromkeys(names))


def _report(title: str, outcomes: list[Outcome], alerts_of: Callable[[Outcome], list[Raised]], by_fault: bool) -> dict:
    judged = [judge(each.faults, alerts_of(each), each.scenario.interval_s) for each in outcomes if each.faults]
    verdicts = [verdict for found, _ in judged for verdict in found]
    total = summarize(verdicts, sum(len(unexplained) for _, unexplained in judged))
    groupings: dict[str, Callable[[Verdict], str]] = {"fault": lambda each: each.fault.name} if by_fault else {}
    groupings["kind"] = lambda each: each.fault.truth.kinds[0]
    for heading, key in groupings.items():
        groups = {name: [each for each in verdicts if key(each) == name] for name in sorted(map(key, verdicts))}
        rows = {name: summarize(group) for name, group in groups.items()} | {"all": total}
        print(f"\n{title}, by {heading} (simulated)")
        headers = [heading, *(name.replace("_", " ") for name in total)]
        print_table(headers, [[name, *map(_cell, row.values())] for name, row in rows.items()])
    healthy = [each for each in outcomes if not each.faults]
    rest = timeliness(verdicts) | {
        "healthy_port_days": round(sum(each.port_days for each in healthy)),
        "healthy_alerts": sum(len(alerts_of(each)) for each in healthy),
    }
    print("; ".join(f"{name.replace('_', ' ')}: {_cell(value)}" for name, value in rest.items()))
    return total | rest


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 3):g}"


def _list_mistakes(outcome: Outcome) -> None:
    scenario = outcome.scenario
    verdicts, unexplained = judge(outcome.faults, outcome.engine, scenario.interval_s)
    lines = [f"unexplained: {_alert(alert)}" for alert in unexplained]
    for verdict in verdicts:
        truth = verdict.fault.truth
        fault = f"{verdict.fault.name} at {verdict.fault.location} from {truth.onset - DEFAULT_START:g} s"
        if not verdict.right:
            lines.append(f"missed: {fault}")
        elif truth.cause and not verdict.right_cause:
            lines.append(f"cause {verdict.right[-1].cause}: {fault}")
        extra = [alert for alert in verdict.alerts if alert not in verdict.right]
        if extra:
            lines.append(f"{len(extra)} extra for {fault}: {'; '.join(map(_alert, extra))}")
    if lines:
        # JSON is YAML, so this line is a scenario file that repeats the trial.
        print(f"seed {scenario.seed}: {scenario.model_dump_json(exclude_defaults=True)}", *lines, sep="\n    ")


def _alert(alert: Raised) -> str:
    return f"{alert.kind} {alert.device} {alert.port or '-'} at {alert.at - DEFAULT_START:g} s"


if __name__ == "__main__":
    main()
