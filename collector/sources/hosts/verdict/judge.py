"""What the readings of one input say of each port. What was not understood or not measured is never `ok`."""

from collections.abc import Sequence
from typing import NamedTuple

from collector.sources.common.readings import PortReading
from collector.sources.hosts.verdict.findings import Findings, Verdict
from collector.sources.hosts.verdict.margin import check_margin
from collector.sources.hosts.verdict.optics import check_optics
from collector.sources.hosts.verdict.peers import Peers
from collector.sources.hosts.verdict.totals import LOSSES, TROUBLES, check_totals

_TRAFFIC = ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets")
_EVIDENCE = (*LOSSES, *TROUBLES, "link_downs", "effective_", "pre_fec_ber", "symbol_ber", "fec_", "pfc_")
_OPTICS = ("rx_power_dbm", "module_temp_c")


class Judgement(NamedTuple):
    reading: PortReading
    verdict: Verdict
    findings: list[tuple[Verdict, str]]  # the gravest first

    @property
    def reasons(self) -> list[str]:
        return [reason for _, reason in self.findings]

    def gravity(self) -> tuple[float, ...]:
        """Higher is worse. A link that is down, with nothing else against it, is most often an empty cage."""
        values = self.reading.values
        losses = sum(values.get(name, 0) for name in LOSSES)
        is_up = values.get("oper_up", 1)
        return self.verdict, losses, is_up, values.get("pre_fec_ber", 0), values.get("link_downs", 0)


def judge(readings: Sequence[PortReading]) -> list[Judgement]:
    peers = Peers(readings)
    return [_judge_port(reading, peers) for reading in readings]


def _judge_port(reading: PortReading, peers: Peers) -> Judgement:
    if reading.values.get("admin_up") == 0:
        findings = [(Verdict.UNKNOWN, "the port is disabled, so there is no link to judge")]
    else:
        findings = [
            *_link(reading),
            *check_optics(reading),
            *peers.check(reading),
            *check_margin(reading),
            *check_totals(reading, peers.link_downs(reading)),
            *_blind_spots(reading),
        ]
    findings = sorted(dict.fromkeys(findings), key=lambda finding: -finding[0])
    findings = findings or [(Verdict.OK, "nothing in these values points to a fault")]
    return Judgement(reading, findings[0][0], findings)


def _link(reading: PortReading) -> Findings:
    if reading.values.get("oper_up") == 0:
        yield Verdict.SUSPECT, "the link is down, which is a fault if the port is meant to be in use"
    elif reading.values.get("subnet_active") == 0:
        yield Verdict.SUSPECT, "the link has trained, but no subnet manager has made it active: leave the cable alone"
    yield from ((Verdict.BAD, alarm) for alarm in reading.alarms)
    yield from ((Verdict.SUSPECT, warning) for warning in reading.warnings)


def _blind_spots(reading: PortReading) -> Findings:
    for name in sorted(reading.saturated):
        verdict = Verdict.OK if name in _TRAFFIC else Verdict.UNKNOWN
        yield verdict, f"{name} is saturated: it is stuck at its top, and shows no new event until cleared"
    for problem in list(dict.fromkeys(reading.unread))[:5]:
        yield Verdict.UNKNOWN, f"not understood: {problem}"
    if reading.errors_unreadable:
        yield Verdict.UNKNOWN, "the port's error counters cannot be read"
    elif reading.other_errors or any(name.startswith(_EVIDENCE + _OPTICS) for name in reading.values):
        return
    elif reading.values.get("oper_up"):
        yield Verdict.UNKNOWN, "the link is up, but this holds no error counter or optical reading to judge it by"
    elif "oper_up" not in reading.values:
        yield Verdict.UNKNOWN, "this holds no link state, error counter or optical reading"
