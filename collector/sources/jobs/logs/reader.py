"""Reads a job's logs. Importing this loads pyarrow."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from sys import intern

from collector.sources.jobs.logs.files import LogFile
from collector.sources.jobs.logs.identities import JobIdentities
from collector.sources.jobs.logs.job_log import BandwidthRun, JobLine, JobLog
from collector.sources.jobs.logs.kernel import read_kernel_line
from collector.sources.jobs.logs.prefixes import ProcessMessage, messages_in, rank_in_group
from collector.sources.jobs.logs.rules import COMPLETIONS, CONNECTION_DETAILS, SIGNALS, LineKind
from collector.sources.jobs.logs.scan import PickedLine, Scanner
from collector.sources.jobs.logs.stamps import stamp_in
from collector.sources.jobs.logs.timing import set_times

_K = LineKind
_MOST_OF_A_KIND, _MOST_TEXT, _MOST_DIGITS = 40_000, 400, 18
_DETAILS = [re.compile(pattern, re.ASCII) for pattern in CONNECTION_DETAILS]
_WITH_DETAILS = (_K.COMPLETION, _K.NO_ANSWER, _K.ADDRESSING)
_OF_A_HOST = frozenset({_K.ADAPTERS, _K.NETWORK, _K.WHY_SOCKETS, _K.DIRECT_ROUTE, _K.STAGED_ROUTE})
_OF_A_TEST = frozenset({_K.TEST_NAME, _K.TEST_RANK, _K.TEST_ROW})
_OF_A_WATCHDOG = frozenset({_K.TIMEOUT, _K.WORK, _K.DUMP_SIGNAL})
_RAISED = frozenset({_K.EXCEPTION, _K.GAVE_UP, _K.RAISED_OR_LOGGED})
_DISPENSABLE = frozenset({_K.AFTERMATH, _K.EXIT, _K.CLOSED, _K.WORK})
_ONLY_THE_FIRST = _OF_A_HOST | _OF_A_WATCHDOG | _DISPENSABLE | {_K.RAS_PROCESS, _K.RAS_RANK}


def read_job_log(files: Sequence[LogFile], zone: tzinfo | None, now: float) -> JobLog:
    """`zone` is that of the times that name none, or None for this machine's."""
    scanner, reader = Scanner(), _Reader(files, now)
    for picked in scanner.lines(files):
        for message in messages_in(picked.text, reader.identities.hosts_by_pid):
            if matched := scanner.match(message.text):
                rule, found = matched
                if not rule.begins_message or found.start() == message.start:
                    reader.take(picked, message, rule.kind, _fields(found))
    log = reader.log
    for line in reader.latest_repeats.values():
        log.lines[line.kind].append(line)
    log.line_count = scanner.line_counts.total()
    log.has_skipped |= scanner.has_skipped
    reader.identities.settle(log)
    for file in scanner.progress:
        file.is_log = True
    for line in log.of(*LineKind):
        steps = scanner.progress[line.file].latest_numbers if line.file in scanner.progress else []
        line.is_outlived = len(steps) > 1 and steps[0] > line.number
    step_stamps = [stamp_in(text) for each in scanner.progress.values() for text in (each.first, each.last)]
    set_times(log, list(filter(None, step_stamps)), zone, now)
    return log


def _fields(found: re.Match[str]) -> dict[str, str]:
    """Digits that run on and on are no number."""
    return {
        name: intern(value[:_MOST_DIGITS] if value.lstrip("-").isdigit() else value)
        for name, value in found.groupdict().items()
        if value
    }


