"""Which hosts are out of service on our advice, and which get the places under the cap.

A host is out from the moment that a scheduler is told to drain it, until that scheduler has been told to resume it.
Places go by harm, and a host is told to drain only while fewer than the cap are out. So a place changes hands in two
steps, whatever the order in which hosts ask: its holder is resumed, and then the graver host is drained.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from collector.engine.alerts.harm import HostHarm, is_running, lacks_a_link
from collector.engine.fabric.scene import Scene

# drain: it has a place. wait: it has one as soon as the holder is resumed. over_cap: it is unfit, and has none.
# stay_out: it is out, and has yet to be verified. resume: it is out, and has lost its place.
HostAdvice: TypeAlias = Literal["drain", "wait", "over_cap", "stay_out", "resume"]

RESUMING_S = 5.0  # from the answer to the scheduler's change
HANDOVER_S = 120.0  # two runs of a health check
# A scheduler that holds a running host out asks about it within this long. Otherwise someone else has taken it over.
UNCLAIMED_S = 900.0


class Unfit(NamedTuple):
    harm: HostHarm
    since: float
    alert_id: str


@dataclass(slots=True)
class _Drained:
    scheduler_name: str
    claimed_at: float  # the last sign that it is still out
    displaced_at: float | None = None
    resumed_at: float | None = None


class DrainCap:
    def __init__(self) -> None:
        self.soak_s = 0.0
        self.cap = 0
        self.unfit: Mapping[str, Unfit] = {}
        self.placed: dict[str, None] = {}  # the gravest first
        self.stuck: list[str] = []  # they have lost their places, and nothing has resumed them
        self._deserving: set[str] = set()  # who would have the places if none were stuck
        self._drained: dict[str, _Drained] = {}
        self._restored_at = -math.inf
        self._recorded: dict[str, Any] | None = None

    @property
    def over_cap(self) -> list[str]:
        return sorted(host for host in self.unfit if host not in self.placed)

    def allot(self, scene: Scene, unfit: Mapping[str, Unfit], cap: int) -> None:
        now, self.unfit = scene.now, unfit
        nodes = {host: scene.fabric.node(host) for host in self._drained}
        # A diagnoser that has just started may know only a part of the fabric, which is no reason to resume a host.
        is_starting = now - self._restored_at < HANDOVER_S
        self.cap = cap = max(cap, len(self.out(now))) if is_starting else cap
        self._drained = {node.name if node else host: self._drained[host] for host, node in nodes.items()}
        harms, self.stuck = {host: each.harm for host, each in unfit.items()}, []
        for host, drained in list(self._drained.items()):
            node = scene.fabric.node(host)
            is_up = bool(node and is_running(scene, node))
            if drained.resumed_at is None and (not is_up or (host in unfit and host in self.placed)):
                drained.claimed_at = now
            if self._is_over(drained, now):
                del self._drained[host]
            elif drained.resumed_at is None:
                if harms.get(host) != HostHarm.OFF:
                    held = (
                        HostHarm.DEAD_LINK if (lacks_a_link(scene, node) if node else is_starting) else HostHarm.SOAKING
                    )
                    harms[host] = max(held, harms.get(host, held))
                if drained.displaced_at and now - drained.displaced_at >= (UNCLAIMED_S if is_up else HANDOVER_S):
                    self.stuck.append(host)
        ranked = sorted(harms, key=lambda host: (-harms[host], *self._seniority(host)))
        self._deserving = set(ranked[:cap])
        self.stuck = sorted(set(self.stuck) - self._deserving)
        self.placed = dict.fromkeys(
            [host for host in ranked if host not in self.stuck][: max(cap - len(self.stuck), 0)]
        )
        for host, drained in self._drained.items():
            if host in self.placed:
                drained.displaced_at = None
            elif drained.displaced_at is None and drained.resumed_at is None:
                drained.displaced_at = drained.claimed_at = now

    def advice(self, host: str, now: float) -> HostAdvice | None:
        drained = self._drained.get(host)
        if drained and drained.displaced_at is not None:
            return "resume"
        if host not in self.unfit:
            return "stay_out" if drained and drained.resumed_at is None else None
        if host not in self.placed:
            return "over_cap"
        out = self.out(now)
        waiting = [each for each in self.placed if each in self.unfit and each not in out]
        return "drain" if host in out or waiting.index(host) < self.cap - len(out) else "wait"

    def out(self, now: float) -> set[str]:
        return {
            host
            for host, each in self._drained.items()
            if each.resumed_at is None or now < each.resumed_at + RESUMING_S
        }

    def in_the_way_of(self, host: str) -> list[str]:
        """Those that must be resumed before an unfit host can be drained, as their scheduler names them."""
        leaving = (each for each in self._drained.values() if each.displaced_at and each.resumed_at is None)
        return sorted(each.scheduler_name for each in leaving) if host in self._deserving else []

    def note_out(self, host: str, scheduler_name: str, now: float) -> None:
        """A scheduler has been told to drain it, or is seen to hold it out."""
        known = self._drained.get(host)
        self._drained[host] = _Drained(scheduler_name, now, known.displaced_at if known else None)

    def note_claim(self, host: str, now: float) -> None:
        """A scheduler has been given an answer on which it would not resume the host."""
        if (drained := self._drained.get(host)) and drained.resumed_at is None:
            drained.claimed_at = now

    def note_resumed(self, host: str, at: float) -> None:
        if drained := self._drained.get(host):
            drained.claimed_at = at
            drained.resumed_at = at if drained.resumed_at is None else drained.resumed_at

    def forget(self, host: str) -> None:
        self._drained.pop(host, None)

    def take_record(self) -> dict[str, Any] | None:
        """What `restore` needs, as JSON, if that has changed."""
        hosts = {
            host: [each.scheduler_name, each.displaced_at, each.resumed_at] for host, each in self._drained.items()
        }
        record = {"hosts": hosts}
        if record == self._recorded or not (self._recorded or hosts or self.placed):
            return None
        self._recorded = record
        return record

    def restore(self, record: dict[str, Any] | None, advised: Iterable[str], now: float) -> None:
        """Without a record, the hosts that stored alerts have `advised` out are taken to be out."""
        hosts: dict[str, Any] = record["hosts"] if record else {host: [host, None, None] for host in advised}
        # A time that a fast clock has stored would hold a place until the true time had caught up.
        self._drained = {
            host: _Drained(name, now, *(time and min(time, now) for time in times))
            for host, (name, *times) in hosts.items()
        }
        self._recorded, self._restored_at = record, now
        self.placed = dict.fromkeys(host for host, each in self._drained.items() if each.displaced_at is None)
        self.unfit, self.stuck, self._deserving = {}, [], set()

    def _seniority(self, host: str) -> tuple[bool, bool, float, str]:
        """Among equals, whoever has a place keeps it."""
        is_out = host in self._drained and self._drained[host].resumed_at is None
        return not is_out, host not in self.placed, self.unfit[host].since if host in self.unfit else 0.0, host

    def _is_over(self, drained: _Drained, now: float) -> bool:
        if drained.resumed_at is not None:
            # The advice to resume stands for another run of the health check, in case the first attempt failed.
            return now - drained.claimed_at >= (RESUMING_S if drained.displaced_at is None else HANDOVER_S)
        return now - drained.claimed_at >= UNCLAIMED_S + (self.soak_s if drained.displaced_at is None else 0)
