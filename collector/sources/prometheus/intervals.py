"""How often each device is really sampled. The server's config need not say, as an exporter may give its own times."""

import math
from collections.abc import Iterable

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.intervals import LiveInterval
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import MAX_INTERVAL_S
from collector.sources.prometheus.series import Samples


class _Pace(LiveInterval):
    """Of one family at one device."""

    sampled_at = -math.inf

    def sampled(self, times: Floats) -> None:
        if len(times := times[times > self.sampled_at]):
            self.note(np.diff(times, prepend=self.sampled_at).tolist())
            self.sampled_at = float(times[-1])


class Intervals:
    def __init__(self) -> None:
        self._paces: dict[int, dict[int, _Pace]] = {}  # by device, then by family

    def note(self, family: int, samples: Samples, device_of_cell: Ints) -> list[int]:
        """Each device is judged by its series with the most samples. Returns the devices."""
        lengths = np.diff(samples.starts, append=len(samples.times))
        longest_first = np.argsort(-lengths, kind="stable")
        devices, firsts = np.unique(device_of_cell[samples.cells[samples.starts[longest_first]]], return_index=True)
        for device, run in zip(devices.tolist(), longest_first[firsts].tolist(), strict=True):
            start = samples.starts[run]
            pace = self._paces.setdefault(device, {}).setdefault(family, _Pace())
            pace.sampled(samples.times[start : start + lengths[run]])
        return list(devices.tolist())

    def of_device(self, device: int) -> float:
        """That of its fastest exporter that still runs. The longest of all until there are two samples."""
        return min(_running(self._paces[device].values()), default=MAX_INTERVAL_S)

    def at(self, device: int, family: int) -> float:
        """0 until there are two samples."""
        pace = self._paces.get(device, {}).get(family)
        return pace.seconds if pace else 0

    def of_family(self, family: int) -> set[float]:
        return _running(self._of_family(family))

    def unsettled_since(self, family: int, read_until: float) -> float:
        """Samples later than this may still land, as a scrape is stamped at its start and can last an interval."""
        newest = max((pace.sampled_at for pace in self._of_family(family)), default=read_until)
        return newest - max(self.of_family(family), default=MAX_INTERVAL_S)

    def _of_family(self, family: int) -> list[_Pace]:
        return [paces[family] for paces in self._paces.values() if family in paces]


def _running(paces: Iterable[_Pace]) -> set[float]:
    """The intervals of those that have not stopped before the others."""
    known = [pace for pace in paces if pace.seconds > 0]
    newest = max((pace.sampled_at for pace in known), default=0.0)
    silent_after = {each: DEFAULT_SILENCE.silent_after(each) for each in {pace.seconds for pace in known}}
    return {pace.seconds for pace in known if newest - pace.sampled_at <= silent_after[pace.seconds]}