class _Reader:
    def __init__(self, files: Sequence[LogFile], now: float) -> None:
        self.log, self.identities, self._now = JobLog(list(files)), JobIdentities(), now
        self._said: set[int] = set()
        self.latest_repeats: dict[int, JobLine] = {}  # a job may outlive a failure once, and die of it later
        self._tracebacks: dict[object, LineKind] = {}  # by speaker, how one that has not ended began
        self._runs: dict[LogFile, BandwidthRun] = {}

    def take(self, picked: PickedLine, message: ProcessMessage, kind: LineKind, fields: dict[str, str]) -> None:
        picked.file.is_log |= kind not in (_K.SIZE, _K.RAISED_OR_LOGGED)
        if message.host:
            self.identities.meet(picked.file, message)
            if "address" in fields:
                self.identities.add_address(message.host, fields["address"])
        if kind == _K.RANK and message.host:
            self.identities.add_rank(message, int(fields["rank"]), int(fields["ranks"]))
        elif kind == _K.SIZE:
            self.log.ranks = max(self.log.ranks, int(fields["ranks"]))
            self.log.nodes = max(self.log.nodes, int(fields.get("nodes", 0)))
        elif kind in _OF_A_TEST:
            self._take_test_line(_line(picked, message, kind, fields))
        elif kind in (_K.KERNEL, _K.LINK_DOWN):
            if read_kernel_line(line := _line(picked, message, kind, fields), message, self._now):
                self._keep(line, (picked.file, line.place, line.label, line.stamp))
        elif kind not in (_K.RANK, _K.ADDRESS, _K.HARMLESS):
            self._take_event(picked, message, kind, fields)

    def _take_event(self, picked: PickedLine, message: ProcessMessage, kind: LineKind, fields: dict[str, str]) -> None:
        speaker = (message.host or (picked.file, message.label, message.place, message.rank), message.pid)
        if kind in (_K.IGNORING, _K.TRACEBACK):
            self._tracebacks.setdefault(speaker, kind)
            return None
        opening = self._tracebacks.pop(speaker, None)
        if (opening == _K.IGNORING and kind in _RAISED) or (kind == _K.RAISED_OR_LOGGED and not opening):
            return None
        kind = _K.EXCEPTION if kind == _K.RAISED_OR_LOGGED else kind
        if kind in _WITH_DETAILS:
            for found in filter(None, (pattern.search(message.text) for pattern in _DETAILS)):
                fields |= _fields(found)
            kind = COMPLETIONS.get(fields["status"], _K.AFTERMATH) if kind == _K.COMPLETION else kind
        line = _line(picked, message, SIGNALS.get(fields.get("signal", ""), kind), fields)
        if kind in _OF_A_WATCHDOG and (rank := rank_in_group(message.text)) is not None:
            fields["rank_in_group"] = intern(str(rank))
        if kind in _OF_A_HOST:
            return self._keep(line, message.host or speaker)
        is_anonymous = kind == _K.NO_ANSWER and not message.host  # then only the peer's port tells reporters apart
        return self._keep(line, (speaker, line.text if is_anonymous else line.stamp is None))

    def _keep(self, line: JobLine, speaker: object) -> None:
        key = hash((line.kind, speaker, *line.fields.values()))
        if key in self._said:
            if line.kind not in _ONLY_THE_FIRST:
                self.latest_repeats[key] = line
            return
        if len(alike := self.log.lines[line.kind]) < _MOST_OF_A_KIND:
            self._said.add(key)
            alike.append(line)
        elif line.kind not in _DISPENSABLE:
            self.log.has_skipped = True

    def _take_test_line(self, line: JobLine) -> None:
        run = self._runs.get(line.file)
        if run is None or (run.rows and line.kind != _K.TEST_ROW):
            run = self._runs[line.file] = BandwidthRun()
            self.log.runs.append(run)
        if line.kind == _K.TEST_NAME:
            run.name = line.fields["name"]
        elif line.kind == _K.TEST_RANK:
            run.hosts_by_rank[int(line.fields["rank"])] = line.host
        else:
            run.rows[int(line.fields["bytes"])] = line


def _line(picked: PickedLine, message: ProcessMessage, kind: LineKind, fields: dict[str, str]) -> JobLine:
    host, pid = fields.get("host", message.host), message.pid if kind == _K.RAS_PROCESS else fields.get("pid")
    text = message.text if len(message.text) <= _MOST_TEXT else message.text[:_MOST_TEXT] + "..."
    return JobLine(
        *(kind, fields, picked.file, picked.number, text.strip(), intern(host), pid or message.pid),
        *(message.rank, message.label, message.place, stamp_in(picked.text)),
        is_from_nccl=bool(message.host),
    )
