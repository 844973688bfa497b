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


class CoverageSchema(BaseModel):
    devices: int = Field(description="All that report, are planned, or are seen as a neighbour")
    unreported: Devices = Field(description="Those that do not report now. Only their neighbours can show their faults")
    blind: list[BlindSpotSchema] = Field(
        description="For each detector, the reporting devices on which it can see no fault"
    )


@router.get("/coverage", response_model=CoverageSchema)
async def get_coverage(
    fabric_side: TheFabricSide,
    limit: Annotated[int, Query(ge=0, le=1_000_000, description="The most devices to name in each list")] = 1000,
) -> dict[str, Any]:
    """What cannot be seen, and why."""
    coverage = await fabric_side.look(fabric_side.diagnoser.coverage)
    return await run_in_threadpool(coverage.to_json, limit)
