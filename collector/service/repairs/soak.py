"""Whether a repair has held. A fault reopens it at once; only time that was seen to be clean verifies it."""

from typing import Any, NamedTuple

from collector.model.alert import Alert, rfc3339
from collector.model.repair_terms import Status
from collector.model.repairs import Repair
from collector.model.samples import Endpoint
from collector.parsing.times import duration, to_the_second
from collector.service.repairs.cables import CableState
from collector.store.history.history import Frame
from collector.topology.ends import same_end

SETTLING = "The link is settling."
_FAULTS = {"flap": "The link dropped", "errors": "Errors were counted"}


class SoakResult(NamedTuple):
    status: Status
    reason: str
    clean_s: float = 0.0
    soak_from: float | None = None  # where the soak must start again


def relapse(repair: Repair, cable: CableState, signs: list[tuple[Alert, float]], events: Frame) -> SoakResult | None:
    """`signs` are the cable's alerts, each with a time at which its fault showed. An alert that is only waiting out its
    hold time has no such time within the soak."""
    for alert, seen_at in signs:
        if seen_at > _start(repair):
            course = "carried on" if alert.detected_at <= repair.at else "came back"
            return SoakResult("reopened", f"The fault {course} ({alert.kind}, alert {alert.id}): {alert.summary}")
    for event in _at(events, cable.ends, _start(repair)):
        if event.kind in _FAULTS:
            when = to_the_second(rfc3339(event.until))
            return SoakResult("reopened", f"{_FAULTS[event.kind]} at {event.device} {event.port}, by {when} UTC.")
    return None


def progress(repair: Repair, cable: CableState, events: Frame, totals: Frame, now: float, soak_s: float) -> SoakResult:
    """For a soak with no relapse. `totals` are history's, from the start of the soak until `now`."""
    ports = {Endpoint(row.device, row.port): row for row in totals.itertuples()}
    clean_s, lacking = [], []
    for end in cable.reporting:
        row = ports.get(end)
        # At the least, as the time up and the time with error counters need not be the same time.
        counted_s = max(row.up_s + row.errors_watched_s - row.watched_s, 0.0) if row else 0.0
        # Totals spread a gap over its roll-up, which may have begun before the soak. Events have it exactly.
        clean_s.append(min(counted_s, now - _start(repair) - _unwatched_s(events, end, _start(repair))))
        if row and row.up_s and not (row.errors_watched_s or cable.not_up):
            lacking.append(f"{end} gives no error counters.")
    least_s = max(float(min(clean_s, default=0.0)), 0.0)
    if least_s >= soak_s and not cable.not_up:
        seen = "both ends" if len(cable.reporting) > 1 else f"{cable.reporting[0]}, the only end that reports"
        return SoakResult(
            "verified", f"Up for {duration(least_s)} with no drop, error or alert, seen at {seen}.", least_s
        )
    waits = [f"Clean for {duration(min(least_s, soak_s))} of {duration(soak_s)}.", cable.not_up, *lacking]
    return SoakResult("soaking", " ".join(filter(None, waits)), least_s)


def _start(repair: Repair) -> float:
    return repair.soak_from or repair.at


def _at(events: Frame, ends: list[Endpoint], since: float) -> list[Any]:
    rows = events[events["device"].isin([end.device for end in ends]) & (events["until"] > since)].itertuples()
    return [row for row in rows if any(same_end(Endpoint(row.device, row.port), end) for end in ends)]


def _unwatched_s(events: Frame, end: Endpoint, since: float) -> float:
    gaps = [event for event in _at(events, [end, end._replace(port="")], since) if event.kind == "unwatched"]
    return float(sum(gap.until - max(gap.time, since) for gap in gaps))
