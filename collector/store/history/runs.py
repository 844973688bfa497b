"""Merge a port's events of one kind into runs, so that a port that errs in every sample does not fill the disk."""

import numpy as np

from collector.model.arrays import Bools
from collector.model.history import Kind, Records, day_of

RUN_S = 300  # no run goes on past a multiple of this, so that a count can be placed in time
_MOST_RUNS = 10  # of one kind at one port in that time; the last takes in all that follow


def into_runs(events: Records) -> Records:
    """Samples that follow one another are one run, but each drop of a link stays apart. The counts add up the same."""
    events = _in_order(events)
    first = _firsts(events, events["until"] // RUN_S)
    apart = first | (events["kind"] == Kind.FLAP)
    apart[1:] |= events["time"][1:] > events["until"][:-1]
    runs = apart.cumsum()
    earlier = runs - np.maximum.accumulate(np.where(first, runs, 0))
    return _merged(events, apart & (earlier < _MOST_RUNS))


def into_days(events: Records) -> Records:
    """One event for each port, kind and day: the least that loses no count. Times of watching are dropped."""
    events = _in_order(events[events["kind"] != Kind.WATCHED])
    return _merged(events, _firsts(events, day_of(events["until"])))


def _in_order(events: Records) -> Records:
    return events.take(np.lexsort((events["until"], events["kind"], events["port"], events["device"])))


def _firsts(events: Records, period: Records) -> Bools:
    first: Bools = np.arange(len(events)) == 0
    for key in (events["device"], events["port"], events["kind"], period):
        first[1:] |= key[1:] != key[:-1]
    return first


def _merged(events: Records, begins: Bools) -> Records:
    starts = np.flatnonzero(begins)
    runs = events.take(starts)
    if len(starts):
        runs["until"] = np.maximum.reduceat(events["until"], starts)
        runs["count"] = np.add.reduceat(events["count"], starts)
    return runs
