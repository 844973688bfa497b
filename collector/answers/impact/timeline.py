"""A job's events, thinned out to what fits one screen."""

from typing import Any

import pandas as pd

from collector.answers.impact.past import JobPast
from collector.model.alert import rfc3339
from collector.model.samples import Endpoint

_GRAVEST_FIRST = ("flap", "errors", "module", "discards", "retransmissions", "pause", "unwatched")
_MOST_PLACES, _MOST_UNWATCHED = 20, 5
_STEPS = 100  # a port's events of one kind within one step of the period are given as one
_PLACE = ["device", "port"]


def shown_events(past: JobPast) -> tuple[list[dict[str, Any]], int]:
    """Those of the worst places, the worst place first and each in order of time; and how many places are left out."""
    events = past.events
    # A device that never reported is a blind spot, with nothing to place in time.
    events = events[(events["port"] != "") | (events["count"] < past.seconds - 1e-3)]
    places = _ranked_places(events)
    only_unwatched = places["gravity"] == _GRAVEST_FIRST.index("unwatched")
    chosen = pd.concat([places[~only_unwatched].head(_MOST_PLACES), places[only_unwatched].head(_MOST_UNWATCHED)])
    events = events.merge(chosen[_PLACE].assign(turn=range(len(chosen))), on=_PLACE)
    events["step"] = (events["time"] - past.since) * _STEPS // past.seconds
    merged = events.groupby(["turn", *_PLACE, "kind", "detail", "step"], as_index=False).agg(
        {"time": "min", "until": "max", "count": "sum"}
    )
    return [_event(past, row) for row in merged.sort_values(["turn", "time"]).to_dict("records")], len(places) - len(
        chosen
    )


def _ranked_places(events: pd.DataFrame) -> pd.DataFrame:
    """Each by its gravest kind of event, and then by the count of that."""
    counts = events.groupby([*_PLACE, "kind"], as_index=False).agg({"count": "sum"})
    counts["gravity"] = counts["kind"].map(_GRAVEST_FIRST.index)
    return counts.sort_values(["gravity", "count"], ascending=[True, False]).drop_duplicates(_PLACE)


def _event(past: JobPast, row: dict[Any, Any]) -> dict[str, Any]:
    end = Endpoint(row["device"], row["port"])
    link = past.link_at.get(end)
    far = next((each for each in link.ends if each != end), None) if link else None
    return {
        "device": end.device,
        "port": end.port or None,
        "peer_device": far and far.device,
        "peer_port": far and far.port,
        "on_own_link": past.is_own(link) if link else end.device in past.paths.nodes,
        "kind": row["kind"],
        "time": rfc3339(row["time"]),
        "until": rfc3339(row["until"]),
        "count": max(round(row["count"]), 1),
        "detail": row["detail"],
    }
