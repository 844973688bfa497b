"""Connections that ran out of retries. Each has two ends, and the suspect is the end that they share."""

from collections import Counter

from collector.answers.job_log.conclusion import Accused, Conclusion, place_of, sentence, some_hosts
from collector.answers.job_log.order import in_order, is_earlier_by_time
from collector.sources.jobs.logs.job_log import JobLine, JobLog
from collector.sources.jobs.logs.rules import LineKind

_FIRST_WAVE_S = 20.0  # those who abort go unanswered in their turn, one round of retries later
_MOST_ENDS = 4
_CHECK_PATH = "Check the links of both ends. If the job never ran, check their routes, GIDs and P_Keys."


def unanswered(log: JobLog) -> list[JobLine]:
    """PyTorch repeats NCCL's last warning without its header, and without NCCL_DEBUG that is all there is."""
    lines = log.of(LineKind.NO_ANSWER)
    return [line for line in lines if line.is_from_nccl] or lines


class SilentPeers:
    def __init__(self, log: JobLog, lines: list[JobLine]) -> None:
        self._log = log
        lines = in_order(lines)
        began = next((line.time for line in lines if line.time and not line.is_dated_by_exit), None)
        self.lines = [line for line in lines if not (began and line.time) or line.time - began <= _FIRST_WAVE_S]
        # A reporter without a name counts as one more host.
        self._pairs = {frozenset((line.host or line, line.peer)) for line in self.lines}
        counts = Counter(end for pair in self._pairs for end in pair)
        self._paths = {end: counts[end] for line in self.lines for end in (line.host, line.peer) if end}
        most = max(self._paths.values(), default=0)
        self._likeliest = [host for host, count in self._paths.items() if count == most] or [""]
        if most > 1:
            accusations = Counter(line.peer for line in self.lines)
            self._likeliest.sort(key=lambda host: -accusations[host])
        self.ends = set(self._likeliest) if any(line.peer for line in self.lines) else set()

    def conclusion(self) -> Conclusion | None:
        if not self.lines:
            return None
        first, host = self.lines[0], self._likeliest[0]
        accused = [self._accused(end) for end in self._likeliest[:_MOST_ENDS]]
        if len(self._pairs) == 1:
            return Conclusion("yes", "no_answer", self._of_one_pair(), _CHECK_PATH, accused, first)
        if not self.ends:
            hosts = some_hosts(line.host for line in self.lines)
            reason = f"Retries ran out on {hosts}, towards peers that the log does not name."
            return Conclusion("yes", "no_answer", reason, _CHECK_PATH, accused, first)
        if len(self._likeliest) > 1 and 2 * self._paths[host] <= len(self._pairs):
            adapters = {line.adapter for line in self.lines}
            rail = f", all on {first.adapter}" if len(adapters) == 1 and first.adapter else ""
            reason = f"Retries ran out on {len(self._pairs):,} paths{rail}, and no one host is common to them."
            action = "Look at the switches that those paths share. If the job never ran, check routes, GIDs and P_Keys."
            return Conclusion("yes", "no_answer", reason, action, accused, first)
        place = place_of(host, accused[0].adapter)
        reason = f"Retries ran out on {len(self._pairs):,} paths, and {self._paths[host]:,} of them end at {place}."
        if any(line.host in (host, "") for line in self.lines):
            return Conclusion("yes", "no_answer", reason, f"Check the link of {place}.", accused, first)
        has_exited = any(line.host == host and is_earlier_by_time(line, first) for line in self._log.of(LineKind.EXIT))
        if has_exited or any(line.peer == host for line in self._log.of(LineKind.RAS_PROCESS)):
            reason += " But a process there had exited or was lost to RAS, so it may have died first."
            return Conclusion("unknown", "no_answer", reason, f"Read the logs of {host}.", accused, first)
        reason += f" {host} reports no such error itself, so a crash there would look the same."
        return Conclusion("yes", "no_answer", reason, f"Check the link of {place}, and its kernel log.", accused, first)

    def _of_one_pair(self) -> str:
        first = self.lines[0]
        near = place_of(first.host, first.adapter)
        if back := next((line for line in self.lines if line.host == first.peer != first.host), None):
            told = f"{near} and {place_of(back.host, back.adapter)} each ran out of retries towards the other"
        else:
            told = f"{near} ran out of retries towards {first.peer or 'a peer that the log does not name'}"
        return f"{sentence(told)} The log cannot tell a link from a setting, or from a peer that exited without a word."

    def _accused(self, host: str) -> Accused:
        own = [line for line in self.lines if line.host == host]
        against = [line for line in self.lines if line.peer == host and line.host != host]
        adapters = Counter(line.adapter for line in own if line.adapter)
        for line in against:
            owner, adapter = self._log.adapters_by_gid.get(line.fields.get("remote_gid", ""), ("", ""))
            adapters.update([adapter] if owner == host and adapter else [])
        adapter, count = (adapters.most_common(1) or [("", 0)])[0]
        adapter = adapter if 2 * count > adapters.total() else ""
        parts = [f"got no answer from {some_hosts(line.peer for line in own)}"] if own else []
        if against:
            theirs = {line.adapter for line in against}
            rail = f", who used {against[0].adapter}" if len(theirs) == 1 and all(theirs) and not adapter else ""
            parts.append(f"did not answer {some_hosts(line.host for line in against)}{rail}")
        if own and {line.peer for line in own} == {line.host for line in against}:
            parts = [f"lost its connections with {some_hosts(line.peer for line in own)}"]
        rank = next((line.rank for line in own if line.adapter == adapter), None)
        reason = sentence(f"{place_of(host, adapter, rank)} {', and '.join(parts)}")
        return Accused(host, reason, own[:2] + against, adapter, rank)
