"""The errors that a host's kernel has logged on its adapters' PCIe paths."""

from collections.abc import Iterator
from typing import NamedTuple

from collector.engine.analysis.fault import grouped
from collector.engine.analysis.narrow_links import address_of, logged_bridge
from collector.engine.fabric.scene import Scene
from collector.model.facts import DeviceFacts
from collector.model.log_events import PCIE_CORRECTED, PCIE_UNCORRECTABLE, LogEvent
from collector.model.pcie import card_of


class LoggedErrors(NamedTuple):
    """Of one reporting function. Oldest first."""

    rows: list[int]  # the ports that have it on their paths
    corrected: list[LogEvent]
    uncorrected: list[LogEvent]


class PcieLog:
    """Looks at a device's events only when they have changed."""

    def __init__(self) -> None:
        self._version = (-1, -1)
        self._read: dict[int, tuple[DeviceFacts, list[LogEvent]]] = {}
        self._errors: list[LoggedErrors] = []

    def errors(self, scene: Scene) -> list[LoggedErrors]:
        fabric = scene.fabric
        if self._version != (version := (fabric.version, fabric.facts_version)):
            self._version = version
            self._read = {index: self._events(index, facts) for index, facts in fabric.facts.items()}
            logged = ((index, events) for index, (_, events) in self._read.items() if events)
            self._errors = [each for index, events in logged for each in _on_paths(scene, index, events)]
        return self._errors

    def _events(self, device: int, facts: DeviceFacts) -> tuple[DeviceFacts, list[LogEvent]]:
        if (known := self._read.get(device)) and known[0] is facts:
            return known
        kinds = (PCIE_CORRECTED, PCIE_UNCORRECTABLE)
        return facts, [each for each in facts.events or () if each.kind in kinds]


def bridges_of(scene: Scene, row: int) -> list[str]:
    """From the nearest to the root."""
    listed = scene.fabric.setting_text(row, "pcie_bridges").removesuffix("...").split()
    whole = [each if each.count(":") > 1 else f"0000:{each}" for each in listed]
    return whole or list(filter(None, [logged_bridge(scene, row)]))


def _on_paths(scene: Scene, device: int, events: list[LogEvent]) -> Iterator[LoggedErrors]:
    rows = scene.fabric.nodes[device].declared_rows.tolist()
    for same in grouped(events, lambda each: each.address):
        address, port = same[0].address, same[0].port
        behind = [
            row
            for row in rows
            if port == scene.fabric.port_names[row]
            or address in bridges_of(scene, row)
            or (address and card_of(address) == card_of(address_of(scene, row)))
        ]
        if behind:
            yield LoggedErrors(
                behind, *([each for each in same if each.kind == kind] for kind in (PCIE_CORRECTED, PCIE_UNCORRECTABLE))
            )
