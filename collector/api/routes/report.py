"""/api/v1/report."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from collector.api.dependencies import Moment, TheFabricSide
from collector.api.schemas import Ends
from collector.api.streaming import batches, streamed_json
from collector.api.views.acceptance.criteria import Criteria, Preset
from collector.api.views.acceptance.document import POLICY, document
from collector.api.views.acceptance.places import in_walking_order
from collector.api.views.acceptance.worklist import WORKLIST_COLUMNS, worklist_text
from collector.api.views.report import COLUMNS, CableReport
from collector.model.alert import Severity, State, rfc3339
from collector.model.errors import InputError
from collector.model.repair_terms import Status
from collector.parsing.formulas import inert
from collector.parsing.times import parse_duration, parse_moment

router = APIRouter(tags=["fabric"])
Verdict = Literal["fail", "unknown", "pass"]
Form = Literal["json", "csv", "html", "worklist", "worklist_csv"]
_USUAL_PERIOD_S = 7200


class Cable(Ends):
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


class Report(BaseModel):
    since: datetime
    until: datetime
    verdict: Verdict = Field(description="Of the whole fabric. Every format has it in the header Fabricwatch-Verdict")
    criteria: Criteria
    criteria_in_words: list[str]
    counts: dict[Verdict, int] = Field(description="Of all cables, whatever `verdict` and `limit` leave out")
    repaired: int = Field(description="How many of those that pass do so after a repair")
    cables: list[Cable]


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


@router.get(
    "/report",
    response_model=Report,
    responses={200: {"content": {"text/csv": {}, "text/html": {}, "text/plain": {}}}},
)
async def get_report(
    fabric_side: TheFabricSide,
    criteria: Annotated[Criteria, Depends(_criteria)],
    since: Moment = None,
    until: Moment = None,
    verdict: Verdict | None = None,
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    form: Annotated[Form, Query(alias="format")] = "json",
    title: Annotated[str, Query(max_length=200, description="Of the HTML document")] = "",
) -> Response:
    """Every cable, worst first. One passes only on the evidence of its error or FEC counters.

    The period is by default the last 2 hours, or a fifth more than `min_watched`. A `worklist` has the cables that
    fail, in walking order. `html` is the acceptance document, and always has every cable.
    """
    now = fabric_side.clock()
    end = now if until is None else min(parse_moment(until, now), now)
    usual_s = max(_USUAL_PERIOD_S, 1.2 * (criteria.min_watched_s or 0))
    start = max(end - usual_s, 0) if since is None else parse_moment(since, now)
    if start >= end:
        raise InputError("since must be in the past" if start >= now else "since must be before until")
    report = await fabric_side.look(lambda _: CableReport(fabric_side, criteria, start, end, now))
    await run_in_threadpool(report.judge)
    if form == "html":
        pages = await run_in_threadpool(document, report, title, now)
        response: Response = StreamingResponse(pages, 200, {"Content-Security-Policy": POLICY}, "text/html")
    else:
        response = await run_in_threadpool(_listed, report, form, verdict, limit)
    response.headers["Fabricwatch-Verdict"] = report.verdict
    return response


def _listed(report: CableReport, form: Form, verdict: Verdict | None, limit: int | None) -> Response:
    if form == "json":
        return streamed_json(
            since=rfc3339(report.since),
            until=rfc3339(report.until),
            verdict=report.verdict,
            criteria=asdict(report.criteria),
            criteria_in_words=report.criteria_in_words,
            counts=report.counts,
            repaired=report.repaired,
            cables=report.cables(verdict, limit),
        )
    if form == "csv":
        return _as_csv(COLUMNS, report.cables(verdict, limit))
    cables = in_walking_order(report.cables(verdict or "fail", limit))
    if form == "worklist_csv":
        return _as_csv(WORKLIST_COLUMNS, cables)
    return StreamingResponse(worklist_text(cables, report.counts, report.since, report.until), media_type="text/plain")


def _as_csv(columns: Sequence[str], cables: Iterable[dict[str, Any]]) -> Response:
    def pieces() -> Iterator[str]:
        yield ",".join(columns) + "\r\n"
        for batch in batches(cables):
            text = io.StringIO()
            csv.writer(text).writerows([inert(cable[name]) for name in columns] for cable in batch)
            yield text.getvalue()

    return StreamingResponse(pieces(), media_type="text/csv")
