"""Faults, verdicts and blind spots as `inspect` prints them."""

import re
from collections import Counter
from typing import Any

from collector.answers.fleet_settings import split_in_words
from collector.answers.inspect.dump_report import PlanComparison
from collector.answers.inspect.inspection import Inspection
from collector.answers.inspect.totals import LIFETIME
from collector.answers.inspect.verdicts import ONLY_UP, Judgement
from collector.engine.analysis.fault import Grade
from collector.model.alert import Alert
from collector.model.catalogue import CATALOGUE
from collector.model.gap_remedies import UNREAD_INPUT, ignored_in_words
from collector.model.wording import plural, some_of
from collector.parsing.terminal import indented

_MOST_IN_FULL = 16
_MOST_NAMED = 8  # of the ports that share their reasons
_MOST_ONE_BY_ONE = 2  # of the ports that there is little to say of
_MOST_DEVICES, _MOST_UNREAD = 4, 8
_OF_A_FAULT = (
    *("kind", "cause", "severity", "device", "port", "peer_device", "peer_port"),
    *("summary", "action", "evidence", "affected"),
)
_COMMAND = re.compile(r"(?<=[\s(])`([^`\s]+ [^`]+)`[.;,]?")


def reply_as_json(inspection: Inspection) -> dict[str, Any]:
    faults = (fault.to_json() for fault in inspection.faults)
    return {
        "faults": [{name: fault[name] for name in _OF_A_FAULT} for fault in faults],
        "ports": [as_json(judgement) for judgement in inspection.ports],
        "splits": inspection.splits,
        "not_seen": inspection.not_seen,
        "ignored": inspection.ignored,
        "plan": inspection.cables and inspection.cables.comparison._asdict(),
    }


def reply_as_text(inspection: Inspection) -> str:
    faults, ports, devices = inspection.faults, inspection.ports, plural(inspection.devices, "device")
    headline = f"{plural(len(faults), 'fault')} on {devices}:" if faults else f"No fault is proven on {devices}."
    says_little = sum(each.reasons[0][1] == ONLY_UP for each in ports) > _MOST_ONE_BY_ONE
    is_brief = says_little or (len(ports) > _MOST_ONE_BY_ONE and (bool(faults) or inspection.devices > 1))
    parts = [headline, *(_fault(number, fault) for number, fault in enumerate(faults, 1))]
    parts += [plan_in_words(inspection.cables.comparison)] if inspection.cables else []
    parts += [indented(split_in_words(split), "") for split in inspection.splits]
    return "\n\n".join(filter(None, [*parts, as_text(ports, is_brief) if ports else "", _not_seen(inspection)]))


def _fault(number: int, fault: Alert) -> str:
    """A command has a line of its own, unbroken, so that it can be copied."""
    cause = f" ({fault.cause})" if fault.cause and fault.cause != "unknown" else ""
    lines = [indented(f"{fault.place_name}: {fault.kind}{cause}, {fault.severity}", f"{number}. ")]
    lines.append(indented(fault.summary, "   "))
    for position, part in enumerate(_COMMAND.split(fault.action)):
        if part.strip():
            lines.append(f"     {part}" if position % 2 else indented(part.strip(), "   "))
    return "\n".join(lines)


def plan_in_words(comparison: PlanComparison) -> str:
    lines = [f"In place: {comparison.in_place:,} of the plan's {plural(comparison.cables, 'cable')}."]
    for heading, cables in (
        ("Planned, and down or not plugged in", comparison.missing),
        ("In no plan; take each out, or add it to the plan", comparison.unplanned),
        ("Planned, and not in this dump", comparison.unseen),
        (
            "At the right device, but at a port that the plan names otherwise, so it cannot be checked",
            comparison.renamed,
        ),
    ):
        if cables:
            lines.append(indented(f"{heading} ({len(cables):,}):", ""))
            lines += [f"  - {near} to {far}" for near, far in cables[:_MOST_NAMED]]
            lines += [f"  and {len(cables) - _MOST_NAMED:,} more, which inspect --csv lists"] * (
                len(cables) > _MOST_NAMED
            )
    return "\n".join(lines)


