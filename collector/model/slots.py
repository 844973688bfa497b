"""Arrays that grow with the number of ports or devices, and the bookkeeping of their slots."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from collector.model.arrays import Ints

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Slots:
    """Hands out indexes, reusing those given back, so that churn does not grow the arrays."""

    def __init__(self) -> None:
        self.capacity = 0
        self._next = 0
        self._free: list[int] = []

    def __len__(self) -> int:
        return self._next - len(self._free)

    def take(self, count: int) -> Ints:
        reused = [self._free.pop() for _ in range(min(count, len(self._free)))]
        first, self._next = self._next, self._next + count - len(reused)
        if self._next > self.capacity:
            self.capacity = self._next + self._next // 8 + 16
        return np.array([*reversed(reused), *range(first, self._next)], np.intp)

    def give_back(self, slots: Ints) -> None:
        self._free += slots.tolist()


def grown(array: NDArray[_Scalar], size: int, fill: Any, axis: int = 0) -> NDArray[_Scalar]:
    if array.shape[axis] >= size:
        return array
    widths = [(0, size - length if index == axis else 0) for index, length in enumerate(array.shape)]
    return np.pad(array, widths, constant_values=fill)
