"""The FastAPI app."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.routing import Match

from collector.alerting.ledger import NotSaved
from collector.api.kept_reports import KeptReports
from collector.api.long_queries import QueryQueue
from collector.api.metrics.exposition import Exposition
from collector.api.parameters import refuse_unused_parameters
from collector.api.routes import (
    alerts,
    coverage,
    history,
    inventory,
    job_logs,
    jobs,
    repairs,
    report,
    settings,
    silences,
    status,
    web,
)
from collector.api.routes import map as fabric_map
from collector.api.schemas import PROBLEMS
from collector.api.security import BEARER, Guard, Tokens
from collector.model.errors import InputError
from collector.service.running import Service
from collector.sources.jobs.sacct import AccountingFailed


def create_app(service: Service, routers: Sequence[APIRouter] = ()) -> FastAPI:
    # FastAPI's own /docs loads its scripts from a CDN, which many clusters cannot reach.
    # This serves the scripts, and routes/web.py the page.
    app = FastAPIOffline(
        None,
        None,
        title="Fabricwatch",
        version=version("fabricwatch"),
        redirect_slashes=False,
        dependencies=[Depends(refuse_unused_parameters)],
    )
    tokens = Tokens(service.runtime.config.http)
    app.state.service, app.state.tokens, app.state.exposition = service, tokens, Exposition(service)
    app.state.query_queues, app.state.kept_reports = defaultdict(QueryQueue), KeptReports()
    app.state.changing_silences = asyncio.Lock()
    app.add_middleware(Guard, settings=service.runtime.config.http, tokens=tokens)
    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 400))
    app.add_exception_handler(NotSaved, lambda _, error: JSONResponse({"detail": str(error)}, 503))
    app.add_exception_handler(AccountingFailed, lambda _, error: JSONResponse({"detail": str(error)}, 503))
    app.add_exception_handler(RequestValidationError, _invalid)
    app.add_exception_handler(405, _wrong_method)
    for router in routers:
        app.include_router(router)
    app.include_router(status.router)
    if service.fabric_side:
        for module in (
            alerts,
            silences,
            inventory,
            history,
            report,
            jobs,
            job_logs,
            repairs,
            coverage,
            settings,
            fabric_map,
        ):
            app.include_router(module.router, prefix="/api/v1", responses=PROBLEMS, dependencies=[BEARER])
    app.include_router(web.router)
    return app


def _invalid(_: Request, error: Exception) -> Response:
    """Without the input, which the default reply repeats even where JSON cannot hold it."""
    assert isinstance(error, RequestValidationError)
    detail = [{name: problem[name] for name in ("loc", "msg", "type")} for problem in error.errors()[:10]]
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")


def _wrong_method(request: Request, _: Exception) -> Response:
    """The default `Allow` has only the methods of the first route with that path."""
    allowed = [
        method
        for method in ("GET", "POST", "PUT", "DELETE")
        if any(route.matches({**request.scope, "method": method})[0] is Match.FULL for route in request.app.routes)
    ]
    return JSONResponse({"detail": "Method Not Allowed"}, 405, {"Allow": ", ".join(allowed)})
