"""Jobs and nodes: the scheduler's view of the network."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from collector.api.dependencies import Moment, TheFabricSide, TheService
from collector.api.routes.alerts import presented
from collector.api.schemas import Alert, Body, JobName, Name, Problem, Time
from collector.api.streaming import streamed_json
from collector.api.views.nodes import Blame, Fitness, blame, judge_node, unwatched_nodes
from collector.engine.fabric.scene import Scene
from collector.model.alert import rfc3339
from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.parsing.times import parse_moment
from collector.service.jobs import ReservedId
from collector.sources.jobs.slurm import MOST_JOBS, NodeBudget
from collector.store.records import AlertQuery
from collector.topology.hostlist import expand_hostlist

router = APIRouter(tags=["jobs"])
_MOST_LISTED = 100


class NewJob(Body):
    id: Name | int
    name: str = Field("", max_length=256)
    user: str = Field("", max_length=128)
    nodes: list[Name] | str = Field(description="Names, or a Slurm host list", examples=["gpu[001-016]"])
    started_at: Time | None = Field(None, description="RFC 3339; by default, when the job was first listed")


class NewJobs(Body):
    jobs: list[NewJob] = Field(max_length=MOST_JOBS)


class RunningJob(JobName):
    nodes: list[str]
    started_at: datetime


class JobList(BaseModel):
    jobs: list[RunningJob]


class Impact(BaseModel):
    network_at_fault: Blame
    reason: str
    since: datetime
    until: datetime
    unwatched: list[str] = Field(description=f"The first {_MOST_LISTED} nodes that were not watched throughout")
    alerts: list[Alert] = Field(description=f"The newest {_MOST_LISTED} that touched the nodes")


class AlertName(BaseModel):
    id: str
    kind: str
    summary: str


class NodeCheck(BaseModel):
    node: str
    status: Fitness
    reason: str
    alerts: list[AlertName] = Field(description="Those that are firing at the node or on its cables")
    verified: bool = Field(description="It is healthy, and its cables have soaked since their last repair or alert")
    why_unverified: str | None


@router.get("/jobs", response_model=JobList)
async def list_jobs(fabric_side: TheFabricSide) -> Response:
    """Those that are running."""
    running = fabric_side.jobs.running()
    return streamed_json(
        jobs=(
            {
                "id": job.id,
                "name": job.name,
                "user": job.user,
                "nodes": job.nodes,
                "started_at": rfc3339(job.started_at),
            }
            for job in running
        )
    )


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
    service: TheService,
    fabric_side: TheFabricSide,
    job: Annotated[str, Query(description="A job's id. The times default to the job's own")] = "",
    nodes: Annotated[str, Query(description="In place of `job`, a host list. Needs `since`")] = "",
    since: Moment = None,
    until: Moment = None,
) -> JSONResponse:
    """Was the network at fault for this job, or these nodes, between these times?"""
    now = fabric_side.clock()
    if bool(job) == bool(nodes) or (nodes and since is None):
        raise InputError("give either job, or nodes and since")
    if job:
        found = await fabric_side.jobs.find(job)
        if found is None:
            raise HTTPException(404, "no such job has been listed; give its nodes and times instead")
        subject = found
    else:
        subject = Job("", "", "", await run_in_threadpool(expand_hostlist, nodes), now)
    start = subject.started_at if since is None else parse_moment(since, now)
    end = min((subject.ended_at or now) if until is None else parse_moment(until, now), now)
    if start > end or not subject.nodes:
        raise InputError("since must be in the past, and before until" if subject.nodes else "there are no nodes")

    def find_unwatched(scene: Scene) -> list[str]:
        period_s = max(end - start, 1)
        watched_s = fabric_side.diagnoser.stage.watched.watched_s(end - period_s, end)
        return unwatched_nodes(scene.fabric, watched_s, period_s, subject.nodes)

    unwatched, query = await fabric_side.look(find_unwatched), AlertQuery(since=start, until=end)
    answer, reason, alerts = await run_in_threadpool(
        lambda: blame(subject.nodes, fabric_side.ledger.alerts(query), unwatched)
    )
    return JSONResponse(
        {
            "network_at_fault": answer,
            "reason": reason,
            "since": rfc3339(start),
            "until": rfc3339(end),
            "unwatched": unwatched[:_MOST_LISTED],
            "alerts": [presented(service, alert) for alert in alerts[:_MOST_LISTED]],
        }
    )


@router.get("/check")
async def check(service: TheService, fabric_side: TheFabricSide, node: Name) -> NodeCheck:
    """Is this node's network fit for new jobs?"""
    verdict = await judge_node(fabric_side, node, service.runtime.config.repairs.soak_s)
    return NodeCheck(
        node=node,
        status=verdict.status,
        reason=verdict.reason,
        alerts=[AlertName(id=alert.id, kind=alert.kind, summary=alert.summary) for alert in verdict.alerts],
        verified=verdict.verified,
        why_unverified=verdict.why_unverified,
    )
