"""/api/v1/map."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from collector.api.dependencies import TheFabricSide
from collector.api.map.folding import TIERS, DeviceRange, draw_map
from collector.api.map.snapshot import Snapshot, take_snapshot
from collector.engine.fabric.scene import Scene
from collector.model.alert import rfc3339
from collector.model.samples import MAX_NAME_LENGTH

router = APIRouter(tags=["fabric"])
_GROUP = f"^({'|'.join(TIERS)}):[^:]+:[^:]+$"


@router.get("/map")
async def fabric_map(
    fabric_side: TheFabricSide,
    group: Annotated[
        str | None, Query(pattern=_GROUP, max_length=8192, description="A tile's `group`, to open it")
    ] = None,
    device: Annotated[str | None, Query(max_length=MAX_NAME_LENGTH, description="Open groups until it shows")] = None,
    alert: Annotated[str | None, Query(max_length=64, description="Trace only this storm, firing or not")] = None,
) -> JSONResponse:
    """What the web page draws. Its shape follows the page, and may change between releases."""
    traced = list(fabric_side.ledger.live.firing.values())
    if alert is not None:
        if (chosen := await run_in_threadpool(fabric_side.ledger.alert, alert)) is None:
            raise HTTPException(404, "no such alert")
        traced = [chosen]

    def read(scene: Scene) -> tuple[Snapshot, int | None]:
        node = scene.fabric.node(device) if device else None
        snapshot = take_snapshot(scene, fabric_side.diagnoser.alerts.firing, traced, alert)
        return snapshot, node.index if node and node.index in snapshot.devices else None

    snapshot, sought = await fabric_side.look(read)
    drawn = await run_in_threadpool(draw_map, snapshot, DeviceRange.at(group) if group else None, sought)
    return JSONResponse({"time": rfc3339(fabric_side.clock()), **drawn})
