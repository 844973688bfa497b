"""Each port's load over a window of time.

A training job computes between its bursts. One short sample is therefore full or empty by chance, and only the
average over several steps says how loaded a link is.
"""

import numpy as np

from collector.engine.fabric.graph import Fabric
from collector.engine.fabric.load_log import LoadLog
from collector.model.arrays import Floats, Ints
from collector.model.slots import grown
from collector.model.updates import SIGNAL

WINDOW_S = 20.0
AVERAGED = ("tx_utilization", "ecn_share", "paused", "pausing", "paused_bound", "pausing_bound")
_INDEXES = [SIGNAL[name] for name in AVERAGED]
_LOAD, _MARKS = AVERAGED.index("tx_utilization"), AVERAGED.index("ecn_share")


class Averages:
    """Exponential averages, in which a sample that covers the whole window stands alone."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._values = np.zeros((len(AVERAGED), 0), np.float32)
        self.log = LoadLog(fabric)

    def record(self, devices: Ints, counts: Ints, rows: Ints, times: Floats, summary: Floats) -> None:
        """Call it while the fabric still has the devices' previous times."""
        self.log.record(devices, counts, rows, times, summary)
        values = self._all()
        weight = np.repeat(np.minimum((times - self._fabric.time[devices]) / WINDOW_S, 1).astype(np.float32), counts)
        for position, index in enumerate(_INDEXES):
            latest, before, share = summary[index], values[position].take(rows), weight
            if position == _MARKS:
                # A share of packets: a sample counts by how many it had.
                load, usual = summary[_INDEXES[_LOAD]], values[_LOAD].take(rows)
                share = np.where(usual > 0, np.fmin(weight * load / np.maximum(usual, 1e-9), 1), weight)
            values[position][rows] = np.where(np.isnan(before), latest, before + share * (latest - before))

    def of(self, signal: str) -> Floats:
        column: Floats = self._all()[AVERAGED.index(signal)]
        return column

    def _all(self) -> Floats:
        self._values = grown(self._values, len(self._fabric.owner), np.nan, axis=1)
        return self._values
