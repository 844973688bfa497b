"""Why a job died, from what it printed."""

from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from collector.answers.job_log.schema import LogVerdict
from collector.api.dependencies import TheFabricSide
from collector.api.long_queries import long_query
from collector.api.schemas import Body, Time
from collector.api.security import MAX_BODY_BYTES
from collector.parsing.times import parse_moment
from collector.sources.jobs.logs.files import LogFile

_MOST_FILES = 4096

router = APIRouter(tags=["jobs"])


class LogText(Body):
    name: str = Field("the log", max_length=256, description="For quotations. It may name the file's host")
    text: str


class JobLogs(Body):
    logs: list[LogText] = Field(min_length=1, max_length=_MOST_FILES, description=f"{MAX_BODY_BYTES >> 20} MiB in all")
    time_zone: ZoneInfo | None = Field(None, description="Of times that name none; by default, the collector's")
    since: Time | None = Field(None, description="Where to look in history, in place of the log's own time")
    until: Time | None = None


@router.post("/impact/log", response_model=LogVerdict)
async def judge_job_logs(request: Request, fabric_side: TheFabricSide, body: JobLogs) -> dict[str, Any]:
    """Why did this job die? Nothing is stored, so the read token is enough."""
    now = fabric_side.clock()
    since, until = (None if given is None else parse_moment(given, now) for given in (body.since, body.until))

    def judge() -> dict[str, Any]:
        from collector.answers.impact.answer import impact  # a daemon that nobody asks does without pandas
        from collector.answers.job_log.answer import judge_logs

        def ask(nodes: Sequence[str], start: float, end: float) -> dict[str, Any]:
            return impact(fabric_side.view, nodes, start, end)

        files = [LogFile(each.name, [each.text.encode(errors="replace")]) for each in body.logs]
        return judge_logs(files, ask, now, body.time_zone, since, until)

    async with long_query(request):
        return await run_in_threadpool(judge)
