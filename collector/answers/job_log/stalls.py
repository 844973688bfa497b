"""What timeouts and other bystanders' lines say, where no line shows a cause."""

from collections import Counter

from collector.answers.job_log.conclusion import Accused, Conclusion, place_of, sentence
from collector.answers.job_log.order import in_order
from collector.engine.analysis.fault import grouped
from collector.model.wording import plural
from collector.parsing.times import duration
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind

_K = LineKind
_UNLIKE_BY_DESIGN = ("SEND", "RECV", "RECVANYSOURCE", "COALESCED")
_OF_ONE_SIZE = ("ALLREDUCE", "BROADCAST", "REDUCE")
_FEW = 0.25  # of the ranks; if more are silent, their lines are probably just missing
_ASK_FOR_MORE = "Give every rank's log and the hosts' kernel logs. NCCL_DEBUG=INFO lets ranks be mapped to hosts."


def stalled_s(log: JobLog) -> float:
    timeouts = log.lines.get(_K.TIMEOUT)
    return int(timeouts[0].fields.get("timeout_ms", 600_000)) / 1000 if timeouts else 0.0


def stall(log: JobLog) -> Conclusion | None:
    timeouts, signals = in_order(log.of(_K.TIMEOUT)), log.of(_K.DUMP_SIGNAL)
    conclusion = _mismatch(log, timeouts)
    if not conclusion and (timeouts or signals):
        accused = _lost_to_ras(log) or _late(log, timeouts)
        reason = " ".join([_of_waiting(log, timeouts, signals), *(each.reason for each in accused[:1])])
        action = "Look at what that rank was doing, and at its host's kernel log." if accused else _ASK_FOR_MORE
        conclusion = Conclusion("unknown", "timeout", reason, action, accused)
    if conclusion:
        conclusion.failure, conclusion.stalled_s = (timeouts or signals)[0], stalled_s(log)
    return conclusion


def bystanders_only(log: JobLog) -> Conclusion | None:
    if accused := _lost_to_ras(log):
        reason = f"{accused[0].reason} A process that is stopped, hung or dead looks the same as one that is cut off."
        action = "See whether that process still runs, and read its log."
        return Conclusion("unknown", "unresponsive", reason, action, accused, accused[0].lines[0])
    for kind, deed in ((_K.REFUSED, "refused the requests of"), (_K.CLOSED, "closed its connections to")):
        if lines := in_order(log.of(kind)):
            # A host that saw another leave is a bystander, even if others then saw it leave.
            witnesses = {line.host for line in lines if line.host != line.peer}
            peer, *_ = alike = min(
                grouped(lines, lambda line: line.peer), key=lambda x: (x[0].peer in witnesses, -len(x))
            )
            told = sentence(f"{place_of(peer.peer)} {deed} {plural(len({line.host for line in alike}), 'host')}")
            reason, action = f"{told} The log does not show why.", "Give that host's own logs too."
            return Conclusion("unknown", "peer_left", reason, action, [Accused(peer.peer, told, alike)], lines[0])
    if lines := in_order(log.of(_K.AFTERMATH, _K.GAVE_UP, _K.EXIT, _K.NO_ANSWER)):
        reason = "The log shows that the job failed, but only in lines that follow some other failure."
        return Conclusion("unknown", "aftermath", reason, _ASK_FOR_MORE, failure=lines[0])
    return None


def _of_waiting(log: JobLog, timeouts: list[JobLine], signals: list[JobLine]) -> str:
    if timeouts:
        ranks, fields = {line.rank for line in timeouts}, timeouts[0].fields
        who = place_of(timeouts[0].host, rank=timeouts[0].rank) if len(ranks) == 1 else plural(len(ranks), "rank")
        operation = f" on operation {fields['sequence']}" if "sequence" in fields else ""
        after = f" after {duration(stalled_s(log))}" if "timeout_ms" in fields else ""
        told = sentence(f"{who} timed out{operation}{after}")
    else:
        raiser = next((line.fields["raiser"] for line in signals if "raiser" in line.fields), None)
        told = f"{f'Rank {raiser}' if raiser else 'A rank'} raised a timeout, and the others only received its signal."
    if log.is_on_one_host or (len(log.processes) == 1 and not log.processes.total()):
        return f"{told} All the ranks that the log shows are on one host, {next(iter(log.processes))}."
    return f"{told} A timeout alone does not tell the network from the program."


