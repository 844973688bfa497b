"""Jobs and nodes: the scheduler's view of the network."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from collector.answers.impact.schema import MOST_LISTED, Blame, Examined, JobEvent, JobHarm, JobVerdict, Unseen
from collector.answers.nodes import Fitness
from collector.answers.periods import period_of_job
from collector.api.dependencies import Moment, TheFabricSide, TheService, streamed_json
from collector.api.long_queries import long_query
from collector.api.routes.alerts import presented
from collector.api.schemas import AlertName, AlertSchema, Body, JobName, Name, Problem, Time
from collector.engine.alerts.drain_cap import HostAdvice
from collector.model.alert import rfc3339
from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.parsing.times import parse_moment
from collector.service.jobs import ReservedId
from collector.service.node_checks import judge_node
from collector.sources.jobs.slurm import MOST_JOBS, NodeBudget
from collector.topology.hostlist import expand_hostlist

router = APIRouter(tags=["jobs"])


class NewJob(Body):
    id: Name | int
    name: str = Field("", max_length=256)
    user: str = Field("", max_length=128)
    nodes: list[Name] | str = Field(description="Names, or a Slurm host list", examples=["gpu[001-016]"])
    started_at: Time | None = Field(None, description="RFC 3339; by default, when the job was first listed")


class NewJobs(Body):
    jobs: list[NewJob] = Field(max_length=MOST_JOBS)


class JudgedJob(JobName):
    started_at: datetime
    ended_at: datetime | None


class Impact(JobVerdict):
    network_at_fault: Blame = Field(description="The same as `verdict`")
    job: JudgedJob | None
    since: datetime
    until: datetime
    unwatched: list[str] = Field(description=f"The first {MOST_LISTED} nodes that were not watched throughout")
    alerts: list[AlertSchema] = Field(description=f"The newest {MOST_LISTED} that touched the nodes or their paths")
    examined: Examined
    findings: list[JobHarm] = Field(description="What speaks against the network, the weightiest first")
    findings_left_out: int
    events: list[JobEvent] = Field(description="Of the worst ports, the worst first. Close ones are given as one")
    places_left_out: int = Field(description="Ports and devices that have events too")
    unseen: list[Unseen]


class RunningJob(JudgedJob):
    nodes: list[str]


class JobList(BaseModel):
    jobs: list[RunningJob]


class NodeCheck(BaseModel):
    node: str
    status: Fitness
    reason: str
    alerts: list[AlertName] = Field(description="Those that are firing at the node or on its cables")
    verified: bool = Field(description="It is healthy, and its soak is complete, or cut short to free its place")
    why_unverified: str | None
    advice: HostAdvice | None = Field(description="What the drain cap has in store for a node that is unfit or out")
    resume_first: list[str] = Field(description="The nodes that must be resumed before this one can be drained")


@router.get("/jobs", response_model=JobList)
async def list_jobs(fabric_side: TheFabricSide) -> Response:
    """Those that are running."""
    running = fabric_side.jobs.running()
    return streamed_json(jobs=(_described(job) | {"nodes": job.nodes} for job in running))


@router.put("/jobs", status_code=204, responses={409: {"model": Problem, "description": "An id is a scheduler's"}})
async def set_jobs(fabric_side: TheFabricSide, body: NewJobs) -> None:
    """The whole list of running jobs: one that is left out has ended. A scheduler's own jobs stand beside these."""
    known, now, budget = dict(fabric_side.ledger.live.jobs), fabric_side.clock(), NodeBudget()

    def convert(given: NewJob) -> Job:
        first_listed = known[str(given.id)].started_at if str(given.id) in known else now
        started_at = first_listed if given.started_at is None else parse_moment(given.started_at, now)
        return Job(str(given.id), given.name, given.user, budget.take(given.nodes), started_at)

    jobs = await run_in_threadpool(lambda: list(map(convert, body.jobs)))
    if len({job.id for job in jobs}) < len(jobs):
        raise InputError("two jobs have the same id")
    try:
        await fabric_side.jobs.put(jobs)
    except ReservedId as error:
        raise HTTPException(409, str(error)) from None


@router.get("/impact", response_model=Impact)
async def get_impact(
    request: Request,
    service: TheService,
    fabric_side: TheFabricSide,
    job: Annotated[str, Query(description="A job's id. `since` and `until` can only narrow its time")] = "",
    nodes: Annotated[str, Query(description="In place of `job`, a host list. Needs `since`")] = "",
    since: Moment = None,
    until: Moment = None,
) -> JSONResponse:
    """Was the network at fault for this job, or these nodes, between these times?"""
    now = fabric_side.clock()
    if bool(job) == bool(nodes) or (nodes and since is None):
        raise InputError("give either job, or nodes and since")
    if not job:
        subject = Job("", "", "", await run_in_threadpool(expand_hostlist, nodes), started_at=0)
    elif found := await fabric_side.jobs.find(job):
        subject = found
    else:
        raise HTTPException(404, "no such job has been listed; give its nodes and times instead")
    start, end = period_of_job(subject, since, until, now)
    if not subject.nodes:
        raise InputError("there are no nodes")

    def judge() -> dict[str, Any]:
        from collector.answers.impact.answer import impact  # a daemon that nobody asks does without pandas

        return impact(fabric_side.view, subject.nodes, start, end, subject if job else None)

    async with long_query(request):
        answer = await run_in_threadpool(judge)
    alerts = [presented(service, alert) for alert in answer["alerts"]]
    return JSONResponse(answer | {"job": _described(subject) if job else None, "alerts": alerts})


def _described(job: Job) -> dict[str, Any]:
    times = {"started_at": rfc3339(job.started_at), "ended_at": rfc3339(job.ended_at) if job.ended_at else None}
    return {"id": job.id, "name": job.name, "user": job.user, **times}


@router.get("/check", response_model=NodeCheck)
async def check(
    service: TheService,
    fabric_side: TheFabricSide,
    node: Name,
    resuming: Annotated[
        bool | None, Query(description="Whether the asker is about to resume the node, if it may")
    ] = None,
) -> dict[str, Any]:
    """Is this node's network fit for new jobs? The drain cap takes it that the asker acts on the answer."""
    verdict = await judge_node(fabric_side, node, service.runtime.config.repairs.soak_s, resuming)
    return {"node": node} | {name: getattr(verdict, name) for name in NodeCheck.model_fields if name != "node"}
