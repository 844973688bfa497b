"""/api/v1/report."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from collector.answers.acceptance.criteria import Criteria, Preset
from collector.answers.acceptance.document import POLICY
from collector.answers.acceptance.judged_cables import Verdict
from collector.answers.acceptance.papers import CableVerdict, Form, written
from collector.answers.report import CableReport
from collector.answers.traffic_advice import TrafficAdvice
from collector.api.dependencies import Moment, TheFabricSide
from collector.api.long_queries import long_query, prepared_response

router = APIRouter(tags=["fabric"])
_OTHER_FORMATS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {}, "text/html": {}, "text/plain": {}}}
}


class CableReportSchema(BaseModel):
    since: datetime
    until: datetime
    verdict: Verdict = Field(description="Of the whole fabric. Every format has it in the header Fabricwatch-Verdict")
    criteria: Criteria
    criteria_in_words: list[str]
    counts: dict[Verdict, int] = Field(description="Of all cables, whatever `verdict` and `limit` leave out")
    repaired: int = Field(description="How many of those that pass do so after a repair")
    advice: list[TrafficAdvice] = Field(description="On traffic that is no fault. Empty for a period that has ended")
    cables: list[CableVerdict]


def _ratio(description: str) -> Any:
    return Query(ge=0, le=1, description=description)


@dataclass(frozen=True, slots=True)
class _Limits:
    preset: Annotated[Preset | None, Query(description="Any criterion given overrides the preset's")] = None
    min_watched: Annotated[str | None, Query(max_length=64, description="A duration; else half the period")] = None
    min_load: Annotated[float | None, _ratio("The least mean load")] = None
    max_ber: Annotated[float | None, _ratio("Before FEC")] = None
    max_effective_ber: Annotated[float | None, _ratio("After FEC")] = None
    max_symbol_ber: Annotated[float | None, _ratio("Errors that cost frames, over the bits carried")] = None
    max_flaps: Annotated[int | None, Query(ge=0, le=10**9)] = None


@dataclass(frozen=True, slots=True)
class _Paper:
    """How a report is to be written out."""

    verdict: Verdict | None = None
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None
    format: Form = "json"
    title: Annotated[str, Query(max_length=200, description="Of the HTML document")] = ""


@router.get("/report", response_model=CableReportSchema, responses=_OTHER_FORMATS)
async def get_report(
    request: Request,
    fabric_side: TheFabricSide,
    limits: Annotated[_Limits, Depends()],
    paper: Annotated[_Paper, Depends()],
    since: Moment = None,
    until: Moment = None,
    keep: Annotated[
        bool, Query(description="Keep it for `/report/{id}`. The header Fabricwatch-Report has the id")
    ] = False,
) -> Response:
    """Every cable, worst first. One passes only on the evidence of its error or FEC counters.

    The period is by default the last 2 hours, or a fifth more than `min_watched`. A `worklist` has the cables that
    fail, in walking order. `html` is the acceptance document, and always has every cable.
    """
    criteria = Criteria.of(**asdict(limits))
    criteria.period(since, until, fabric_side.clock())  # a mistake is refused without waiting for a turn
    async with long_query(request):
        report = await run_in_threadpool(CableReport, fabric_side.view, criteria, since, until)
        response = await run_in_threadpool(_reply, report, paper)
    if keep:
        response.headers["Fabricwatch-Report"] = request.app.state.kept_reports.keep(report)
    return response


@router.get("/report/{report_id}", response_model=CableReportSchema, responses=_OTHER_FORMATS)
async def get_kept_report(request: Request, report_id: str, paper: Annotated[_Paper, Depends()]) -> Response:
    """A report that was asked for with `keep`, in any format. Nothing is judged again, so no verdict can differ."""
    if not (report := request.app.state.kept_reports.find(report_id)):
        raise HTTPException(404, "that report is no longer kept; judge the cables again")
    async with long_query(request):
        return await run_in_threadpool(_reply, report, paper)


def _reply(report: CableReport, paper: _Paper) -> Response:
    response = prepared_response(*written(report, paper.format, paper.verdict, paper.limit, paper.title))
    response.headers["Fabricwatch-Verdict"] = report.verdict
    if paper.format == "html":
        response.headers["Content-Security-Policy"] = POLICY
    return response
