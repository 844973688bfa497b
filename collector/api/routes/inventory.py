"""Devices, ports and links."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from collector.answers.inventory import Inventory, ends_of_cable
from collector.answers.link_history import link_history
from collector.api.dependencies import TheFabricSide, TheService, streamed_json
from collector.api.routes.alerts import presented
from collector.api.schemas import AlertName, AlertSchema, Ends, Health, Name
from collector.engine.fabric.scene import Scene
from collector.model.alert import Severity
from collector.model.samples import Endpoint
from collector.service.fabric_side import FabricSide

router = APIRouter(tags=["fabric"])


class PortAlert(AlertName):
    severity: Severity


class PortSchema(Ends):
    health: Health
    alerts: list[PortAlert] = Field(description="The firing alerts that set its health")
    rack: str | None
    module_serial: str | None
    description: str | None
    signals: dict[str, float] = Field(description="Those that are known now; none while the device is silent")


class PortList(BaseModel):
    ports: list[PortSchema]


class DeviceSchema(BaseModel):
    name: str
    role: str | None
    rack: str | None
    rail: int | None
    fabric: str | None
    planned: bool
    reporting: bool
    last_sample_at: datetime | None
    ports: int
    health: Health


class DeviceList(BaseModel):
    devices: list[DeviceSchema]


class LinkSchema(Ends):
    speed_gbps: float | None
    domain: str | None
    length_m: float | None
    health: Health


class LinkPage(BaseModel):
    links: list[LinkSchema]
    next: str | None = Field(description="The `cursor` of the next page; null on the last")


class TopologySchema(DeviceList):
    links: list[LinkSchema]


class ModuleSwapSchema(BaseModel):
    device: str
    port: str
    at: datetime
    removed: str = Field(description="The serial of the module that was taken out")
    fitted: str


class LinkHistory(BaseModel):
    alerts: list[AlertSchema]
    repairs: list[ModuleSwapSchema]


async def _inventory(fabric_side: FabricSide, device: str | None = None) -> tuple[Inventory, int | None]:
    def read(scene: Scene) -> tuple[Inventory, int | None]:
        node = scene.fabric.node(device) if device else None
        if device and not node:
            raise HTTPException(404, "no such device")
        return Inventory(scene, fabric_side.diagnoser.alerts.firing), node.index if node else None

    return await fabric_side.look(read)


@router.get("/ports", response_model=PortList)
async def list_ports(
    fabric_side: TheFabricSide,
    q: Annotated[str, Query(max_length=256, description="Words to find in the device, port or module serial")] = "",
    device: str = "",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Response:
    """In order of name."""
    inventory, index = await _inventory(fabric_side, device)
    rows = await run_in_threadpool(inventory.find_ports, q, index, limit)
    signals = await fabric_side.look(lambda scene: inventory.signals(scene, rows))
    return streamed_json(ports=inventory.ports(rows, signals))


@router.get("/devices", response_model=DeviceList)
async def list_devices(fabric_side: TheFabricSide) -> Response:
    """Every device that reports, is planned, or is seen as a neighbour."""
    inventory, _ = await _inventory(fabric_side)
    return streamed_json(devices=inventory.devices())


@router.delete("/devices/{name:path}", status_code=204)
async def retire_device(service: TheService, name: str) -> None:
    """Forget a device and resolve its alerts. It comes back if it reports again."""
    if not (service.retire and await service.retire(name)):
        raise HTTPException(404, "no such device has reported")


@router.get("/links", response_model=LinkPage)
async def list_links(
    fabric_side: TheFabricSide,
    device: Annotated[str, Query(description="At either end")] = "",
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}$")] = None,
) -> Response:
    """Each cable once."""
    inventory, index = await _inventory(fabric_side, device)
    cables = await run_in_threadpool(inventory.cables, index)
    cables = cables[cables.searchsorted(int(cursor or 0)) :]
    return streamed_json(
        links=inventory.links(cables[:limit]), next=str(cables[limit]) if len(cables) > limit else None
    )


@router.get("/links/history", response_model=LinkHistory)
async def get_link_history(service: TheService, fabric_side: TheFabricSide, device: Name, port: Name) -> JSONResponse:
    """Alerts and replaced modules at both ends of a port's cable, newest first."""
    ends = await fabric_side.look(lambda scene: ends_of_cable(scene, Endpoint(device, port)))
    alerts, repairs = await run_in_threadpool(link_history, fabric_side.view, ends or [Endpoint(device, port)])
    if not (ends or alerts or repairs):
        raise HTTPException(404, "no such port")
    return JSONResponse({"alerts": [presented(service, alert) for alert in alerts], "repairs": repairs})


@router.get("/topology", response_model=TopologySchema)
async def get_topology(fabric_side: TheFabricSide) -> Response:
    """All devices and cables in one document: the plan, corrected by the neighbours that ports see."""
    inventory, _ = await _inventory(fabric_side)
    return streamed_json(devices=inventory.devices(), links=inventory.links(inventory.cables()))
