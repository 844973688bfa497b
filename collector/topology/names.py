"""When two spellings mean the same device or port."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from collector.model.samples import Port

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
_ADAPTER = re.compile(r"mlx\d_\d+|hca-\d+")
_DOMAIN_NAME = re.compile(r"([a-z0-9_-]+)(\.[a-z0-9_-]+)*\.[a-z][a-z0-9_-]*")
# Bare digits must be many, or a host called `db01` would be a GUID.
_GUID = re.compile(r"0x[0-9a-f]{1,16}|[0-9a-f]{12,16}")
_GUID_IN_GROUPS = re.compile(r"(0x)?((?:[0-9a-f]{1,4}:){3}[0-9a-f]{1,4}|(?:[0-9a-f]{1,2}:){7}[0-9a-f]{1,2})")


def canonical_guid(text: str) -> str | None:
    """`0x0002c90300a1b2c3` for `2C90300A1B2C3`, `0002:c903:00a1:b2c3` and so on. None if the text is not a GUID."""
    text = text.strip().lower()
    if ":" in text and (parts := _GUID_IN_GROUPS.fullmatch(text)):
        groups = parts[2].split(":")
        text = "".join(group.zfill(16 // len(groups)) for group in groups)
    return f"0x{int(text, 16):016x}" if _GUID.fullmatch(text) else None


def assigned_guid(text: str) -> str:
    """Empty also for zeros, as of a virtual function that was given none, or the peer of a port that is down."""
    guid = canonical_guid(text)
    return guid if guid and int(guid, 16) else ""


@lru_cache(maxsize=8192)
def port_key(name: str) -> str:
    """`Ethernet1/47`, `Eth1/47` and containerlab's `e1-47` share a key; `Eth1/47/1` has another."""
    lowered = name.strip().lower()
    adapter, slash, number = lowered.partition("/")
    if guid := canonical_guid(adapter):
        return guid + slash + number
    if number == "1" and _ADAPTER.fullmatch(adapter):
        lowered = adapter  # a plan or a recording may number an adapter's first port
    if not (parts := _PORT.fullmatch(lowered)):
        return lowered
    return _PREFIXES.get(parts[1], parts[1]) + parts[2].replace("-", "/")


def port_keys(device: str, port: str) -> tuple[str, ...]:
    """The aliases that may mean this port, best first. Each adapter of a host has a port 1, known as `GUID/1`."""
    guid = canonical_guid(device)
    return (f"{guid}/{port_key(port)}", port_key(port)) if guid else (port_key(port),)


def port_aliases(ports: Sequence[Port]) -> dict[str, int]:
    """Positions by the key of an alias. An alias that is a port's name, or that two ports have, means nothing."""
    holders: dict[str, set[int]] = {}
    for position, port in enumerate(ports):
        for alias in port.aliases:
            holders.setdefault(port_key(alias), set()).add(position)
    names = {port_key(port.name) for port in ports} if holders else set()
    return {key: positions.pop() for key, positions in holders.items() if len(positions) == 1 and key not in names}


@lru_cache(maxsize=8192)
def plain_name(name: str) -> str:
    """A device's name without what does not count: letter case, trailing dots, and the way a GUID is written."""
    lowered = name.strip().lower().rstrip(".")
    return canonical_guid(lowered) or lowered


@lru_cache(maxsize=8192)
def device_key(name: str) -> str:
    """The short host name. Two full names can share one, so confirm a match with `same_device`."""
    plain = plain_name(name)
    return plain_name(parts[1]) if (parts := _DOMAIN_NAME.fullmatch(plain)) else plain


def is_short_for(short: str, long: str) -> bool:
    """`gpu1` and `gpu1.east` are short for `gpu1.east.example`. No name is short for itself."""
    key = device_key(long)
    if device_key(short) != key or plain_name(long) == key:
        return False
    return plain_name(short) == key or plain_name(long).startswith(plain_name(short) + ".")


