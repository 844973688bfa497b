"""The baseline for hosts: each device is judged alone, by a written specification and a list of bad log lines."""

from collections.abc import Iterable, Iterator

from benchmarks.scoring import Raised
from collector.model import log_events
from collector.model.samples import Report
from sim_agents.simulation import Simulation

_KINDS_OF_SETTINGS = {
    "pcie_link": "pcie_degraded",
    **dict.fromkeys(("sm_lid", "sm_state"), "subnet_manager"),
    **dict.fromkeys(("fabric_manager", "nvlink_registration", "nvlinks_up", "nvlink_clique"), "nvlink_fabric"),
}
_KINDS_OF_EVENTS = {
    **dict.fromkeys(log_events.ADAPTER_FAULTS, "adapter_fault"),
    **dict.fromkeys((log_events.PCIE_CORRECTED, log_events.PCIE_UNCORRECTABLE), "pcie_degraded"),
    **dict.fromkeys((log_events.XID_NVLINK, log_events.SXID_FATAL), "nvlink_fabric"),
}


class FixedHostRules:
    """The specification is perfect: it has each device's own healthy settings. A kind pages once for a place."""

    def __init__(self, simulation: Simulation) -> None:
        devices = enumerate(simulation.network.devices if simulation.states_settings else ())
        self._specified = {device.name: simulation.fleet.settings(index) for index, device in devices}
        self._judged: dict[str, object] = {}
        self._raised: dict[tuple[str, str, str], Raised] = {}

    @property
    def raised(self) -> list[Raised]:
        return list(self._raised.values())

    def step(self, reports: Iterable[Report], now: float) -> None:
        for report in reports:
            device = report.declaration.device
            for kind, port in self._breaches(report):
                alert = Raised(kind, device, port or None, now, None, f"{kind} {device} {port}")
                self._raised.setdefault((kind, device, port), alert)

    def _breaches(self, report: Report) -> Iterator[tuple[str, str]]:
        device, facts, columns = report.declaration.device, report.facts, report.declaration.columns
        if facts and (at := next((at for at, each in enumerate(columns) if each.name == "subnet_active"), None)):
            waiting = (report.values[:, at] == 0) & (report.present is None or report.present[:, at])
            yield from (("subnet_manager", report.declaration.ports[row].name) for row in waiting.nonzero()[0])
        if not facts or self._judged.get(device) is facts:
            return
        self._judged[device] = facts
        for (port, name), specified in self._specified[device].items():
            if (found := facts.settings.get((port, name))) != specified:
                yield _KINDS_OF_SETTINGS.get(name, "misconfigured") if found else "adapter_missing", port
        yield from (
            (_KINDS_OF_EVENTS[each.kind], each.port) for each in facts.events or () if each.kind in _KINDS_OF_EVENTS
        )
