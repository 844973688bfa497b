"""Probes, metrics and the state of the gNMI targets: what every kind of daemon serves."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from collector.api.dependencies import TheService
from collector.api.schemas import PROBLEMS
from collector.api.security import BEARER

router = APIRouter(tags=["status"])
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_ANY_JSON: dict[str, Any] = {"application/json": {}}


class Readiness(BaseModel):
    status: Literal["ready", "degraded", "standby", "stalled"]
    problems: dict[str, str] = Field(description="By component. The details need the read token")


class TargetSchema(BaseModel):
    name: str
    up: bool
    last_error: str | None
    updates: int
    standby: bool = Field(False, description="Another shard of the failover group is to read it")


class TargetListSchema(BaseModel):
    targets: list[TargetSchema]


@router.get("/healthz", responses={503: {"description": "The engine has stalled"}})
async def alive(service: TheService, response: Response) -> dict[str, str]:
    response.status_code = 200 if service.runtime.worker.alive else 503
    return {"status": "ok" if service.runtime.worker.alive else "stalled"}


@router.get("/readyz", response_model=Readiness, responses={503: {"model": Readiness}})
async def ready(service: TheService, request: Request) -> JSONResponse:
    """A degraded daemon answers 200: taking it out of service over one broken webhook would lose far more."""
    trusted = request.app.state.tokens.refusal(request.headers, writes=False) is None
    problems = {name: text if trusted else "see the log" for name, text in service.problems().items() if text}
    if not service.runtime.worker.alive or (service.fabric_side and not service.fabric_side.ledger.writable):
        return JSONResponse(
            {"status": "standby" if service.runtime.worker.alive else "stalled", "problems": problems}, 503
        )
    return JSONResponse({"status": "degraded" if problems else "ready", "problems": problems})


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, 401: {"description": "A token is needed", "content": _ANY_JSON}},
    dependencies=[BEARER],
)
async def metrics(request: Request) -> Response:
    return StreamingResponse(await request.app.state.exposition.render(), media_type=_TEXT_FORMAT)


@router.get("/api/v1/targets", response_model=TargetListSchema, responses={401: PROBLEMS[401]}, dependencies=[BEARER])
async def targets(service: TheService) -> dict[str, Any]:
    return {"targets": [target._asdict() for target in service.port_side.gnmi.status()] if service.port_side else []}
