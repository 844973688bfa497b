"""What a detector concludes: one physical fault, at one place."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from collector.model.arrays import Ints

_Item = TypeVar("_Item")
NO_ROWS: Ints = np.empty(0, np.intp)


@dataclass(slots=True)
class Account:
    """A fault in words and numbers."""

    summary: str
    action: str
    evidence: dict[str, Any]
    cause: str | None = None
    # As a fault fades its signs mislead, so an account never replaces one of higher confidence.
    confidence: int = 0
    affected: Sequence[int] | Ints = ()  # places, the worst hit first
    faulty: Sequence[int] | Ints = ()  # places that have the fault themselves, besides the Fault's own


@dataclass(slots=True)
class Fault:
    place: int
    since: float
    seen_at: float
    critical: bool
    # Called once per new sample, not once per diagnosis, since wording and tracing victims cost the most.
    account: Callable[[], Account]
    # Other places under which an alert of the same family is this same fault.
    also_at: Sequence[int] = ()
    # The ports that it involves, from which `alerts/inhibition.py` works out what it hides. Called as `account` is.
    extent: Callable[[], Sequence[int] | Ints] = tuple
    # For a fault that keeps returning: its alert stays open this long after each sign, whatever `hold_s` is.
    returns_within_s: float = 0.0
    # The packets that it loses in a second, where its counters tell.
    loses_per_s: float = math.nan
    # For a fault that is stated between its bursts too, how long before `seen_at` it last showed.
    quiet_s: float | None = None
    # Only for a kind with `alert_per_cause`, whose alert it identifies together with the place.
    cause: str | None = None

    @property
    def places(self) -> tuple[int, ...]:
        return self.place, *self.also_at


class Grade(IntEnum):
    OK = 0
    UNKNOWN = 1
    SUSPECT = 2
    BAD = 3


class Proof(NamedTuple):
    """One thing that saved readings show of a port."""

    port: int  # position among the readings
    grade: Grade
    text: str
    is_fault: bool = True  # from SUSPECT up. False for what may well be meant, such as a port with no cable
    cause: str | None = None
    kind: str = ""  # of the alert that the collector would raise; a detector's `prove` need not give it
    action: str = ""  # for where `diagnose` has no fault at the port


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups: dict[Hashable, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def connected(items: Iterable[_Item], ties: Callable[[_Item], Iterable[Hashable]]) -> list[list[_Item]]:
    """Groups in which each item shares a tie with another."""
    parent: dict[Hashable, Hashable] = {}

    def root(tie: Hashable) -> Hashable:
        while parent.setdefault(tie, tie) != tie:
            parent[tie] = tie = parent[parent[tie]]
        return tie

    tied = [(item, list(ties(item))) for item in items]
    for _, (first, *others) in tied:
        for other in others:
            parent[root(other)] = root(first)
    return [[item for item, _ in group] for group in grouped(tied, lambda pair: root(pair[1][0]))]
