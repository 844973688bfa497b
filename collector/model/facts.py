"""What a device says beside its counters: its settings, and the latest events of its log."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from collector.model.log_events import LogEvent

SettingValues = Mapping[tuple[str, str], str]  # by declared port ("" for the whole device) and name


@dataclass(frozen=True, slots=True)
class DeviceFacts:
    """Always stated whole, so a reader that missed earlier ones lacks nothing. An event's id tells whether it is news.

    Sources reuse one object until something changes: the engine skips the facts that it has by identity.
    """

    settings: SettingValues = field(default_factory=dict)
    # Oldest first. None where the log is not being read, which is not the same as a quiet log.
    events: tuple[LogEvent, ...] | None = None

    def shifted(self, seconds: float) -> "DeviceFacts":
        """On another clock."""
        if not (self.events and seconds):
            return self
        return replace(self, events=tuple(each._replace(time=each.time + seconds) for each in self.events))
