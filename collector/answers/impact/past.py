"""What history holds of a job's paths for one period."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from collector.answers.impact.paths import JobPaths
from collector.model.allowance import check_allowance
from collector.model.arrays import Bools, Floats
from collector.model.history import NOTE_KINDS
from collector.model.lateness import overdue_after
from collector.model.samples import Endpoint
from collector.store.history.history import History

NOTABLE = 100  # of errors, discards or retransmissions at one port; large fabrics always have a few
_BURST_PER_S, _BURST_FACTOR = 1.0, 10.0
_LONGEST_SAMPLE_S = 60.0
_PLACE = ["device", "port"]


class Totals(NamedTuple):
    watched_s: float
    up_s: float
    errors_watched_s: float
    peak_load: float
    damaged: bool


@dataclass(slots=True, eq=False)
class LinkPast:
    """A cable, with the totals of those of its ends that were read and have a history in the period."""

    near: Endpoint
    far: Endpoint | None
    totals: dict[Endpoint, Totals] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)  # by kind of event, at the end that counted most

    @property
    def ends(self) -> list[Endpoint]:
        return [self.near, self.far] if self.far else [self.near]

    @property
    def name(self) -> str:
        return f"{self.near} to {self.far}" if self.far else str(self.near)

    @property
    def peak_load(self) -> float:
        """NaN without byte counters."""
        return max((each.peak_load for each in self.totals.values() if each.peak_load >= 0), default=math.nan)

    @property
    def was_lossy(self) -> bool:
        return bool(self.counts.get("flap")) or self.counts.get("errors", 0) >= NOTABLE

    @property
    def was_idle(self) -> bool:
        return self.peak_load == 0 and not self.counts.get("retransmissions")


class JobPast:
    """It blocks while it reads. `events` are those of the job's links, its uplinks, and its devices as a whole."""

    def __init__(self, history: History, paths: JobPaths, since: float, until: float) -> None:
        self.paths, self.since, self.until = paths, since, until
        of_nodes, events, self.minutes = history.of_hosts(since, until, paths.nodes)
        totals = _totals(of_nodes)
        # Switches have most of the ports, so they are read only where a node's own counters leave something open.
        if switches := {far.device for near, far in paths.cables.items() if not self._is_complete(totals.get(near))}:
            totals |= _totals(history.totals(since, until, switches))
        self.damaged = {end.device for end, each in totals.items() if each.damaged} | self.minutes.damaged
        self.links = _own_links(paths, totals)
        self.uplinks = [LinkPast(near, far) for near, far in paths.uplinks.items()]
        self.link_at = {end: link for link in (*self.uplinks, *self.links) for end in link.ends}
        self._own = set(self.links)
        if paths.switches and len(of_switches := history.events(since, until, paths.switches)):
            events = pd.concat([events, of_switches], ignore_index=True).sort_values("time", kind="stable")
        check_allowance(len(events))
        is_note = events["kind"].isin(NOTE_KINDS)
        self.events, self.notes = self._within_period(events[~is_note]), events[is_note]
        counts = self.events.groupby([*_PLACE, "kind"], as_index=False).agg({"count": "sum"})
        for device, port, kind, count in counts.itertuples(index=False):
            if link := self.link_at.get(Endpoint(device, port)):
                link.counts[kind] = max(link.counts.get(kind, 0), count)
        self.bursts = self._bursts()
        # Retransmissions that never let up may be the fabric's normal, so only their bursts count as harm.
        harm = pd.concat([self.events[self.events["kind"].isin(["flap", "errors", "discards", "pause"])], self.bursts])
        self._harm_times, self._harm_at = harm[["time", "until"]].to_numpy(float), harm.groupby(_PLACE).indices
        self._burst_times = self.bursts[["time", "until"]].to_numpy(float)
        lossy = [link.near for link in self.links if link.was_lossy]
        self._unexplained_times = self._burst_times[~is_at(self.bursts, lossy)]

    @property
    def seconds(self) -> float:
        return self.until - self.since

    @property
    def gpus(self) -> int:
        """Schedulers do not tell us, so one for each adapter that was busy, and one at least for each node."""
        busy = sum(link.peak_load > 0 and link.near not in self.paths.scale_up for link in self.links)
        return max(busy, len(self.paths.nodes))

    def is_own(self, link: LinkPast) -> bool:
        return link in self._own

    def covers(self, part_s: float, whole_s: float) -> bool:
        """Roll-ups give shares of up to a quarter hour, and end at the last sample, so they never add up exactly."""
        slack_s = max(overdue_after(self.paths.longest_interval_s), whole_s / 100)
        return part_s > 0 and part_s >= whole_s - slack_s

    def stayed_up(self, link: LinkPast) -> bool:
        return any(self.covers(each.up_s, each.watched_s) for each in link.totals.values())

    def shows_harm(self, links: Collection[LinkPast], since: float, until: float) -> bool:
        found = (self._harm_at.get(end) for link in links for end in link.ends)
        return any(_overlap(self._harm_times[rows], since, until) for rows in found if rows is not None)

    def has_burst(self, since: float, until: float) -> bool:
        return _overlap(self._burst_times, since, until)

    def has_unexplained_burst(self, since: float, until: float) -> bool:
        """At a NIC whose own link lost nothing, so that the cause lies further on."""
        return _overlap(self._unexplained_times, since, until)

    def _is_complete(self, totals: Totals | None) -> bool:
        if totals is None or math.isnan(totals.peak_load):
            return False
        return self.covers(min(totals.up_s, totals.errors_watched_s), self.seconds)

    def _within_period(self, events: pd.DataFrame) -> pd.DataFrame:
        """A count that straddles an end of the period is shared out by time. A drop cannot be: it is `doubtful`."""
        events = events[is_at(events, self.link_at) | (events["port"] == "")]
        events = events[(events["until"] > self.since) & (events["time"] < self.until)]
        time, until = events["time"].clip(lower=self.since), events["until"].clip(upper=self.until)
        span_s = events["until"] - events["time"]
        share = ((until - time) / span_s).fillna(1)
        is_whole = events["kind"].isin(["flap", "module"])
        return events.assign(
            time=time,
            until=until,
            count=events["count"].where(is_whole, events["count"] * share),
            doubtful=is_whole & (share < 0.5) & (span_s > _LONGEST_SAMPLE_S),
        )

    def _bursts(self) -> pd.DataFrame:
        """Retransmissions that stand out from the rest of their port's period."""
        events = self.events[self.events["kind"] == "retransmissions"]
        span_s = (events["until"] - events["time"]).clip(lower=1)
        rate, ports = events["count"] / span_s, [events["device"], events["port"]]
        is_rare = span_s.groupby(ports).transform("sum") < self.seconds / 2
        stands_out = is_rare | (rate >= _BURST_FACTOR * rate.groupby(ports).transform("median"))
        return events[stands_out & (rate >= _BURST_PER_S) & (events["count"] >= NOTABLE)]


