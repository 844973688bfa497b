"""When a sum of counters changes, and whether it does so to a beat, as behind an exporter's cache."""

from dataclasses import dataclass, field
from statistics import fmean, median
from typing import NamedTuple

from collector.model.samples import MAX_INTERVAL_S

_GAPS_KEPT = 8
_PATIENCE = 1.5  # times the last gap
# Past both of these, a lone rise of pauses or traffic that keeps returning is a burst, such as a recurring storm.
_SLOWEST_FAMILY_S, _SLOWEST_FAMILY_READS = 65.0, 6.5


class _ChangeGap(NamedTuple):
    """The time between two changes."""

    seconds: float
    stood: bool  # a reading in between showed no change


@dataclass(slots=True)
class Rhythm:
    total: int
    changed_at: float
    changes: int = 0
    brisk_changes: int = 0  # in a row
    stood: bool = False  # since the last change
    believed: bool = False  # and that was taken for a true standstill
    gaps: list[_ChangeGap] = field(default_factory=list)  # empty while every reading is new

    def change(self, total: int, time: float, brisk_per_s: float) -> float:
        """Returns the time since the last change if all readings since were repeats, else 0."""
        seconds, repeated = time - self.changed_at, self.stood and not self.believed
        if total < self.total:  # a clear or a bad read hides the pace, which may well be brisk
            self.brisk_changes = max(self.brisk_changes, 1)
        else:
            self.brisk_changes = self.brisk_changes + 1 if total - self.total >= brisk_per_s * seconds else 0
        if self.changes and (self.stood or self.gaps):
            gaps = [*self.gaps[1 - _GAPS_KEPT :], _ChangeGap(seconds, self.stood)]
            self.gaps = gaps if any(gap.stood for gap in gaps) else []
        self.total, self.changed_at, self.stood, self.believed = total, time, False, False
        self.changes += 1
        return seconds if repeated else 0.0

    def believe(self) -> None:
        self.stood, self.believed, self.brisk_changes = True, True, 0

    def patience_s(self, interval_s: float) -> float:
        if self.changes < 2:
            return MAX_INTERVAL_S + interval_s
        return _PATIENCE * min(max(self.gaps[-1].seconds if self.gaps else 0, interval_s), MAX_INTERVAL_S)

    def period_s(self, interval_s: float) -> float | None:
        """The time between refreshes, if most gaps are alike and some held a repeat."""
        if len(self.gaps) < 2:
            return None
        usual = median(gap.seconds for gap in self.gaps)
        alike = [gap for gap in self.gaps if abs(gap.seconds - usual) <= _PATIENCE * interval_s]
        if sum(gap.stood for gap in alike) < 2 or len(alike) < 0.75 * len(self.gaps):
            return None
        return fmean(gap.seconds for gap in alike)

    def beats(self, interval_s: float) -> bool:
        """The last changes were brisk, lone and evenly spaced."""
        if len(self.gaps) < 2 or not self.brisk_changes:
            return False
        earlier, last = self.gaps[-2:]
        even = abs(earlier.seconds - last.seconds) <= _PATIENCE * interval_s
        soon = last.seconds <= max(_SLOWEST_FAMILY_S, _SLOWEST_FAMILY_READS * interval_s)
        return earlier.stood and last.stood and even and soon
