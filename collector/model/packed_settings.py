"""A device's settings in a tenth of a dictionary's memory. Like ports share their names and their texts."""

import sys
from collections.abc import ItemsView, Iterator, Mapping
from functools import lru_cache

SettingValues = Mapping[tuple[str, str], str]  # by declared port ("" for the whole device) and name


class PackedSettings(SettingValues):
    __slots__ = ("_ports",)

    def __init__(self, settings: SettingValues) -> None:
        by_port: dict[str, dict[str, str]] = {}
        for (port, name), text in settings.items():
            by_port.setdefault(port, {})[name] = text
        self._ports = {
            port: (_positions(tuple(texts)), tuple(map(sys.intern, map(str, texts.values()))))
            for port, texts in by_port.items()
        }

    def __getitem__(self, key: tuple[str, str]) -> str:
        positions, texts = self._ports[key[0]]
        return texts[positions[key[1]]]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((port, name) for port, (names, _) in self._ports.items() for name in names)

    def __len__(self) -> int:
        return sum(len(texts) for _, texts in self._ports.values())

    def __eq__(self, other: object) -> bool:
        return (isinstance(other, PackedSettings) and self._ports == other._ports) or super().__eq__(other)

    def __repr__(self) -> str:
        return repr(dict(self.items()))

    def items(self) -> ItemsView[tuple[str, str], str]:
        ports = self._ports.items()
        pairs = {(port, name): texts[at] for port, (names, texts) in ports for name, at in names.items()}
        return pairs.items()

    def by_port(self) -> dict[str, dict[str, str]]:
        return {port: dict(zip(names, texts, strict=True)) for port, (names, texts) in self._ports.items()}


def packed(settings: SettingValues) -> PackedSettings:
    return settings if isinstance(settings, PackedSettings) else PackedSettings(settings)


@lru_cache(maxsize=256)
def _positions(names: tuple[str, ...]) -> dict[str, int]:
    return {sys.intern(name): at for at, name in enumerate(names)}
