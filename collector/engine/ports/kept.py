"""The columns of the ports' state that a checkpoint keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np

from collector.engine.ports.state import KEPT, STREAK, STREAK_PARTS, PortState
from collector.model.arrays import Bools, Floats, Ints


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
    ends, known = counts.cumsum(), np.zeros((len(columns), len(counts)), bool)
    for has, column in zip(known, columns.values(), strict=True):
        if len(column):
            has[counts > 0] = np.logical_or.reduceat(~np.isnan(column), (ends - counts)[counts > 0])
    used: Bools = np.asarray(known.any(axis=1))
    names, known = tuple(compress(columns, used)), known[used].T
    values = np.array([columns[name] for name in names]).reshape(len(names), ends[-1])
    for device, (has_all, count, end) in enumerate(
        zip(np.asarray(known.all(axis=1)).tolist(), port_counts, ends.tolist(), strict=True)
    ):
        part = values[:, end - count : end]
        yield (names, part) if has_all else (tuple(compress(names, known[device].tolist())), part[known[device]])


@contextmanager
def already_counted(state: PortState, rows: Ints) -> Iterator[None]:
    """For samples that a checkpoint covers: they bring back what it lacks, and leave what it has as it was."""
    before = {name: state.column(name)[rows] for name in state.names(KEPT)} if len(rows) else {}
    yield
    for name in state.names(KEPT) if len(rows) else ():
        state.column(name)[rows] = before.get(name, np.nan)
