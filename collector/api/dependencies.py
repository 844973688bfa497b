"""What the routes share."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.responses import StreamingResponse

from collector.answers.pieces import json_pieces
from collector.model.errors import InputError
from collector.service.fabric_side import FabricSide
from collector.service.running import Service
from collector.topology.patterns import is_plain_name


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _fabric_side(request: Request) -> FabricSide:
    fabric_side: FabricSide = request.app.state.service.fabric_side
    return fabric_side


TheService = Annotated[Service, Depends(_service)]
TheFabricSide = Annotated[FabricSide, Depends(_fabric_side)]
Moment = Annotated[str | None, Query(max_length=64, description="RFC 3339, Unix seconds, or how long ago, as in 2h")]


async def refuse_pattern(fabric_side: FabricSide, device: str | None) -> None:
    """For a filter that found nothing. An unknown name may be a retired device's, but a list can never match."""
    if device and not is_plain_name(device) and not await fabric_side.look(lambda scene: scene.fabric.node(device)):
        raise InputError("device takes one name, and no list or pattern")


def streamed_json(**fields: Any) -> StreamingResponse:
    """The iterators are drawn from outside the event loop."""
    return StreamingResponse(json_pieces(**fields), media_type="application/json")
