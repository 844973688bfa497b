"""The speed that a host's adapter should have, going by the same adapter of other hosts.

Every array has one entry an adapter that is up. A host's other adapters say only what kind of host it is, since they
may be slower by design.
"""

from typing import NamedTuple

import numpy as np

from collector.engine.analysis.comparison import FEWEST_ALIKE, Majority, majority
from collector.model.arrays import Bools, Floats, Ints

SLOWER = 0.9  # signalling and data rates of one speed differ by a few percent
_LONE_HOSTS_ONE_IN = 50


class AdapterSpeeds(NamedTuple):
    expected: Floats  # NaN unless the adapter is too slow
    like: Majority  # of the speeds in its place, on hosts of any kind

    @property
    def is_judged(self) -> Bools:
        """Enough other hosts have this adapter to go by."""
        return np.asarray((self.like.alike >= FEWEST_ALIKE) | (self.like.sharing > 1))

    @property
    def is_as_built(self) -> Bools:
        """Other hosts run this adapter at the same speed, and no clear majority differs."""
        return np.asarray((self.like.sharing > 1) & ~self.like.is_odd)


def nominal_speeds(speed: Floats) -> Floats:
    """Speeds that are a few percent apart become the lowest of them."""
    distinct, which = np.unique(speed, return_inverse=True)
    is_new = SLOWER * distinct > np.append(0, distinct[:-1])
    return np.asarray(np.maximum.accumulate(np.where(is_new, distinct, 0))[which])


def compare_adapters(host: Ints, place: Ints, speed: Floats) -> AdapterSpeeds:
    """`place` is what makes the adapters of two hosts the same one: a name, or a rail. `speed` is nominal."""
    fastest = np.zeros(host.max(initial=0) + 1)
    np.maximum.at(fastest, host, speed)
    # Each generation of hardware is a fleet of its own.
    like = majority(speed, place, fastest[host].astype(np.intp))
    has, should_have = _count_at(like.usual, host, speed), _count_at(like.usual, host, like.usual)
    # A host that has them all has only numbered them differently, and one that lacks most is of another kind.
    is_slow = like.is_odd & (speed < like.usual) & (has < should_have) & (2 * has >= should_have)
    expected = np.where(is_slow, like.usual, np.nan)

    # With no second adapter of that speed to show its kind, a host must differ in this alone, and nearly alone.
    like = majority(speed, place, np.bincount(host)[host])
    is_slow = like.is_odd & (speed < like.usual)
    is_slow &= (np.bincount(host, is_slow)[host] == 1) & like.is_rare(_LONE_HOSTS_ONE_IN)
    is_slow &= _count_at(like.usual, host, speed) < _count_at(like.usual, host, like.usual)
    return AdapterSpeeds(np.fmax(expected, np.where(is_slow, like.usual, np.nan)), majority(speed, place))


def _count_at(wanted: Floats, host: Ints, speed: Floats) -> Ints:
    """How many of its host's entries in `speed` equal an adapter's own entry in `wanted`."""
    count = np.zeros(len(host), np.intp)
    for each in np.unique(wanted):
        count += np.where(wanted == each, np.bincount(host, speed == each)[host], 0).astype(np.intp)
    return count
