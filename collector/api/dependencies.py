"""What the routes share."""

from typing import Annotated

from fastapi import Depends, Query, Request

from collector.service.fabric_side import FabricSide
from collector.service.running import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _fabric_side(request: Request) -> FabricSide:
    fabric_side: FabricSide = request.app.state.service.fabric_side
    return fabric_side


TheService = Annotated[Service, Depends(_service)]
TheFabricSide = Annotated[FabricSide, Depends(_fabric_side)]
Moment = Annotated[str | None, Query(max_length=64, description="RFC 3339, Unix seconds, or how long ago, as in 2h")]
