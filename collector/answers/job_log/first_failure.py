"""Tells the first failure from all that followed it.

A host's evidence against itself weighs most. Then come the peers that stopped answering, and last the timeouts, which
only say that something else went wrong. Each is set aside where the log shows that it came too late, or did no harm.
"""

from collector.answers.job_log.causes import OWN_FAILURES
from collector.answers.job_log.conclusion import Accused, Conclusion, place_of, sentence, some_hosts
from collector.answers.job_log.no_answer import SilentPeers, unanswered
from collector.answers.job_log.order import in_order, is_earlier, is_earlier_by_time, is_printed_before
from collector.answers.job_log.stalls import bystanders_only, stall, stalled_s
from collector.engine.analysis.fault import grouped
from collector.model.wording import plural
from collector.sources.jobs.logs.identities import is_address
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind

_K = LineKind
_SYMPTOMS = (_K.NO_ANSWER, _K.REFUSED, _K.TIMEOUT, _K.DUMP_SIGNAL, _K.CLOSED, _K.AFTERMATH)
_STOPS = (_K.CANCELLED, _K.PREEMPTED)
_LONGEST_DELAY_S = 900.0  # from a fault to its first symptom, beside the watchdog's own timeout
_RETRIES_S = 60.0  # an adapter gives up after about half of this
_MOST_RIVALS = 50


def first_failure(log: JobLog) -> tuple[Conclusion | None, list[str]]:
    """With notes on what was set aside."""
    search = _Search(log)
    return search.conclusion(), search.notes


