"""The columns of the ports' state that a checkpoint keeps."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np

from collector.engine.ports.state import KEPT, STREAKS, PortState
from collector.model.arrays import Bools, Floats, Ints


def kept_columns(state: PortState, rows: Ints) -> dict[str, Floats]:
    """With the streaks that are running."""
    columns = {name: values.take(rows) for name, values in state.in_use(KEPT).items()}
    for streak in STREAKS:
        if streak.samples in state and np.count_nonzero(running := state.column(streak.samples).take(rows) > 0):
            for part, saved in zip(streak.live, streak.saved, strict=True):
                live = np.where(running, state.column(part).take(rows), np.nan)
                waiting = columns.get(saved.name, live)
                columns[saved.name] = np.where(np.isnan(waiting), live, waiting)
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
    before = {name: values[rows] for name, values in state.in_use(KEPT).items()} if len(rows) else {}
    yield
    for name, values in state.in_use(KEPT).items() if len(rows) else ():
        values[rows] = before.get(name, np.nan)
