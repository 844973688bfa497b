"""/demo/faults: what the demo's buttons call."""

from typing import Any

from fastapi import APIRouter, HTTPException

from collector.api.routes.web import DEMO_ROUTE
from collector.api.schemas import Body, Name
from sim_agents.faults import FAULTS, Fault
from sim_agents.simulation import Simulation
from sim_agents.tour import Tour

# One for each kind of alert that shows on the demo's fabric.
_OF_HOSTS = ("adapter_vanished", "firmware_hang", "narrow_pcie", "small_mtu", "nvlink_error")


class Injection(Body):
    fault: Name
    device: Name | None = None
    port: Name | None = None


def offered_faults(simulation: Simulation) -> dict[str, type[Fault]]:
    of_hosts = _OF_HOSTS if simulation.states_settings else ()
    possible = {name: kind for name, kind in FAULTS.items() if name in of_hosts or not kind.needs_settings}
    return {
        name: kind for name, kind in possible.items() if not kind.field_only and kind.sites(simulation.network).any()
    }


def fault_router(tour: Tour) -> APIRouter:
    """The routes are coroutines because the simulation belongs to the event loop."""
    router = APIRouter(prefix="/demo/faults", tags=["demo"])
    available = [
        {"fault": name, "description": kind.__doc__, "alerts": kind.kinds}
        for name, kind in offered_faults(tour.simulation).items()
    ]

    @router.get("", name=DEMO_ROUTE)
    async def list_faults() -> dict[str, Any]:
        active = [_shown(key, fault) for key, fault in tour.faults.items()]
        return {"available": available, "active": active, "touring": tour.touring}

    @router.post("", status_code=201)
    async def inject_fault(body: Injection) -> dict[str, Any]:
        key = tour.inject(body.fault, body.device, body.port)
        return _shown(key, tour.faults[key])

    @router.delete("", status_code=204)
    async def repair_all() -> None:
        tour.repair()

    @router.delete("/{fault_id}", status_code=204)
    async def repair_fault(fault_id: int) -> None:
        if fault_id not in tour.faults:
            raise HTTPException(404, "no such fault is active")
        tour.repair(tour.faults[fault_id])

    return router


def _shown(key: int, fault: Fault) -> dict[str, Any]:
    device, port = fault.place
    return {"id": key, "fault": fault.name, "device": device, "port": port, "location": fault.location}
