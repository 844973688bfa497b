"""The columns of the ports' state that a checkpoint keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np

from collector.engine.ports.state import KEPT, STREAK, STREAK_PARTS, PortState
from collector.model.arrays import Floats, Ints


def kept_columns(state: PortState, rows: Ints) -> dict[str, Floats]:
    """With the streaks that are running."""
    columns = {name: state.column(name).take(rows) for name in state.names(KEPT)}
    for streak in sorted(state.streaks):
        running = state.column(f"{streak}.samples").take(rows) > 0
        for part in STREAK_PARTS if np.count_nonzero(running) else ():
            live = np.where(running, state.column(f"{streak}.{part}").take(rows), np.nan)
            waiting = columns.get(f"{STREAK}{streak}.{part}", live)
            columns[f"{STREAK}{streak}.{part}"] = np.where(np.isnan(waiting), live, waiting)
    return columns


def by_device(columns: dict[str, Floats], port_counts: list[int]) -> Iterator[tuple[tuple[str, ...], Floats]]:
    """Each device's names and values. Most columns belong to some fault, so most devices have nothing in them."""
    counts = np.array(port_counts)
    values, ends = np.array(list(columns.values())).reshape(len(columns), counts.sum()), counts.cumsum()
    known = np.zeros((len(counts), len(columns)), bool)
    if counts.any():
        known[counts > 0] = np.logical_or.reduceat(~np.isnan(values), (ends - counts)[counts > 0], axis=1).T
    alike: dict[bytes, tuple[tuple[str, ...], Ints]] = {}
    for has, count, end in zip(known, port_counts, ends.tolist(), strict=True):
        if (chosen := alike.get(key := has.tobytes())) is None:
            chosen = alike[key] = tuple(compress(columns, has)), np.flatnonzero(has)
        yield chosen[0], values[chosen[1], end - count : end]


@contextmanager
def already_counted(state: PortState, rows: Ints) -> Iterator[None]:
    """For samples that a checkpoint covers: they bring back what it lacks, and leave what it has as it was."""
    before = {name: state.column(name)[rows] for name in state.names(KEPT)} if len(rows) else {}
    yield
    for name in state.names(KEPT) if len(rows) else ():
        state.column(name)[rows] = before.get(name, np.nan)
