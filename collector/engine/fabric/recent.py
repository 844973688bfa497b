"""The last few samples of each port: what an alert's plots show of the time before it fired."""

import numpy as np

from collector.engine.fabric.graph import Fabric
from collector.model.arrays import Floats, Ints
from collector.model.figures import rounded
from collector.model.slots import grown
from collector.model.updates import SIGNAL

Series = dict[str, list[float | None]]

_DEPTH = 12
_LONGEST_SERIES = 120
_PLOTTED = (
    "pre_fec_ber",
    "error_rate",
    "paused",
    "pausing",
    "tx_utilization",
    "rx_power_dbm",
    "module_temp_c",
    "rtt_us",
)
_INDEXES = np.array([SIGNAL[name] for name in _PLOTTED])


class RecentSamples:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        # The upper half of each float32: two digits over the whole range, which is enough for a plot.
        self._values = np.zeros((0, _DEPTH, len(_PLOTTED)), np.uint16)
        self._times = np.zeros((0, _DEPTH))

    def record(self, devices: Ints, counts: Ints, rows: Ints, times: Floats, summary: Floats) -> None:
        self._values = grown(self._values, len(self._fabric.owner), 0)
        self._times = grown(self._times, len(self._fabric.time), -np.inf)
        oldest = self._times.take(devices, axis=0).argmin(axis=1)
        self._times[devices, oldest] = times
        self._values[rows, oldest.repeat(counts)] = ((summary.take(_INDEXES, axis=0).view(np.uint32) + 0x8000) >> 16).T

    def forget(self, device: int) -> None:
        self._times[device : device + 1] = -np.inf

    def of(self, row: int) -> Series:
        device = self._fabric.owner[row]
        if self._fabric.position[row] < 0 or device >= len(self._times) or row >= len(self._values):
            return {}
        order = [index for index in self._times[device].argsort() if self._times[device, index] > 0]
        values = (self._values[row, order].astype(np.uint32) << 16).view(np.float32)
        known = {name: column for name, column in zip(_PLOTTED, values.T, strict=True) if not np.isnan(column).all()}
        series: Series = {name: [rounded(value) for value in column.tolist()] for name, column in known.items()}
        return {"time": self._times[device, order].round(3).tolist(), **series} if series else {}

    def extended(self, series: Series, row: int) -> Series:
        """With the port's latest sample. A long series keeps its start, and thins out after it."""
        if not series:
            return self.of(row)
        time, times = round(float(self._fabric.time[self._fabric.owner[row]]), 3), series["time"]
        if time < (times[-1] or 0) + max(0.5, (time - (times[0] or 0)) / _LONGEST_SERIES):
            return series
        latest = {name: rounded(float(self._fabric.signals[SIGNAL[name], row])) for name in series if name in SIGNAL}
        longer = {name: [*values, time if name == "time" else latest.get(name)] for name, values in series.items()}
        if len(times) < _LONGEST_SERIES:
            return longer
        return {name: values[: 2 * _DEPTH] + values[2 * _DEPTH :: 2] for name, values in longer.items()}
