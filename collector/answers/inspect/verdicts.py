"""The gravest reason is a port's verdict. What was not understood or not measured is never `ok`."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from collector.answers.inspect.levels import describe_levels
from collector.answers.inspect.like_ports import compare_like_ports, usual_link_downs
from collector.answers.inspect.totals import COUNTED_LOSSES, TROUBLES, Reasons, check_totals
from collector.engine.analysis.fault import Grade
from collector.engine.detectors.registry import build_detectors
from collector.engine.ports.error_ratios import retries_of
from collector.engine.snapshot import examine
from collector.sources.common.readings import PortReading

_TRAFFIC = ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")
_EVIDENCE = (*COUNTED_LOSSES, *TROUBLES, "link_downs", "effective_", "pre_fec_ber", "symbol_ber", "fec_", "pfc_")
_OPTICS = ("rx_power_dbm", "module_temp_c")


class Judgement(NamedTuple):
    reading: PortReading
    verdict: Grade
    reasons: list[tuple[Grade, str]]  # the gravest first

    def gravity(self) -> tuple[float, ...]:
        """Higher is worse. A link that is down, with nothing else against it, is most often an empty cage."""
        values = self.reading.values
        losses = sum(values.get(name, 0) for name in COUNTED_LOSSES)
        is_up = values.get("oper_up", 1)
        return self.verdict, losses, is_up, values.get("pre_fec_ber", 0), values.get("link_downs", 0)


def judge(readings: Sequence[PortReading]) -> list[Judgement]:
    if not readings:
        return []
    provers = [detector.prove for detector in build_detectors().values()]
    snapshot, proofs = examine(readings, [*provers, partial(describe_levels, readings)])
    found: list[list[tuple[Grade, str]]] = [[] for _ in readings]
    for port, grade, text in (*proofs, *compare_like_ports(readings)):
        found[port].append((grade, text[0].lower() + text[1:-1] if text.endswith(".") else text))
    return [
        _verdict(reading, [*reasons, *check_totals(reading, usual, retries), *_own_words(reading)])
        for reading, reasons, usual, retries in zip(
            readings, found, usual_link_downs(readings), retries_of(snapshot), strict=True
        )
    ]


def _verdict(reading: PortReading, reasons: list[tuple[Grade, str]]) -> Judgement:
    if reading.values.get("admin_up") == 0:
        reasons = [(Grade.UNKNOWN, "the port is disabled, so there is no link to judge")]
    reasons = sorted(dict.fromkeys(reasons), key=lambda reason: -reason[0])
    reasons = reasons or [(Grade.OK, "nothing in these values points to a fault")]
    return Judgement(reading, reasons[0][0], reasons)


def _own_words(reading: PortReading) -> Reasons:
    """What the module and the tool say themselves, and what the reading cannot show."""
    yield from ((Grade.BAD, alarm) for alarm in reading.alarms)
    yield from ((Grade.SUSPECT, warning) for warning in reading.warnings)
    for name in sorted(reading.saturated):
        grade = Grade.OK if name in _TRAFFIC else Grade.UNKNOWN
        yield grade, f"{name} is saturated: it is stuck at its top, and shows no new event until cleared"
    for problem in list(dict.fromkeys(reading.unread))[:5]:
        yield Grade.UNKNOWN, f"not understood: {problem}"
    if reading.errors_unreadable:
        yield Grade.UNKNOWN, "the port's error counters cannot be read"
    elif reading.other_errors or any(name.startswith(_EVIDENCE + _OPTICS) for name in reading.values):
        return
    elif reading.values.get("oper_up"):
        yield Grade.UNKNOWN, "the link is up, but this holds no error counter or optical reading to judge it by"
    elif "oper_up" not in reading.values:
        yield Grade.UNKNOWN, "this holds no link state, error counter or optical reading"
