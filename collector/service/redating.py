"""Bring what was stored under another setting of the clock into line with this one.

A record that is dated in the future would keep an alert from ending, a soak from beginning, or a new fault from being
news. Nothing tells which of the two clocks is the wrong one, so its dates are kept, and return if the clock does.
"""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, get_args

import numpy as np

from collector.alerting.ledger import Ledger
from collector.engine.ports.devices import Checkpoint
from collector.engine.ports.state import stored_column
from collector.model.alert import rfc3339, unix_seconds
from collector.model.document import Document
from collector.model.updates import Update
from collector.service.steady_clock import DaemonClock
from collector.sources.common.clock_offset import TOLERANCE_S
from collector.store.events import Event, Kind, alert_event
from collector.store.records import AlertQuery, RecordStore

# The fields of records that are times. The last few hold times among other things.
_TIME = re.compile(r"(.*[._])?(at|since|until)|soak_from|returns|stays|behind")
_PLANNED = ("soak_from", "starts_at", "ends_at")  # these may well lie in the future
_PER_WRITE = 500
_Path = tuple[str | int, ...]


def redated_checkpoint(checkpoint: Checkpoint, clock: DaemonClock) -> Checkpoint:
    """It moves with the clock in either direction, so that the device's samples carry on without a gap."""
    by_s = clock.correction(checkpoint.time) or _forward_s(checkpoint.time, clock)
    if not (by_s and np.isfinite(checkpoint.time)):
        return checkpoint
    is_time = np.array([bool(column and column.is_time) for column in map(stored_column, checkpoint.columns)], bool)
    values = checkpoint.values + by_s * is_time[:, None]
    return replace(checkpoint, time=checkpoint.time + by_s, values=values, clock_offset=checkpoint.clock_offset + by_s)


def no_later_than(update: Update, now: float) -> Update:
    """Of a shard whose clock is ahead. All that it sends once it is set right would pass for old."""
    if (by_s := now - update.now) >= -TOLERANCE_S:
        return update
    findings = [each._replace(since=each.since + by_s, seen_at=each.seen_at + by_s) for each in update.findings]
    return replace(
        update, now=now, listening_since=update.listening_since + by_s, times=update.times + by_s, findings=findings
    )


async def redate_records(ledger: Ledger, clock: DaemonClock) -> None:
    """In this store only: each diagnoser of a cluster goes by its own clock."""
    for changes in (_dates_restored(ledger.store, clock), _brought_to_the_present(ledger.store, clock)):
        while batch := await asyncio.to_thread(list[list[Event]], islice(changes, _PER_WRITE)):
            await ledger.project([event for change in batch for event in change])


def redated_memory(memory: Document | None, clock: DaemonClock) -> Document | None:
    """A step forward is not time for which an alert's fault has stayed away."""
    if not (memory and (by_s := _forward_s(memory["published_at"], clock))):
        return memory
    returns_within_s, returned_at = memory.get("returns", (0.0, None))
    returns = [returns_within_s, returned_at and returned_at + by_s]
    return memory | {"published_at": memory["published_at"] + by_s, "returns": returns}


def _forward_s(stamp: float, clock: DaemonClock) -> float:
    return max(min(clock.step_s, clock() - stamp), 0.0)


def _brought_to_the_present(store: RecordStore, clock: DaemonClock) -> Iterator[list[Event]]:
    """Each record, and with it a note of its former dates."""
    now = clock()
    for event in _open_or_ending_after(store, now):
        data = event.data or {}
        depth = np.inf if event.kind == "alert" else 1  # other records, some of them large, have their latest on top
        happened = [time for path, time in _times(data, depth) if path[0] not in _PLANNED]
        is_to_come = event.kind == "silence" and data["starts_at"] > max(happened, default=now)
        if is_to_come or not (by_s := clock.correction(max(happened, default=now))):
            continue
        data = (store.alert(event.key) if event.kind == "alert" else data) or data
        floor = max((time for time in happened if time <= now), default=-np.inf)  # an end stays after its start
        moves = [(path, time, round(max(time + by_s, floor), 3)) for path, time in _times(data) if time > now]
        ended_at = event.ended_at and max(event.ended_at + by_s, floor)
        note = {"kind": event.kind, "key": event.key, "moves": moves, "by_s": by_s, "moved": now}
        # The clock has returned once it has gone forward by about as much as it went back.
        note |= {"latest": max(happened), "due_s": clock.unseen_s() - 0.9 * by_s}
        yield [
            _with_times(event._replace(data=data, ended_at=ended_at), {path: after for path, _, after in moves}),
            Event("redated", f"{event.kind} {event.key} {now:.3f}", note, max(happened)),
        ]


def _dates_restored(store: RecordStore, clock: DaemonClock) -> Iterator[list[Event]]:
    notes = [(each.key, each.data) for each in store.records("redated") if each.data]
    due = sorted((each for each in notes if each[1]["due_s"] <= clock.unseen_s()), key=lambda each: each[1]["due_s"])
    kinds = {note["kind"] for _, note in due} - {"alert"}
    records = {(kind, each.key): each for kind in kinds for each in store.records(kind)}
    for note_key, note in due:
        place, events = (note["kind"], note["key"]), [Event("redated", note_key, None)]
        if place not in records and note["kind"] == "alert" and (alert := store.alert(note["key"])):
            records[place] = alert_event(alert)
        if place in records:
            records[place] = _as_before(records[place], note)  # a clock that went back twice has left two notes
            events.append(records[place])
        yield events


def _as_before(event: Event, note: Document) -> Event:
    """What has been added to it meanwhile is dated by the clock that went back, and moves too."""
    former = {tuple(path): (before, after) for path, before, after in note["moves"]}
    times = {}
    for path, time in _times(event.data):
        if path in former and abs(time - former[path][1]) < 0.002:
            times[path] = former[path][0]
        elif note["moved"] <= time < note["latest"]:
            times[path] = time - note["by_s"]
    ended_at = event.ended_at and max([event.ended_at, *times.values()])
    return _with_times(event._replace(ended_at=ended_at), times)


def _open_or_ending_after(store: RecordStore, now: float) -> Iterator[Event]:
    yield from map(alert_event, store.alerts(AlertQuery(since=now)))
    for kind in set(get_args(Kind)) - {"alert", "redated"}:
        yield from store.records(kind, ended_after=now)


def _times(value: Any, depth: float = np.inf, path: _Path = (), is_time: bool = False) -> Iterator[tuple[_Path, float]]:
    if isinstance(value, dict) and len(path) < depth:
        for name, each in value.items():
            if name != "series":
                yield from _times(each, depth, (*path, name), is_time or bool(_TIME.fullmatch(name)))
    elif isinstance(value, list) and len(path) < depth:
        for at, each in enumerate(value):
            yield from _times(each, depth, (*path, at), is_time)
    elif is_time and isinstance(value, float | int) and not isinstance(value, bool):
        yield path, value
    elif is_time and isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", value):
        yield path, unix_seconds(value)


def _with_times(event: Event, times: dict[_Path, float]) -> Event:
    """It changes the event's document."""
    for (*parents, name), time in times.items():
        holder: Any = event.data
        for parent in parents:
            holder = holder[parent]
        holder[name] = rfc3339(time) if isinstance(holder[name], str) else time
    return alert_event(event.data) if event.kind == "alert" and event.data else event
