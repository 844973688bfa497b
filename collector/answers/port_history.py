"""The past of one port, as the API gives it."""

from typing import Any

import numpy as np

from collector.model.alert import rfc3339
from collector.model.arrays import Floats
from collector.model.document import Document
from collector.model.figures import rounded
from collector.model.history import KINDS, LEVELS
from collector.model.samples import Endpoint
from collector.store.history.history import History

Stretch = tuple[float, float]
MOST_EVENTS = 5000
_SERIES = {name: "pre_fec_ber" if name == "ber" else name for name in LEVELS}


def port_history(history: History, end: Endpoint, since: float, until: float) -> Document:
    events = history.events(since, until, [end.device], [end.port])
    levels = history.levels(since, until, [end.device], [end.port])
    is_gap = events["kind"] == "unwatched"
    # Its device may have reported without it, and then only the lack of a roll-up tells.
    gaps = _united([*_stretches(events[is_gap]), *_between(_stretches(levels), since, until)], since, until)
    happened = events[~is_gap]
    totals = dict.fromkeys(KINDS, 0.0) | happened.groupby("kind")["count"].sum().to_dict()
    totals["unwatched"] = sum(end - start for start, end in gaps)
    listed = list(happened.tail(MOST_EVENTS)[["time", "until", "kind", "count", "detail"]].itertuples(index=False))
    listed += [(start, end, "unwatched", end - start, "") for start, end in gaps]
    return {
        **end._asdict(),
        "watched_s": round(until - since - totals["unwatched"], 3),
        "totals": {kind: _count(count) for kind, count in totals.items()},
        "events": [
            {"time": rfc3339(start), "until": rfc3339(end), "kind": kind, "count": _count(count), "detail": detail}
            for start, end, kind, count, detail in sorted(map(tuple, listed))
        ],
        "events_left_out": max(len(happened) - MOST_EVENTS, 0),
        "series": {
            **{name: levels[name].round(3).tolist() for name in ("time", "until")},
            **{shown: _levels(levels[name].to_numpy()) for name, shown in _SERIES.items()},
        },
    }


def _stretches(frame: Any) -> list[Stretch]:
    return list(zip(frame["time"].tolist(), frame["until"].tolist(), strict=True))


def _between(stretches: list[Stretch], since: float, until: float) -> list[Stretch]:
    edges = [since, *(edge for stretch in _united(stretches, since, until) for edge in stretch), until]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _united(stretches: list[Stretch], since: float, until: float) -> list[Stretch]:
    united: list[Stretch] = []
    for start, end in sorted((max(start, since), min(end, until)) for start, end in stretches):
        if united and start <= united[-1][1]:
            united[-1] = (united[-1][0], max(end, united[-1][1]))
        elif start < end:
            united.append((start, end))
    return united


def _count(count: float) -> float:
    return int(count) if count == int(count) else round(count, 3)


def _levels(values: Floats) -> list[float | None]:
    """To three digits. A month has few distinct values, so each is rounded once."""
    distinct, which = np.unique(values, return_inverse=True)
    levels = list(map(rounded, distinct.tolist()))
    return [levels[each] for each in which.tolist()]
