"""Find things by a port, however its device and its name are spelled."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from collector.model.samples import Endpoint
from collector.topology.names import device_key, port_key, same_device

_Item = TypeVar("_Item")


def same_end(one: Endpoint, other: Endpoint) -> bool:
    return port_key(one.port) == port_key(other.port) and same_device(one.device, other.device)


class ByEnd(Generic[_Item]):
    def __init__(self, items: Iterable[_Item], ends_of: Callable[[_Item], Iterable[Endpoint]]) -> None:
        self._items = list(items)
        self._positions: dict[tuple[str, str], list[tuple[Endpoint, int]]] = {}
        for position, item in enumerate(self._items):
            for end in ends_of(item):
                self._positions.setdefault(end_key(end), []).append((end, position))

    def at(self, ends: Iterable[Endpoint]) -> list[_Item]:
        """Those at any of the ends, each once, in the order in which they were given."""
        found = {
            position
            for end in ends
            for known, position in self._positions.get(end_key(end), ())
            if same_end(known, end)
        }
        return [self._items[position] for position in sorted(found)]


def end_key(end: Endpoint) -> tuple[str, str]:
    """Namesakes of different domains share one, so confirm a match with `same_end`."""
    return device_key(end.device), port_key(end.port)
