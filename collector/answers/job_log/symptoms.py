"""What a job's bystanders report, and whether a host's own failure fits that in place and time."""

from collector.answers.job_log.causes import OWN_FAILURES
from collector.answers.job_log.no_answer import SilentPeers, unanswered
from collector.answers.job_log.order import (
    RETRIES_S,
    gap_s,
    in_order,
    is_earlier,
    is_earlier_by_time,
    is_printed_before,
)
from collector.answers.job_log.stalls import stalled_s
from collector.sources.jobs.logs.identities import is_address
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind

_K = LineKind
PASSING = (_K.CLOSED, _K.AFTERMATH, _K.GAVE_UP)  # a job may print these and go on
SYMPTOMS = (_K.NO_ANSWER, _K.REFUSED, _K.TIMEOUT, _K.DUMP_SIGNAL, *PASSING)
LONGEST_DELAY_S = 900.0  # from a fault to its first symptom, beside the watchdog's own timeout
_STOPS = (_K.CANCELLED, _K.PREEMPTED)
_NEVER_OUTLIVED = (_K.CRASH, _K.KILLED, _K.NODE_FAILURE, _K.GPU)


class JobSymptoms:
    def __init__(self, log: JobLog) -> None:
        self._log, self.lines = log, in_order(log.of(*SYMPTOMS))
        self.first = next(iter(self.lines or in_order(log.of(_K.EXIT, *_STOPS))), None)
        self.stop = next(iter(in_order(log.of(*_STOPS))), None)
        self._timeout = next(iter(in_order(log.of(_K.TIMEOUT, _K.DUMP_SIGNAL))), None)
        self.peers = SilentPeers(log, [line for line in unanswered(log) if not self._follows_an_ending(line)])
        self.pointed_at = self.peers.ends or {line.peer for line in log.of(_K.CLOSED, _K.REFUSED, _K.RAS_PROCESS)}
        self._points_at_an_address = any(map(is_address, self.pointed_at))
        self._reporters = {line.host for line in self.peers.lines}
        self._reports = {line.process: line for line in self.peers.lines if line.process is not None}
        self._by_speaker: dict[tuple[object, ...], list[JobLine]] = {}
        for line in sorted(self.lines, key=lambda line: line.number):
            for speaker in _speakers(line):
                self._by_speaker.setdefault(speaker, []).append(line)
        own = log.of(*OWN_FAILURES)
        self._has_failed = bool(self.first) or any(not (line.is_from_kernel or line.is_outlived) for line in own)

    def did_no_harm(self, line: JobLine) -> bool:
        log, is_quiet = self._log, self.first is None or self.first.kind in _STOPS
        if line.kind == _K.GAVE_UP:  # as a rule it is a symptom
            return line.host not in self.peers.ends - self._reporters
        if line.kind == _K.PORT_DOWN and log.is_on_one_host and not self.peers.lines:
            return True
        if line.is_from_kernel:
            return self._is_of_another_job(line)
        if line.kind == _K.PORT_DOWN and is_quiet and any(up.host == line.host for up in log.lines.get(_K.PORT_UP, ())):
            return True
        if line.time and log.last_step_time and log.last_step_time - line.time > LONGEST_DELAY_S:
            return True
        if line.kind == _K.EXCEPTION and line.process is not None and (report := self._reports.get(line.process)):
            return is_printed_before(line, report)
        if not line.is_outlived or line.kind in _NEVER_OUTLIVED:
            return False
        # Steps below it may only have sat in a buffer, so it stands if the job's end fits it.
        if line.kind == _K.PORT_DOWN:
            return line.host not in self.pointed_at
        if OWN_FAILURES[line.kind].verdict == "yes":
            return is_quiet
        if is_quiet or (line.pid and any(is_printed_before(line, own) for own in self._of_its_speaker(line)[-1:])):
            return True
        return bool(self.pointed_at) and (not line.host or self._point_away_from(line))

    def came_late(self, line: JobLine) -> bool:
        failure, first = OWN_FAILURES[line.kind], self.first
        if line.kind == _K.NODE_FAILURE:  # the scheduler takes minutes to notice
            return False
        # A port's error or an out-of-memory is no one else's doing, but it cannot have caused what was before it.
        if first and first.kind not in (_K.EXIT, _K.AFTERMATH, _K.GAVE_UP) and is_earlier_by_time(first, line):
            return failure.may_follow or line.host not in self.pointed_at or gap_s(first, line) > RETRIES_S
        if not failure.may_follow:
            return False
        if any(is_printed_before(own, line) for own in self._of_its_speaker(line)[:1]):
            return True
        may_be_pointed_at = line.process is not None and self.pointed_at and not self._point_away_from(line)
        if line.host in self.pointed_at or may_be_pointed_at or failure.verdict == "yes":
            return False
        # Launchers kill what is left of a job that has timed out.
        before = [*self.peers.lines[:1], self.stop, self._timeout if line.kind == _K.KILLED else None]
        return any(is_earlier(other, line) for other in before if other)

    def _follows_an_ending(self, line: JobLine) -> bool:
        """A rank that gives up waiting, or is stopped, leaves its peers without an answer."""
        stop, timeout = self.stop, self._timeout
        return bool((timeout and is_earlier_by_time(timeout, line)) or (stop and is_earlier(stop, line)))

    def _of_its_speaker(self, line: JobLine) -> list[JobLine]:
        return self._by_speaker.get(_speakers(line)[0], [])

    def _point_away_from(self, line: JobLine) -> bool:
        """An address that no line explains may be that of any host but those that report it."""
        if not (self.pointed_at and line.host) or line.host in self.pointed_at:
            return False
        return not self._points_at_an_address or line.host in self._reporters

    def _is_of_another_job(self, line: JobLine) -> bool:
        """A kernel's log goes back to the boot, and its host may have had no part in the job."""
        log, first = self._log, self.first
        is_stranger = line.host and line.host not in log.processes and line.host not in self.pointed_at
        knows_all_hosts = len(log.processes) >= log.nodes > 0 or len(log.hosts_by_rank) >= log.ranks > 0
        if not self._has_failed or (is_stranger and knows_all_hosts):
            return True
        failed_at = first.time if first else None
        if line.kind == _K.LINK_DOWN:
            stalled = stalled_s(log) if first and first.kind == _K.TIMEOUT else 0.0
            return not (line.time and failed_at and abs(failed_at - stalled - line.time) <= RETRIES_S)
        ended, reach_s = failed_at or log.last_step_time or log.last_time, stalled_s(log) + LONGEST_DELAY_S
        if line.time is None or ended is None:
            return self._point_away_from(line)
        began = max(ended - reach_s, min(log.last_step_time or 0, ended) - RETRIES_S)
        return not began <= line.time <= ended + reach_s


def _speakers(line: JobLine) -> list[tuple[object, ...]]:
    """Within its file, the narrowest first: the process, and then the host."""
    host = (line.file, "host", line.host or line.label)
    return [host] if line.process is None else [(line.file, line.process), host]
