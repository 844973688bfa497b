"""/api/v1/silences."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from collector.alerting.silences import Silence
from collector.api.dependencies import TheFabricSide
from collector.api.schemas import Body, Name, Time
from collector.engine.detectors.registry import KINDS
from collector.model.alert import rfc3339
from collector.model.errors import InputError
from collector.parsing.times import parse_duration, parse_moment

router = APIRouter(tags=["silences"])
MOST_SILENCES = 1000
LONGEST_S = 90 * 86_400
_MATCHERS = ("incident_id", "kind", "device", "port", "rack")


class Matchers(BaseModel):
    incident_id: Name | None = Field(None, description="One alert, and those that supersede it")
    kind: Name | None = None
    device: Name | None = Field(
        None, description="At either end of the cable; a name, a pattern with * or ?, or gpu[01-16]"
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


class SilenceList(BaseModel):
    silences: list[SavedSilence]


@router.get("/silences", response_model=SilenceList)
async def list_silences(fabric_side: TheFabricSide) -> dict[str, Any]:
    """Those in force or still to come."""
    return {
        "silences": [
            _shown(each)
            for each in fabric_side.ledger.live.silences.by_id.values()
            if each.ends_at > fabric_side.clock()
        ]
    }


@router.post("/silences", response_model=SavedSilence, status_code=201)
async def add_silence(fabric_side: TheFabricSide, body: NewSilence) -> dict[str, Any]:
    now = fabric_side.clock()
    if not any(getattr(body, name) for name in _MATCHERS):
        raise InputError(f"give at least one of {', '.join(_MATCHERS)}; a device of * matches everything")
    if body.kind and body.kind not in KINDS:
        raise InputError(f"no such kind; there are {', '.join(KINDS)}")
    if (body.ends_at is None) == (body.duration is None):
        raise InputError("give either ends_at or duration")
    starts_at = now if body.starts_at is None else parse_moment(body.starts_at, now)
    ends_at = (
        parse_moment(body.ends_at, now) if body.ends_at is not None else starts_at + parse_duration(body.duration or "")
    )
    if not max(starts_at, now) < ends_at <= now + LONGEST_S:
        raise InputError(f"a silence must end after it starts, in the future, and within {LONGEST_S // 86_400} days")
    if len(fabric_side.ledger.live.silences.by_id) >= MOST_SILENCES:
        raise InputError(f"there are {MOST_SILENCES:,} silences already, which is the limit")
    matchers = body.model_dump(include=set(Matchers.model_fields))
    return _shown(await fabric_side.add_silence(starts_at=starts_at, ends_at=ends_at, **matchers))


@router.delete("/silences/{silence_id}", status_code=204)
async def end_silence(fabric_side: TheFabricSide, silence_id: str) -> None:
    silence = fabric_side.ledger.live.silences.by_id.get(silence_id)
    if silence is None or silence.ends_at <= fabric_side.clock():
        raise HTTPException(404, "no such silence is in force")
    await fabric_side.end_silence(silence)


def _shown(silence: Silence) -> dict[str, Any]:
    return asdict(silence) | {"starts_at": rfc3339(silence.starts_at), "ends_at": rfc3339(silence.ends_at)}
