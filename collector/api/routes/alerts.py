"""/api/v1/alerts."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from collector.alerting.silence_choices import silence_choices
from collector.api.dependencies import Moment, TheFabricSide, TheService, refuse_pattern
from collector.api.schemas import AlertSchema, Body, Problem
from collector.engine.detectors.registry import KINDS
from collector.model.alert import Severity, State
from collector.model.document import Document
from collector.model.errors import InputError
from collector.parsing.times import parse_moment
from collector.service.running import Service
from collector.store.records import AlertQuery, order

router = APIRouter(tags=["alerts"])


class AlertPage(BaseModel):
    alerts: list[AlertSchema]
    next: str | None = Field(description="The `cursor` of the next page; null on the last")


class SilenceChoice(BaseModel):
    label: str
    matchers: dict[str, str] = Field(description="The fields to give a new silence")


class AlertWithSeries(AlertSchema):
    silence_choices: list[SilenceChoice] = Field(description="Silences that would each hold it back, narrowest first")
    series: dict[str, list[float | None]] = Field(description="`time` in Unix seconds, and signals of the alert's port")


class Acknowledgement(Body):
    by: str = Field("", max_length=128)
    note: str = Field("", max_length=2000)


def presented(service: Service, alert: Document) -> Document:
    """With what is not stored, since it depends on the time or the config."""
    silences = (
        service.fabric_side.ledger.live.silences.holding_back(alert, service.runtime.clock())
        if service.fabric_side and alert["state"] == "firing"
        else []
    )
    return alert | {
        "silenced_by": silences,
        "runbook_url": service.runtime.runbook_url(alert["kind"]),
    }


@router.get("/alerts", response_model=AlertPage)
async def list_alerts(
    service: TheService,
    fabric_side: TheFabricSide,
    state: State | None = None,
    kind: Annotated[str | None, Query(json_schema_extra={"enum": list(KINDS)})] = None,
    severity: Severity | None = None,
    device: Annotated[
        str | None, Query(description="Any device that has the fault, or is across a faulty cable")
    ] = None,
    since: Moment = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,15}_[0-9a-f]{16}$")] = None,
) -> JSONResponse:
    """Newest first. `since` keeps the alerts that were firing at or after that time."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"no such kind; there are {', '.join(KINDS)}")
    before = (int(cursor.partition("_")[0]) / 1000, cursor.partition("_")[2]) if cursor else None
    start = None if since is None else parse_moment(since, fabric_side.clock())
    query = AlertQuery(state, kind, severity, device, start, before=before, limit=limit + 1)
    found = await run_in_threadpool(fabric_side.ledger.alerts, query)
    if not found:
        await refuse_pattern(fabric_side, device)
    detected_at, last_id = order(found[limit - 1]) if len(found) > limit else (0, None)
    page = await run_in_threadpool(lambda: [presented(service, alert) for alert in found[:limit]])
    return JSONResponse({"alerts": page, "next": last_id and f"{round(detected_at * 1000)}_{last_id}"})


@router.get("/alerts/{alert_id}", response_model=AlertWithSeries)
async def get_alert(service: TheService, fabric_side: TheFabricSide, alert_id: str) -> JSONResponse:
    alert = await run_in_threadpool(fabric_side.ledger.alert, alert_id)
    if alert is None:
        raise HTTPException(404, "no such alert")
    choices = await run_in_threadpool(silence_choices, alert, fabric_side.ledger.live.silences.aliases)
    return JSONResponse(presented(service, alert) | {"silence_choices": choices})


@router.post("/alerts/{alert_id}/acknowledge", response_model=AlertWithSeries, responses={409: {"model": Problem}})
async def acknowledge(
    service: TheService, fabric_side: TheFabricSide, alert_id: str, body: Acknowledgement
) -> JSONResponse:
    """Say that someone is on it. Every acknowledgement is kept, also by an alert that supersedes this one."""
    done = await fabric_side.acknowledge(alert_id, body.by, body.note)
    reply = await get_alert(service, fabric_side, alert_id)
    if not done:
        raise HTTPException(409, "that alert has resolved")
    return reply
