"""Tells the first failure from all that followed it.

A host's evidence against itself weighs most. Then come the peers that stopped answering, and last the timeouts, which
only say that something else went wrong. Each is set aside where the log shows that it came too late, or did no harm.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from collector.answers.job_log.causes import OWN_FAILURES
from collector.answers.job_log.conclusion import Accused, Conclusion, place_of, sentence, some_hosts
from collector.answers.job_log.order import (
    RETRIES_S,
    gap_s,
    in_order,
    is_earlier,
    is_earlier_by_time,
    is_printed_before,
)
from collector.answers.job_log.stalls import bystanders_only, stall, stalled_s
from collector.answers.job_log.symptoms import LONGEST_DELAY_S, PASSING, SYMPTOMS, JobSymptoms
from collector.engine.analysis.fault import grouped
from collector.model.wording import plural
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind

_K = LineKind
_MOST_RIVALS = 50
_UNREMARKABLE = (_K.LINK_DOWN, _K.GAVE_UP)


def first_failure(log: JobLog) -> tuple[Conclusion | None, list[str]]:
    """With notes on what was set aside."""
    log, notes = _without_outlived_symptoms(log)
    symptoms, own = JobSymptoms(log), log.of(*OWN_FAILURES)
    harmless = dict.fromkeys(filter(symptoms.did_no_harm, own))
    for first, *_ in grouped(harmless, lambda line: line.kind):
        if first.kind not in _UNREMARKABLE:
            notes.append(f"{_told(first)[:-1]}, but nothing ties that to the job's end ({_where(first)}).")
    if causes := [line for line in own if line not in harmless and not symptoms.came_late(line)]:
        return _of_own_evidence(log, symptoms, causes), notes
    stop = symptoms.stop
    if stop and not any(is_earlier(line, stop) or line.file is not stop.file for line in symptoms.lines):
        return _of_stop(stop), notes
    return symptoms.peers.conclusion() or stall(log) or bystanders_only(log) or (
        _of_stop(stop) if stop else None
    ), notes


def _without_outlived_symptoms(log: JobLog) -> tuple[JobLog, list[str]]:
    """Steps below a line may only have sat in a buffer, so without times they count only if a failure follows them."""
    fails_later = any(not (line.is_outlived or line.is_from_kernel) for line in log.of(*SYMPTOMS, *OWN_FAILURES))

    def is_outlived(line: JobLine) -> bool:
        if line.time and log.last_step_time and log.last_step_time - line.time > LONGEST_DELAY_S:
            return True
        return line.is_outlived and fails_later and line.kind in PASSING

    kinds = (*SYMPTOMS, _K.EXIT)
    if not (first := next(filter(is_outlived, log.of(*kinds)), None)):
        return log, []
    kept = {kind: [line for line in log.of(kind) if not is_outlived(line)] for kind in kinds}
    note = f"The job went on training after some errors, which are left out ({_where(first)})."
    return replace(log, lines=defaultdict(list, {**log.lines, **kept})), [note]


def _of_own_evidence(log: JobLog, symptoms: JobSymptoms, causes: list[JobLine]) -> Conclusion:
    alike = grouped(in_order(causes), lambda line: (line.kind, line.host or line.rank))
    alike.sort(key=lambda lines: lines[0].host not in symptoms.pointed_at)
    # Thousands of ranks may fail alike, and these are compared in pairs.
    rivals = [lines[0] for lines in alike[:_MOST_RIVALS]]
    rivals += [lines[0] for lines in grouped(in_order(causes), lambda line: line.kind) if lines[0] not in rivals]
    for outweighs in (_outweighs_by_time, partial(_outweighs_by_weight, symptoms.pointed_at), is_printed_before):
        rivals = [line for line in rivals if not any(outweighs(other, line) for other in rivals)] or rivals
    first, failure = rivals[0], OWN_FAILURES[rivals[0].kind]
    if other := next((line for line in rivals if OWN_FAILURES[line.kind].verdict != failure.verdict), None):
        reason = f"{_told(first)} {_told(other)} The logs do not show which came first."
        return Conclusion("unknown", "several", reason, "", [_accused([first]), _accused([other])], first)
    same = sorted((lines for lines in alike if lines[0].kind == first.kind), key=lambda lines: first not in lines)
    same = [lines for lines in same if lines[0].host or lines[0].rank is not None] or same  # launchers repeat them
    accused = [_accused(sorted(lines, key=lambda line: line is not first)) for lines in same]
    accused[0].lines += [line for line in symptoms.peers.lines if line.peer == first.host][:1]
    reason = accused[0].reason
    if len(same) > 1:
        reason += f" So did {some_hosts(each.host or place_of('', rank=each.rank) for each in accused[1:])}."
    if _is_unconfirmed(log, symptoms, first, causes):
        reason += " But nothing shows that the kernel's line is of this job's time: `dmesg -T` gives dates."
        return Conclusion("unknown", first.kind.value, reason, failure.action, accused, symptoms.first)
    if failure.verdict != "unknown" and (
        followers := {line.process for line in symptoms.lines} - {first.process, None}
    ):
        reason += f" The errors of {plural(len(followers), 'other rank')} follow from it."
    dating = first if first.time else symptoms.first or first
    stalled = stalled_s(log) if dating.kind == _K.TIMEOUT else 0.0
    return Conclusion(failure.verdict, first.kind.value, reason, failure.action, accused, dating, stalled)


def _is_unconfirmed(log: JobLog, symptoms: JobSymptoms, first: JobLine, causes: list[JobLine]) -> bool:
    """A kernel's line that no time ties to the job needs the job's own lines to point at its host."""
    if not first.is_from_kernel or (first.time and log.last_time):
        return False
    waiting = {line.rank for line in log.of(_K.TIMEOUT)}
    silent = {host for rank, host in log.hosts_by_rank.items() if waiting and rank not in waiting}
    own = {line.host for line in causes if not line.is_from_kernel}
    return first.host not in symptoms.pointed_at | own | (silent if len(silent) == 1 else set())


def _outweighs_by_weight(pointed_at: set[str], one: JobLine, other: JobLine) -> bool:
    """The host that its peers point at; and on one footing, what says most."""

    def weight(line: JobLine) -> tuple[bool, ...]:
        failure = OWN_FAILURES[line.kind]
        return failure.verdict != "unknown", line.host in pointed_at, not failure.may_follow

    return weight(one) > weight(other) or (one.kind == _K.GPU and other.kind == _K.NVLINK)


def _outweighs_by_time(one: JobLine, other: JobLine) -> bool:
    """A kernel's line explains the same host's CUDA error or SIGKILL, whatever their clocks say."""
    is_explained = other.is_from_kernel and one.host == other.host and OWN_FAILURES[one.kind].may_follow
    return is_earlier_by_time(one, other) and not (is_explained and gap_s(one, other) <= RETRIES_S)


def _accused(lines: list[JobLine]) -> Accused:
    return Accused(lines[0].host, _told(lines[0]), lines, lines[0].adapter, lines[0].rank)


def _told(line: JobLine) -> str:
    what = f" ({line.fields['what']})" if "what" in line.fields else ""
    return sentence(f"{place_of(line.host, line.adapter, line.rank)} {OWN_FAILURES[line.kind].deed}{what}")


def _where(line: JobLine) -> str:
    return f"{line.file.name}, line {line.number}"


def _of_stop(line: JobLine) -> Conclusion:
    if line.kind == _K.PREEMPTED:
        return Conclusion("no", "preempted", f"The scheduler preempted the job ({_where(line)}).", failure=line)
    reason = f"The job was cancelled or ran out of time ({_where(line)}). The log does not show whether it had hung."
    return Conclusion("unknown", "cancelled", reason, failure=line)
