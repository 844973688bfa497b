"""The outcomes of trials as tables, as figures, and as a list of mistakes."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from benchmarks.field_conditions import CONDITIONS
from benchmarks.scoring import Raised, Verdict, judge, summarize, timeliness
from benchmarks.trial_run import Outcome
from collector.cli.output import print_table
from sim_agents.simulation import DEFAULT_START

Figures = dict[str, float | None]


class Judged(NamedTuple):
    outcome: Outcome
    verdicts: list[Verdict]
    unexplained: list[Raised]

    @classmethod
    def of(cls, outcome: Outcome, alerts: list[Raised]) -> "Judged":
        return cls(outcome, *judge(outcome.faults, alerts, outcome.scenario.interval_s))

    @property
    def extra(self) -> list[Raised]:
        return self.unexplained + [alert for verdict in self.verdicts for alert in verdict.extra]


def report(title: str, trials: Sequence[Judged], in_detail: bool) -> Figures:
    """Prints the tables, and returns the figures of all trials together."""
    total = _accuracy(trials)
    verdicts = _verdicts(trials)
    groupings: dict[str, Callable[[Verdict], str]] = {"fault": lambda each: each.fault.name} if in_detail else {}
    groupings["kind"] = lambda each: each.fault.truth.kinds[0]
    for heading, key in groupings.items():
        groups = {name: [each for each in verdicts if key(each) == name] for name in sorted(map(key, verdicts))}
        _print(title, heading, {name: summarize(group) for name, group in groups.items()} | {"all": total})
    groups = {name: [each for each in trials if name in each.outcome.conditions] for name in CONDITIONS}
    if in_detail and any(groups.values()):
        _print(title, "condition", {name: _accuracy(group) | _quiet(group) for name, group in groups.items() if group})
    rest = timeliness(verdicts) | _quiet(trials)
    if unscored := [each for each in verdicts if each.fault.truth.borderline]:
        borderline = [each for each in unscored if not each.fault.traceless]
        rest["borderline_faults"] = len(borderline)
        rest["borderline_alerted"] = sum(bool(each.right) for each in borderline)
        rest["faults_without_trace"] = len(unscored) - len(borderline)
    print("; ".join(f"{name.replace('_', ' ')}: {_cell(value)}" for name, value in rest.items()))
    return total | rest


def list_mistakes(trial: Judged) -> None:
    lines = [f"unexplained: {_alerts(trial.unexplained)}"] if trial.unexplained else []
    for verdict in trial.verdicts:
        truth = verdict.fault.truth
        fault = f"{verdict.fault.name} at {verdict.fault.location} from {truth.onset - DEFAULT_START:g} s"
        if verdict.fault.traceless:
            lines.append(f"left no trace, and is not scored: {fault}")
        elif not truth.borderline and not verdict.right:
            lines.append(f"missed: {fault}")
        elif not truth.borderline and truth.cause and not verdict.right_cause:
            lines.append(f"cause {verdict.right[-1].cause}: {fault}")
        if verdict.extra:
            lines.append(f"{len(verdict.extra)} extra for {fault}: {_alerts(verdict.extra)}")
    if lines:
        scenario = trial.outcome.scenario
        # JSON is YAML, so this line is a scenario file that repeats the trial.
        print(f"seed {scenario.seed}: {scenario.model_dump_json(exclude_defaults=True)}", *lines, sep="\n    ")


def _verdicts(trials: Iterable[Judged]) -> list[Verdict]:
    return [verdict for each in trials if not each.outcome.healthy for verdict in each.verdicts]


def _accuracy(trials: Sequence[Judged]) -> Figures:
    return summarize(_verdicts(trials), sum(len(each.unexplained) for each in trials if not each.outcome.healthy))


def _quiet(trials: Sequence[Judged]) -> Figures:
    healthy = [each for each in trials if each.outcome.healthy]
    alerts = [alert for each in healthy for alert in each.extra]
    return {
        "healthy_port_days": round(sum(each.outcome.port_days for each in healthy)),
        "healthy_alerts": len(alerts),
        "healthy_critical_alerts": sum(alert.critical for alert in alerts),
    }


def _print(title: str, heading: str, rows: dict[str, Figures]) -> None:
    print(f"\n{title}, by {heading} (simulated)")
    headers = [heading, *(name.replace("_", " ") for name in next(iter(rows.values())))]
    print_table(headers, [[name, *map(_cell, row.values())] for name, row in rows.items()])


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 3):g}"


def _alerts(alerts: Sequence[Raised]) -> str:
    """The first of each kind, and how many more."""
    counts, firsts = Counter(alert.kind for alert in alerts), {alert.kind: alert for alert in reversed(alerts)}
    texts = []
    for kind, count in counts.items():
        alert = firsts[kind]
        text = (
            f"{'critical ' * alert.critical}{kind} {alert.device} {alert.port or '-'} at {alert.at - DEFAULT_START:g} s"
        )
        texts.append(text if count == 1 else f"{text} and {count - 1} more")
    return "; ".join(texts)
