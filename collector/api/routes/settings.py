"""/api/v1/settings."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from collector.answers.fleet_settings import Agreement, FleetSettings
from collector.api.dependencies import TheFabricSide
from collector.api.routes.coverage import Devices

router = APIRouter(tags=["fabric"])


class SettingValueSchema(Devices):
    value: str
    places: int = Field(description="The ports that have it; or the devices, for a setting of a whole device")
    wrong_places: int = Field(description="Those of them at which it is wrong. Their devices are named first")


class LikeSettingSchema(BaseModel):
    setting: str
    title: str
    cause: str = Field(description="Of its `misconfigured` alert")
    slows_jobs: bool
    among: str = Field(description="The like things that were compared. A setting has one entry for each such group")
    state: Agreement
    values: list[SettingValueSchema] = Field(description="Wrong ones first, and then the commonest")
    more_values: int


class FleetSettingsSchema(BaseModel):
    settings: list[LikeSettingSchema]


@router.get("/settings", response_model=FleetSettingsSchema)
async def get_settings(
    fabric_side: TheFabricSide,
    limit: Annotated[int, Query(ge=0, le=1_000_000, description="The most devices to name for each value")] = 20,
) -> dict[str, Any]:
    """The fleet's settings: the wrong ones, then those on which like things are split, then the rest."""
    fleet = await fabric_side.look(partial(FleetSettings, diagnoser=fabric_side.diagnoser))
    return {"settings": await run_in_threadpool(fleet.to_json, limit)}
