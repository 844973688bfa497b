"""What a device says beside its counters: its settings, and the latest events of its log."""

from dataclasses import dataclass, field, replace

from collector.model.log_events import LogEvent
from collector.model.packed_settings import SettingValues as SettingValues
from collector.model.packed_settings import packed


@dataclass(frozen=True, slots=True)
class DeviceFacts:
    """Always stated whole, so a reader that missed earlier ones lacks nothing. An event's id tells whether it is news.

    Sources reuse one object until something changes: the engine skips the facts that it has by identity.
    """

    settings: SettingValues = field(default_factory=dict)
    # Oldest first. None where the log is not being read, which is not the same as a quiet log.
    events: tuple[LogEvent, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", packed(self.settings))

    def shifted(self, seconds: float) -> "DeviceFacts":
        """On another clock."""
        if not (self.events and seconds):
            return self
        return replace(self, events=tuple(each._replace(time=each.time + seconds) for each in self.events))
