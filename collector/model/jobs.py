"""A scheduler's job, as far as the network cares."""

from dataclasses import dataclass
from typing import Literal

JobSource = Literal["api", "slurm", "kubernetes"]


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    name: str
    user: str
    nodes: tuple[str, ...]
    started_at: float
    ended_at: float | None = None
    # Set where this is only a second id of a job, such as `21+1`: its nodes, as a host list. `nodes` is then empty,
    # so that lists and alerts name each job once.
    alias_nodes: str = ""
    source: JobSource | None = None  # None in jobs that were stored when a collector had only one source
