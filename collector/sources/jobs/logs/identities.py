"""Which host a rank, a process, a launcher's label, an address or a GID belongs to."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from typing import TypeVar

from collector.sources.jobs.logs.files import LogFile
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.prefixes import ProcessMessage
from collector.sources.jobs.logs.rules import LineKind
from collector.topology.names import NameIndex

_Value = TypeVar("_Value")
_Process = tuple[str, str]  # a host and a pid
_ADDRESS = re.compile(r"[\d.]+|.*:.*")
_NAME_BOUNDARY = re.compile(r"[^A-Za-z0-9]")


def is_address(name: str) -> bool:
    return bool(_ADDRESS.fullmatch(name))


def _only(values: Collection[_Value] | None) -> _Value | None:
    return next(iter(values)) if values and len(values) == 1 else None


class JobIdentities:
    """It learns while the logs are read, and answers after that, since the lines come in any order.

    Whatever could mean two hosts means neither.
    """

    def __init__(self) -> None:
        self.hosts_by_pid: defaultdict[str, set[str]] = defaultdict(set)
        self._processes: dict[_Process, None] = {}
        self._by_label: defaultdict[tuple[LogFile, str], set[_Process]] = defaultdict(set)
        self._by_size_and_rank: defaultdict[int, defaultdict[int, set[_Process]]] = defaultdict(
            lambda: defaultdict(set)
        )
        self._by_stated_rank: defaultdict[int, set[_Process]] = defaultdict(set)
        self._by_address: defaultdict[str, set[str]] = defaultdict(set)
        self._names = NameIndex[str]()

    def meet(self, file: LogFile, message: ProcessMessage) -> None:
        """`message` has NCCL's header."""
        process = message.host, message.pid
        self._processes[process] = None
        self.hosts_by_pid[message.pid].add(message.host)
        self._by_label[file, ""].add(process)
        if message.label:
            self._by_label[file, message.label].add(process)
        if message.place:
            self._by_address[message.place].add(message.host)
        if message.rank is not None:
            self._by_stated_rank[message.rank].add(process)

    def add_rank(self, message: ProcessMessage, rank: int, ranks: int) -> None:
        self._by_size_and_rank[ranks][rank].add((message.host, message.pid))

    def add_address(self, host: str, address: str) -> None:
        self._by_address[address].add(host)

    def settle(self, log: JobLog) -> None:
        """Gives the log its hosts and ranks, and each line its host, process and peer."""
        lines = log.of(*LineKind)
        log.processes.update(host for host, _ in self._processes)
        for host in log.processes:
            self._names.add(host, host)
        for line in log.of(LineKind.EXIT_HOST):
            log.processes.setdefault(self._host_named(line.fields["host"]), 0)
        highest_rank = max((line.rank or 0 for line in lines), default=0)
        log.ranks = max([log.ranks, *self._by_size_and_rank])
        by_rank = self._processes_by_rank(highest_rank)
        log.hosts_by_rank = {rank: process[0] for rank, alike in by_rank.items() if (process := _agreed(alike))}
        self._place(lines, by_rank, has_several_files=len(log.files) > 1)
        self._find_peers(lines, log)

    def _processes_by_rank(self, highest_rank: int) -> dict[int, set[_Process]]:
        """Only a communicator of the whole job numbers its ranks as the job does."""
        size = max(self._by_size_and_rank, default=0)
        return {**(self._by_size_and_rank[size] if size > highest_rank else {}), **self._by_stated_rank}

    def _place(self, lines: Iterable[JobLine], by_rank: dict[int, set[_Process]], has_several_files: bool) -> None:
        ranks = {process: rank for rank, alike in by_rank.items() for process in alike}

        @cache
        def under(file: LogFile, label: str) -> _Process | None:
            return _agreed(self._by_label.get((file, label), ()))

        host_in_name = cache(self._host_in_name)
        for line in lines:
            if line.host:
                line.host = self._host_named(line.host)
            else:
                # One file may be a cut of the whole job's output, so its one host need not have printed the rest.
                is_own_file = has_several_files or (line.rank is None and "rank_in_group" not in line.fields)
                line.host, pid = (
                    _agreed(by_rank.get(line.rank, ()) if line.rank is not None else ())
                    or (under(line.file, line.label) if line.label else None)
                    or _on(self._host_named(line.place) if line.place else _only(self.hosts_by_pid.get(line.pid)))
                    or (under(line.file, "") if is_own_file else None)
                    or (host_in_name(line.file.name), "")
                )
                line.pid = line.pid or pid
            if line.rank is None:
                line.rank = ranks.get((line.host, line.pid))
            if line.rank is None and "rank_in_group" in line.fields:  # older PyTorch gives no other
                line.rank = int(line.fields["rank_in_group"])
                line.host = line.host or (_agreed(by_rank.get(line.rank, ())) or ("", ""))[0]

    def _find_peers(self, lines: list[JobLine], log: JobLog) -> None:
        for line in sorted(lines, key=lambda line: bool(line.adapter)):
            if line.host and (gid := line.fields.get("local_gid")):
                log.adapters_by_gid[gid] = line.host, line.adapter
        for line in lines:
            owner, address = log.adapters_by_gid.get(line.fields.get("remote_gid", "")), line.fields.get("peer")
            if owner and address and address not in self._by_address:
                self.add_address(owner[0], address)
        for line in lines:
            if address := line.fields.get("peer"):
                line.peer = self._host_named(address)
            elif gid := line.fields.get("remote_gid"):
                owner = log.adapters_by_gid.get(gid)
                line.peer = owner[0] if owner else self._host_named(gid)

    def _host_named(self, name: str) -> str:
        """In NCCL's own spelling, if it has one."""
        name = name.removeprefix("::ffff:")
        if host := _only(self._by_address.get(name)):
            return host
        return name if is_address(name) else self._names.find(name) or name

    def _host_in_name(self, path: str) -> str:
        """As in `gpu02-dmesg.txt` or `gpu02/kern.log`: the one host of the job that the path names."""
        ends = [found.start() for found in _NAME_BOUNDARY.finditer(f"/{path[-200:]}/")]
        parts = {path[-200:][start : end - 1] for at, start in enumerate(ends) for end in ends[at + 1 : at + 8]}
        return _only({host for part in parts if (host := self._names.exact(part))}) or ""


def _on(host: str | None) -> _Process | None:
    return (host, "") if host else None


def _agreed(processes: Collection[_Process]) -> _Process | None:
    """The one process, or else their one host."""
    return _only(processes) or _on(_only({host for host, _ in processes}))
