"""Where a technician finds each end of a cable."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from collector.answers.inventory import Inventory
from collector.engine.fabric.graph import Fabric
from collector.model.document import Document
from collector.topology.names import natural_order

_COLUMNS = ("rack", "height", "label", "peer_rack", "peer_height", "peer_label")


class RackPositions:
    """Build it in the engine's thread. Its methods may then run in any other."""

    def __init__(self, fabric: Fabric, inventory: Inventory) -> None:
        self._inventory = inventory
        entries = (entry for node in fabric.nodes.values() for entry in node.entries)
        self._labelled = [
            (each.device.cable_labels, each.ports, each.rows) for each in entries if each.device.cable_labels
        ]

    def of(self, row: int, far: int) -> Document:
        far_end = (None, None, None) if far == row else self._end(far)
        return dict(zip(_COLUMNS, (*self._end(row), *far_end), strict=True))

    def _end(self, row: int) -> tuple[str | None, float | None, str | None]:
        member = self._inventory.members[self._inventory.owner[row]]
        return member.rack, member.planned.height if member.planned else None, self._labels.get(row)

    @cached_property
    def _labels(self) -> dict[int, str | None]:
        return {
            row: labels.get(port)
            for labels, ports, rows in self._labelled
            for port, row in zip(ports, rows.tolist(), strict=True)
        }


def in_walking_order(cables: Iterable[Document]) -> list[Document]:
    """By rack, then upwards, at the end that is named first. What has no rack or height comes last."""

    def key(cable: Document) -> tuple[Any, ...]:
        rack, height = cable["rack"], math.inf if cable["height"] is None else cable["height"]
        racks, *place = (natural_order(name.casefold()) for name in (rack or "", cable["device"], cable["port"]))
        return rack is None, racks, rack, height, *place

    return sorted(cables, key=key)
