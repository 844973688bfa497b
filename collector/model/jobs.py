"""A scheduler's job, as far as the network cares."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    name: str
    user: str
    nodes: tuple[str, ...]
    started_at: float
    ended_at: float | None = None
