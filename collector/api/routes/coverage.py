"""/api/v1/coverage."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from collector.api.dependencies import TheFabricSide

router = APIRouter(tags=["fabric"])


class Devices(BaseModel):
    count: int
    devices: list[str] = Field(description="Their names, up to `limit`")


class BlindSpotSchema(Devices):
    kind: str
    lacks: str


class IgnoredSchema(Devices):
    reason: str


class HiddenSchema(Devices):
    kinds: list[str] = Field(description="Empty where the devices send nothing, which hides every kind")
    lacks: str
    is_partial: bool = Field(description="Other faults of these kinds can still be seen there")


class RemedySchema(BaseModel):
    remedy: str = Field(description="In a few words")
    action: str = Field(description="The flag, privilege or exporter that closes it. Commands are in backticks")
    privilege: str | None
    manual: str


class GapSchema(Devices, RemedySchema):
    hides: list[HiddenSchema]


class CoverageSchema(BaseModel):
    devices: int = Field(description="All that report, are planned, or are seen as a neighbour")
    unreported: Devices = Field(description="Those that do not report now. Only their neighbours can show their faults")
    ignored: list[IgnoredSchema] = Field(description="Those that the config ignores. No other list has them")
    gaps: list[GapSchema] = Field(description="`unreported` and `blind` by remedy, with what hides the most first")
    blind: list[BlindSpotSchema] = Field(
        description="For each detector, the reporting devices on which it can see no fault"
    )


@router.get("/coverage", response_model=CoverageSchema)
async def get_coverage(
    fabric_side: TheFabricSide,
    limit: Annotated[int, Query(ge=0, le=1_000_000, description="The most devices to name in each list")] = 1000,
) -> dict[str, Any]:
    """What cannot be seen, why, and what would show it."""
    coverage = await fabric_side.look(fabric_side.diagnoser.coverage)
    return await run_in_threadpool(coverage.to_json, limit)
