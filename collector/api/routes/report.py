"""/api/v1/report."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from collector.answers.acceptance.criteria import Criteria, Preset
from collector.answers.acceptance.document import POLICY, document
from collector.answers.acceptance.worklist import WORKLIST_COLUMNS, worklist_text
from collector.answers.report import COLUMNS, CableReport
from collector.api.dependencies import Moment, TheFabricSide
from collector.api.long_queries import long_query
from collector.api.schemas import Ends
from collector.api.streaming import batches, json_pieces, prepared_response
from collector.model.alert import Severity, State, rfc3339
from collector.model.errors import InputError
from collector.model.repair_terms import Status
from collector.parsing.formulas import inert
from collector.parsing.times import parse_duration, parse_moment

router = APIRouter(tags=["fabric"])
Verdict = Literal["fail", "unknown", "pass"]
Form = Literal["json", "csv", "html", "worklist", "worklist_csv"]
_USUAL_PERIOD_S = 7200
_OTHER_FORMATS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/csv": {}, "text/html": {}, "text/plain": {}}}
}


class CableVerdictSchema(Ends):
    verdict: Verdict
    reason: str
    kind: str | None
    severity: Severity | None
    state: State | None
    cause: str | None
    action: str | None
    alert_id: str | None
    module_serial: str | None
    peer_module_serial: str | None
    pre_fec_ber: float | None = Field(description="Of the worse end, now")
    earlier_incidents: int
    watched_s: int = Field(description="For how much of the period the less watched end reported")
    rack: str | None
    height: float | None
    label: str | None
    peer_rack: str | None
    peer_height: float | None
    peer_label: str | None
    worst_ber: float | None = Field(description="Before FEC. Each figure is the higher of the two ends'")
    worst_effective_ber: float | None
    mean_load: float | None
    flaps: int
    errors: int
    repaired_at: datetime | None = Field(description="Unless the repair was reopened, the figures start after it")
    repair_status: Status | None


class CableReportSchema(BaseModel):
    since: datetime
    until: datetime
    verdict: Verdict = Field(description="Of the whole fabric. Every format has it in the header Fabricwatch-Verdict")
    criteria: Criteria
    criteria_in_words: list[str]
    counts: dict[Verdict, int] = Field(description="Of all cables, whatever `verdict` and `limit` leave out")
    repaired: int = Field(description="How many of those that pass do so after a repair")
    cables: list[CableVerdictSchema]


def _ratio(description: str) -> Any:
    return Query(ge=0, le=1, description=description)


async def _criteria(
    preset: Annotated[Preset | None, Query(description="Any criterion given overrides the preset's")] = None,
    min_watched: Annotated[str | None, Query(max_length=64, description="A duration; else half the period")] = None,
    min_load: Annotated[float | None, _ratio("The least mean load")] = None,
    max_ber: Annotated[float | None, _ratio("Before FEC")] = None,
    max_effective_ber: Annotated[float | None, _ratio("After FEC")] = None,
    max_symbol_ber: Annotated[float | None, _ratio("Errors that cost frames, over the bits carried")] = None,
    max_flaps: Annotated[int | None, Query(ge=0, le=10**9)] = None,
) -> Criteria:
    return Criteria.of(
        preset,
        min_watched_s=None if min_watched is None else parse_duration(min_watched),
        min_load=min_load,
        max_ber=max_ber,
        max_effective_ber=max_effective_ber,
        max_symbol_ber=max_symbol_ber,
        max_flaps=max_flaps,
    )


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
    criteria: Annotated[Criteria, Depends(_criteria)],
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
    _period(since, until, criteria, fabric_side.clock())  # a mistake is refused without waiting for a turn
    async with long_query(request):
        now = fabric_side.clock()
        start, end = _period(since, until, criteria, now)
        report = await fabric_side.look(lambda _: CableReport(fabric_side, criteria, start, end, now))
        await run_in_threadpool(report.judge)
        response = await run_in_threadpool(_written, report, now, paper)
    if keep:
        response.headers["Fabricwatch-Report"] = request.app.state.kept_reports.keep(report, now)
    return response


@router.get("/report/{report_id}", response_model=CableReportSchema, responses=_OTHER_FORMATS)
async def get_kept_report(request: Request, report_id: str, paper: Annotated[_Paper, Depends()]) -> Response:
    """A report that was asked for with `keep`, in any format. Nothing is judged again, so no verdict can differ."""
    if not (kept := request.app.state.kept_reports.find(report_id)):
        raise HTTPException(404, "that report is no longer kept; judge the cables again")
    async with long_query(request):
        return await run_in_threadpool(_written, kept.report, kept.judged_at, paper)


def _period(since: str | None, until: str | None, criteria: Criteria, now: float) -> tuple[float, float]:
    end = now if until is None else min(parse_moment(until, now), now)
    usual_s = max(_USUAL_PERIOD_S, 1.2 * (criteria.min_watched_s or 0))
    start = max(end - usual_s, 0) if since is None else parse_moment(since, now)
    if start >= end:
        raise InputError("since must be in the past" if start >= now else "since must be before until")
    return start, end


def _written(report: CableReport, judged_at: float, paper: _Paper) -> Response:
    if paper.format == "html":
        response = prepared_response(document(report, paper.title, judged_at), "text/html")
        response.headers["Content-Security-Policy"] = POLICY
    else:
        response = prepared_response(*_listed(report, paper.format, paper.verdict, paper.limit))
    response.headers["Fabricwatch-Verdict"] = report.verdict
    return response


def _listed(report: CableReport, form: Form, verdict: Verdict | None, limit: int | None) -> tuple[Iterator[str], str]:
    """The text, and its media type."""
    if form == "json":
        pieces = json_pieces(
            since=rfc3339(report.since),
            until=rfc3339(report.until),
            verdict=report.verdict,
            criteria=asdict(report.criteria),
            criteria_in_words=report.criteria_in_words,
            counts=report.counts,
            repaired=report.repaired,
            cables=report.cables(verdict, limit),
        )
        return pieces, "application/json"
    if form == "csv":
        return _csv_pieces(COLUMNS, report.cables(verdict, limit)), "text/csv"
    cables = report.worklist(verdict or "fail", limit)
    if form == "worklist_csv":
        return _csv_pieces(WORKLIST_COLUMNS, cables), "text/csv"
    return worklist_text(cables, report.counts, report.since, report.until), "text/plain"


def _csv_pieces(columns: Sequence[str], cables: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield ",".join(columns) + "\r\n"
    for batch in batches(cables):
        text = io.StringIO()
        csv.writer(text).writerows([inert(cable[name]) for name in columns] for cable in batch)
        yield text.getvalue()
