"""What happened just as a job slowed or stopped. At such a moment, the least trouble makes a suspect."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from collector.answers.impact.finding import JobFinding
from collector.answers.impact.pace import JobPace, Turn
from collector.answers.impact.past import JobPast
from collector.model.arrays import Floats
from collector.model.history import HOUR_S, MINUTE_S
from collector.model.log_events import FAULT_KINDS, XID_GPU
from collector.model.wording import plural
from collector.sources.logs.rules import recognise

_BEFORE_S, _AFTER_S = 180.0, 120.0  # a turn is known to a minute, and a sender tries again for a while
_USUAL_MINUTES = 30
_STANDS_OUT = 2.0
_LEAST_WAIT = 0.02
_TOP_OF_SCALE = 0.6  # InfiniBand's ticks give only a bound, and from here a doubling would not show
_RETRIES = 7  # end a connection
_ROUTINE_AFTER = 2  # like falls


class GpuFailure(NamedTuple):
    host: str
    time: float
    line: str


class Turns:
    def __init__(self, past: JobPast, pace: JobPace, ended_at: float | None) -> None:
        self._past, self._pace, self._slack_s = past, pace, past.paths.longest_interval_s
        self.all = pace.turns()
        if ended_at is not None and not pace.stop:
            self.all.append(Turn(ended_at, "ended", is_last=True))
        self._unusual = [each for each in self.all if not self.is_routine(each)]

    def is_routine(self, turn: Turn) -> bool:
        return bool(turn.fall and not turn.is_last and self._pace.times_seen(turn.fall) >= _ROUTINE_AFTER)

    def window(self, turn: Turn) -> tuple[float, float]:
        return turn.time - _BEFORE_S - self._slack_s, turn.time + _AFTER_S + self._slack_s

    def findings(self) -> list[JobFinding]:
        pauses = [Turn(time, "paused") for time in self._pace.pauses()]
        turns = [(each, self.is_routine(each)) for each in self.all]
        turns += [(each, len(pauses) > _ROUTINE_AFTER) for each in pauses]
        found = [*self._of_timeouts(turns), *self._of_notes()]
        return found + [finding for turn in self._unusual for finding in self._of_waiting(turn)]

    def gpu_failure(self) -> GpuFailure | None:
        """The first error of a GPU's own, as the job stopped."""
        for turn in self.all:
            notes = self._during(self._past.notes, turn) if turn.is_last else self._past.notes[:0]
            for device, time, line in notes[["device", "time", "detail"]].itertuples(index=False):
                if device in self._past.paths.nodes and (known := recognise(line)) and known.kind == XID_GPU:
                    return GpuFailure(device, time, line)
        return None

    def _during(self, events: pd.DataFrame, turn: Turn) -> pd.DataFrame:
        since, until = self.window(turn)
        return events[(events["until"] >= since) & (events["time"] <= until)]

    def _of_timeouts(self, turns: list[tuple[Turn, bool]]) -> Iterator[JobFinding]:
        """Each turn comes with whether it is routine. A port that has as many all the time is no suspect."""
        events = self._past.events[self._past.events["kind"] == "retransmissions"]
        if not (len(events) and turns):
            return
        ports = events.groupby(["device", "port"]).ngroup().to_numpy()
        starts, ends, counts = events[["time", "until", "count"]].to_numpy(float).T
        totals, all_s = np.bincount(ports, counts), self._past.seconds
        for turn, is_routine in turns:
            since, until = self.window(turn)
            rows = np.flatnonzero((ends >= since) & (starts <= until))
            then = np.bincount(ports[rows], counts[rows], len(totals))
            then_s = np.maximum(np.bincount(ports[rows], (ends - starts)[rows], len(totals)), until - since)
            is_odd = then / then_s > _STANDS_OUT * (totals - then) / np.maximum(all_s - then_s, MINUTE_S)
            is_odd &= then >= _RETRIES * is_routine
            if not len(rows := rows[is_odd[ports[rows]]]):
                continue
            first = rows[np.lexsort((-then[ports[rows]], starts[rows]))[0]]
            device, port = events["device"].iloc[first], events["port"].iloc[first]
            more = f", the first of {is_odd.sum():,} such ports" if is_odd.sum() > 1 else ""
            counted = plural(max(round(then[ports[first]]), 1), "retransmission")
            text = f"{device} {port} had {counted} as the job {turn.verb}{more}."
            spell = max(float(starts[first]), since), max(float(ends[rows].max()), turn.time)
            yield JobFinding(text, "A peer that stops answering causes them too.", device, port, spells=(spell,))

    def _of_waiting(self, turn: Turn) -> Iterator[JobFinding]:
        """A busy lossless fabric always waits a little, so it is a rise that counts."""
        minutes = self._past.minutes
        first, end = (max(int((each - minutes.start) // MINUTE_S), 0) for each in self.window(turn))
        then, earlier = minutes.waiting[:, first : end + 1], minutes.waiting[:, :first][:, -_USUAL_MINUTES:]
        if not then.size:
            return
        if turn.fall and not turn.is_last:  # what slows a job lasts, as the wait of a checkpoint just before does not
            onset, over = (int((each - minutes.start) // MINUTE_S) for each in self._pace.span(turn.fall))
            most, usual = _medians(minutes.waiting[:, onset:over][:, :_USUAL_MINUTES]), _medians(earlier)
        else:
            most, usual = np.fmax.reduce(then, axis=1), np.fmax.reduce(earlier, axis=1, initial=0)
        has_risen = (most >= _LEAST_WAIT) & (most >= _STANDS_OUT * usual)
        hosts = np.flatnonzero(has_risen | (most >= _TOP_OF_SCALE))
        if not len(hosts):
            return
        host = int(hosts[(most - usual)[hosts].argmax()])
        since = minutes.start + MINUTE_S * (first + int((then[host] >= most[host] / _STANDS_OUT).argmax()))
        device = minutes.hosts[host]
        port = minutes.waiting_ports.get((device, int(since // HOUR_S)))
        deed = "began to wait" if has_risen[host] else "was waiting"
        more = f", the most of {len(hosts):,} such nodes" if len(hosts) > 1 else ""
        text = f"{device} {port or ''}".rstrip() + f" {deed} for credits or under pauses as the job {turn.verb}{more}."
        doubt = "What held it up may lie anywhere on its path."
        yield JobFinding(text, doubt, device, port, spells=((since, max(since, turn.time)),))

    def _of_notes(self) -> Iterator[JobFinding]:
        for turn in self._unusual if len(self._past.notes) else ():
            notes = self._during(self._past.notes, turn)[["device", "port", "kind", "until", "detail"]]
            for device, port, kind, time, detail in notes.itertuples(index=False):
                if kind == "setting":
                    text = f"A setting of {device} changed as the job {turn.verb}: {detail}."
                elif (known := recognise(detail)) and known.kind in FAULT_KINDS - {XID_GPU}:
                    text = f'{device} logged "{detail}" as the job {turn.verb}.'
                else:
                    continue
                yield JobFinding(text, "Only the time speaks against it.", device, port or None, spells=((time, time),))


def _medians(waiting: Floats) -> Floats:
    """By host, of its known minutes."""
    return pd.DataFrame(waiting.T).median().fillna(0).to_numpy(float)
