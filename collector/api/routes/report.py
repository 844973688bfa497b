"""/api/v1/report."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from collector.api.dependencies import Moment, TheFabricSide
from collector.api.schemas import Ends
from collector.api.streaming import batches, streamed_json
from collector.api.views.report import COLUMNS, CableReport
from collector.model.alert import Alert, Severity, State, rfc3339
from collector.model.errors import InputError
from collector.parsing.formulas import inert
from collector.parsing.times import parse_moment
from collector.store.records import AlertQuery

router = APIRouter(tags=["fabric"])
Verdict = Literal["fail", "unknown", "pass"]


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


class Report(BaseModel):
    since: datetime
    until: datetime
    counts: dict[Verdict, int] = Field(description="Of all cables, whatever `verdict` and `limit` leave out")
    cables: list[Cable]


@router.get("/report", response_model=Report, responses={200: {"content": {"text/csv": {}}}})
async def get_report(
    fabric_side: TheFabricSide,
    since: Moment = "2h",
    verdict: Verdict | None = None,
    limit: Annotated[int | None, Query(ge=1, le=10**9)] = None,
    form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
) -> Response:
    """Every cable, worst first. One passes only on the evidence of its error or FEC counters."""
    now = fabric_side.clock()
    if (start := parse_moment(since or "", now)) >= now:
        raise InputError("since must be in the past")
    report = await fabric_side.look(lambda _: CableReport(fabric_side.diagnoser, start, now))
    counts = await run_in_threadpool(
        lambda: report.judge(list(map(Alert.from_json, fabric_side.ledger.alerts(AlertQuery()))))
    )
    cables = report.cables(verdict, limit)
    if form == "csv":
        return StreamingResponse(_as_csv(cables), media_type="text/csv")
    return streamed_json(since=rfc3339(start), until=rfc3339(now), counts=counts, cables=cables)


def _as_csv(cables: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield ",".join(COLUMNS) + "\r\n"
    for batch in batches(cables):
        text = io.StringIO()
        csv.writer(text).writerows([inert(cable[name]) for name in COLUMNS] for cable in batch)
        yield text.getvalue()
