"""Which column of a file holds which of our names, and which texts stand for numbers (`--map` and `--value`)."""

import difflib
import re
from collections.abc import Iterable, Sequence

from collector.model.catalogue import CATALOGUE
from collector.model.errors import InputError
from collector.parsing.tables import column_key
from collector.sources.recordings.labels import LABELS

_OURS = {column_key(name): name for name in ("time", "device", "port", *CATALOGUE, *LABELS)}
_POSITION = re.compile(r"#([1-9][0-9]{0,5})")


class Naming:
    def __init__(self, maps: Iterable[str] = (), values: Iterable[str] = ()) -> None:
        self.maps: list[tuple[str, str]] = []
        self.values: dict[str, dict[str, str]] = {}
        for rule in maps:
            theirs, _, ours = rule.rpartition("=")
            if not theirs.strip():
                raise InputError(f"--map {rule!r} is not of the form THEIRS=OURS")
            self.maps += [(theirs.strip(), _our_name(name, f"--map {rule!r}")) for name in ours.split(",")]
        for rule in values:
            ours, _, rest = rule.partition(":")
            text, equals, number = rest.rpartition("=")
            if not equals:
                raise InputError(f"--value {rule!r} is not of the form OURS:TEXT=NUMBER")
            name = _our_name(ours, f"--value {rule!r}")
            if name not in CATALOGUE:
                raise InputError(f"--value {rule!r}: {name} is not a counter, gauge or state")
            self.values.setdefault(name, {})[text.strip().lower()] = number

    def count_known(self, titles: list[str]) -> int:
        """How much a line looks like a header. Positions count for nothing: any line has a first cell."""
        mapped = {column_key(theirs) for theirs, _ in self.maps if not _POSITION.fullmatch(theirs)}
        return sum(key in _OURS or key in mapped for key in map(column_key, titles) if key)

    def positions(self, titles: Sequence[str]) -> dict[str, int]:
        """The column index of each of our names. A mapping wins over a column that has our name already."""
        mapped = _one_each([(ours, index) for theirs, ours in self.maps for index in matching(theirs, titles)], titles)
        named = [(_OURS.get(column_key(title), ""), index) for index, title in enumerate(titles)]
        free = [(name, index) for name, index in named if name and name not in mapped and index not in mapped.values()]
        positions = _one_each(free, titles) | mapped
        for name in ("time", "device"):
            if name not in positions:
                listed = ", ".join(describe(index, titles) for index in range(min(len(titles), 12)))
                more = ", ..." if len(titles) > 12 else ""
                raise InputError(f"no {name} column among {listed}{more}; name it with --map THEIRS={name}")
        return positions


def matching(theirs: str, titles: Sequence[str]) -> list[int]:
    if exact := [index for index, title in enumerate(titles) if title == theirs]:
        return exact
    if position := _POSITION.fullmatch(theirs):
        return [int(position[1]) - 1] if int(position[1]) <= len(titles) else []
    return [index for index, title in enumerate(titles) if title and column_key(title) == column_key(theirs)]


def describe(index: int, titles: Sequence[str]) -> str:
    return repr(titles[index][:60] or f"#{index + 1}")


def _one_each(pairs: list[tuple[str, int]], titles: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for name, index in pairs:
        if positions.setdefault(name, index) != index:
            raise InputError(f"both {describe(positions[name], titles)} and {describe(index, titles)} would be {name}")
    return positions


def _our_name(text: str, flag: str) -> str:
    if name := _OURS.get(column_key(text)):
        return name
    hint = "".join(f"; did you mean {name}?" for name in difflib.get_close_matches(text.lower(), _OURS.values(), 1))
    raise InputError(f"{flag}: {text!r} is not one of our column names{hint}")
