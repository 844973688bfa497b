"""Which of the notices that one receiver is owed goes next. It does no I/O.

Critical pages go first, then the ends of critical alerts, then the rest. Within an incident the order is kept, so
whatever an urgent notice must follow is as urgent. A refused notice rests, and holds up only its own incident.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from collector.alerting.live_state import LiveState
from collector.alerting.outbox import Notice
from collector.model.wording import plural, some_of
from collector.wire.client import backoff_delays

_PAGE, _CRITICAL_END, _OTHER = range(3)
_Lane = tuple[int, str]  # an urgency, and for pages the kind of alert
# After a retry that is refused too, so that many refused notices neither swamp the receiver nor starve the rest.
_BETWEEN_RETRIES_S = 0.2
PERSISTENT_REFUSALS = 5
GIVE_UP_AFTER_S = 86_400.0


@dataclass
class _RefusedAttempts:
    status: int = 0
    count: int = 0
    rests_until: float = 0.0
    delays: Iterator[float] = field(default_factory=lambda: backoff_delays(1.0, 20.0))


class DeliveryQueue:
    """Its times are monotonic seconds."""

    def __init__(self, live: LiveState, receiver: str) -> None:
        self._live, self._receiver, self.cursor = live, receiver, live.cursors[receiver]
        self._planned_for = -1
        self._owed: dict[int, Notice] = {}
        self._sequences: list[int] = []  # of those, in order
        self._follows: dict[int, list[int]] = {}
        self._lanes: dict[_Lane, dict[int, Notice]] = {}
        self._served: dict[_Lane, int] = {}  # kinds take turns, so that a flood of one does not bury another's page
        self._turn = 0
        self._refusals: dict[int, _RefusedAttempts] = {}
        self._no_retry_before = 0.0
        self._plan()
        # The receiver may have this one already, so it must come again before any with a higher number.
        self._first = self.cursor.last_notice if self.cursor.last_notice is not None else min(self._owed, default=0)

    def next_batch(self, now: float, most: int) -> list[Notice]:
        """No two are of one incident. One that was refused goes alone, so that it cannot spoil a batch."""
        self._plan()
        if self._first in self._owed and (most == 1 or self._first in self._refusals or self._is_held_up(self._first)):
            return [self._owed[self._first]]
        due = list(islice(self._due(now), most))
        if due and due[0].sequence in self._refusals:
            return due[:1]
        return [each for each in due if each.sequence not in self._refusals]

    def usable_sequence(self, notice: Notice) -> int | None:
        """None if it needs a new one, as a higher number has been sent since it got its own."""
        if notice.sequence == self.cursor.last_notice:
            return self.cursor.last_sent
        return notice.sequence if notice.sequence > self.cursor.last_sent else None

    def sending(self, notice: Notice, sequence: int) -> None:
        self.cursor = self.cursor._replace(last_sent=sequence, last_notice=notice.sequence)
        self._first = notice.sequence

    def accepted(self, batch: list[Notice]) -> list[Notice]:
        """Returns the notices that these went ahead of and have put out of date."""
        outdated = [earlier for notice in batch for earlier in self._replaced_by(notice)]
        self._turn += 1
        for lane, notices in self._lanes.items():
            if any(each.sequence in notices for each in batch):
                self._served[lane] = self._turn
        self._take([*batch, *outdated])
        return outdated

    def refused(self, batch: list[Notice], status: int, now: float) -> None:
        self._first = 0
        for notice in batch:
            refusal = self._refusals.setdefault(notice.sequence, _RefusedAttempts())
            refusal.status, refusal.count = status, refusal.count + 1
            refusal.rests_until = now + next(refusal.delays)
            if refusal.count > 1:
                self._no_retry_before = now + _BETWEEN_RETRIES_S
            if refusal.count >= PERSISTENT_REFUSALS:
                self._first = next((each.sequence for each in self._owed.values() if _may_pass(each, notice)), 0)

    def give_up(self, notice: Notice, time: float) -> bool:
        """True if it has been refused for so long, and its alert is over, that it is dropped."""
        is_dropped = (
            self._refusals[notice.sequence].count >= PERSISTENT_REFUSALS
            and time - notice.at > GIVE_UP_AFTER_S
            and notice.alert["id"] not in self._live.announced
        )
        if is_dropped:
            self._take([notice])
        return is_dropped

    def problem(self) -> str | None:
        if not (refused := [self._owed[each] for each in self._refusals]):
            return None
        statuses = " or ".join(sorted({str(each.status) for each in self._refusals.values()}))
        named = [each.describe() for each in sorted(refused, key=lambda each: (_urgency(each), each.sequence))[:3]]
        count = plural(len(refused), "notification")
        return f"{count} refused with HTTP {statuses}, will try again: {some_of(named, 3, len(refused))}"

    def _plan(self) -> None:
        if self._planned_for == self._live.outbox_changes:
            return
        self._planned_for = self._live.outbox_changes
        self._owed = {each.sequence: each for each in self._live.owed(self._receiver, self.cursor)}
        self._sequences = list(self._owed)
        self._refusals = {key: each for key, each in self._refusals.items() if key in self._owed}
        latest: dict[str, int] = {}
        self._follows = {}
        for sequence, notice in self._owed.items():
            # The end of a superseded alert also follows its successor's start, which need not wait for the symptoms.
            names = (*_names(notice), notice.alert.get("superseded_by"))
            self._follows[sequence] = [latest[name] for name in names if name in latest]
            latest |= dict.fromkeys(_names(notice), sequence)
        lanes = {sequence: _lane(notice) for sequence, notice in self._owed.items()}
        for sequence in reversed(self._sequences):
            for earlier in self._follows[sequence]:
                lanes[earlier] = min(lanes[earlier], lanes[sequence])
        self._lanes = {}
        for sequence, lane in lanes.items():
            self._lanes.setdefault(lane, {})[sequence] = self._owed[sequence]

    def _due(self, now: float) -> Iterator[Notice]:
        for lane in sorted(self._lanes, key=lambda lane: (lane[0], self._served.get(lane, 0))):
            for sequence, notice in self._lanes[lane].items():
                refusal = self._refusals.get(sequence)
                is_resting = refusal and now < max(refusal.rests_until, self._no_retry_before)
                if not (is_resting or self._is_held_up(sequence)):
                    yield notice

    def _is_held_up(self, sequence: int) -> bool:
        return any(earlier in self._owed for earlier in self._follows[sequence])

    def _replaced_by(self, notice: Notice) -> list[Notice]:
        if not self._is_held_up(notice.sequence):
            return []
        return [
            each
            for each in self._owed.values()
            if each.sequence < notice.sequence
            and (
                each.alert["id"] == notice.alert["id"] or (each.sequence in self._refusals and _may_pass(notice, each))
            )
        ]

    def _take(self, notices: list[Notice]) -> None:
        for sequence in {each.sequence for each in notices} & self._owed.keys():
            del self._owed[sequence], self._sequences[at := bisect_left(self._sequences, sequence)]
            self._refusals.pop(sequence, None)
            for lane in self._lanes.values():
                lane.pop(sequence, None)
            before = self._sequences[at - 1] if at else None
            self.cursor = self.cursor.taking(sequence, before, self._sequences[at] if self._sequences[at:] else None)


def _names(notice: Notice) -> tuple[str, str]:
    """An incident is named after its first alert."""
    return notice.alert["id"], notice.alert["incident_id"]


def _urgency(notice: Notice) -> int:
    return _PAGE if notice.is_critical_page else _CRITICAL_END if notice.is_critical else _OTHER


def _lane(notice: Notice) -> _Lane:
    return _urgency(notice), notice.alert["kind"] if notice.is_critical_page else ""


def _may_pass(later: Notice, refused: Notice) -> bool:
    """A notice that the receiver will never take must not keep back a critical page, or the rest of its alert's end."""
    if later.sequence <= refused.sequence or set(_names(later)).isdisjoint(_names(refused)):
        return False
    return later.is_critical_page or (
        refused.event != "firing" and later.event != "ended" and later.alert["id"] == refused.alert["id"]
    )
