"""What each part of the reasoning gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from collector.model.wording import some_of
from collector.sources.jobs.logs.job_log import JobLine

if TYPE_CHECKING:
    from collector.answers.impact.schema import Blame

_NAMED = 4


@dataclass(slots=True)
class Accused:
    host: str
    reason: str
    lines: list[JobLine]
    adapter: str = ""
    rank: int | None = None


@dataclass(slots=True)
class Conclusion:
    verdict: "Blame"
    cause: str
    reason: str
    action: str = ""
    accused: list[Accused] = field(default_factory=list)
    failure: JobLine | None = None  # the line that dates it
    stalled_s: float = 0.0  # how long before that line the job stood still


def place_of(host: str, adapter: str = "", rank: int | None = None) -> str:
    where = f"{host} {adapter}".strip() if host else ""
    if rank is None:
        return where or "a host that the log does not name"
    return f"rank {rank} on {where}" if where else f"rank {rank}"


def some_hosts(hosts: Iterable[str]) -> str:
    return some_of(list(dict.fromkeys(host or "an unnamed host" for host in hosts)), _NAMED)


def sentence(text: str) -> str:
    """A host's name keeps its letters' case."""
    return (text[0].upper() + text[1:] if text.startswith(("rank ", "a ", "an ", "the ")) else text) + "."
