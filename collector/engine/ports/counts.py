"""One layout's rises by counter name, and the place in the batch where its signals go."""

from functools import reduce

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.counters import Rises
from collector.engine.ports.layout import Layout
from collector.model.arrays import Floats


class Counts:
    """A counter that the layout lacks reads as None, and a rise that is not known as NaN."""

    def __init__(self, samples: Batch, ports: slice, layout: Layout, rises: Rises) -> None:
        self.samples, self.ports, self.layout, self.rises = samples, ports, layout, rises
        self.amounts = np.ascontiguousarray(rises.amount.T)  # counters x ports
        self.rates = self.amounts / rises.seconds.T
        self.speed = samples["speed_gbps"][ports]

    def amount(self, name: str) -> Floats | None:
        index = self.layout.counters.get(name)
        return None if index is None else self.amounts[index]

    def rate(self, name: str) -> Floats | None:
        index = self.layout.counters.get(name)
        return None if index is None else self.rates[index]

    def put(self, signal: str, values: Floats | None) -> None:
        if values is not None:
            self.samples.fill(signal, self.ports, values)


def highest(*signals: Floats | None) -> Floats | None:
    known = [signal for signal in signals if signal is not None]
    return reduce(np.fmax, known) if known else None


def total(*signals: Floats | None) -> Floats | None:
    """Of those that are known; NaN only where none is."""
    known = [signal for signal in signals if signal is not None]
    return reduce(lambda one, other: first_known(one + other, np.fmax(one, other)), known) if known else None


def first_known(preferred: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(preferred), fallback, preferred)
