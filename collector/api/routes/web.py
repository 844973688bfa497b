"""The web page and the runbooks."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from starlette.routing import NoMatchFound
from starlette.staticfiles import StaticFiles

from collector.api.dependencies import TheService
from collector.api.runbooks import index_page, runbook_page
from collector.engine.detectors.registry import KINDS, implications
from collector.model.alert import rfc3339

router = APIRouter(include_in_schema=False)
DEMO_ROUTE = "demo_faults"  # where the app has a route of this name, the page offers to inject faults

_FILES = StaticFiles(directory=Path(__file__).parent.parent / "web")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
    " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
# Revalidated each time, so that an upgrade never leaves a browser with a mix of old and new modules.
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await static_file(request, "index.html")


@router.get("/docs")
async def api_reference(request: Request) -> Response:
    """Without the policy, which would forbid Swagger UI's inline styles."""
    return await _FILES.get_response("docs.html", request.scope)


@router.get("/web/site.json")
async def site(request: Request, service: TheService) -> dict[str, Any]:
    """What the page must know before it asks for anything else."""
    try:
        demo = bool(request.app.url_path_for(DEMO_ROUTE))
    except NoMatchFound:
        demo = False
    return {
        "time": rfc3339(service.runtime.clock()),
        "demo": demo,
        "shard": service.fabric_side is None,
        "has_own_runbooks": bool(service.runtime.config.notify.runbook_url),
        "kinds": KINDS,
        "cable_kinds": [kind for kind in KINDS if implications(kind).fails_cable],
        "storm_kinds": [kind for kind in KINDS if implications(kind).spreads_pauses],
    }


@router.get("/web/{path:path}")
async def static_file(request: Request, path: str) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/runbooks")
async def runbooks() -> Response:
    return HTMLResponse(index_page(), headers=_HEADERS)


@router.get("/runbooks/{kind}")
async def runbook(kind: str) -> Response:
    if kind not in KINDS:
        raise HTTPException(404, "no such runbook; /runbooks lists them")
    return HTMLResponse(runbook_page(kind), headers=_HEADERS)
