"""How RoCE's sets, maps and GID tables are spelt as the values of settings."""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

OFF = "off"
DSCPS = range(64)
DEFAULT_PRIORITIES = {dscp: dscp >> 3 for dscp in DSCPS}  # of an adapter that trusts DSCP
LINK_LOCAL, EMPTY_SLOT = "link-local", "empty"
ADDRESS_KINDS = (LINK_LOCAL, "ipv6", "ipv4")  # NCCL prefers the later
_CUT = "..."
_MOST_GIDS = 48
_RUN = r"([0-9]{1,2})(?:-([0-9]{1,2}))?"


def numbers_text(numbers: Iterable[int]) -> str:
    """Such as `3,4` and `24-31`."""
    runs = _runs(dict.fromkeys(numbers, 0))
    return ",".join(f"{low},{high}" if high == low + 1 else _span(low, high) for low, high, _ in runs) or OFF


def numbers_in(text: str) -> frozenset[int]:
    return frozenset(each for low, high in re.findall(_RUN, text) for each in range(int(low), int(high or low) + 1))


def map_text(priorities: Mapping[int, int]) -> str:
    """Such as `0-25:0 26:3 27-63:0`, for the priority of each DSCP."""
    return " ".join(f"{_span(low, high)}:{priority}" for low, high, priority in _runs(priorities))


def map_in(text: str) -> dict[int, int]:
    runs = re.findall(rf"{_RUN}:([0-7])", text)
    return {dscp: int(priority) for low, high, priority in runs for dscp in range(int(low), int(high or low) + 1)}


def dscp_of(traffic_class: str) -> int | None:
    """The two low bits of a traffic class are ECN's."""
    is_class = traffic_class.isascii() and traffic_class.isdecimal() and int(traffic_class) < 256
    return int(traffic_class) >> 2 if is_class else None


class GidTable(NamedTuple):
    kinds: Mapping[int, str]  # by index, such as ipv4/v2
    is_whole: bool

    @classmethod
    def of_text(cls, text: str) -> "GidTable":
        kinds = {int(index): kind for index, kind in re.findall(r"(?<!\S)([0-9]{1,4}):(\S+)", text)}
        return cls(kinds, bool(text) and not text.endswith(_CUT))

    @property
    def text(self) -> str:
        """Such as `0:link-local/v1 1:link-local/v2 2:ipv4/v1 3:ipv4/v2`."""
        slots = [f"{at}:{kind}" for at, kind in sorted(self.kinds.items()) if kind != EMPTY_SLOT or not self.is_whole]
        is_cut = not self.is_whole or len(slots) > _MOST_GIDS
        return " ".join(slots[:_MOST_GIDS] + [_CUT] * is_cut) if slots else ""

    def at(self, index: int) -> str:
        """Empty where that slot was not read."""
        return self.kinds.get(index, EMPTY_SLOT if self.is_whole else "")


def _runs(values: Mapping[int, int]) -> list[tuple[int, int, int]]:
    runs = groupby(enumerate(sorted(values)), lambda pair: (pair[1] - pair[0], values[pair[1]]))
    members = (([number for _, number in run], value) for (_, value), run in runs)
    return [(numbers[0], numbers[-1], value) for numbers, value in members]


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low}-{high}"
