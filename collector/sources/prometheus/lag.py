"""Targets whose samples reach the server later than the others', as by remote write."""

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.slots import grown


class TargetTimes:
    """The newest sample that each family has had from each `instance`."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, str], int] = {}
        self._newest = np.zeros(0)

    def number(self, family: int, instance: str) -> int:
        return self._numbers.setdefault((family, instance), len(self._numbers))

    def note(self, targets: Ints, times: Floats) -> None:
        self._newest = grown(self._newest, len(self._numbers), -np.inf)
        np.maximum.at(self._newest, targets, times)

    def behind(self, family: int, earliest: float, start: float) -> dict[str, float]:
        """Those whose next samples a query from `start` could miss, each with its newest."""
        is_behind = (self._newest >= earliest) & (self._newest < start)
        targets = list(self._numbers) if is_behind.any() else []
        found = ((targets[at], float(self._newest[at])) for at in np.flatnonzero(is_behind).tolist())
        return {instance: time for (own, instance), time in found if own == family and instance}
