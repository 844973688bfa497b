"""Who printed a line, as far as launchers' prefixes and NCCL's own header say."""

import re
from dataclasses import dataclass

_STAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
# A `label` stands for one process, or for one launcher of several. A `place` is a host's name or address.
PREFIXES = (
    r"\[rank(?P<rank>\d{1,7})\]:",  # PyTorch
    r"(?P<label>\d{1,7}):(?= |$)",  # srun --label
    r"\[(?P<label>[\w.@-]{1,80},\d{1,7})\] ?<std(?:out|err)>:",  # mpirun --tag-output
    r"\[(?P<label>\d{1,7})\](?= )",  # mpiexec -prepend-rank
    r"\[[a-z_]{1,30}\d{1,3}\]:",  # torchrun --tee, whose numbers begin again on each host
    r"\([^()]{0,80}?pid=(?P<pid>\d{1,10})(?:, ip=(?P<place>[\w.:]{1,45}))?\)",  # Ray, vLLM
    r"\[pod/(?P<label>(?P<place>[\w.-]{1,253}))/[\w.-]{1,63}\]",  # kubectl logs --prefix
    r"(?P<label>[\w.-]{1,63}) {1,30}\|",  # docker compose
    rf"\[?{_STAMP}\]?:?",
    r"(?:ERROR|CRITICAL) (?:\d\d-\d\d \d\d:\d\d:\d\d )?\[?[\w.]{1,60}:\d{1,6}\]",  # vLLM's logger
    r"(?![\w.]*(?:Error|Exception):)(?P<label>(?P<place>[\w-]{0,60}\d[\w.-]{0,190})):(?= |$)",  # pdsh, DeepSpeed
)
_PREFIX = re.compile(
    " *(?:" + "|".join(re.sub(r"\?P<(\w+)>", rf"?P<\1_{at}>", each) for at, each in enumerate(PREFIXES)) + ") *",
    re.ASCII,
)
_GROUPS = [(number - 1, name.rpartition("_")[0]) for name, number in _PREFIX.groupindex.items()]
_MOST_PREFIXES = 6
_HEADER = re.compile(r":(\d{1,10}):\d{1,10} \[-?\d{1,3}\] ", re.ASCII)
_NAME_BACKWARDS = re.compile(r"[\w.-]{1,253}", re.ASCII)
_GLUED = re.compile(r"\[rank\d{1,7}\]:", re.ASCII)
_RANK_IN_GROUP = re.compile(r"Rank (\d{1,7})\]", re.ASCII)


@dataclass(slots=True)
class ProcessMessage:
    """One process's part of a line."""

    text: str
    start: int = 0  # where the prefixes end
    host: str = ""
    pid: str = ""
    rank: int | None = None
    label: str = ""
    place: str = ""


def messages_in(line: str, hosts_by_pid: dict[str, set[str]]) -> list[ProcessMessage]:
    """Processes that share a file may begin in the middle of each other's lines."""
    first = _with_prefixes(line)
    cuts = [(found.start(), "", "") for found in _GLUED.finditer(line, first.start)]
    for header in _HEADER.finditer(line, first.start):
        if name := _NAME_BACKWARDS.match(line[max(header.start() - 253, first.start) : header.start()][::-1]):
            host, pid = name[0][::-1], header[1]
            if header.start() - len(host) == first.start:
                first.host, first.pid = host, pid
                continue
            known = hosts_by_pid.get(pid, ())
            if host not in known:
                host = max(filter(host.endswith, known), key=len, default=host)
            cuts.append((header.start() - len(host), host, pid))
    if not cuts:
        return [first]
    cuts.sort()
    first.text, messages = line[: cuts[0][0]], [first]
    for (start, host, pid), end in zip(cuts, [*(cut[0] for cut in cuts[1:]), len(line)], strict=True):
        messages.append(ProcessMessage(line[start:end], 0, host, pid) if host else _with_prefixes(line[start:end]))
    return messages


def rank_in_group(text: str) -> int | None:
    """PyTorch's number within one process group, which is the job's own only in the default group."""
    return int(found[1]) if (found := _RANK_IN_GROUP.search(text)) else None


def _with_prefixes(text: str) -> ProcessMessage:
    message = ProcessMessage(text, len(text) - len(text.lstrip()))
    for _ in range(_MOST_PREFIXES):
        if not (prefix := _PREFIX.match(text, message.start)):
            break
        message.start, values = prefix.end(), prefix.groups()
        for position, name in _GROUPS:
            if value := values[position]:
                setattr(message, name, int(value) if name == "rank" else value)
    return message
