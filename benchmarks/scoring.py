"""Alerts held against the truth of one trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from sim_agents.faults import Truth

_PARTS_TO_NAME = 0.9


class Raised(NamedTuple):
    kind: str
    device: str
    port: str | None
    at: float
    cause: str | None  # the last that it gave
    incident: str
    critical: bool = False  # at any time
    affected: frozenset[tuple[str, str]] = frozenset()


class Injected(NamedTuple):
    name: str
    location: str
    truth: Truth
    far_ends: frozenset[tuple[str, str]] = frozenset()  # of the cables at its place
    wide: bool = False  # its symptoms reach far from its place
    first_loss: float | None = None  # the end of the interval in which it first lost a codeword
    parts: frozenset[tuple[str, str]] = frozenset()  # of a fault that is many bad cables
    traceless: bool = False  # no report shows it, so its truth is borderline


@dataclass(slots=True)
class Verdict:
    """What became of one fault. `alerts` are all that it caused, in order, and `right` those that were due."""

    fault: Injected
    interval_s: float
    alerts: list[Raised] = field(default_factory=list)
    right: list[Raised] = field(default_factory=list)

    @property
    def extra(self) -> list[Raised]:
        return [alert for alert in self.alerts if alert not in self.right]

    @property
    def counted(self) -> list[Raised]:
        """The right alert for a borderline fault earns nothing and costs nothing."""
        return self.extra if self.fault.truth.borderline else self.alerts

    @property
    def noticed(self) -> bool:
        return any(alert.kind in self.fault.truth.kinds for alert in self.alerts)

    @property
    def right_cause(self) -> bool:
        return bool(self.right) and self.right[-1].cause == self.fault.truth.cause

    @property
    def delay_s(self) -> float:
        return self.right[0].at - self.fault.truth.onset


def judge(
    faults: Sequence[Injected], alerts: Sequence[Raised], interval_s: float
) -> tuple[list[Verdict], list[Raised]]:
    """Returns a verdict per fault, and the alerts that no fault explains.

    An alert is right if it is the first of a due kind at the fault's place, or carries that incident on to another
    due kind. Any other is extra, and is charged to the fault that is closest to it.
    """
    verdicts, unexplained = [Verdict(fault, interval_s) for fault in faults], []
    for alert in sorted(alerts, key=lambda alert: alert.at):
        begun = [each for each in verdicts if each.fault.truth.onset < alert.at]
        closest = max(begun, key=lambda each: _closeness(each.fault, alert), default=None)
        if closest is None or not any(_closeness(closest.fault, alert)):
            unexplained.append(alert)
            continue
        closest.alerts.append(alert)
        escalates = all(each.incident == alert.incident and each.kind != alert.kind for each in closest.right)
        if _closeness(closest.fault, alert)[0] and escalates:
            closest.right.append(alert)
    for verdict in verdicts:
        if verdict.fault.parts:
            _join_parts(verdict)
    return verdicts, unexplained


def _join_parts(verdict: Verdict) -> None:
    """One alert for many bad cables is right, and so is one for each. They count as one, and must name nearly all."""
    fault = verdict.fault
    firsts: dict[tuple[str, str | None], Raised] = {}
    for alert in verdict.alerts:
        if _closeness(fault, alert)[0]:
            firsts.setdefault((alert.device, alert.port), alert)
    named = fault.parts & set(firsts).union(*(alert.affected for alert in firsts.values()))
    verdict.right = list(firsts.values())[:1] if len(named) >= _PARTS_TO_NAME * len(fault.parts) else []
    verdict.alerts = verdict.right + [alert for alert in verdict.alerts if alert not in firsts.values()]


def _closeness(fault: Injected, alert: Raised) -> tuple[bool, ...]:
    at_place, due = (alert.device, alert.port) in fault.truth.places, alert.kind in fault.truth.kinds
    on_device = any(device == alert.device for device, _ in fault.truth.places)
    across = (alert.device, alert.port) in fault.far_ends
    return at_place and due, at_place, across, due and on_device, due, fault.wide, on_device


def summarize(verdicts: Sequence[Verdict], unexplained: int = 0) -> dict[str, float | None]:
    """Recall needs the right kind at the right place. Cause is judged on the faults found that have one."""
    alerts = sum(len(each.counted) for each in verdicts) + unexplained
    incidents = sum(len({alert.incident for alert in each.counted}) for each in verdicts) + unexplained
    verdicts = [each for each in verdicts if not each.fault.truth.borderline]
    found = [each for each in verdicts if each.right]
    with_cause = [each for each in found if each.fault.truth.cause]
    return {
        "faults": len(verdicts),
        "recall": share(len(found), len(verdicts)),
        "precision": share(sum(len(each.right) for each in verdicts), alerts),
        "right_place": share(len(found), sum(each.noticed for each in verdicts)),
        "right_cause": share(sum(each.right_cause for each in with_cause), len(with_cause)),
        "median_delay_s": median(each.delay_s for each in found) if found else None,
        "alerts_per_fault": share(alerts, len(verdicts)),
        "median_alerts_per_fault": median(len(each.alerts) for each in verdicts) if verdicts else None,
        "incidents_per_fault": share(incidents, len(verdicts)),
    }


def timeliness(verdicts: Sequence[Verdict]) -> dict[str, float | None]:
    """A fault that was missed counts as late."""
    verdicts = [each for each in verdicts if not each.fault.truth.borderline]
    stuck = [each for each in verdicts if each.fault.truth.cause == "stuck_receiver"]
    samples = [round(each.delay_s / each.interval_s) for each in stuck if each.right]
    decays = [each for each in verdicts if each.fault.name in ("slow_decay", "decay_over_days")]
    early = [each for each in decays if each.right and each.right[0].at < (each.fault.first_loss or float("inf"))]
    return {
        "stuck_within_3_samples": share(sum(count <= 3 for count in samples), len(stuck)),
        "stuck_worst_samples": max(samples, default=None),
        "decays_flagged_before_loss": share(len(early), len(decays)),
    }


def share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
