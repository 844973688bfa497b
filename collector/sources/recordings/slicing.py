"""Cut time-ordered rows into steps, in each of which no value of any port is sampled twice."""

from collections.abc import Iterable, Iterator

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.sources.recordings.spill import Rows, joined


def slices(windows: Iterable[Rows], port_of_series: Ints, longest_s: float) -> Iterator[Rows]:
    rest: list[Rows] = []
    for window in windows:
        rows = joined([*rest, window])
        resampled = _resampled_since(rows, port_of_series[rows.series], longest_s)
        start = 0
        while True:
            opening = rows.times[start]
            stop = int(rows.times.searchsorted(opening + longest_s))
            again = (resampled[start:stop] >= opening).nonzero()[0]
            if len(again):
                stop = int(rows.times.searchsorted(rows.times[start + again[0]]))
            if stop == len(rows):  # the next window may hold more of this step
                break
            yield rows[start:stop]
            start = stop
        rest = [rows[np.arange(start, len(rows))]]
    yield from rest


def _resampled_since(rows: Rows, ports: Ints, longest_s: float) -> Floats:
    """For each row, the time of the last earlier row of its port that shares a column with it, if within a step."""
    order = np.argsort(ports, kind="stable")
    ports, times, masks = ports[order], rows.times[order], rows.masks[order]
    since = np.full(len(rows), -np.inf)
    looking, back = np.arange(1, len(rows)), 1
    while len(looking):
        earlier = looking - back
        near = (earlier >= 0) & (ports[earlier] == ports[looking]) & (times[looking] - times[earlier] < longest_s)
        looking, earlier = looking[near], earlier[near]
        at_once = times[earlier] == times[looking]
        clashes = ~at_once & (masks[earlier] & masks[looking]).any(axis=1)
        since[order[looking[clashes]]] = times[earlier[clashes]]
        # A repeated row can leave the search to its twin, and an empty one clashes with nothing.
        settled = clashes | (at_once & (masks[earlier] == masks[looking]).all(axis=1)) | ~masks[looking].any(axis=1)
        looking, back = looking[~settled], back + 1
    return since
