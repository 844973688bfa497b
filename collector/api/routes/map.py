"""/api/v1/map."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from collector.api.dependencies import TheFabricSide
from collector.api.map.folding import TIERS, Group, draw_map
from collector.api.map.snapshot import take_snapshot
from collector.model.alert import rfc3339

router = APIRouter(tags=["fabric"])
_GROUP = f"^({'|'.join(TIERS)}):[0-9]{{1,7}}:[0-9]{{1,7}}$"


@router.get("/map")
async def fabric_map(
    fabric_side: TheFabricSide,
    group: Annotated[str | None, Query(pattern=_GROUP, description="A tile's `group`, to open it")] = None,
    alert: Annotated[str | None, Query(max_length=64, description="Trace only this storm, firing or not")] = None,
) -> JSONResponse:
    """What the web page draws. Its shape follows the page, and may change between releases."""
    traced = list(fabric_side.ledger.live.firing.values())
    if alert is not None:
        if (chosen := await run_in_threadpool(fabric_side.ledger.alert, alert)) is None:
            raise HTTPException(404, "no such alert")
        traced = [chosen]
    snapshot = await fabric_side.look(lambda scene: take_snapshot(scene, fabric_side.diagnoser.alerts.firing, traced))
    drawn = await run_in_threadpool(draw_map, snapshot, _group(group) if group else None)
    return JSONResponse({"time": rfc3339(fabric_side.clock()), **drawn})


def _group(text: str) -> Group:
    tier, start, stop = text.split(":")
    return Group(tier, int(start), int(stop))
