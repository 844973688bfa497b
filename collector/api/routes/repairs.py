"""/api/v1/repairs, /api/v1/failures and /api/v1/modules."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from collector.answers.fleet import fleet_report
from collector.answers.modules import module_history
from collector.api.dependencies import Moment, TheFabricSide, TheService, refuse_pattern
from collector.api.long_queries import long_query
from collector.api.routes.alerts import presented
from collector.api.schemas import AlertSchema, Body, Ends, Name
from collector.model import repairs as model
from collector.model.alert import rfc3339
from collector.model.document import Document
from collector.model.errors import InputError
from collector.model.repair_terms import Action, Status
from collector.model.samples import Endpoint
from collector.parsing.times import parse_moment
from collector.service.fabric_side import FabricSide
from collector.service.repairs.cables import cable_at
from collector.topology.ends import ByEnd

router = APIRouter(tags=["repairs"])


class NewRepair(Body):
    device: Name
    port: Name = Field(description="The end that was worked on")
    action: Action
    by: str = Field("", max_length=128)
    ticket: str = Field("", max_length=128)
    note: str = Field("", max_length=2000)


class RepairRecord(Ends):
    id: str
    action: Action
    at: datetime
    by: str
    ticket: str
    note: str
    removed: str | None = Field(description="The old serial, if the port reported a change")
    fitted: str | None
    status: Status
    reason: str = Field(description="Why it has that status")
    decided_at: datetime | None
    soak_from: datetime | None = Field(description="What happens before this is put down to the work itself")
    clean_s: float | None = Field(description="While it soaks, the time that has counted so far")


class RepairList(BaseModel):
    repairs: list[RepairRecord]
    total: int = Field(description="How many match, whatever the limit")
    soak_s: float


class Levels(BaseModel):
    ber: float | None
    rx_power_dbm: float | None
    tx_power_dbm: float | None
    module_temp_c: float | None


class LevelsAt(Levels):
    time: datetime


class InstallationSchema(BaseModel):
    device: str
    port: str
    since: datetime | None = Field(description="When it was first seen there")
    until: datetime | None = Field(description="Null while the port reports it")
    replaced_by: str | None
    alerts: list[AlertSchema]
    repairs: list[RepairRecord]
    levels: list[LevelsAt] = Field(description="The worst of each roll-up, for its last week there")
    worst: Levels = Field(description="Of `levels`")
    flaps: float | None = Field(description="In that week; null without history")
    errors: float | None


class Part(BaseModel):
    vendor: str | None
    part_number: str | None


class Module(Part):
    serial: str
    firmware: str | None
    fitted: bool
    stays: list[InstallationSchema] = Field(description="Newest first")


class Offender(Ends):
    incidents: int
    repairs: int
    reopened: int
    last_at: datetime


class PartFailures(Part):
    firmware: list[str]
    modules: int
    module_years: float = Field(description="Only time that was watched")
    replaced: int
    failures: int = Field(description="Modules replaced within a week of an alert, unless that repair was reopened")
    failures_per_module_year: float | None
    at_most_per_module_year: float | None = Field(description="The upper 95% bound of the rate")


class FleetReport(BaseModel):
    since: datetime
    until: datetime
    offenders: list[Offender] = Field(description="Cables with two or more incidents and reopened repairs, worst first")
    parts: list[PartFailures] = Field(description="The highest rate first")


@router.get("/repairs", response_model=RepairList)
async def list_repairs(
    service: TheService,
    fabric_side: TheFabricSide,
    device: Annotated[str, Query(max_length=128, description="At either end")] = "",
    port: Annotated[str, Query(max_length=128, description="With `device`: only that port's cable")] = "",
    status: Status | None = None,
    since: Moment = None,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
) -> Document:
    """Newest first."""
    if port and not device:
        raise InputError("port needs a device")
    earliest = parse_moment(since, fabric_side.clock()) if since else 0
    if port:
        cable = await fabric_side.look(lambda scene: cable_at(scene, Endpoint(device, port)))
        stored = await run_in_threadpool(fabric_side.repairs.of, None, earliest)
        repairs = ByEnd(stored, lambda repair: repair.ends).at(cable.ends if cable else [Endpoint(device, port)])
    else:
        devices = [await fabric_side.look(lambda _: fabric_side.diagnoser.name_of(device))] if device else None
        repairs = await run_in_threadpool(fabric_side.repairs.of, devices, earliest)
    if not repairs:
        await refuse_pattern(fabric_side, device)
    matching = [repair for repair in reversed(repairs) if status in (None, repair.status)]
    return {
        "repairs": [_shown(fabric_side, repair) for repair in matching[:limit]],
        "total": len(matching),
        "soak_s": service.runtime.config.repairs.soak_s,
    }


@router.post("/repairs", response_model=RepairRecord, status_code=201)
async def record_repair(
    fabric_side: TheFabricSide,
    body: NewRepair,
    idempotency_key: Annotated[str, Header(max_length=128, description="A retry with it makes no second record")] = "",
) -> Document:
    """Record work once it is done. It is merged with a change of serial that tells of the same work."""
    texts = {name: getattr(body, name).strip() for name in ("by", "ticket", "note")}
    end = Endpoint(body.device.strip(), body.port.strip())
    if not (repair := await fabric_side.repairs.record(end, body.action, request_id=idempotency_key, **texts)):
        raise HTTPException(404, "no such port")
    return _shown(fabric_side, repair)


@router.delete("/repairs/{repair_id}", status_code=204)
async def withdraw_repair(fabric_side: TheFabricSide, repair_id: str) -> None:
    """Remove a record that was made by mistake."""
    if not await fabric_side.repairs.withdraw(repair_id):
        raise HTTPException(404, "no such repair")


@router.get("/failures", response_model=FleetReport)
async def get_fleet_report(
    request: Request, service: TheService, fabric_side: TheFabricSide, since: Moment = None
) -> Document:
    """Repeat offenders, and failures by part. The period goes back as far as `retention_days` at most."""
    async with long_query(request):
        return await run_in_threadpool(fleet_report, fabric_side.view, since, service.runtime.config.retention_s)


@router.get("/modules/{serial:path}", response_model=Module)
async def get_module(
    request: Request, service: TheService, fabric_side: TheFabricSide, serial: Annotated[str, Path(max_length=128)]
) -> Document:
    """Where a module has sat, also once it has been pulled, with the evidence for a return."""
    async with long_query(request):
        module = await run_in_threadpool(module_history, fabric_side.view, serial)
    if not module:
        raise HTTPException(404, "no port is known to have had a module with that serial")
    for installation in module["stays"]:
        installation["alerts"] = [presented(service, alert) for alert in installation["alerts"]]
        installation["repairs"] = [_shown(fabric_side, repair) for repair in installation["repairs"]]
    return module


def _shown(fabric_side: FabricSide, repair: model.Repair) -> Document:
    shown: Document = asdict(repair) | {"clean_s": None}
    shown |= {name: rfc3339(shown[name]) for name in ("at", "decided_at", "soak_from") if shown[name]}
    if repair.status != "soaking":
        return shown
    progress = fabric_side.repairs.progress(repair)
    return shown | {"reason": progress.reason, "clean_s": progress.clean_s}
