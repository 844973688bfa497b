"""The gravest reason is a port's verdict. What was not understood or not measured is never `ok`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from collector.answers.inspect.alarms import prove_alarms
from collector.answers.inspect.levels import describe_levels
from collector.answers.inspect.like_ports import compare_like_ports, unused_ports, usual_link_downs
from collector.answers.inspect.totals import COUNTED_LOSSES, TROUBLES, Reasons, check_totals
from collector.engine.analysis.fault import Grade, Proof
from collector.engine.detectors.base import Detector
from collector.engine.ports.batch import Batch
from collector.engine.ports.error_ratios import retries_of
from collector.engine.snapshot import examine, findings_behind
from collector.engine.snapshot_faults import SavedSignals
from collector.model.alert import Alert
from collector.model.samples import Declaration, Endpoint
from collector.sources.common.readings import PortReading

_TRAFFIC = ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")
_EVIDENCE = (*COUNTED_LOSSES, *TROUBLES, "link_downs", "effective_", "pre_fec_ber", "symbol_ber", "fec_", "pfc_")
_OPTICS = ("rx_power_dbm", "module_temp_c")
_NOTHING = "nothing in these values points to a fault"
ONLY_UP = "the link is up, but this holds no error counter or optical reading to judge it by"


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


def examine_ports(
    readings: Sequence[PortReading], detectors: Iterable[Detector[Any]], owners: Sequence[Declaration] = ()
) -> tuple[list[Judgement], SavedSignals]:
    if not readings:
        return [], SavedSignals(None, [], [])
    enabled = [each for each in detectors if each.settings.ever_enabled]
    provers = [partial(_proofs_of, detector) for detector in enabled]
    snapshot, proofs = examine(readings, [*provers, partial(describe_levels, readings)], owners)
    proofs += [*compare_like_ports(readings), *prove_alarms(readings)]
    unused = unused_ports(readings, [Endpoint(each.device, port.name) for each in owners for port in each.ports])
    # Such a port is down, and its cage dark, by design.
    proofs = [each for each in proofs if each.is_fault or each.port not in unused]
    proofs += [Proof(port, Grade.UNKNOWN, why) for port, why in unused.items()]
    found: list[list[tuple[Grade, str]]] = [[] for _ in readings]
    for port, grade, text, *_ in proofs:
        found[port].append((grade, text[0].lower() + text[1:-1] if text.endswith(".") else text))
    judgements = [
        _verdict(reading, [*reasons, *check_totals(reading, usual, retries), *_own_words(reading)])
        for reading, reasons, usual, retries in zip(
            readings, found, usual_link_downs(readings), retries_of(snapshot), strict=True
        )
    ]
    # Nothing is a fault at a port that was shut, unless it was shut by the fault.
    proofs = [each for each in proofs if each.kind and min(each.grade, judgements[each.port].verdict) >= Grade.SUSPECT]
    return judgements, SavedSignals(snapshot, proofs, findings_behind(proofs, readings, enabled, owners))


def with_fault(judgement: Judgement, fault: Alert) -> Judgement:
    """For a port that the fault names."""
    if judgement.verdict >= Grade.SUSPECT:
        return judgement
    cause = f" ({fault.cause})" if fault.cause else ""
    reason = (Grade.SUSPECT, f"the fault {fault.kind}{cause} at {fault.place_name} involves this port")
    others = [each for each in judgement.reasons if each[1] != _NOTHING]
    return judgement._replace(verdict=Grade.SUSPECT, reasons=[reason, *others])


def _proofs_of(detector: Detector[Any], snapshot: Batch) -> Iterator[Proof]:
    return (proof._replace(kind=detector.name) for proof in detector.prove(snapshot))


def _verdict(reading: PortReading, reasons: list[tuple[Grade, str]]) -> Judgement:
    if reading.values.get("admin_up") == 0:
        reasons = [(Grade.UNKNOWN, "the port is disabled, so there is no link to judge")]
    reasons = sorted(dict.fromkeys(reasons), key=lambda reason: -reason[0]) or [(Grade.OK, _NOTHING)]
    return Judgement(reading, reasons[0][0], reasons)


def _own_words(reading: PortReading) -> Reasons:
    """The warnings of the module and the tool, and what the reading cannot show."""
    yield from ((Grade.SUSPECT, warning) for warning in reading.warnings)
    for name in sorted(reading.saturated):
        grade = Grade.OK if name in _TRAFFIC else Grade.UNKNOWN
        yield grade, f"{name} is saturated: it is stuck at its top, and shows no new event until cleared"
    for problem in list(dict.fromkeys(reading.unread))[:5]:
        yield Grade.UNKNOWN, f"not understood: {problem}"
    counts_errors = any(not name.startswith("module_") for name in reading.other_errors)
    if reading.errors_unreadable:
        yield Grade.UNKNOWN, "the port's error counters cannot be read"
    elif counts_errors or any(name.startswith(_EVIDENCE + _OPTICS) for name in reading.values):
        return
    elif reading.values.get("oper_up"):
        yield Grade.UNKNOWN, ONLY_UP
    elif "oper_up" not in reading.values:
        yield Grade.UNKNOWN, "this holds no link state, error counter or optical reading"
