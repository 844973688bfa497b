"""The places where other faults are only symptoms of an alert's own."""

from collections.abc import Sequence

import numpy as np

from collector.engine.alerts.compose import endpoints_of, place_of
from collector.engine.alerts.inhibition import Inhibition, Timing
from collector.engine.analysis.fault import NO_ROWS, grouped
from collector.engine.fabric.graph import Fabric
from collector.model.arrays import Ints
from collector.model.samples import Endpoint

# As stored: some kinds, a device, and its ports. An empty port stands for the whole device.
Named = tuple[list[str], str, list[str]]
WRONG_ROOTS = "revises"  # stands in for the kinds of a row with that timing, which hides nothing


class Symptoms:
    """They accumulate over an alert's life, and are stored by name, since rows differ between processes."""

    def __init__(self, stored: list[Named] | None = None) -> None:
        self._places: dict[str, Ints] = {}  # by kind, sorted
        self._unlocated = stored or []
        self._named: tuple[int, list[Named]] = (0, [])

    def __contains__(self, kind: str) -> bool:
        return kind in self._places

    def count(self) -> int:
        return sum(len(places) for places in self._places.values())

    def include(self, kind: str, place: int | None) -> bool:
        places = self._places.get(kind)
        if places is None or place is None:
            return False
        at = int(places.searchsorted(place))
        return bool(at < len(places) and places[at] == place)

    def add(self, row: Inhibition, places: Ints) -> None:
        if len(places):
            self._add([WRONG_ROOTS] if row.timing is Timing.WRONG_ROOT else row.symptoms, places)

    def _add(self, kinds: Sequence[str], places: Ints) -> None:
        """The kinds of one row have the same places, and share one array."""
        self._places |= dict.fromkeys(kinds, np.union1d(places, self._places.get(kinds[0], NO_ROWS)).astype(np.int32))

    def locate(self, fabric: Fabric) -> None:
        """Take in the stored places that the fabric has by now. The others wait for their devices."""
        found: dict[tuple[str, ...], list[int]] = {}
        waiting, self._unlocated = self._unlocated, []
        for kinds, device, ports in waiting:
            places = {port: place_of(fabric, Endpoint(device, port)) for port in ports}
            found.setdefault(tuple(kinds), []).extend(place for place in places.values() if place is not None)
            if missing := [port for port, place in places.items() if place is None]:
                self._unlocated.append((kinds, device, missing))
        for shared_by, located in found.items():
            for kind in shared_by:
                self._add([kind], np.array(located, np.intp))

    def named(self, fabric: Fabric) -> list[Named]:
        if self._named[0] != self.count():  # a storm has thousands, so they are named only when there are more
            self._named = (self.count(), self._name(fabric))
        return self._named[1] + self._unlocated

    def _name(self, fabric: Fabric) -> list[Named]:
        return [
            (kinds, ends[0].device, [end.port for end in ends])
            for kinds in grouped(self._places, lambda kind: self._places[kind].tobytes())
            for ends in grouped(endpoints_of(fabric, self._places[kinds[0]].tolist()), lambda end: end.device)
        ]
