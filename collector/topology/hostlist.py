"""Slurm's lists of hosts, such as gpu[001-016,020],login1."""

import math
import re

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

from collector.model.errors import InputError
from collector.model.samples import MAX_NAME_LENGTH

MOST_HOSTS = 100_000
# Narrower than NodeSet, whose @groups run shell commands and whose operators Slurm does not know.
_RANGE = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
# Atomic groups, since Python before 3.11.5 matches a possessive repeat of a group wrongly.
_TERM = re.compile(rf"(?>(?:[A-Za-z0-9_.:-]++|\[{_RANGE}(?>(?:,{_RANGE})*)\])+)")
_TERMS = re.compile(r"(?>(?:[^,\s\[]++|\[[^\]]*+\]?)+)")
_MOST_BRACKETS = 4


def expand_hostlist(text: str, most: int = MOST_HOSTS) -> tuple[str, ...]:
    """Each host once. The size is worked out first, since NodeSet expands a range as it parses it."""
    terms, size = [], 0
    for found in _TERMS.finditer(text):
        terms.append(found[0])
        if (size := size + _size(found[0])) > most:
            raise InputError(f"the host list is over the limit of {most:,} hosts")
    return tuple(dict.fromkeys(host for term in terms for host in _expand(term)))


def _size(term: str) -> int:
    brackets = re.findall(r"\[([^\]]*)\]", term) if _TERM.fullmatch(term) else None
    if brackets is None or len(brackets) > _MOST_BRACKETS or len(re.sub(r"\[[^\]]*\]", "", term)) > MAX_NAME_LENGTH:
        raise _refusal(term)
    ranges = [[part.split("-") for part in bracket.split(",")] for bracket in brackets]
    return math.prod(sum(abs(int(bounds[-1]) - int(bounds[0])) + 1 for bounds in each) for each in ranges)


def _expand(term: str) -> list[str]:
    if "[" not in term:
        return [term]
    try:
        return list(NodeSet(re.sub(r"(?<=[\[,])(0[0-9]+)-([0-9]+)", _split_at_width, term), resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        raise _refusal(term) from None


def _split_at_width(padded: re.Match[str]) -> str:
    """Slurm takes 01-100, where the numbers outgrow their padding. NodeSet needs 01-99,100-100."""
    first, last, wider = padded[1], padded[2], 10 ** len(padded[1])
    return f"{first}-{wider - 1},{wider}-{last}" if int(last) >= wider else padded[0]


def _refusal(term: str) -> InputError:
    return InputError(f"{term[:80]!r} is not a host name, or a list such as gpu[001-016,020]")
