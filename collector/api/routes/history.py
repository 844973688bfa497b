"""/api/v1/ports/history."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from collector.answers.periods import period
from collector.answers.port_history import MOST_EVENTS, cable_history
from collector.api.dependencies import Moment, TheFabricSide
from collector.api.long_queries import long_query
from collector.api.schemas import Name
from collector.model.history import DAY_S
from collector.model.samples import Endpoint

router = APIRouter(tags=["fabric"])
_Levels = list[float | None]


class PortEvent(BaseModel):
    time: datetime = Field(description="It happened after the sample of this time")
    until: datetime = Field(description="The last sample that showed it")
    kind: Literal["flap", "errors", "discards", "retransmissions", "pause", "module", "unwatched", "setting", "log"]
    count: float = Field(description="Seconds for `pause` and `unwatched`")
    detail: str = Field(description="Which end paused the other; the old and new serial or setting; or the line")


class PortSeries(BaseModel):
    """One entry for each roll-up. A level is the worst that a sample showed, and null where none gave it."""

    time: list[float] = Field(description="Unix seconds")
    until: list[float]
    pre_fec_ber: _Levels
    effective_ber: _Levels
    rx_power_dbm: _Levels
    tx_power_dbm: _Levels
    module_temp_c: _Levels
    load: _Levels = Field(description="The mean of the busier direction, from 0 to 1")
    peak_load: _Levels


class EndHistory(BaseModel):
    device: str
    port: str
    watched_s: float
    totals: dict[str, float] = Field(description="The sum of the counts of each kind of event")
    events: list[PortEvent] = Field(description="Oldest first. One that overlaps the period is given whole")
    events_left_out: int = Field(description=f"Those before the newest {MOST_EVENTS}. No `unwatched` is left out")
    series: PortSeries


class PortHistory(EndHistory):
    since: datetime
    until: datetime
    peer: EndHistory | None = Field(description="The port that it is cabled to now")


@router.get("/ports/history", response_model=PortHistory)
async def get_port_history(
    request: Request, fabric_side: TheFabricSide, device: Name, port: Name, since: Moment = None, until: Moment = None
) -> JSONResponse:
    """What happened at both ends of a port's cable. By default the period ends now, and lasts a day."""
    start, end = period(since or None, until or None, fabric_side.clock(), DAY_S)

    def answer() -> JSONResponse:
        if not (history := cable_history(fabric_side.view, Endpoint(device, port), start, end)):
            raise HTTPException(404, "no such port, now or in the history of that period")
        return JSONResponse(history)

    async with long_query(request):
        return await run_in_threadpool(answer)