class _Search:
    def __init__(self, log: JobLog) -> None:
        self._log, self.notes = log, list[str]()
        self._symptoms = in_order(log.of(*_SYMPTOMS))
        self._first_of_speaker: dict[tuple[object, ...], JobLine] = {}
        self._last_of_speaker: dict[tuple[object, ...], JobLine] = {}
        for line in sorted(self._symptoms, key=lambda line: line.number):
            for speaker in _speakers(line):
                self._first_of_speaker.setdefault(speaker, line)
                self._last_of_speaker[speaker] = line
        # A rank that gives up waiting, or is stopped, leaves its peers without an answer.
        self._endings = in_order(log.of(_K.TIMEOUT, _K.DUMP_SIGNAL))[:1] + in_order(log.of(*_STOPS))[:1]
        self._peers = SilentPeers(log, [line for line in unanswered(log) if not self._follows_an_ending(line)])
        self._pointed_at = self._peers.ends or {line.peer for line in log.of(_K.CLOSED, _K.REFUSED, _K.RAS_PROCESS)}
        self._points_at_an_address = any(map(is_address, self._pointed_at))
        self._reporters = {line.host for line in self._peers.lines}
        self._first_wave: dict[object, JobLine] = {
            line.process: line for line in self._peers.lines if line.process is not None
        }
        failures = [line for line in log.of(*OWN_FAILURES) if not (line.is_from_kernel or line.is_outlived)]
        self._first_symptom = next(iter(self._symptoms or in_order(log.of(_K.EXIT, *_STOPS))), None)
        self._has_failed = bool(self._first_symptom or failures)

    def conclusion(self) -> Conclusion | None:
        own = self._log.of(*OWN_FAILURES)
        harmless = [line for line in own if self._did_no_harm(line)]
        for first, *_ in grouped((line for line in harmless if line.kind != _K.LINK_DOWN), lambda line: line.kind):
            self.notes.append(f"{_told(first)[:-1]}, but nothing ties that to the job's end ({_where(first)}).")
        set_aside = set(harmless)
        if causes := [line for line in own if line not in set_aside and not self._came_late(line)]:
            return self._of_own_evidence(causes)
        stop = next((line for line in self._endings if line.kind in _STOPS), None)
        if stop and not any(is_earlier(line, stop) or line.file is not stop.file for line in self._symptoms):
            return _of_stop(stop)
        conclusion = self._peers.conclusion() or stall(self._log) or bystanders_only(self._log)
        return conclusion or (_of_stop(stop) if stop else None)

    def _follows_an_ending(self, line: JobLine) -> bool:
        return any(
            is_earlier_by_time(ending, line) or (ending.kind in _STOPS and is_earlier(ending, line))
            for ending in self._endings
        )

    def _did_no_harm(self, line: JobLine) -> bool:
        log, symptom = self._log, self._first_symptom
        if line.kind == _K.PORT_DOWN and log.is_on_one_host and not self._peers.lines:
            return True
        if line.is_from_kernel:
            return self._is_of_another_job(line)
        if line.time and log.last_step_time and log.last_step_time - line.time > _LONGEST_DELAY_S:
            return True
        if line.kind == _K.EXCEPTION and (later := self._first_wave.get(line.process)):
            return is_printed_before(line, later)
        if not line.is_outlived or line.kind in (_K.CRASH, _K.KILLED, _K.NODE_FAILURE, _K.GPU):
            return False
        # Steps below it may only have sat in a buffer, so it stands if the job's end fits it.
        if line.kind == _K.PORT_DOWN:
            return line.host not in self._pointed_at
        if OWN_FAILURES[line.kind].verdict == "yes":
            return symptom is None or symptom.kind in _STOPS
        later = self._last_of_speaker.get(_speakers(line)[0])
        if symptom is None or symptom.kind in _STOPS or (later and later.number > line.number and line.pid):
            return True
        return bool(self._pointed_at) and (not line.host or self._is_pointed_away_from(line))

    def _is_pointed_away_from(self, line: JobLine) -> bool:
        """An address that no line explains may be that of any host but those that report it."""
        if not (self._pointed_at and line.host) or line.host in self._pointed_at:
            return False
        return not self._points_at_an_address or line.host in self._reporters

    def _is_of_another_job(self, line: JobLine) -> bool:
        """A kernel's log goes back to the boot, and its host may have had no part in the job."""
        log, symptom = self._log, self._first_symptom
        if line.host and log.processes and line.host not in log.processes and line.host not in self._pointed_at:
            return len(log.processes) >= log.nodes > 0 or len(log.hosts_by_rank) >= log.ranks > 0
        if not self._has_failed:
            return True
        failed_at = symptom.time if symptom else None
        if line.kind == _K.LINK_DOWN:
            stalled = stalled_s(log) if symptom and symptom.kind == _K.TIMEOUT else 0.0
            return not (line.time and failed_at and abs(failed_at - stalled - line.time) <= _RETRIES_S)
        ended = failed_at or log.last_step_time or log.last_time
        if line.time is None or ended is None:
            return self._is_pointed_away_from(line)
        began = max(ended - stalled_s(log) - _LONGEST_DELAY_S, (log.last_step_time or 0) - _RETRIES_S)
        return not min(began, ended - _RETRIES_S) <= line.time <= ended + stalled_s(log) + _LONGEST_DELAY_S

    def _came_late(self, line: JobLine) -> bool:
        failure, symptom = OWN_FAILURES[line.kind], self._first_symptom
        if line.kind == _K.NODE_FAILURE:  # the scheduler takes minutes to notice
            return False
        # A port's error or an out-of-memory is no one else's doing, but it cannot have caused what was before it.
        if symptom and symptom.kind not in (_K.EXIT, _K.AFTERMATH) and is_earlier_by_time(symptom, line):
            return failure.may_follow or line.host not in self._pointed_at or _gap_s(symptom, line) > _RETRIES_S
        if not failure.may_follow:
            return False
        if (own := self._first_of_speaker.get(_speakers(line)[0])) and is_printed_before(own, line):
            return True
        is_unplaced = line.process is not None and self._pointed_at and not self._is_pointed_away_from(line)
        if line.host in self._pointed_at or is_unplaced or failure.verdict == "yes":
            return False
        return any(is_earlier(other, line) for other in [*self._peers.lines[:1], *self._endings[-1:]]) and (
            bool(self._peers.lines) or line.kind == _K.KILLED or self._endings[-1].kind in _STOPS
        )

    def _of_own_evidence(self, causes: list[JobLine]) -> Conclusion:
        alike = grouped(in_order(causes), lambda line: (line.kind, line.host or line.rank))
        alike.sort(key=lambda lines: lines[0].host not in self._pointed_at)
        rivals = [lines[0] for lines in alike[:_MOST_RIVALS]]
        rivals += [lines[0] for lines in grouped(in_order(causes), lambda line: line.kind) if lines[0] not in rivals]
        for outweighs in (_outweighs_by_time, self._outweighs_by_weight, is_printed_before):
            rivals = [line for line in rivals if not any(outweighs(other, line) for other in rivals)] or rivals
        first, failure = rivals[0], OWN_FAILURES[rivals[0].kind]
        if other := next((line for line in rivals if OWN_FAILURES[line.kind].verdict != failure.verdict), None):
            reason = f"{_told(first)} {_told(other)} The logs do not show which came first."
            return Conclusion("unknown", "several", reason, "", [_accused([first]), _accused([other])], first)
        same = sorted((lines for lines in alike if lines[0].kind == first.kind), key=lambda lines: first not in lines)
        same = [lines for lines in same if lines[0].host or lines[0].rank is not None] or same  # launchers repeat them
        accused = [_accused(sorted(lines, key=lambda line: line is not first)) for lines in same]
        accused[0].lines += [line for line in self._peers.lines if line.peer == first.host][:1]
        reason = accused[0].reason
        if len(same) > 1:
            reason += f" So did {some_hosts(each.host or place_of('', rank=each.rank) for each in accused[1:])}."
        if self._is_unconfirmed(first, causes):
            reason += " But nothing shows that the kernel's line is of this job's time: `dmesg -T` gives dates."
            return Conclusion("unknown", first.kind.value, reason, failure.action, accused, self._first_symptom)
        if followers := {line.process for line in self._symptoms} - {first.process, None}:
            reason += f" The errors of {plural(len(followers), 'other rank')} follow from it."
        dating = first if first.time else self._first_symptom or first
        stalled = stalled_s(self._log) if dating.kind == _K.TIMEOUT else 0.0
        return Conclusion(failure.verdict, first.kind.value, reason, failure.action, accused, dating, stalled)

    def _is_unconfirmed(self, first: JobLine, causes: list[JobLine]) -> bool:
        """A kernel's line that no time ties to the job needs the job's own lines to point at its host."""
        log = self._log
        if not first.is_from_kernel or (first.time and log.last_time):
            return False
        waiting = {line.rank for line in log.of(_K.TIMEOUT)}
        silent = {host for rank, host in log.hosts_by_rank.items() if waiting and rank not in waiting}
        own = {line.host for line in causes if not line.is_from_kernel}
        return first.host not in self._pointed_at | own | (silent if len(silent) == 1 else set())

    def _outweighs_by_weight(self, one: JobLine, other: JobLine) -> bool:
        """The host that its peers point at; and on one footing, what says most."""

        def weight(line: JobLine) -> tuple[bool, ...]:
            failure = OWN_FAILURES[line.kind]
            return failure.verdict != "unknown", line.host in self._pointed_at, not failure.may_follow

        return weight(one) > weight(other) or (one.kind == _K.GPU and other.kind == _K.NVLINK)


def _outweighs_by_time(one: JobLine, other: JobLine) -> bool:
    """A kernel's line explains the same host's CUDA error or SIGKILL, whatever their clocks say."""
    is_explained = other.is_from_kernel and one.host == other.host and OWN_FAILURES[one.kind].may_follow
    return is_earlier_by_time(one, other) and not (is_explained and _gap_s(one, other) <= _RETRIES_S)


def _gap_s(one: JobLine, other: JobLine) -> float:
    return (other.time or 0) - (one.time or 0)


def _speakers(line: JobLine) -> list[tuple[object, ...]]:
    """Within its file, the narrowest first: the process, and then the host."""
    process, host = line.process, (line.file, "host", line.host or line.label)
    return [host] if process is None else [(line.file, process), host]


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
