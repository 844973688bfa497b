"""Runs of nccl-tests on pairs or groups of hosts. Only like runs are compared, at their largest size."""

from collections import Counter

from collector.answers.job_log.conclusion import Accused, Conclusion, some_hosts
from collector.engine.analysis.fault import grouped
from collector.model.wording import plural
from collector.sources.jobs.logs.job_log import BandwidthRun, JobLine, JobLog

_SLOW = 0.8  # of the best like run
_LEAST_BYTES = 1 << 20  # smaller messages measure latency


def compare_runs(log: JobLog) -> Conclusion | None:
    runs = [run for run in log.runs if run.rows]
    if not runs:
        return None
    if wrong := [row for run in runs for row in run.rows.values() if int(row.fields.get("wrong", 0))]:
        reason = f"nccl-tests found wrong values ({wrong[0].file.name}, line {wrong[0].number})."
        return Conclusion(
            "unknown", "wrong_values", reason, "Run it on each host alone, to tell a GPU from the network."
        )
    comparable = [run for run in runs if len(run.hosts) > 1 and max(run.rows) >= _LEAST_BYTES]
    slow: dict[int, tuple[BandwidthRun, BandwidthRun]] = {}  # each with the best of its kind
    fast: list[BandwidthRun] = []
    for alike in grouped(comparable, _kind):
        best = max(alike, key=_bandwidth)
        slow |= {id(run): (run, best) for run in alike if _bandwidth(run) < _SLOW * _bandwidth(best)}
        fast += [run for run in alike if id(run) not in slow and len(alike) > 1]
    if slow:
        return _of_slow_runs(list(slow.values()), {host for run in fast for host in run.hosts})
    best = max(fast or runs, key=_bandwidth)
    figure = f"{_bandwidth(best):.2f} GB/s of bus bandwidth at {_size(max(best.rows))}"
    if fast:
        told = f"None of {len(fast):,} like runs of nccl-tests is slower than the rest. The best reached {figure}."
    else:
        told = f"nccl-tests reached {figure}, and shows no error. There is no like run on other hosts to compare."
    return Conclusion("unknown", "none", told)


def _of_slow_runs(slow: list[tuple[BandwidthRun, BandwidthRun]], cleared: set[str]) -> Conclusion:
    """A host that was in a fast run is cleared. Of the rest, those in most slow runs explain them."""
    shares = Counter(host for run, _ in slow for host in run.hosts if host not in cleared)
    left, accused = slow, list[Accused]()
    while counts := Counter(host for run, _ in left for host in run.hosts if host in shares):
        most = max(counts.values())
        host = next(host for host in counts if counts[host] == most)
        own = [pair for pair in left if host in pair[0].hosts]
        twins = [other for other in own[0][0].hosts if other in shares and all(other in run.hosts for run, _ in own)]
        for each in twins:
            told = f"{each} is in {plural(shares[each], 'slow run')} and in no fast one: {_against(*own[0])}."
            accused.append(Accused(each, told, [*(_largest(run) for run, _ in own[:2]), _largest(own[0][1])]))
        left = [pair for pair in left if host not in pair[0].hosts]
    if not accused:
        run, best = slow[0]
        reason = (
            f"The run on {some_hosts(run.hosts)} was slow, {_against(run, best)}, but each host was fast in another."
        )
        return Conclusion(
            "unknown", "slow_runs", reason, "Repeat that run. If it stays slow, check the path between them."
        )
    if len(accused) == 1:
        return Conclusion("yes", "slow_runs", accused[0].reason, "Run `fabricwatch inspect` on that host.", accused)
    hosts = some_hosts(each.host for each in accused)
    reason = f"{hosts} are only in slow runs of nccl-tests, such as one with {_against(*slow[0])}."
    return Conclusion("yes", "slow_runs", reason, "Run each of them with a host that was fast.", accused)


def _kind(run: BandwidthRun) -> tuple[object, ...]:
    return run.name, len(run.hosts), len(run.hosts_by_rank), max(run.rows), _largest(run).fields.get("reduction")


def _largest(run: BandwidthRun) -> JobLine:
    return run.rows[max(run.rows)]


def _bandwidth(run: BandwidthRun) -> float:
    return float(_largest(run).fields["bandwidth"])


def _against(run: BandwidthRun, best: BandwidthRun) -> str:
    return f"{_bandwidth(run):.1f} GB/s against {_bandwidth(best):.1f} at {_size(max(run.rows))}"


def _size(count: int) -> str:
    shift, unit = next((each for each in ((30, "GiB"), (20, "MiB"), (10, "KiB")) if count >> each[0]), (0, "bytes"))
    return f"{count / (1 << shift):g} {unit}"
