"""/api/v1/settings."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from collector.answers.fleet_settings import MOST_VALUES, Agreement, FleetSettings
from collector.answers.own_settings import own_settings
from collector.api.dependencies import TheFabricSide
from collector.api.routes.coverage import Devices, RemedySchema
from collector.api.schemas import Name
from collector.engine.fabric.scene import Scene
from collector.model.device_settings import SETTINGS

router = APIRouter(tags=["fabric"])


class MendSchema(BaseModel):
    """Null unless the value is wrong. Where it is wrong in several places, these are of the first."""

    reason: str | None = Field(None, description="As in: like hosts have 9000")
    action: str | None = Field(None, description="Commands are in backticks")
    alert_id: str | None = Field(None, description="Null too while no alert is firing for it")


class SettingValueSchema(Devices, MendSchema):
    value: str
    places: int = Field(description="The ports that have it; or the devices, for a setting of a whole device")
    wrong_places: int = Field(description="Those of them at which it is wrong. Their devices are named first")


class LikeSettingSchema(BaseModel):
    setting: str
    title: str
    cause: str = Field(description="Of its `misconfigured` alert")
    slows_jobs: bool
    group: int = Field(description="It tells groups apart, and may change when the fleet does")
    among: str = Field(description="The like things that were compared. A setting has one entry for each such group")
    state: Agreement
    values: list[SettingValueSchema] = Field(description="Wrong ones first, and then the commonest")
    more_values: int
    unread: int = Field(description="Devices of any group that report, and have not stated it. /coverage says why")


class FleetSettingsSchema(BaseModel):
    settings: list[LikeSettingSchema]


class OwnSettingSchema(MendSchema):
    setting: str
    title: str
    value: str
    ports: list[str] = Field(description="Empty for a setting of the whole device")
    state: Agreement | Literal["context"]


class UnreadSettingSchema(RemedySchema):
    setting: str
    title: str


class SettingChangeSchema(BaseModel):
    time: datetime
    title: str
    before: str
    after: str
    ports: list[str]


class LogEventSchema(BaseModel):
    time: datetime
    kind: str
    text: str
    port: str | None


class OwnSettingsSchema(BaseModel):
    reporting: bool = Field(description="If not, the rest is what it last said")
    settings: list[OwnSettingSchema]
    unread: list[UnreadSettingSchema]
    changes: list[SettingChangeSchema] = Field(description="The latest first. /ports/history has older ones")
    reads_log: bool | None = Field(description="Whether its kernel's log is read; null where it is no host")
    events: list[LogEventSchema] = Field(description="The latest first")


@router.get("/settings", response_model=FleetSettingsSchema)
async def get_settings(
    fabric_side: TheFabricSide,
    limit: Annotated[int, Query(ge=0, le=1_000_000, description="The most devices to name for each value")] = 20,
    values: Annotated[int, Query(ge=1, le=1_000_000, description="The most values for each entry")] = MOST_VALUES,
    setting: Annotated[Name | None, Query(description="Only this one")] = None,
) -> dict[str, Any]:
    """The fleet's settings: the wrong ones, then those on which like things are split, then the rest."""
    if setting and not (setting in SETTINGS and SETTINGS[setting].cause):
        raise HTTPException(404, "no such setting is compared")
    fleet = await fabric_side.look(partial(FleetSettings, diagnoser=fabric_side.diagnoser, only=setting))
    return {"settings": await run_in_threadpool(fleet.to_json, limit, values)}


@router.get("/settings/device", response_model=OwnSettingsSchema)
async def get_own_settings(fabric_side: TheFabricSide, device: Name, port: Name | None = None) -> dict[str, Any]:
    """One device's settings, their changes, and its log's events. `port` leaves out those of its other ports."""

    def read(scene: Scene) -> dict[str, Any]:
        node, row = scene.fabric.node(device), scene.fabric.row(device, port) if port else None
        if not node or (port and row is None):
            raise HTTPException(404, "no such port" if node else "no such device")
        return own_settings(scene, fabric_side.diagnoser, node, None if row is None else scene.fabric.port_names[row])

    return await fabric_side.look(read)
