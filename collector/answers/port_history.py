"""The past of one port, as the API gives it."""

from functools import partial

import numpy as np

from collector.answers.inventory import ends_of_cable
from collector.answers.view import FabricView
from collector.model.alert import rfc3339
from collector.model.arrays import Floats
from collector.model.document import Document
from collector.model.figures import rounded
from collector.model.history import KINDS, LEVELS
from collector.model.samples import Endpoint
from collector.store.history.history import Frame, History

MOST_EVENTS = 5000
_SERIES = {name: "pre_fec_ber" if name == "ber" else name for name in LEVELS}


def cable_history(view: FabricView, end: Endpoint, since: float, until: float) -> Document | None:
    """With that of its far end. None if there is no such port, now or in the history of that period."""
    ends = view.look(lambda scene: ends_of_cable(scene, end))
    recorded = {each: view.history.spelling_of(each) for each in ends or [end]}
    own, *peer = (port_history(view.history, name or each, since, until) for each, name in recorded.items())
    if not (ends or recorded[end] or own["series"]["time"]):
        return None
    return {"since": rfc3339(since), "until": rfc3339(until), **own, "peer": peer[0] if peer else None}


def port_history(history: History, end: Endpoint, since: float, until: float) -> Document:
    events = history.events(since, until, [end.device], [end.port])
    levels = history.levels(since, until, [end.device], [end.port])
    is_gap = events["kind"] == "unwatched"
    gaps = _gaps(end.device, events[is_gap], levels, since, until)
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


def _gaps(device: str, unwatched: Frame, levels: Frame, since: float, until: float) -> list[tuple[float, float]]:
    """The device may have reported without the port, and then only the lack of a roll-up tells."""
    import pandas as pd

    from collector.store.history.answers import gaps_between

    between = partial(gaps_between, devices=[device], since=since, until=until)
    gaps = between(between(pd.concat([unwatched, between(levels)])))  # the two outer steps join what overlaps
    return list(zip(gaps["time"].tolist(), gaps["until"].tolist(), strict=True))


def _count(count: float) -> float:
    return int(count) if count == int(count) else round(count, 3)


def _levels(values: Floats) -> list[float | None]:
    """To three digits. A month has few distinct values, so each is rounded once."""
    distinct, which = np.unique(values, return_inverse=True)
    levels = list(map(rounded, distinct.tolist()))
    return [levels[each] for each in which.tolist()]