def places_of(events: pd.DataFrame) -> set[Endpoint]:
    return {Endpoint(*place) for place in events[_PLACE].drop_duplicates().itertuples(index=False)}


def is_at(events: pd.DataFrame, places: Collection[Endpoint]) -> Bools:
    if not places:
        return np.zeros(len(events), bool)
    return np.asarray(pd.MultiIndex.from_frame(events[_PLACE]).isin(list(places)))


def _totals(frame: pd.DataFrame) -> dict[Endpoint, Totals]:
    rows = frame[[*_PLACE, *Totals._fields]].itertuples(index=False)
    return {Endpoint(device, port): Totals(*figures) for device, port, *figures in rows}


def _own_links(paths: JobPaths, totals: dict[Endpoint, Totals]) -> list[LinkPast]:
    """Those with a known cable, and any other port of a node that worked then, even if it has gone since."""
    worked = [
        end
        for end, each in totals.items()
        if end.device in paths.nodes and end not in paths.outside and (each.up_s > 0 or each.peak_load > 0)
    ]
    links, taken = [], set[Endpoint]()
    for near in dict.fromkeys([*paths.cables, *worked]):
        if near not in taken:  # two of the nodes may be cabled to each other
            link = LinkPast(near, paths.cables.get(near))
            link.totals = {end: totals[end] for end in link.ends if end in totals and totals[end].watched_s > 0}
            taken.update(link.ends)
            links.append(link)
    return links


def _overlap(times: Floats, since: float, until: float) -> bool:
    return bool(((times[:, 1] >= since) & (times[:, 0] <= until)).any())
