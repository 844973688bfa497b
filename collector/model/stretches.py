"""When an alert's fault held. An alert outlasts its fault, and may span clean days between two relapses."""

import math
from typing import Literal, NamedTuple, TypeAlias

Severity: TypeAlias = Literal["warning", "critical"]

MOST_STRETCHES = 200
_MOST_PLACES = 20_000  # in all of an alert's stretches together


class Stretch(NamedTuple):
    """A time in which the fault held, with one severity and one reach."""

    since: float
    until: float | None  # None until the fault is seen to be gone
    severity: Severity
    places: tuple[int, ...]  # positions in the alert's `faulty`
    affected: int  # how many of the alert's `affected` had been reached, as that list only grows

    def overlaps(self, since: float, until: float) -> bool:
        return self.since < until and (math.inf if self.until is None else self.until) > since

    def joined(self, later: "Stretch") -> "Stretch":
        """One that covers both, and the time between them."""
        return Stretch(
            self.since,
            later.until,
            worst_severity(self.severity, later.severity),
            tuple(sorted({*self.places, *later.places})),
            max(self.affected, later.affected),
        )


def worst_severity(*severities: Severity) -> Severity:
    return "critical" if "critical" in severities else "warning"


def bounded(stretches: tuple[Stretch, ...]) -> tuple[Stretch, ...]:
    """Past the limits the two that lie closest are joined. That loses the least clean time, and no faulty time."""
    kept = list(stretches)
    while len(kept) > MOST_STRETCHES or (len(kept) > 1 and sum(len(each.places) for each in kept) > _MOST_PLACES):
        at = min(range(len(kept) - 1), key=lambda at: kept[at + 1].since - (kept[at].until or math.inf))
        kept[at : at + 2] = [kept[at].joined(kept[at + 1])]
    return tuple(kept)
