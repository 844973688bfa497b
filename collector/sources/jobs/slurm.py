"""The job list, as `squeue --json` and slurmrestd give it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.parsing.documents import explain
from collector.topology.hostlist import MOST_HOSTS, expand_hostlist

MOST_JOBS = 100_000
SLURM_ID = re.compile(r"[1-9][0-9]{0,9}([_+][0-9]{1,10})?")  # to sacct, job 0 means every job
_MOST_PLACEMENTS = 500_000
_NO_VALUE = 0xFFFF_FFFE  # how older releases write a number that is not set
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}


def _unwrapped(number: Any) -> Any:
    """Newer releases write {"set": true, "infinite": false, "number": 7} for 7."""
    if isinstance(number, dict):
        return number.get("number") if number.get("set") and not number.get("infinite") else None
    return number


_Seconds = Annotated[Annotated[int, Field(ge=0, lt=2**36)] | None, BeforeValidator(_unwrapped)]
_Number = Annotated[int | None, BeforeValidator(_unwrapped)]


class ListedJob(BaseModel):
    job_id: int
    array_job_id: _Number = None
    array_task_id: _Number = None
    het_job_id: _Number = None
    het_job_offset: _Number = None
    name: str | None = None
    user_name: str | None = None
    job_state: list[str] | str  # newer releases give a list: the state, then its flags
    nodes: str | None = None
    start_time: _Seconds = None
    end_time: _Seconds = None  # of a running job, its time limit

    @property
    def shown_id(self) -> str | None:
        """As squeue shows an array's task, `20_3`, or a part of a heterogeneous job, `21+1`."""
        for first, mark, part in (
            (self.array_job_id, "_", self.array_task_id),
            (self.het_job_id, "+", self.het_job_offset),
        ):
            if first and part is not None and max(first, part) < _NO_VALUE:
                return f"{first}{mark}{part}"
        return None


class _SlurmReply(BaseModel):
    jobs: list[ListedJob]
    errors: list[Any] = []


class NodeBudget:
    """Bounds the nodes of a whole job list, since a few bytes can name very many."""

    def __init__(self) -> None:
        self._left = _MOST_PLACEMENTS

    def take(self, nodes: str | Sequence[str]) -> tuple[str, ...]:
        names = expand_hostlist(nodes) if isinstance(nodes, str) else tuple(dict.fromkeys(nodes))
        self._left -= len(names)
        if self._left < 0 or len(names) > MOST_HOSTS:
            raise InputError(f"over the limit of {MOST_HOSTS:,} nodes a job, or {_MOST_PLACEMENTS:,} in all")
        return names


def parse_jobs(content: bytes, now: float) -> list[Job]:
    try:
        # Slurm passes on whatever bytes a user named a job with.
        reply = _SlurmReply.model_validate_json(content.decode(errors="replace"))
    except ValidationError as error:
        raise InputError(str(explain(error, "not a Slurm job list")).splitlines()[0]) from None
    # With the controller down the list comes back empty, which must not end every job.
    if reply.errors and not reply.jobs:
        raise InputError(f"Slurm says: {str(reply.errors[0])[:300]}")
    return jobs_of(reply.jobs, now)


def jobs_of(listed: list[ListedJob], now: float) -> list[Job]:
    """Those that have, or have had, nodes; and then their other ids."""
    jobs, aliases, budget = [], [], NodeBudget()
    parts: dict[str, list[Job]] = {}  # of each heterogeneous job
    for job in listed:
        states = {job.job_state} if isinstance(job.job_state, str) else set(job.job_state)
        if job.nodes and job.start_time and "PENDING" not in states:
            ended_at = min(job.end_time or now, now) if states & _ENDED else None
            name, user = (job.name or "")[:256], (job.user_name or "")[:128]
            jobs.append(Job(str(job.job_id), name, user, budget.take(job.nodes), job.start_time, ended_at))
            if shown_id := job.shown_id:
                aliases.append(replace(jobs[-1], id=shown_id, nodes=(), alias_nodes=job.nodes))
            if job.het_job_id:
                parts.setdefault(str(job.het_job_id), []).append(jobs[-1])
    return [whole(job, parts.pop(job.id)) if job.id in parts else job for job in jobs] + aliases


def whole(first: Job, parts: list[Job]) -> Job:
    """To Slurm's commands, an array's id means all of its tasks, and a heterogeneous job's all of its parts."""
    ends = [part.ended_at for part in parts if part.ended_at is not None]
    return replace(
        first,
        nodes=tuple(dict.fromkeys(node for part in (first, *parts) for node in part.nodes)),
        started_at=min(part.started_at for part in parts),
        ended_at=max(ends) if len(ends) == len(parts) else None,
    )
