"""After a crash, counters rise from a checkpoint that is older than the history, and nothing may count twice."""

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.history import Records
from collector.model.slots import grown

OVERLAP_S = 120.0  # a device's last runs stay open this long, which is twice the time between its checkpoints


class Overlaps:
    def __init__(self, watched_until: Floats) -> None:
        self._open_since = watched_until - OVERLAP_S  # by device: no run that has ended is later

    def note_ended(self, runs: Records) -> None:
        self._grow(runs["device"])
        np.maximum.at(self._open_since, runs["device"], runs["until"])

    def news_in(self, rises: Records, since: Floats, open_runs: Records) -> Floats:
        """Each of the `rises` since its time, less what is on record. Where that cannot be told, it is too low."""
        self._grow(rises["device"])
        keys, recorded = _keys(rises), np.zeros(len(rises))
        order = keys.argsort()
        at = order[np.minimum(keys.searchsorted(_keys(open_runs), sorter=order), len(keys) - 1)]
        overlapping = (keys[at] == _keys(open_runs)) & (open_runs["until"] > since[at])
        np.add.at(recorded, at[overlapping], open_runs["count"][overlapping])
        return np.where(since >= self._open_since[rises["device"]], rises["count"] - recorded, 0)

    def _grow(self, devices: Ints) -> None:
        self._open_since = grown(self._open_since, int(devices.max(initial=0)) + 1, -np.inf)


def _keys(events: Records) -> Ints:
    return np.asarray(events["device"].astype(np.int64) << 32 | events["port"].astype(np.int64) << 8 | events["kind"])
