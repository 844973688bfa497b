"""/api/v1/alerts."""

from dataclasses import replace
from itertools import islice
from typing import Annotated, Literal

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
from collector.service.fabric_side import FabricSide
from collector.service.running import Service
from collector.store.records import AlertQuery, order, without_series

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
        **(service.fabric_side.costs.of(alert["id"]) if service.fabric_side else {}),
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
    cursor: Annotated[str | None, Query(pattern=r"^c?[0-9]{1,15}_[0-9a-f]{16}$")] = None,
    sort: Annotated[
        Literal["newest", "cost"], Query(description="By `cost`, those with `gpu_hours_lost` lead, the costliest first")
    ] = "newest",
) -> JSONResponse:
    """Newest first. `since` keeps the alerts that were firing at or after that time."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"no such kind; there are {', '.join(KINDS)}")
    if cursor and cursor.startswith("c") and sort != "cost":
        raise InputError("that cursor is of a list with sort=cost")
    start = None if since is None else parse_moment(since, fabric_side.clock())
    query = AlertQuery(state, kind, severity, device, start)
    found = await run_in_threadpool(_page, fabric_side, query, sort == "cost", cursor, limit + 1)
    if not found:
        await refuse_pattern(fabric_side, device)
    page = await run_in_threadpool(lambda: [presented(service, alert) for _, alert in found[:limit]])
    return JSONResponse({"alerts": page, "next": found[limit - 1][0] if len(found) > limit else None})


def _page(
    fabric_side: FabricSide, query: AlertQuery, by_cost: bool, cursor: str | None, count: int
) -> list[tuple[str, Document]]:
    """Each alert with the cursor that goes on after it: thousandths of its time, or after a `c`, of its cost."""
    ledger, costs = fabric_side.ledger, fabric_side.costs.costly() if by_cost else {}
    number, _, last_id = (cursor or "").partition("_")
    before = (int(number.removeprefix("c")) / 1000, last_id) if cursor else None
    found = []
    if cursor is None or cursor.startswith("c"):
        keys = sorted(((hours, alert_id) for alert_id, hours in costs.items()), reverse=True)
        costly = (ledger.alert(key[1]) for key in keys if before is None or key < before)
        wanted = islice((each for each in costly if each and query.matches(each)), count)
        found, before = (
            [(f"c{round(costs[each['id']] * 1000)}_{each['id']}", without_series(each)) for each in wanted],
            None,
        )
    while len(found) < count:
        alerts = ledger.alerts(replace(query, before=before, limit=count))
        found += [(f"{round(order(each)[0] * 1000)}_{each['id']}", each) for each in alerts if each["id"] not in costs]
        if len(alerts) < count:
            break
        before = order(alerts[-1])
    return found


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
