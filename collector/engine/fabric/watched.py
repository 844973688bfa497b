"""When each device was being watched: the lack of an alert means something only for those times."""

from collections import deque
from typing import Any

import numpy as np

from collector.engine.fabric.graph import Fabric
from collector.model.arrays import Floats, Ints
from collector.model.lateness import SilenceLimit
from collector.model.slots import grown

_MOST_GAPS = 16


class WatchedTime:
    """Held in memory only, so it starts anew with the process."""

    def __init__(self, fabric: Fabric, silence: SilenceLimit) -> None:
        self._fabric, self.silence = fabric, silence
        self._since = np.zeros(0)
        self._gaps: dict[int, deque[tuple[float, float]]] = {}

    def record(self, devices: Ints, times: Floats) -> None:
        """Call it while the fabric still has the devices' previous times."""
        self._since = grown(self._since, len(self._fabric.time), np.inf)
        before = self._fabric.time[devices]
        for at in np.flatnonzero(times - before > self._patience(devices)).tolist():
            device = int(devices[at])
            if before[at] == -np.inf:
                self._since[device] = times[at]
                self._gaps.pop(device, None)
                continue
            gaps = self._gaps.setdefault(device, deque())
            gaps.append((float(before[at]), float(times[at])))
            if len(gaps) > _MOST_GAPS:
                self._since[device] = gaps.popleft()[1]

    def watched_s(self, start: float, end: float) -> Floats:
        """By device, for how much of that time it reported. The wait for its next sample counts, until it is late."""
        last = self._fabric.time
        until = np.where(end - last <= self._patience(slice(None)), end, last)
        seconds = until - np.maximum(grown(self._since, len(last), np.inf), start)
        for device, gaps in self._gaps.items():
            seconds[device] -= sum(max(min(resumed, end) - max(stopped, start), 0) for stopped, resumed in gaps)
        return np.asarray(np.maximum(seconds, 0))

    def _patience(self, devices: Any) -> Floats:
        return np.asarray(self.silence.silent_after(self._fabric.interval[devices]))
