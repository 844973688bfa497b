"""Lists of devices as replies give them: how many there are, and the first few names."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from collector.model.arrays import Ints
from collector.model.document import Document
from collector.topology.names import natural_order


class DeviceLister:
    """The names are sorted once, however many lists there are."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = names  # by index

    def listed(self, devices: Ints, most_named: int | None, first: Ints | None = None) -> Document:
        """`devices` are distinct. Those of them in `first` are named before the others."""
        is_later = np.isin(devices, () if first is None else first, invert=True)
        named = devices[np.lexsort((self._ranks[devices], is_later))][:most_named]
        return {"count": len(devices), "devices": [self.names[index] for index in named.tolist()]}

    @cached_property
    def _ranks(self) -> Ints:
        ranks = np.zeros(max(self.names, default=0) + 1, np.intp)
        ranks[sorted(self.names, key=lambda index: natural_order(self.names[index]))] = np.arange(len(self.names))
        return ranks
