"""Verdicts as `inspect` prints them."""

import textwrap
from collections import Counter
from typing import Any

from collector.answers.inspect.totals import LIFETIME
from collector.answers.inspect.verdicts import Judgement
from collector.engine.analysis.fault import Grade
from collector.model.catalogue import CATALOGUE

_MOST_IN_FULL = 16
_MOST_NAMED = 8  # of the ports that share their reasons
_WIDTH = 100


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


def as_text(judgements: list[Judgement]) -> str:
    if not judgements:
        return "No port is listed, so none was judged."
    ranked = sorted(judgements, key=Judgement.gravity, reverse=True)
    return "\n\n".join(map(_in_full, ranked)) if len(ranked) <= _MOST_IN_FULL else _in_brief(ranked)


def _in_full(judgement: Judgement) -> str:
    values = " ".join(f"{name}={value}" for name, value in _values(judgement).items())
    lines = [f"{_place(judgement)}: {judgement.verdict.name.lower()}"]
    lines += [_indented(reason, "  - ") for _, reason in judgement.reasons]
    return "\n".join([*lines, _indented(values, "  ")]).rstrip()


def _in_brief(ranked: list[Judgement]) -> str:
    """Only what is not `ok`, and ports with the same reasons as one entry."""
    entries: dict[tuple[Grade, tuple[str, ...]], list[Judgement]] = {}
    for judgement in ranked:
        if reasons := tuple(reason for verdict, reason in judgement.reasons if verdict is not Grade.OK):
            entries.setdefault((judgement.verdict, reasons), []).append(judgement)
    lines = []
    for (verdict, reasons), ports in entries.items():
        lines += [f"{_place(port)}: {verdict.name.lower()}" for port in ports[:_MOST_NAMED]]
        if len(ports) > _MOST_NAMED:
            lines.append(f"and {len(ports) - _MOST_NAMED:,} more")
        lines += [_indented(reason.removesuffix(f"; {LIFETIME}"), "  - ") for reason in reasons]
    counts = Counter(judgement.verdict for judgement in ranked)
    tally = ", ".join(f"{count:,} {verdict.name.lower()}" for verdict, count in counts.items())
    summary = f"{len(ranked):,} ports: {tally}. --json has every port, with its values."
    if any(LIFETIME in reason for _, reasons in entries for reason in reasons):
        summary += f"\n{LIFETIME.capitalize()}."
    return "\n\n".join(filter(None, ["\n".join(lines), summary]))


def _values(judgement: Judgement) -> dict[str, float]:
    values = judgement.reading.values
    return {name: values[name] for name in CATALOGUE if name in values}


def _place(judgement: Judgement) -> str:
    reading = judgement.reading
    return f"{reading.device} port {reading.port}" + (f" (to {reading.neighbor})" if reading.neighbor else "")


def _indented(text: str, start: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
