"""When each line was printed, as far as it or the lines around it say."""

from datetime import tzinfo

from collector.engine.analysis.fault import grouped
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind
from collector.sources.jobs.logs.stamps import Stamp, unix_time

_NEAR_LINES = 12


def set_times(log: JobLog, step_stamps: list[Stamp], zone: tzinfo | None, now: float) -> None:
    lines = log.of(*LineKind)
    own = [line.stamp for line in lines if line.stamp and not line.is_from_kernel] + step_stamps
    dated = max((stamp for stamp in own if stamp.year), default=None)
    near = unix_time(dated, zone, None, now) if dated else None
    for line in lines:
        line.time = unix_time(line.stamp, zone, near, now) if line.stamp else None
    for of_a_file in grouped(lines, lambda line: line.file):
        _lend_times(sorted(of_a_file, key=lambda line: -line.number))

    def times(stamps: list[Stamp]) -> list[float]:
        return list(filter(None, (unix_time(stamp, zone, near, now) for stamp in set(stamps))))

    log.first_time, log.last_time = min(times(own), default=None), max(times(own), default=None)
    log.last_step_time = max(times(step_stamps), default=None)


def _lend_times(backwards: list[JobLine]) -> None:
    """Tracebacks and older NCCL print no time, but the error or the exit that follows at once does."""
    next_of_process: dict[object, JobLine] = {}
    following: JobLine | None = None
    for line in backwards:
        if line.time is not None:
            following = next_of_process[line.process] = line
        elif following and not line.is_from_kernel and (line.kind == LineKind.NO_ANSWER or not line.is_outlived):
            own = None if line.process is None else next_of_process.get(line.process)
            is_near = following.number - line.number <= _NEAR_LINES
            if own and own.kind == LineKind.AFTERMATH:
                line.time = own.time
            elif is_near and following.kind == LineKind.EXIT:
                line.time, line.is_dated_by_exit = following.time, True
            elif is_near and following.kind == LineKind.AFTERMATH and line.pid and line.rank is None:
                line.time = following.time
