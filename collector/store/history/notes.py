"""Which of a device's settings and log events are news to history."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from collector.model.device_settings import SETTINGS
from collector.model.facts import DeviceFacts
from collector.model.history import DAY_S
from collector.model.log_events import MAX_EVENTS
from collector.model.packed_settings import PackedSettings, packed

# So that one device cannot fill the disk, and push out the days of the others.
MOST_NOTES, NOTES_PER_S = 1000.0, 0.05
_REMEMBERED_IDS = 2 * MAX_EVENTS


class Note(NamedTuple):
    port: str
    time: float
    until: float
    kind: str
    detail: str


class NotedFacts(NamedTuple):
    """What history has taken already. It is saved with the notes, so a crash neither loses nor doubles one."""

    settings: PackedSettings = PackedSettings({})  # one that cannot be read keeps its value
    event_ids: tuple[str, ...] = ()


@dataclass(slots=True)
class NoteTaker:
    facts: DeviceFacts | None = None
    _allowance: float = MOST_NOTES
    _counted_at: float = -math.inf

    def take(self, known: NotedFacts, facts: DeviceFacts, since: float, time: float) -> tuple[NotedFacts, list[Note]]:
        """`since` is the time of the device's previous sample."""
        self.facts, events = facts, facts.events or ()
        # History forgets a device, and with it the ids, after a day without a sample.
        news = {each.id: each for each in events if each.id not in known.event_ids and each.time > time - DAY_S}
        notes = [Note(e.port, min(e.time, time), min(e.time, time), "log", e.text) for e in news.values()]
        settings = packed(facts.settings)  # the engine's copy serves, unless it lacks one
        if settings != known.settings:
            earlier = dict(known.settings.items())
            for (port, name), value in settings.items() if earlier else ():
                if (before := earlier.pop((port, name), value)) != value:
                    notes.append(Note(port, since, time, "setting", f"{SETTINGS[name].title}: {before} -> {value}"))
            settings = packed(earlier | dict(settings.items())) if earlier else settings
        stated = dict.fromkeys(each.id for each in events)
        ids = (*(each for each in known.event_ids if each not in stated), *stated)
        return NotedFacts(settings, ids[-_REMEMBERED_IDS:]), self._within_allowance(notes, time)

    def _within_allowance(self, notes: list[Note], time: float) -> list[Note]:
        allowance = min(self._allowance + max(time - self._counted_at, 0) * NOTES_PER_S, MOST_NOTES)
        kept = notes[: max(int(allowance), 0)]
        if len(kept) < len(notes) and allowance >= 0:
            kept.append(Note("", time, time, "log", "Too many changes and log events: some are left out from here."))
        self._allowance, self._counted_at = allowance - len(kept), time
        return kept
