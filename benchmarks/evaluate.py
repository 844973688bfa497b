"""Accuracy on simulated faults: the engine against fixed per-port rules. Prints tables, then one line of JSON."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

# Set before NumPy loads: with a process per core, BLAS threads would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from rich.console import Console
from rich.progress import track

from benchmarks.accuracy_report import Judged, list_mistakes, report
from benchmarks.fault_trials import ALERTING, fault_scenarios, healthy_scenarios
from benchmarks.field_conditions import CONDITIONS, clash
from benchmarks.field_trials import FIELD_FAULTS, field_fault_trials, field_healthy_trials
from benchmarks.host_trials import HOST_FAULTS, host_fault_trials, look_alike_trials
from benchmarks.trial_run import run_trial
from sim_agents.faults import FAULTS

_HEALTHY_SEED_OFFSET = 500
_CLEAN_ROUNDS, _CLEAN_PORT_DAYS = 8, 2000
_FIELD_ROUNDS, _FIELD_PORT_DAYS = 4, 10_000
_HOST_ROUNDS, _HOST_SEED_OFFSET = 1, 700
_SCORED = FIELD_FAULTS + HOST_FAULTS


def main(argv: Sequence[str] | None = None) -> None:
    arguments = _parse(argv)
    result: dict = {}
    if arguments.setting != "field":
        result |= _evaluate_setting("clean", _clean_trials(arguments), arguments)
    if arguments.setting != "clean":
        result["field"] = _evaluate_setting("field", _field_trials(arguments), arguments)
    print(json.dumps(result | {"simulated": True, "first_seed": arguments.seed}))


def _clean_trials(arguments: argparse.Namespace) -> list[tuple]:
    names = [name for name in arguments.kinds or ALERTING if name in ALERTING]
    count = _CLEAN_ROUNDS * len(names) if arguments.faults is None else arguments.faults
    port_days = _CLEAN_PORT_DAYS if arguments.port_days is None else arguments.port_days
    faulty = fault_scenarios(arguments.seed, count, names) if names else []
    healthy = healthy_scenarios(arguments.seed + max(_HEALTHY_SEED_OFFSET, len(faulty)), port_days)
    return [(scenario, None) for scenario in healthy + faulty]


def _field_trials(arguments: argparse.Namespace) -> list[tuple]:
    names, only = [name for name in arguments.kinds or FIELD_FAULTS if name in FIELD_FAULTS], arguments.conditions
    count = _FIELD_ROUNDS * len(names) if arguments.faults is None else arguments.faults
    port_days = _FIELD_PORT_DAYS if arguments.port_days is None else arguments.port_days
    faulty = field_fault_trials(arguments.seed, count, names, only) if names else []
    return field_healthy_trials(arguments.seed + max(_HEALTHY_SEED_OFFSET, len(faulty)), port_days, only) + faulty


def _host_trials(arguments: argparse.Namespace, in_field: bool) -> list[tuple]:
    names, only = [name for name in arguments.kinds or HOST_FAULTS if name in HOST_FAULTS], arguments.conditions
    count = _HOST_ROUNDS * len(names) if arguments.faults is None else arguments.faults
    seed = arguments.seed + _HOST_SEED_OFFSET
    healthy = look_alike_trials(seed, in_field, only) if arguments.port_days != 0 else []
    return [*healthy, *host_fault_trials(seed, count, names, in_field, only)]


def _evaluate_setting(setting: str, trials: list[tuple], arguments: argparse.Namespace) -> dict:
    """The trials of hosts are scored apart, since they need telemetry that the others do without."""
    figures = _evaluate(f"{setting} setting", trials, arguments) if arguments.part != "hosts" else {}
    if arguments.part != "fabric" and (trials := _host_trials(arguments, setting == "field")):
        figures["hosts"] = _evaluate(f"hosts in the {setting} setting", trials, arguments)
    return figures


def _evaluate(setting: str, trials: list[tuple], arguments: argparse.Namespace) -> dict:
    with ProcessPoolExecutor(arguments.processes) as pool:
        running = [pool.submit(run_trial, *trial) for trial in trials]
        shown = track(running, f"Trials, {setting}", console=Console(stderr=True), disable=not sys.stderr.isatty())
        outcomes = [each.result() for each in shown]
    engine = [Judged.of(each, each.engine) for each in outcomes]
    if arguments.list:
        for trial in engine:
            list_mistakes(trial)
    rules = [Judged.of(each, each.rules) for each in outcomes]
    baseline = report(f"Fixed per-port rules, {setting}", rules, in_detail=False)
    figures = report(f"Fabricwatch, {setting}", engine, in_detail=True)
    return figures | {"cpu_s": round(sum(each.cpu_s for each in outcomes)), "fixed_rules": baseline}


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluate", description=__doc__)
    add = parser.add_argument
    add("--setting", choices=("clean", "field"), help="only this one (default: both)")
    add("--part", choices=("fabric", "hosts"), help="only faults seen in counters, or in settings and logs")
    add("--seed", type=int, default=40_000, help="the first seed; tune on seeds below 1000 only (default: 40000)")
    add(
        "--faults",
        type=int,
        help="how many faults (default: 8 of each when clean, 4 in the field, 1 of hosts)",
    )
    add("--kinds", type=_fault_names, help="only these faults or alert kinds, with commas between")
    add("--conditions", type=_conditions, help=f"field trials under just these, or none: {', '.join(CONDITIONS)}")
    add("--port-days", type=float, help="of healthy running (default: 2000 when clean, 10000 in the field)")
    add("--processes", type=int, default=2)
    add("--list", action="store_true", help="list every miss, wrong cause and extra alert, under its trial's scenario")
    arguments = parser.parse_args(argv)
    if min(arguments.seed, arguments.faults or 0, arguments.port_days or 0, arguments.processes - 1) < 0:
        parser.error("numbers must not be negative, and there must be a process")
    if arguments.conditions is not None:
        if arguments.setting == "clean":
            parser.error("the clean setting has no conditions")
        arguments.setting = "field"
    return arguments


def _fault_names(text: str) -> list[str]:
    names = []
    for word in text.split(","):
        if not (matches := [name for name in _SCORED if word.strip() in (name, *FAULTS[name].kinds)]):
            raise argparse.ArgumentTypeError(f"{word!r} is neither a fault nor an alert kind")
        names += matches
    return list(dict.fromkeys(names))


def _conditions(text: str) -> set[str]:
    names = {word.strip() for word in text.split(",")} - {"none"}
    if unknown := sorted(names - set(CONDITIONS)):
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is no condition; choose from {', '.join(CONDITIONS)}")
    if both := clash(names):
        raise argparse.ArgumentTypeError(f"{' and '.join(both)} rule each other out")
    return names


if __name__ == "__main__":
    main()
