"""The odd one out among like things, for a fleet that has no specification. Every array has one entry a thing."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from collector.model.arrays import Bools, Ints

FEWEST_ALIKE = 3  # of two that differ, either may be the odd one
_DISSENT_ONE_IN = 4


class Majority(NamedTuple):
    usual: NDArray[Any]  # the value that most of a thing's group have; of two that tie, the higher
    alike: Ints  # the size of its group
    agreeing: Ints  # how many of them have the usual value
    sharing: Ints  # how many have its own value, itself included

    @property
    def is_clear(self) -> Bools:
        """Three quarters agree, or all but one."""
        few_dissent = self.alike - self.agreeing <= np.maximum(1, self.alike / _DISSENT_ONE_IN)
        return np.asarray(few_dissent & (self.agreeing >= FEWEST_ALIKE - 1))

    @property
    def is_odd(self) -> Bools:
        return np.asarray(self.is_clear & (self.sharing < self.agreeing))

    def is_rare(self, one_in: float) -> Bools:
        """It is alone with its value, or nearly so. What many share was more likely built that way."""
        return np.asarray(self.sharing <= np.maximum(1, self.alike / one_in))


def majority(values: NDArray[Any], *likeness: Ints) -> Majority:
    """Things are alike if they agree in every array of `likeness`. The values may be numbers or text."""
    distinct, value = np.unique(values, return_inverse=True)
    group = groups(*likeness) if likeness else np.zeros(len(values), np.int64)
    pairs, pair, votes = np.unique(group * len(distinct) + value, return_inverse=True, return_counts=True)
    pair_group, pair_value = np.divmod(pairs, len(distinct))
    # Each group's pairs in rising order of votes, and then of value, so that its last one wins.
    ranked = np.lexsort((votes, pair_group))
    winner = ranked[np.bincount(pair_group).cumsum() - 1][group]
    return Majority(distinct[pair_value[winner]], np.bincount(group)[group], votes[winner], votes[pair])


def groups(*likeness: NDArray[Any]) -> Ints:
    """Things that agree in every array get one number, counted from 0."""
    group = np.zeros(len(likeness[0]), np.int64)
    for trait in likeness:
        if (trait != trait[:1]).any():
            kinds, kind = np.unique(trait, return_inverse=True)
            group = np.unique(group * len(kinds) + kind, return_inverse=True)[1] if group.any() else kind
    return group


def numbered(keys: Iterable[Hashable]) -> Ints:
    """Equal keys get equal numbers, so that names can serve as a likeness."""
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.intp)
