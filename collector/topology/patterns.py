"""Patterns of devices, ports and racks: a name, a list such as gpu[001-016],login1, wildcards, or all together.

Letter case does not count, nor does the spelling of a name (see names.py). Each function here keeps what it has built,
and raises InputError for a malformed pattern unless it is told to be `lenient`, as for stored text.
"""

import fnmatch
import itertools
import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from collector.model.errors import InputError
from collector.topology.hostlist import expand_hostlist
from collector.topology.names import canonical_guid, device_key, plain_name, port_key, same_device

MOST_LISTED = 4096
_BRACKET = re.compile(r"\[([^\[\]]*)\]")
_NUMBERS = re.compile(r"[0-9]+(-[0-9]+)?(,[0-9]+(-[0-9]+)?)*")
_COMMA = re.compile(r",(?![^\[]*\])")
_NUMBER_HERE = "\0"
_Same = Callable[[str, str], bool]
_Spellings = Callable[[str], tuple[str, ...]]


def _spellings(*forms: Callable[[str], str]) -> _Spellings:
    """A wildcard is tried on each form of a name. The first is its key, equal for any two that may be the same."""
    return lru_cache(maxsize=16_384)(lambda name: tuple(dict.fromkeys(form(name) for form in forms)))


_OF_A_DEVICE = _spellings(device_key, plain_name, str.lower)
_OF_A_PORT = _spellings(port_key, str.lower)
_OF_A_RACK = _spellings(str.lower)


class Pattern:
    def __init__(self, text: str, lenient: bool, spelled: _Spellings, same: _Same | None = None) -> None:
        """`same` tells two names apart that have one key."""
        text = text.strip().lower()
        try:
            names, globs = _parse(text)
        except InputError:
            if not lenient:
                raise
            names, globs = [], [fnmatch.translate(text)] if _has_wildcard(text) else []
        self._spelled, self._same = spelled, same
        self._glob = re.compile("|".join(globs)) if globs else None
        self._listed: dict[str, list[str]] = {}
        for name in dict.fromkeys((text, *names)):  # a name may itself hold a comma or a bracket
            self._listed.setdefault(spelled(name)[0], []).append(name)

    def matches(self, name: str, *aliases: str) -> bool:
        """A wildcard is not tried on an alias that is a GUID, or *01 would fit one host in 256 by chance."""
        for each in (name, *aliases):
            forms = self._spelled(each)
            listed = self._listed.get(forms[0])
            if listed and (not self._same or any(self._same(each, own) for own in listed)):
                return True
            if self._glob and any(map(self._glob.match, forms)) and (each == name or not canonical_guid(each)):
                return True
        return False


@lru_cache(maxsize=2048)
def device_pattern(text: str, lenient: bool = False) -> Pattern:
    return Pattern(text, lenient, _OF_A_DEVICE, same_device)


@lru_cache(maxsize=2048)
def port_pattern(text: str, lenient: bool = False) -> Pattern:
    return Pattern(text, lenient, _OF_A_PORT)


@lru_cache(maxsize=2048)
def rack_pattern(text: str, lenient: bool = False) -> Pattern:
    return Pattern(text, lenient, _OF_A_RACK)


def is_plain_name(text: str) -> bool:
    """As a pattern, it would match only itself."""
    return set(text).isdisjoint("*?[],")


def _parse(text: str) -> tuple[list[str], list[str]]:
    """The names that it lists, and a regular expression for each term with a wildcard."""
    if not text.strip(", ") or _NUMBER_HERE in text:
        raise InputError("it names nothing")
    if re.search(r"[\[\]]", _BRACKET.sub("", text)):
        raise InputError(f"a bracket in {text[:80]!r} has no partner; write a range as gpu[001-016]")
    names, globs, size = [], [], 0
    for term in _terms(text):
        template, ranges = _without_ranges(term)
        size += math.prod(map(len, ranges))
        if size > MOST_LISTED:
            raise InputError(f"it lists more than {MOST_LISTED:,} names, which is the limit; use * for more")
        if _has_wildcard(term):
            choices = [f"(?:{'|'.join(sorted(numbers, key=len))})" for numbers in ranges]
            globs.append(_filled(fnmatch.translate(template), choices))
        else:
            names += [_filled(template, numbers) for numbers in itertools.product(*ranges)]
    return names, globs


def _terms(text: str) -> list[str]:
    """A name may hold spaces, so they separate only in what is plainly a list of names."""
    terms = [term.strip() for term in _COMMA.split(text)]
    if "," in text or "[" in text:
        terms += [word for term in terms if not _has_wildcard(term) for word in re.findall(r"(?:\[.*?\]|\S)+", term)]
    return [term for term in dict.fromkeys(terms) if term]


def _without_ranges(term: str) -> tuple[str, list[list[str]]]:
    """The term with a mark in place of each range, and the numbers of each."""
    ranges = []

    def mark(bracket: re.Match[str]) -> str:
        if _has_wildcard(term) and _is_character_set(bracket[1]):
            return bracket[0]
        try:
            ranges.append([name[1:] for name in expand_hostlist(f"n{bracket[0]}", MOST_LISTED)])
        except InputError:
            raise InputError(
                f"{bracket[0][:80]!r} is not a rising range of up to {MOST_LISTED:,} numbers, such as [001-016,020]"
            ) from None
        return _NUMBER_HERE

    return _BRACKET.sub(mark, term), ranges


def _is_character_set(inside: str) -> bool:
    """Beside a wildcard, [a-c] and [135] are one character, as in a shell. [001-016] and [001] are numbers."""
    if inside.isdigit():
        return len(set(inside)) == len(inside)
    return bool(inside) and not _NUMBERS.fullmatch(inside)


def _filled(template: str, parts: Iterable[str]) -> str:
    for part in parts:
        template = template.replace(_NUMBER_HERE, part, 1)
    return template


def _has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text
