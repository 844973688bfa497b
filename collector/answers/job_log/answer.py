"""The verdict on a job's logs. Importing this loads pyarrow."""

import re
from collections.abc import Callable, Sequence
from datetime import tzinfo

from collector.answers.job_log.bandwidth import compare_runs
from collector.answers.job_log.conclusion import Accused, Conclusion
from collector.answers.job_log.first_failure import first_failure
from collector.answers.job_log.setup import setup_faults
from collector.answers.job_log.watched import period_to_ask, with_what_was_seen
from collector.engine.analysis.fault import grouped
from collector.model.alert import rfc3339
from collector.model.document import Document
from collector.model.errors import InputError
from collector.model.wording import some_of
from collector.sources.jobs.logs.files import LogFile
from collector.sources.jobs.logs.job_log import JobLog
from collector.sources.jobs.logs.reader import read_job_log
from collector.sources.jobs.logs.rules import LineKind

# Gives the collector's answer about these nodes between these times, or raises an InputError.
AskCollector = Callable[[Sequence[str], float, float], Document]

_MOST_SUSPECTS, _MOST_QUOTED, _NAMED = 10, 3, 3
_NO_LOG = "is not a job's log: it has no line of NCCL, PyTorch, a launcher or the kernel"
_HOST_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)


def judge_logs(
    files: Sequence[LogFile],
    ask: AskCollector,
    now: float,
    zone: tzinfo | None = None,
    since: float | None = None,
    until: float | None = None,
) -> Document:
    """`since` and `until` replace the log's own times in the question to the collector."""
    log = read_job_log(files, zone, now)
    problems = _problems(files)
    if not any(file.is_log for file in files):
        raise InputError("; ".join(problems))
    conclusion, notes = _conclude(log)
    notes += [f"{problem}." for problem in problems]
    failed_at, seen = conclusion.failure and conclusion.failure.time, None
    hosts = dict.fromkeys([*log.processes, *(host for run in log.runs for host in run.hosts)])
    nodes = list(filter(_HOST_NAME.fullmatch, hosts | dict.fromkeys(each.host for each in conclusion.accused)))
    del conclusion.accused[_MOST_SUSPECTS:]
    try:
        impact = ask(nodes, *period_to_ask(log, conclusion, nodes, now, since, until))
    except InputError as error:
        notes.append(f"This answer is from the log alone: {error}.")
    else:
        conclusion = with_what_was_seen(conclusion, impact)
        seen = {key: impact[key] for key in ("network_at_fault", "reason", "since", "until")}
    read = {"files": sum(file.is_log for file in files), "lines": log.line_count}
    return {
        "verdict": conclusion.verdict,
        "cause": conclusion.cause,
        "reason": conclusion.reason,
        "action": conclusion.action or None,
        "failed_at": rfc3339(failed_at) if failed_at else None,
        "suspects": list(map(_suspect, conclusion.accused[:_MOST_SUSPECTS])),
        "notes": notes,
        "read": read | {"hosts": len(hosts), "ranks": log.ranks or None},
        "collector": seen,
    }


def _conclude(log: JobLog) -> tuple[Conclusion, list[str]]:
    """A failure with a known cause comes first. Without one, a fault of the setup is the best answer that there is."""
    failure, notes = first_failure(log)
    found = list(filter(None, [failure, *setup_faults(log), compare_runs(log)]))
    is_explained = failure and (failure.verdict != "unknown" or failure.accused)
    chosen = failure if is_explained else next((each for each in found if each.verdict == "yes"), None)
    chosen = chosen or next(iter(found), Conclusion("unknown", "none", "The log shows no failure."))
    if failure and chosen is not failure:
        chosen.failure, chosen.stalled_s = failure.failure, failure.stalled_s
    notes = [each.reason for each in found if each is not chosen] + notes
    if log.of(LineKind.RAS_MISMATCH):
        notes.append("RAS found ranks at different operations. That is harmless unless the counts stand still.")
    if log.has_skipped:
        notes.append("Some kinds of line were so many that the later ones were not read.")
    return chosen, notes


def _problems(files: Sequence[LogFile]) -> list[str]:
    unread = [file for file in files if file.problem or not file.is_log]
    return [
        f"{some_of([file.name for file in alike], _NAMED)}{': each' * (len(alike) > 1)} {alike[0].problem or _NO_LOG}"
        for alike in grouped(unread, lambda file: file.problem)
    ]


def _suspect(accused: Accused) -> Document:
    lines = [{"file": line.file.name, "line": line.number, "text": line.text} for line in accused.lines[:_MOST_QUOTED]]
    place = {"device": accused.host or None, "port": accused.adapter or None, "rank": accused.rank}
    return place | {"reason": accused.reason, "lines": lines}
