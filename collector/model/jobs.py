"""A scheduler's job, as far as the network cares."""

from dataclasses import dataclass, replace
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
    # Kubernetes gives a name to one run after another, and a run's pods come and go.
    uid: str = ""
    earlier_nodes: str = ""  # those that it has left, with commas between

    @property
    def every_node(self) -> tuple[str, ...]:
        return (*self.nodes, *filter(None, self.earlier_nodes.split(",")))

    def continuing(self, before: "Job", now: float) -> "Job":
        """With the times and the nodes of pods that are gone, if `before` was the same run."""
        follows_on = before.ended_at is None or self.started_at <= before.ended_at
        if self.uid != before.uid or not (self.uid or follows_on):
            return self
        left = ",".join(sorted({*before.every_node, *self.every_node}.difference(self.nodes)))
        ended_at = self.ended_at
        if ended_at is not None and before.ended_at is not None:
            ended_at = max(ended_at, before.ended_at)
        elif ended_at is not None and not set(before.nodes) <= set(self.every_node):
            ended_at = now  # a pod that was still running has been deleted
        started_at = min(self.started_at, before.started_at)
        return replace(self, started_at=started_at, ended_at=ended_at, earlier_nodes=left)
