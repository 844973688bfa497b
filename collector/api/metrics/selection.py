"""Which ports get series of their own when there are too many to export them all."""

from collections.abc import Iterable

import numpy as np

from collector.model.arrays import Bools, Floats, Ints

ALL_PORTS_UP_TO = 4096
MOST_UNHEALTHY = 1000
WORST_PER_SIGNAL = 20


def exports_all(mode: str, ports: int) -> bool:
    return mode == "all" or (mode == "auto" and ports <= ALL_PORTS_UP_TO)


def worst_ports(health: Floats, lost: Bools, signals: Iterable[Floats]) -> Ints:
    """The gravest of the unhealthy, then links that went down, and the highest few of each signal."""
    gravity = np.where(health > 0, health, lost * 0.5)
    unhealthy = np.flatnonzero(gravity)
    chosen = [unhealthy[np.argsort(-gravity[unhealthy], kind="stable")[:MOST_UNHEALTHY]]]
    for values in signals:
        positive = np.flatnonzero(values > 0)
        if len(positive) > WORST_PER_SIGNAL:
            # Ties go to the first port, so that a fabric with many at 100% does not churn its series.
            bar = np.partition(values[positive], -WORST_PER_SIGNAL)[-WORST_PER_SIGNAL]
            positive = np.concatenate([np.flatnonzero(values > bar), np.flatnonzero(values == bar)])
        chosen.append(positive[:WORST_PER_SIGNAL])
    return np.unique(np.concatenate(chosen))
