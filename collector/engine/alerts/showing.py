"""From the signs of a firing alert's fault to the stretches in which that fault held."""

import math
from dataclasses import dataclass

from collector.engine.analysis.fault import Fault
from collector.engine.ports.losses import STILL_LOSING_S
from collector.model.alert import Alert
from collector.model.stretches import Stretch, bounded

_ONSET_SAMPLES = 3.5  # a detector needs three, so an onset within these is that of the run that was just seen
_ROUNDING = 1e-3  # of `Fault.quiet_s`, which has four digits


@dataclass(slots=True)
class Showing:
    shown_at: float = -math.inf
    was_unseen: bool = True  # since then, for a time, as over a restart
    _since: float = math.inf  # of the signs that no stretch has yet
    _least_shown_at: float = -math.inf
    _step_s: float = 0.0
    _holds: bool = False  # in this diagnosis, without a break
    _comes_in_bursts: bool = False

    def note(self, fault: Fault, interval_s: float, intermittent: bool) -> None:
        """The alert's own fault, or one that it hides."""
        quiet_s, in_bursts = fault.quiet_s or 0.0, intermittent or fault.quiet_s is not None
        shown_at = fault.seen_at - quiet_s
        self._holds |= not in_bursts
        if shown_at - quiet_s * _ROUNDING <= self.shown_at:
            return
        # The onset of a fault that comes in bursts is that of its first, and the link was clean in between.
        is_one_run = not in_bursts or shown_at - fault.since <= _ONSET_SAMPLES * interval_s
        self._since = min(self._since, shown_at - interval_s, fault.since if is_one_run else math.inf)
        self.shown_at, self.was_unseen = shown_at, False
        self._step_s, self._comes_in_bursts = interval_s, in_bursts
        self._least_shown_at = shown_at - quiet_s * _ROUNDING

    def stretches(self, alert: Alert, looked_at: float | None) -> tuple[Stretch, ...]:
        """The alert's, after this diagnosis. `looked_at` is the last sample that could have shown the fault."""
        stretches = alert.stretches
        if self._since < math.inf or alert.is_holding:
            stretches = self._carried_on(alert)
        bridge_s = max(STILL_LOSING_S, 1.5 * self._step_s) if self._comes_in_bursts else 0.0
        if not self._holds and looked_at is not None and looked_at - bridge_s > max(self.shown_at, alert.detected_at):
            stretches = ended(stretches, looked_at if self.was_unseen else self.shown_at)
        self._since = math.inf
        return stretches

    def begin_diagnosis(self) -> None:
        self._holds = False

    def _carried_on(self, alert: Alert) -> tuple[Stretch, ...]:
        places = tuple(at for at, place in enumerate(alert.faulty) if place.ongoing)
        since, sample_since = self._since, round(self.shown_at - self._step_s, 3)
        present = Stretch(round(max(since, alert.started_at), 3), None, alert.severity, places, len(alert.affected))
        if not alert.stretches:
            return (present,)
        *earlier, last = alert.stretches
        if last.until is None:
            if last[2:] == present[2:]:
                return alert.stretches
            if sample_since <= last.since:
                return (*earlier, last.joined(present))
            return bounded((*earlier, last._replace(until=sample_since), present._replace(since=sample_since)))
        if self._least_shown_at <= last.until + _ROUNDING:
            return alert.stretches  # a sign from before a restart
        if since <= last.until:
            # A detector bridges short breaks, and may keep an onset over a long one, which was seen to be clean.
            since = last.until if sample_since - last.until <= STILL_LOSING_S else sample_since
            if since == last.until and last[2:] == present[2:]:
                return (*earlier, last._replace(until=None))
        return bounded((*alert.stretches, present._replace(since=round(since, 3))))


def ended(stretches: tuple[Stretch, ...], time: float) -> tuple[Stretch, ...]:
    if not stretches or stretches[-1].until is not None:
        return stretches
    return (*stretches[:-1], stretches[-1]._replace(until=round(max(time, stretches[-1].since), 3)))
