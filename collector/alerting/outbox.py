"""The outbox's records: the notices, and how far each receiver has come through them."""

from bisect import bisect_right
from operator import itemgetter
from typing import Literal, NamedTuple

from collector.model.document import Document
from collector.store.events import Event

ONLY_FOR = "only_for"  # a key in the alert of a notice that is for one receiver


class Notice(NamedTuple):
    """An entry of the outbox. `ended` is for an alert that fires on, but silenced or at another severity."""

    sequence: int
    at: float
    event: Literal["firing", "resolved", "ended"]
    alert: Document

    @property
    def is_critical(self) -> bool:
        return bool(self.alert["severity"] == "critical")

    @property
    def is_critical_page(self) -> bool:
        return self.is_critical and self.event == "firing"

    def is_for(self, receiver: str) -> bool:
        return bool(self.alert.get(ONLY_FOR, receiver) == receiver)

    def describe(self) -> str:
        place = " ".join(filter(None, (self.alert["device"], self.alert["port"])))
        return f"{self.alert['severity']} {self.alert['kind']} at {place} ({self.event})"

    def stored(self) -> Event:
        return Event("notice", f"{self.sequence:016d}", self._asdict())

    def removed(self) -> Event:
        return self.stored()._replace(data=None)


class OutboxCursor(NamedTuple):
    """What one receiver has taken, and the last message that was sent to it."""

    sequence: int  # it has taken every notice up to this one
    beyond: tuple[tuple[int, int], ...]  # and those in these ranges, which went ahead of others
    last_sent: int  # the `sequence` in that message
    last_notice: int | None  # the notice that it told of; None in a store that did not record it

    @classmethod
    def from_json(cls, data: Document) -> "OutboxCursor":
        beyond = tuple((first, last) for first, last in data.get("beyond", ()))
        last_sent = data.get("last_sent") or data["sequence"]
        return cls(data["sequence"], beyond, last_sent, data.get("last_notice"))

    @property
    def highest(self) -> int:
        return max(self.sequence, self.last_sent, *(last for _, last in self.beyond[-1:]))

    def has_taken(self, sequence: int) -> bool:
        at = bisect_right(self.beyond, sequence, key=itemgetter(0))
        return sequence <= (self.beyond[at - 1][1] if at else self.sequence)

    def taking(self, sequence: int, owed_before: int | None, owed_after: int | None) -> "OutboxCursor":
        """All between the nearest notices that are still owed becomes one range, which keeps the record short."""
        last = owed_after - 1 if owed_after else max(sequence, self.beyond[-1][1] if self.beyond else 0)
        later = tuple(each for each in self.beyond if each[0] > last)
        if owed_before is None:
            return self._replace(sequence=last, beyond=later)
        earlier = tuple(each for each in self.beyond if each[0] < owed_before)
        return self._replace(beyond=(*earlier, (owed_before + 1, last), *later))

    def stored(self, receiver: str) -> Event:
        return Event("cursor", receiver, self._asdict())