def same_device(one: str, other: str) -> bool:
    """`gpu1` is `gpu1.east.example`, but `gpu1.west.example` is not."""
    return plain_name(one) == plain_name(other) or is_short_for(one, other) or is_short_for(other, one)


def longest_spelling(name: str, others: Iterable[str]) -> str:
    """The name, with as much of its domain as the others give."""
    for other in others:
        if is_short_for(name, other):
            name = other
    return name


@lru_cache(maxsize=65_536)
def natural_order(name: str) -> tuple[tuple[str, int], ...]:
    """A sort key under which `swp2` comes before `swp10`."""
    return tuple((text, int(digits or -1)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", name))


class _Spelling(NamedTuple):
    text: str
    name: str  # under which its device was added
    is_alias: bool


class NameIndex(Generic[_Value]):
    """A mapping from device names in which a short name finds its full name, and the other way round.

    A name outranks an alias, and of two devices with one alias the first keeps it.
    """

    def __init__(self) -> None:
        self._exact: dict[str, _Value] = {}
        # Tuples, so that a copy of the dictionaries shares nothing that changes.
        self._by_key: dict[str, tuple[_Spelling, ...]] = {}
        self._by_name: dict[str, tuple[_Spelling, ...]] = {}

    def add(self, name: str, value: _Value, aliases: Iterable[str] = (), full_name: str = "") -> None:
        """Adding a name again replaces its value, aliases and full name."""
        own = _Spelling(full_name or name, name, False)
        self._respell(name, (own, *(_Spelling(alias, name, True) for alias in dict.fromkeys(aliases))))
        self._exact[name] = value

    def remove(self, name: str) -> None:
        self._respell(name, ())
        del self._exact[name], self._by_name[name]

    def copy(self) -> "NameIndex[_Value]":
        """For another thread to read. The values are shared."""
        twin = NameIndex[_Value]()
        twin._exact, twin._by_key, twin._by_name = self._exact.copy(), self._by_key.copy(), self._by_name.copy()
        return twin

    def exact(self, name: str) -> _Value | None:
        return self._exact.get(name)

    def find(self, name: str) -> _Value | None:
        """By name or alias. None also where the name could mean several devices."""
        if name in self._exact:
            return self._exact[name]
        matches = self._matches(name)
        return self._best(name, [each for each in matches if not each.is_alias] or matches)

    def named(self, name: str) -> _Value | None:
        """By name alone."""
        return self._best(name, [each for each in self._matches(name) if not each.is_alias])

    def candidates(self, name: str) -> list[_Value]:
        """Every device that the name could mean: by name, and then by alias."""
        matches = sorted(self._matches(name), key=lambda each: each.is_alias)
        return [self._exact[known] for known in dict.fromkeys(each.name for each in matches)]

    def _matches(self, name: str) -> list[_Spelling]:
        return [each for each in self._by_key.get(device_key(name), ()) if same_device(each.text, name)]

    def _best(self, name: str, matches: list[_Spelling]) -> _Value | None:
        if len(matches) > 1:
            plain = plain_name(name)
            closest = [each for each in matches if plain_name(each.text) == plain]
            matches = (closest or [each for each in matches if plain_name(each.name) == plain])[:1]
        return self._exact[matches[0].name] if matches else None

    def _respell(self, name: str, spellings: tuple[_Spelling, ...]) -> None:
        """A spelling that stays keeps its turn."""
        before, self._by_name[name] = set(self._by_name.get(name, ())), spellings
        for gone in before.difference(spellings):
            key = device_key(gone.text)
            self._by_key[key] = tuple(each for each in self._by_key[key] if each != gone)
            if not self._by_key[key]:
                del self._by_key[key]
        for spelling in spellings:
            if spelling not in before:
                key = device_key(spelling.text)
                self._by_key[key] = (*self._by_key.get(key, ()), spelling)
