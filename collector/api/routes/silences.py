"""/api/v1/silences."""

import hashlib
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from collector.alerting.silences import Silence
from collector.answers.inventory import Inventory
from collector.answers.scope import PATTERNS, QueryScope, is_doubtful
from collector.api.dependencies import TheFabricSide
from collector.api.schemas import Body, Name, Problem, Time
from collector.engine.detectors.registry import KINDS
from collector.model.alert import rfc3339
from collector.model.errors import InputError
from collector.parsing.times import parse_duration, parse_moment
from collector.service.fabric_side import FabricSide

router = APIRouter(tags=["silences"])
MOST_SILENCES = 1000
LONGEST_S = 90 * 86_400
_MATCHERS = ("incident_id", "kind", "device", "port", "rack")


class Matchers(BaseModel):
    incident_id: Name | None = Field(None, description="One alert, and those that supersede it")
    kind: Name | None = None
    device: Name | None = Field(
        None, description="At either end of the cable; names, * and ?, and ranges such as gpu[01-16], joined by commas"
    )
    port: Name | None = None
    rack: Name | None = None
    comment: str = Field("", max_length=2000)
    created_by: str = Field("", max_length=128)


class NewSilence(Matchers, Body):
    starts_at: Time | None = Field(
        None, description="RFC 3339; now by default. A later time makes a maintenance window"
    )
    ends_at: Time | None = None
    duration: Time | None = Field(None, description="In place of ends_at", examples=["2h"])


class SavedSilence(Matchers):
    id: str
    starts_at: str
    ends_at: str


class EditedSilence(NewSilence):
    replaces: SavedSilence | None = Field(
        None, description="The silence as it was read. If it has changed since, the edit is refused"
    )


class SilenceList(BaseModel):
    silences: list[SavedSilence]


class Matches(BaseModel):
    devices: int = Field(description="How many known devices fit all that was given")
    names: list[str] = Field(description="The first few of them")
    ports: int | None = Field(description="How many of their ports fit, if `port` was given")


@router.get("/silences", response_model=SilenceList)
def list_silences(fabric_side: TheFabricSide) -> JSONResponse:
    """Those in force or still to come."""
    # Not async: a thousand of them would hold up the event loop.
    silences, now = list(fabric_side.ledger.live.silences.by_id.values()), fabric_side.clock()
    return JSONResponse({"silences": [_shown(each) for each in silences if each.ends_at > now]})


@router.get("/matches", response_model=Matches)
async def count_matches(
    fabric_side: TheFabricSide, device: Name | None = None, port: Name | None = None, rack: Name | None = None
) -> dict[str, Any]:
    """What a silence with these patterns would cover. A malformed one is refused, as it is on saving."""
    scope, patterns = await _scope(fabric_side), {"device": device, "port": port, "rack": rack}
    await run_in_threadpool(scope.check, patterns)
    return await run_in_threadpool(scope.count, device, port, rack)


@router.post("/silences", response_model=SavedSilence, status_code=201)
async def add_silence(
    fabric_side: TheFabricSide,
    body: NewSilence,
    idempotency_key: Annotated[
        str, Header(max_length=128, description="Requests with the same key make one silence, which the last one sets")
    ] = "",
) -> dict[str, Any]:
    silence_id = hashlib.sha256(idempotency_key.encode()).hexdigest()[:16] if idempotency_key else None
    await _check(fabric_side, body)
    known = fabric_side.ledger.live.silences.by_id
    if len(known) >= MOST_SILENCES and silence_id not in known:
        raise InputError(f"there are {MOST_SILENCES:,} silences already, which is the limit")
    return await _save(fabric_side, silence_id, body, *_period(body, fabric_side.clock()))


@router.put("/silences/{silence_id}", response_model=SavedSilence, responses={409: {"model": Problem}})
async def edit_silence(
    request: Request, fabric_side: TheFabricSide, silence_id: str, body: EditedSilence
) -> dict[str, Any]:
    """Replaces all its fields. Without `starts_at` it is in force from now on, and `duration` counts from now."""
    await _check(fabric_side, body)
    async with request.app.state.changing_silences:  # in a cluster, a change shows only once the journal has it
        silence = _current(fabric_side, silence_id)
        if body.replaces:
            _refuse_if_changed(body.replaces.model_dump(), _shown(silence))
        starts_at, ends_at = _period(body, fabric_side.clock())
        if body.starts_at is None:
            starts_at = min(starts_at, silence.starts_at)
        return await _save(fabric_side, silence_id, body, starts_at, ends_at)


@router.delete("/silences/{silence_id}", status_code=204)
async def end_silence(request: Request, fabric_side: TheFabricSide, silence_id: str) -> None:
    async with request.app.state.changing_silences:
        await fabric_side.end_silence(_current(fabric_side, silence_id))


def _refuse_if_changed(read: dict[str, Any], current: dict[str, Any]) -> None:
    if changes := [f"{name} is now {current[name] or 'empty'}" for name in read if read[name] != current[name]]:
        raise HTTPException(409, f"this silence has changed since it was read ({', '.join(changes)})")


def _current(fabric_side: FabricSide, silence_id: str) -> Silence:
    silence = fabric_side.ledger.live.silences.by_id.get(silence_id)
    if silence is None or silence.ends_at <= fabric_side.clock():
        raise HTTPException(404, "no such silence is in force")
    return silence


async def _scope(fabric_side: FabricSide) -> QueryScope:
    inventory = await fabric_side.look(lambda scene: Inventory(scene, []))
    return QueryScope(inventory, fabric_side.ledger.live.silences.aliases)


async def _check(fabric_side: FabricSide, body: NewSilence) -> None:
    if not any(getattr(body, name) for name in _MATCHERS):
        raise InputError(f"give at least one of {', '.join(_MATCHERS)}; a device of * matches everything")
    if body.kind and body.kind not in KINDS:
        raise InputError(f"no such kind; there are {', '.join(KINDS)}")
    patterns = body.model_dump(include=set(PATTERNS))
    if await run_in_threadpool(is_doubtful, patterns):
        await run_in_threadpool((await _scope(fabric_side)).check, patterns)


def _period(body: NewSilence, now: float) -> tuple[float, float]:
    if (body.ends_at is None) == (body.duration is None):
        raise InputError("give either ends_at or duration")
    starts_at = now if body.starts_at is None else parse_moment(body.starts_at, now)
    if body.ends_at is None:
        field, ends_at = "duration", starts_at + parse_duration(body.duration or "")
    else:
        field, ends_at = "ends_at", parse_moment(body.ends_at, now)
    if ends_at <= now:
        raise InputError(f"{field}: the silence would be over already")
    if ends_at <= starts_at:
        raise InputError(f"{field}: a silence must end after it starts")
    if ends_at > now + LONGEST_S:
        raise InputError(f"{field}: a silence must end within {LONGEST_S // 86_400} days")
    return starts_at, ends_at


async def _save(
    fabric_side: FabricSide, silence_id: str | None, body: NewSilence, starts_at: float, ends_at: float
) -> dict[str, Any]:
    matchers = body.model_dump(include=set(Matchers.model_fields))
    return _shown(await fabric_side.add_silence(silence_id, starts_at=starts_at, ends_at=ends_at, **matchers))


def _shown(silence: Silence) -> dict[str, Any]:
    shown = {name: value for name, value in asdict(silence).items() if name != "saved_at"}
    return shown | {"starts_at": rfc3339(silence.starts_at), "ends_at": rfc3339(silence.ends_at)}
