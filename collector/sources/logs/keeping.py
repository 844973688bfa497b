"""Which of a log's events are kept, so that a flood costs little and hides no fault."""

from collections import Counter

from collector.model.log_events import (
    ADAPTER_FAULTS,
    ADAPTER_STARTED,
    BOOTED,
    FAULT_KINDS,
    GPU_DRIVER_LOADED,
    PCIE_CORRECTED,
    PORT_READY,
    LogEvent,
    ends_fault,
)
from collector.sources.logs.rules import Recognised

_STARTS = (BOOTED, GPU_DRIVER_LOADED)  # they end every fault before them, or those of the GPUs
_ENDINGS = (ADAPTER_STARTED, PORT_READY)
# Of one kind, address and code. Corrected errors are judged by their rate, so more of them must be seen.
_MOST_IN_A_MINUTE = {PCIE_CORRECTED: 16}
_MOST_SORTS_IN_A_MINUTE = 4096
_ENOUGH_REPEATS = 16


class EventKeeper:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._events: list[LogEvent] = []
        self._stated: tuple[LogEvent, ...] | None = ()
        self._minute: float | None = None
        self._counts: dict[str, Counter[tuple[str, str]]] = {}  # in that minute, by address, then kind and code

    def is_news(self, found: Recognised, seconds: float) -> bool:
        """False for a line that only repeats one of the same minute."""
        if seconds // 60 != self._minute or len(self._counts) > _MOST_SORTS_IN_A_MINUTE or found.kind in _STARTS:
            self._minute, self._counts = seconds // 60, {}
        kind, counts = found.kind, self._counts.setdefault(found.address, Counter())
        if counts[kind, found.code] >= _MOST_IN_A_MINUTE.get(kind, 1):
            return False
        if len(counts) > _MOST_SORTS_IN_A_MINUTE:
            counts.clear()
        if kind in ADAPTER_FAULTS or kind in _ENDINGS:  # a fault is news again once it has ended, and so is its end
            for key in [key for key in counts if ends_fault(kind, key[0]) or ends_fault(key[0], kind)]:
                del counts[key]
        counts[kind, found.code] += 1
        return True

    def add(self, event: LogEvent) -> None:
        self._events.append(event)
        self._stated = None
        if len(self._events) >= 4 * self._limit:
            self._trim()

    def events(self) -> tuple[LogEvent, ...]:
        """Oldest first."""
        if self._stated is None:
            self._trim()
            self._stated = tuple(self._events)
        return self._stated

    def _trim(self) -> None:
        """First to go are the older of many repeats, then harmless events, and last the faults and what ended them."""
        events, grave, failing = [], set(), set[tuple[str, str]]()
        for event in sorted(self._events, key=lambda each: each.time):
            ended = set()
            if event.kind in _ENDINGS:
                ended = failing & {(kind, event.address) for kind in ADAPTER_FAULTS if ends_fault(event.kind, kind)}
                failing -= ended
            elif event.kind in FAULT_KINDS:
                failing.add((event.kind, event.address))
            if ended or event.kind in FAULT_KINDS or event.kind in _STARTS:
                grave.add(event.id)
            if ended or event.kind != PORT_READY:  # or every flap of a link would be one
                events.append(event)
        later, ranks = Counter[tuple[str, str]](), []
        for at, event in reversed(list(enumerate(events))):
            repeats = later[event.kind, event.address]
            ranks.append((repeats >= _ENOUGH_REPEATS, event.id not in grave, repeats, -at))
            later[event.kind, event.address] += 1
        self._events = [events[at] for at in sorted(-rank[-1] for rank in sorted(ranks)[: self._limit])]