def _not_seen(inspection: Inspection) -> str:
    lines = []
    for gap in inspection.not_seen:
        if gap["remedy"] != UNREAD_INPUT.title:
            lines.append(_gap_in_words(gap, inspection.devices))
            continue
        unread = gap["hides"]
        lines += [f"{some_of(each['devices'], _MOST_DEVICES)}: {each['lacks']}" for each in unread[:_MOST_UNREAD]]
        lines += [f"{len(unread) - _MOST_UNREAD:,} more inputs were not read"] * (len(unread) > _MOST_UNREAD)
    lines += map(ignored_in_words, inspection.ignored)
    heading = "Not seen (--json says what is lacking for each):"
    return "\n".join([heading, *(indented(line, "  - ") for line in lines)]) if lines else ""


def _gap_in_words(gap: dict[str, Any], devices: int) -> str:
    kinds = dict.fromkeys(kind for each in gap["hides"] if not each["is_partial"] for kind in each["kinds"])
    parts = dict.fromkeys(each["lacks"] for each in gap["hides"] if each["is_partial"])
    gains = [f"to see {', '.join(kinds)}"] * bool(kinds) + [f"for {lacks}" for lacks in parts]
    where = "" if gap["count"] == devices and gains else f" ({some_of(gap['devices'], _MOST_DEVICES)})"
    return f"{gap['remedy']}{where}" + (f", {', and '.join(gains)}." if gains else ".")


def as_json(judgement: Judgement) -> dict[str, Any]:
    reading = judgement.reading
    return {
        "device": reading.device,
        "port": reading.port,
        "values": _values(judgement),
        "saturated": sorted(reading.saturated),
        "verdict": judgement.verdict.name.lower(),
        "reasons": [reason for _, reason in judgement.reasons],
    }


def as_text(judgements: list[Judgement], is_brief: bool = False) -> str:
    if not judgements:
        return "No port is listed, so none was judged."
    ranked = sorted(judgements, key=Judgement.gravity, reverse=True)
    return _in_brief(ranked) if is_brief or len(ranked) > _MOST_IN_FULL else "\n\n".join(map(_in_full, ranked))


def _in_full(judgement: Judgement) -> str:
    values = " ".join(f"{name}={value}" for name, value in _values(judgement).items())
    lines = [f"{_place(judgement)}: {judgement.verdict.name.lower()}"]
    lines += [indented(reason, "  - ") for _, reason in judgement.reasons]
    return "\n".join([*lines, indented(values, "  ")]).rstrip()


def _in_brief(ranked: list[Judgement]) -> str:
    """Only what is not `ok`, and ports with the same reasons as one entry."""
    entries: dict[tuple[Grade, tuple[str, ...]], list[Judgement]] = {}
    for judgement in ranked:
        doubts = tuple(reason for verdict, reason in judgement.reasons if verdict is not Grade.OK)
        if reasons := tuple(reason for reason in doubts if reason != ONLY_UP) or doubts:
            entries.setdefault((judgement.verdict, reasons), []).append(judgement)
    lines = []
    for (verdict, reasons), ports in entries.items():
        most = _MOST_ONE_BY_ONE if verdict is Grade.UNKNOWN else _MOST_NAMED
        lines += [f"{_place(port)}: {verdict.name.lower()}" for port in ports[:most]]
        if len(ports) > most:
            lines.append(f"and {len(ports) - most:,} more")
        lines += [indented(reason.removesuffix(f"; {LIFETIME}"), "  - ") for reason in reasons]
    counts = Counter(judgement.verdict for judgement in ranked)
    tally = ", ".join(f"{count:,} {verdict.name.lower()}" for verdict, count in counts.items())
    summary = indented(f"{len(ranked):,} ports: {tally}. --json has every port, with its values.", "")
    if any(LIFETIME in reason for _, reasons in entries for reason in reasons):
        summary += "\n" + indented(f"{LIFETIME.capitalize()}.", "")
    return "\n\n".join(filter(None, ["\n".join(lines), summary]))


def _values(judgement: Judgement) -> dict[str, float]:
    values = judgement.reading.values
    return {name: values[name] for name in CATALOGUE if name in values}


def _place(judgement: Judgement) -> str:
    reading = judgement.reading
    return f"{reading.device} port {reading.port}" + (f" (to {reading.neighbor})" if reading.neighbor else "")
