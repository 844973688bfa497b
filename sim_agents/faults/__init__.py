"""Everything that can be injected, by name."""

import difflib

from collector.model.errors import InputError
from sim_agents.faults import (
    adapters,
    borderline,
    congestion,
    hardware,
    harmless,
    harmless_hosts,
    managers,
    pfc_off,
    shared,
    signal,
    slow,
    unnoticed,
    wrong_settings,
)
from sim_agents.faults.base import Fault, Truth

__all__ = ["FAULTS", "Fault", "Truth", "fault_named"]

_OF_THE_FABRIC = (signal, hardware, congestion, pfc_off, slow, unnoticed, shared, borderline, harmless)
FAULTS: dict[str, type[Fault]] = {
    each.name: each
    for module in (*_OF_THE_FABRIC, adapters, wrong_settings, managers, harmless_hosts)
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Fault) and "name" in vars(each)
}


def fault_named(name: str) -> type[Fault]:
    """`Stuck NIC` and `stuck-nic` are `stuck_nic`."""
    key = "_".join(name.lower().replace("-", " ").split())
    if key not in FAULTS:
        close = difflib.get_close_matches(key[:64], FAULTS, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(FAULTS)}"
        raise InputError(f"there is no fault called {name[:64]!r}; {hint}")
    return FAULTS[key]
