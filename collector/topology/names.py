"""When two spellings mean the same device or port."""

import re
from functools import lru_cache
from typing import Generic, TypeVar

_Value = TypeVar("_Value")

# Long and short interface prefixes that one vendor uses for the same port.
_PREFIXES = {
    "ethernet": "eth",
    "et": "eth",
    "e": "eth",
    "gigabitethernet": "gi",
    "tengige": "te",
    "tengigabitethernet": "te",
    "twentyfivegige": "twe",
    "fortygige": "fo",
    "fortygigabitethernet": "fo",
    "hundredgige": "hu",
    "hundredgigabitethernet": "hu",
    "hge": "hu",
    "twohundredgige": "th",
    "fourhundredgige": "fh",
    "eighthundredgige": "eh",
}
_PORT = re.compile(r"([a-z]+)[ -]?(\d[\d/:.-]*)")
_DOMAIN_NAME = re.compile(r"([a-z0-9_-]+)(\.[a-z0-9_-]+)*\.[a-z][a-z0-9_-]*\.?")


@lru_cache(maxsize=8192)
def port_key(name: str) -> str:
    """`Ethernet1/47`, `Eth1/47` and containerlab's `e1-47` share a key; `Eth1/47/1` has another."""
    lowered = name.strip().lower()
    if not (parts := _PORT.fullmatch(lowered)):
        return lowered
    return _PREFIXES.get(parts[1], parts[1]) + parts[2].replace("-", "/")


def device_key(name: str) -> str:
    """The short host name. Two full names can share one, so confirm a match with `same_device`."""
    lowered = name.strip().lower()
    return parts[1] if (parts := _DOMAIN_NAME.fullmatch(lowered)) else lowered


def same_device(one: str, other: str) -> bool:
    """`gpu1` is `gpu1.east.example`, but `gpu1.west.example` is not."""
    short, long = sorted((one.strip().lower().rstrip("."), other.strip().lower().rstrip(".")), key=len)
    return short == long or (device_key(short) == device_key(long) and long.startswith(short + "."))


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sort key under which `swp2` comes before `swp10`."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", name)]


class NameIndex(Generic[_Value]):
    """A mapping from device names in which a short name finds its full name, and the other way round."""

    def __init__(self) -> None:
        self._exact: dict[str, _Value] = {}
        self._spellings: dict[str, list[str]] = {}

    def add(self, name: str, value: _Value) -> None:
        if name not in self._exact:
            self._spellings.setdefault(device_key(name), []).append(name)
        self._exact[name] = value

    def remove(self, name: str) -> None:
        del self._exact[name]
        key = device_key(name)
        self._spellings[key].remove(name)
        if not self._spellings[key]:
            del self._spellings[key]

    def exact(self, name: str) -> _Value | None:
        return self._exact.get(name)

    def find(self, name: str) -> _Value | None:
        """None also where the name could mean several devices."""
        if name in self._exact:
            return self._exact[name]
        matches = [known for known in self._spellings.get(device_key(name), ()) if same_device(known, name)]
        return self._exact[matches[0]] if len(matches) == 1 else None
