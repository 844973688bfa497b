"""Faults that NCCL passes over without a warning: sockets in place of RDMA, missing adapters, and no GPUDirect."""

import re
from collections import Counter

from collector.answers.job_log.conclusion import Accused, Conclusion, place_of, sentence, some_hosts
from collector.engine.analysis.fault import grouped
from collector.model.wording import plural
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind
from collector.topology.names import natural_order

_K = LineKind
_ADAPTER = re.compile(r"[\]+](\w{1,64})")  # NCCL joins a card's ports with +


def setup_faults(log: JobLog) -> list[Conclusion]:
    """The gravest first. A job on one host uses no adapter."""
    return [] if log.is_on_one_host else list(filter(None, [_sockets(log), _fewer_adapters(log), _no_gpudirect(log)]))


def _by_host(lines: list[JobLine]) -> dict[str, list[JobLine]]:
    return {alike[0].host: alike for alike in grouped(lines, lambda line: line.host) if alike[0].host}


def _sockets(log: JobLog) -> Conclusion | None:
    networks = log.of(_K.NETWORK)
    on_sockets = _by_host([line for line in networks if line.fields["network"] == "Socket"])
    if not on_sockets:
        return None
    why = _by_host(log.of(_K.WHY_SOCKETS))
    accused = [
        Accused(host, f"{host} uses TCP sockets in place of RDMA.", why.get(host, [])[:1] + lines)
        for host, lines in sorted(on_sockets.items(), key=lambda item: item[0] not in why)
    ]
    reason = f"NCCL fell back from RDMA to TCP sockets on {some_hosts(on_sockets)}."
    action = "Give the job its adapters: /dev/infiniband, libibverbs, active ports, and no NCCL_IB_DISABLE."
    has_others = len(log.processes) > 1 or log.nodes > 1 or log.ranks > log.processes.total()
    if has_others or any("crosses" in line.fields for line in networks):
        return Conclusion("yes", "sockets", reason, action, accused)
    return Conclusion("unknown", "sockets", f"{reason} That matters only if the job has other hosts.", action, accused)


def _fewer_adapters(log: JobLog) -> Conclusion | None:
    lists = _by_host(log.of(_K.ADAPTERS))
    # Each process may be given adapters of its own, and an excerpt may lack some processes.
    longest = {host: max(lines, key=lambda line: len(_adapters(line))) for host, lines in lists.items()}
    counts = Counter(len(_adapters(line)) for line in longest.values())
    usual = max(counts, key=lambda count: (counts[count], count), default=0)
    short = {host: line for host, line in longest.items() if len(_adapters(line)) < usual}
    if not short:
        return None
    like = next(line for line in longest.values() if len(_adapters(line)) == usual)
    accused = []
    for host, line in short.items():
        missing = sorted(_adapters(like) - _adapters(line), key=natural_order)
        is_named_alike = _adapters(line) < _adapters(like)
        told = f"{host} lists {plural(len(_adapters(line)), 'adapter')}, where the other hosts list {usual}"
        told += f": it lacks {', '.join(missing)}." if is_named_alike else "."
        accused.append(Accused(host, told, [line, like], missing[0] if is_named_alike and len(missing) == 1 else ""))
    action = "NCCL leaves out a port that is not active. Check that host with `ibstat`, and its NCCL_IB_HCA."
    if len(short) > 1 and 4 * len(short) > len(longest):
        reason = f"{accused[0].reason} As {len(short):,} hosts list fewer, they may just be of another kind."
        return Conclusion("unknown", "fewer_adapters", reason, action, accused)
    return Conclusion("yes", "fewer_adapters", accused[0].reason, action, accused)


def _adapters(line: JobLine) -> set[str]:
    return set(_ADAPTER.findall(line.fields["adapters"]))


def _no_gpudirect(log: JobLog) -> Conclusion | None:
    """A host that has it on some routes is as it should be, since NCCL forgoes it between distant devices."""
    direct = _by_host(log.of(_K.DIRECT_ROUTE))
    staged = {host: lines for host, lines in _by_host(log.of(_K.STAGED_ROUTE)).items() if host not in direct}
    if not staged:
        return None
    accused = [
        Accused(host, sentence(f"{place_of(host)} has no route with /GDRDMA"), lines) for host, lines in staged.items()
    ]
    reason = f"RDMA runs without GPUDirect on {some_hosts(staged)}, so data is copied through the host's memory."
    action = "Check nvidia_peermem or dma-buf, ACS and NCCL_NET_GDR_LEVEL there."
    if direct:
        return Conclusion("yes", "no_gpudirect", f"{reason} Other hosts of the job have it.", action, accused)
    return Conclusion("unknown", "no_gpudirect", f"{reason} Not all hardware has it.", action, accused)