def _groups(log: JobLog) -> dict[int | None, str]:
    """The process group in which each rank timed out first."""
    return {line.rank: _group(line) for line in reversed(log.of(_K.WORK))}


def _group(work: JobLine) -> str:
    return work.fields.get("guid", work.fields["group"])


def _mismatch(log: JobLog, timeouts: list[JobLine]) -> Conclusion | None:
    """Ranks of one group that are in different collectives under one number can never finish."""
    groups = _groups(log)
    by_rank = grouped(timeouts, lambda line: line.rank)
    firsts = [line for own in by_rank for line in own if line.fields.get("sequence") == own[0].fields.get("sequence")]
    comparable = [
        line
        for line in firsts
        if "sequence" in line.fields and line.fields.get("operation", "SEND") not in _UNLIKE_BY_DESIGN
    ]
    for lines in grouped(comparable, lambda line: (groups.get(line.rank), line.fields["sequence"])):
        numbers = [line.fields.get("rank_in_group") for line in lines]
        is_default_group = numbers == [str(line.rank) for line in lines]
        if len(set(numbers)) < len(numbers) or not (is_default_group or lines[0].rank in groups):
            continue
        (usual, _), *odd = Counter(map(_collective, lines)).most_common()
        if odd:
            accused = [
                Accused(line.host, _of_mismatch(line, usual), [line], rank=line.rank)
                for line in lines
                if _collective(line) != usual
            ]
            accused[0].lines.append(next(line for line in lines if _collective(line) == usual))
            action = "Find the branch of the program that only some ranks take."
            return Conclusion("no", "mismatched_collectives", accused[0].reason, action, accused)
    return None


def _collective(line: JobLine) -> str:
    operation, elements = line.fields["operation"], line.fields.get("elements")
    return f"{operation} of {plural(int(elements), 'element')}" if elements and operation in _OF_ONE_SIZE else operation


def _of_mismatch(line: JobLine, usual: str) -> str:
    place, number = place_of(line.host, rank=line.rank), line.fields["sequence"]
    return sentence(f"{place} began {_collective(line)} as operation {number}, where others began {usual}")


def _late(log: JobLog, timeouts: list[JobLine]) -> list[Accused]:
    """Those that never began the operation for which the others waited, or else the few that say nothing."""
    if not timeouts or "sequence" not in timeouts[0].fields:
        return []
    waiting, sequence = {line.rank for line in timeouts}, int(timeouts[0].fields["sequence"])
    late = {
        line.rank: (f"never began operation {sequence}", line)
        for line in log.of(_K.DUMP_SIGNAL, _K.WORK)
        if line.rank not in waiting and int(line.fields.get("enqueued", sequence)) == sequence - 1
    }
    silent = [rank for rank in log.hosts_by_rank if rank not in waiting]
    if not late and len(silent) <= _FEW * len(log.hosts_by_rank):
        late = dict.fromkeys(silent, ("never timed out, so it may never have joined in", timeouts[0]))
    accused = []
    for rank, (deed, line) in late.items():
        host = "" if rank is None else log.hosts_by_rank.get(rank, "")
        accused.append(Accused(host, sentence(f"{place_of(host, rank=rank)} {deed}"), [line], rank=rank))
    return accused


def _lost_to_ras(log: JobLog) -> list[Accused]:
    processes, ranks = log.of(_K.RAS_PROCESS), log.of(_K.RAS_RANK)
    accused = []
    for line in processes or ranks:
        # RAS lists processes and ranks apart, so they can be paired only if there is one of each.
        pair = [line, *ranks] if len(processes) == len(ranks) == 1 else [line]
        rank = next((int(each.fields["rank"]) for each in pair if "rank" in each.fields), None)
        host = line.peer or ("" if rank is None else log.hosts_by_rank.get(rank, ""))
        told = sentence(f"{place_of(host, rank=rank)} does not answer NCCL's RAS")
        accused.append(Accused(host, told, pair, rank=rank))
    return accused
