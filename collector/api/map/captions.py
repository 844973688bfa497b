"""What a tile is called. A group's name reads as a range only if the group holds all that lies between its ends."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from collector.api.map.snapshot import MappedDevice
from collector.model.document import Document
from collector.topology.names import natural_order


def section_of(device: MappedDevice) -> str | None:
    if device.rail is not None:
        return f"rail {device.rail}"
    return device.rack if device.tier not in ("core", "spine") else None


class Captions:
    def __init__(self, tier: Sequence[MappedDevice]) -> None:
        self._tier = tier

    def of(self, members: Sequence[MappedDevice]) -> Document:
        sections, names = {section_of(device) for device in members}, [device.name for device in members]
        if len(sections) == 1:
            return {"label": names[0] if len(names) == 1 else _listed(names, self._names), "section": sections.pop()}
        if None in sections:
            return {"label": _listed(names, self._names), "section": None}
        return {"label": _listed(filter(None, sections), self._sections), "section": None}

    @cached_property
    def _names(self) -> dict[str, int]:
        return _ranks(device.name for device in self._tier)

    @cached_property
    def _sections(self) -> dict[str, int]:
        return _ranks(filter(None, map(section_of, self._tier)))


def _ranks(names: Iterable[str]) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(sorted(dict.fromkeys(names), key=natural_order))}


def _listed(names: Iterable[str], ranks: dict[str, int]) -> str:
    first, second, *rest = sorted(names, key=ranks.__getitem__)
    if not rest:
        return f"{first}, {second}"
    if ranks[rest[-1]] - ranks[first] == len(rest) + 1:
        return f"{first} to {rest[-1]}"
    return f"{first}, {second} and {len(rest)} more"
