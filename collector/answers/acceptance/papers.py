"""A report, written out in each of its forms."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from collector.answers.acceptance.document import document
from collector.answers.acceptance.judged_cables import JudgedCables, Verdict
from collector.answers.acceptance.worklist import WORKLIST_COLUMNS, worklist_text
from collector.answers.pieces import csv_pieces, json_pieces
from collector.model.alert import Severity, State, rfc3339
from collector.model.repair_terms import Status

Form = Literal["json", "csv", "html", "worklist", "worklist_csv"]


class CableVerdict(BaseModel):
    """A row of the report. The CSV has these columns, in this order."""

    verdict: Verdict
    device: str
    port: str
    peer_device: str | None
    peer_port: str | None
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


def written(
    report: JudgedCables, form: Form, verdict: Verdict | None = None, limit: int | None = None, title: str = ""
) -> tuple[Iterator[str], str]:
    """The text, and its media type. It blocks."""
    if form == "html":
        return document(report, title), "text/html"
    if form == "json":
        pieces = json_pieces(
            since=rfc3339(report.since),
            until=rfc3339(report.until),
            verdict=report.verdict,
            criteria=asdict(report.criteria),
            criteria_in_words=report.criteria_in_words,
            counts=report.counts,
            repaired=report.repaired,
            advice=[each.model_dump() for each in report.advice],
            cables=report.cables(verdict, limit),
        )
        return pieces, "application/json"
    if form == "csv":
        return csv_pieces(list(CableVerdict.model_fields), report.cables(verdict, limit)), "text/csv"
    cables = report.worklist(verdict or "fail", limit)
    if form == "worklist_csv":
        return csv_pieces(WORKLIST_COLUMNS, cables), "text/csv"
    return worklist_text(cables, report), "text/plain"
