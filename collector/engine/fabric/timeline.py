"""Put samples in order of time before the diagnosis sees them, and know who has gone quiet.

In normal running every update passes at once. After an outage, devices replay their backlogs at different moments,
and the hops of a storm would be compared minutes apart. Updates are then held, for a bounded time, until nearly all
devices have replayed that far.

A restarted collector has heard nobody, so it counts silence from its start. A silence from before then shows as a
gap between two of the samples that the device sends afterwards.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.lateness import RESENT_S, SilenceLimit, overdue_after
from collector.model.samples import Declaration
from collector.model.slots import Slots, grown
from collector.model.updates import Update

_RECONNECT_WAIT_S = 20.0  # twice an agent's longest backoff
_REPLAY_WAIT_S = 120.0
_INTERRUPTED_PATIENCE = 2.0  # times the limit of silence, for a source that never listens that long at a stretch
_BEHIND_SHARE = 0.2  # fewer late devices than this are their own problem, and hold up nobody
_STRAGGLER_SHARE = 0.02
# About 270 MB, or as much as the agents resend after a restart, which for the largest collector is 640 MB.
_HELD_PORT_SAMPLES, _MOST_RESENT_PORT_SAMPLES = 2_000_000, 4_750_000


class Source(NamedTuple):
    now: float
    listening_since: float
    listened_s: float = 0.0  # in all, between its pauses


class Duties(NamedTuple):
    """What a shard reads by itself."""

    targets: list[str]  # of gNMI
    sources: list[str]  # polled, as its /readyz names them


_UNHEARD = Source(math.nan, math.nan)


class _SampleGap(NamedTuple):
    device: str
    since: float
    until: float


class Timeline:
    def __init__(self, silence: SilenceLimit) -> None:
        self.sources: dict[str, Source] = {}
        self.shards_heard_at: dict[str, float] = {}  # by our own clock
        self.shard_duties: dict[str, Duties] = {}
        self.listening_since = -math.inf  # to the shards
        self.catching_up = False
        self.silence, self._gaps = silence, list[_SampleGap]()
        self._resending: set[str] = set()  # known from before the start, and not yet heard of since that time
        self._slots, self._indexes = Slots(), dict[str, int]()
        self._names: dict[int, str] = {}
        self._source_codes: dict[str, int] = {}
        self._source = np.zeros(0, np.int32)
        self._heard_at, self._newest, self._interval = np.zeros(0), np.zeros(0), np.zeros(0)
        self._arrived_at = np.zeros(0)  # here; later than it was heard, if a broker held it
        self._listened_s = np.zeros(0)  # what its source had, when it was last heard
        self._held: list[Update] = []
        self._resent_port_samples = 0.0
        self._outage_seen_at: float | None = None
        self._replayed_at = -math.inf  # when a sample last came late
        self._resuming = False
        self._given_up = np.zeros(0, bool)  # did not return from the last outage, so the next waits for them no more

    def expect(self, declaration: Declaration, last_sample_at: float, source: str) -> None:
        """A device known from before this process started."""
        index, interval_s = self._index(declaration.device), declaration.interval_s
        self._resent_port_samples += len(declaration.ports) * RESENT_S / interval_s
        # Its agent resends from that much earlier, and the first to reconnect must not be diagnosed ahead of the rest.
        self._heard_at[index], self._newest[index] = last_sample_at, last_sample_at - RESENT_S
        self._interval[index], self._source[index] = interval_s, self._source_code(source)
        self._listened_s[index] = self.sources[source].listened_s if source in self.sources else 0.0
        self._resuming = True
        self._resending.add(declaration.device)

    def ignore_gaps(self, devices: Iterable[str]) -> None:
        self._resending.difference_update(devices)

    def excuse(self, device: str) -> None:
        self.shards_heard_at.pop(device, None)
        self.shard_duties.pop(device, None)
        self._resending.discard(device)
        if (index := self._indexes.pop(device, None)) is not None:
            self._heard_at[index] = self._newest[index] = self._arrived_at[index] = self._listened_s[index] = np.nan
            self._given_up[index] = False
            del self._names[index]
            self._slots.give_back(np.array([index]))

    def push(self, update: Update, arrived_at: float) -> None:
        if (source := self.sources.get(update.source)) and update.listening_since > source.listening_since:
            self._resending.clear()  # we have kept the agents waiting, so a gap may be of reports that they dropped
        source = source or Source(update.now, update.listening_since)
        if update.now >= source.now:
            listened_s = source.listened_s + max(update.now - max(source.now, update.listening_since), 0)
            source = self.sources[update.source] = Source(update.now, update.listening_since, listened_s)
        code = self._source_code(update.source)
        if update.declarations:
            indexes = np.array([self._index(each.device) for each in update.declarations])
            self._interval[indexes] = [each.interval_s for each in update.declarations]
            if self._resending:
                self._note_gaps(update, indexes)
            latest = indexes[~(self._heard_at[indexes] > update.now)]
            self._source[latest], self._listened_s[latest] = code, source.listened_s
            self._heard_at[indexes] = np.fmax(self._heard_at[indexes], update.now)
            self._newest[indexes] = np.fmax(self._newest[indexes], update.times)
            self._arrived_at[indexes], self._given_up[indexes] = arrived_at, False
            if np.count_nonzero(self._is_late(arrived_at - update.times, indexes)):
                self._replayed_at = arrived_at
            self._held.append(update)

    def release(self, now: float, everything: bool = False) -> Iterator[list[Update]]:
        """Groups of updates, each no longer than an interval, to be diagnosed one after the other."""
        watermark = math.inf if everything else self._watermark(now)
        self.catching_up = watermark < math.inf
        while self._held:
            if len(self._held) == 1 and not self.catching_up:
                released, self._held = self._held, []
            elif not (released := self._take_oldest(watermark)):
                return
            yield released
            if self._gaps:
                newest = max(float(update.times.max()) for update in released)
                self._gaps = [gap for gap in self._gaps if gap.until > newest]

    def _take_oldest(self, watermark: float) -> list[Update]:
        """One interval of what is held; nothing if that must wait."""
        room = max(_HELD_PORT_SAMPLES, min(self._resent_port_samples, _MOST_RESENT_PORT_SAMPLES))
        overfull = sum(update.summary.shape[1] for update in self._held) > room
        start = min(float(update.times.min()) for update in self._held)
        end = start + min(update.declarations[0].interval_s for update in self._held) * 0.999
        if end > watermark and not overfull:
            return []
        parts = [(update, update.times <= end) for update in self._held]
        self._held = [update.only(~due) for update, due in parts if not due.all()]
        return [update.only(due) for update, due in parts if due.any()]

    def silences(self, limit: SilenceLimit, time: float) -> dict[str, tuple[float, float]]:
        """Silent devices, with when each was last heard and when it was found silent. A lost source silences nobody.

        `time` is how far the diagnosis has come.
        """
        if not self._indexes:
            return {}
        clocks = np.array([tuple(self.sources.get(name, _UNHEARD)) for name in self._source_codes])
        now, listening_since, listened_s = clocks.T.take(self._source, axis=1)
        at_a_stretch_s, in_all_s = now - np.maximum(self._heard_at, listening_since), listened_s - self._listened_s
        unheard_s = np.maximum(at_a_stretch_s, in_all_s / _INTERRUPTED_PATIENCE)
        silent = (unheard_s > limit.silent_after(self._interval)).nonzero()[0].tolist()
        found = {self._names[index]: (float(self._heard_at[index]), float(now[index])) for index in silent}
        for device, since, until in self._gaps:
            if self.knows(device) and min(time, until) - since > limit.silent_after(
                self._interval[self._indexes[device]]
            ):
                found[device] = (since, min(time, until))
        return found

    def knows(self, device: str) -> bool:
        return device in self._indexes

    def unheard_since(self, time: float) -> list[str]:
        return [self._names[index] for index in np.flatnonzero(self._heard_at < time).tolist()]

    def source_of(self, device: str) -> str | None:
        index = self._indexes.get(device)
        return None if index is None else list(self._source_codes)[self._source[index]]

    def devices_of(self, source: str) -> list[str]:
        code = self._source_codes.get(source)
        return [name for name, index in self._indexes.items() if self._source[index] == code]

    def _note_gaps(self, update: Update, indexes: Ints) -> None:
        """Call it while the devices still have their previous times."""
        for declaration, index, time in zip(update.declarations, indexes.tolist(), update.times.tolist(), strict=True):
            if declaration.device not in self._resending:
                continue
            before, limit = float(self._newest[index]), self.silence.silent_after(declaration.interval_s)
            # Before the first sample that it sends, there may be some that it dropped, or gNMI never kept.
            has_resent = not math.isnan(self._arrived_at[index])
            found_already = update.now - self._heard_at[index] > limit and not self.catching_up
            if has_resent and time - before > limit and not found_already:
                self._gaps.append(_SampleGap(declaration.device, before, time))
            if time > update.listening_since:
                self._resending.remove(declaration.device)

    def _watermark(self, now: float) -> float:
        resuming, self._resuming = self._resuming, False
        # A backlog can come whole within one round, and leave no device that is still replaying.
        if self._outage_seen_at is None and not (resuming or now - self._replayed_at < 10):
            return math.inf
        behind = self._is_late(now - self._newest, slice(None)) & ~self._given_up
        replaying = behind & (now - self._arrived_at < 10)
        if behind.sum() < max(1, _BEHIND_SHARE * len(self._indexes)) and not (self.catching_up and behind.any()):
            self._outage_seen_at = None
            return math.inf
        if self._outage_seen_at is None:
            self._outage_seen_at = now
        waited = now - self._outage_seen_at
        more_may_come = min(waited, now - self._replayed_at) < _RECONNECT_WAIT_S
        if waited >= _REPLAY_WAIT_S or not more_may_come:
            self._given_up |= behind & ~replaying
        awaited = (behind if more_may_come else replaying) & (waited < _REPLAY_WAIT_S)
        progress: Floats = np.sort(self._newest[awaited])
        stragglers = int(_STRAGGLER_SHARE * len(self._indexes))
        return float(progress[stragglers]) if len(progress) > stragglers else math.inf

    def _is_late(self, age_s: Floats, indexes: Ints | slice) -> Bools:
        return np.asarray(age_s > overdue_after(self._interval[indexes]))

    def _source_code(self, source: str) -> int:
        return self._source_codes.setdefault(source, len(self._source_codes))

    def _index(self, device: str) -> int:
        if (index := self._indexes.get(device)) is None:
            index = self._indexes[device] = int(self._slots.take(1)[0])
            self._names[index], size = device, self._slots.capacity
            self._heard_at, self._newest = grown(self._heard_at, size, np.nan), grown(self._newest, size, np.nan)
            self._arrived_at = grown(self._arrived_at, size, np.nan)
            self._listened_s = grown(self._listened_s, size, np.nan)
            self._given_up = grown(self._given_up, size, False)
            self._interval, self._source = grown(self._interval, size, np.nan), grown(self._source, size, 0)
        return index
