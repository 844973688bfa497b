"""Which ends of parallel cables belong together, where each device knows the other's ports only by aliases."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from collector.topology.names import natural_order

_End = TypeVar("_End")


def pair_by_order(
    ours: Sequence[_End], theirs: Sequence[_End], port: Callable[[_End], str], far_alias: Callable[[_End], str]
) -> list[tuple[_End, _End]]:
    """Aliases run in the order of their ports. That is trusted only where both ends' aliases give the same pairs."""
    if len(ours) != len(theirs):
        return []

    def by(name: Callable[[_End], str], ends: Sequence[_End]) -> list[_End]:
        return sorted(ends, key=lambda end: natural_order(name(end)))

    pairs = list(zip(by(far_alias, ours), by(port, theirs), strict=True))
    return pairs if set(pairs) == set(zip(by(port, ours), by(far_alias, theirs), strict=True)) else []
