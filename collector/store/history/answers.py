"""What the queries of history work out from its records."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from collector.model.allowance import check_allowance
from collector.model.history import HOUR_S, KINDS, LEVELS, MINUTE_S, MINUTES, SHARES, Minutes
from collector.store.history.frames import WATCHED
from collector.store.history.reader import HistoryReader

_PLACE = ["device", "port"]
_EVENT = [*_PLACE, "kind", "time", "until", "count", "detail"]
_SECONDS = [f"{share}_s" for share in SHARES]
_SUMS = dict.fromkeys([*_SECONDS, "load_s", "load_known_s"], "sum")
_COMBINED = _SUMS | dict.fromkeys(("ber", "effective_ber", "peak_load"), "max")
_ROUNDING_S = 0.5  # seconds are kept as shares, to seven digits
_MOST_UNREDUCED_ROWS = 250_000


def events(reader: HistoryReader) -> pd.DataFrame:
    return _with_gaps(reader, _held(reader.frames("events")))


def unwatched(reader: HistoryReader) -> pd.DataFrame:
    return _with_gaps(reader, _of_watching(reader))


def _with_gaps(reader: HistoryReader, stored: pd.DataFrame) -> pd.DataFrame:
    is_watching = stored["kind"] == WATCHED
    gaps = gaps_between(stored[is_watching], _devices(reader, stored), reader.since, _end(reader))
    gaps = gaps.assign(port="", kind="unwatched", count=gaps["until"] - gaps["time"], detail="")
    return _whole([stored[~is_watching], gaps])[_EVENT].sort_values(["time", *_PLACE, "kind"], ignore_index=True)


def levels(reader: HistoryReader) -> pd.DataFrame:
    frame = _held(reader.frames("roll_ups")).sort_values([*_PLACE, "time"], ignore_index=True)
    return frame[[*_PLACE, "time", "until", *LEVELS, *SHARES]]


def traffic(reader: HistoryReader) -> Minutes:
    hosts = reader.devices or []
    hours = _held(reader.frames("traffic")).sort_values("time")
    hour, row = (
        (hours["until"] // HOUR_S).to_numpy(int),
        pd.Index(hosts, dtype=str).get_indexer(pd.Index(hours["device"])),
    )
    # Only the time that has records, since the period may be years long.
    first, last = (hour.min(), hour.max()) if len(hours) else (0, -1)
    check_allowance(len(hosts) * (last + 1 - first))
    gbps, waiting = np.full((2, len(hosts), last + 1 - first, MINUTES), np.nan, np.float32)
    if len(hours):
        # After a restart an hour has two records.
        np.fmax.at(gbps, (row, hour - first), np.stack(hours["tx_gbps"].tolist()))
        np.fmax.at(waiting, (row, hour - first), np.stack(hours["waiting_percent"].tolist()) / 100)
    ports = {(hosts[at], each): port for at, each, port in zip(row, hour.tolist(), hours["port"], strict=True) if port}
    start, end = max(reader.since // MINUTE_S - first * MINUTES, 0), _end(reader) // MINUTE_S + 1 - first * MINUTES
    shape, within = (len(hosts), (last + 1 - first) * MINUTES), np.s_[:, int(start) : int(max(end, 0))]
    start_s = float(first * HOUR_S + start * MINUTE_S)
    damaged = set(filter(reader.has_lost, hosts))
    return Minutes(hosts, start_s, gbps.reshape(shape)[within], waiting.reshape(shape)[within], ports, damaged)


def of_hosts(reader: HistoryReader) -> tuple[pd.DataFrame, pd.DataFrame, Minutes]:
    return totals(reader), events(reader), traffic(reader)


def watched_s(reader: HistoryReader) -> "pd.Series[float]":
    stored = _of_watching(reader)
    devices, end = _devices(reader, stored), _end(reader)
    gaps = gaps_between(stored[stored["kind"] == WATCHED], devices, reader.since, end)
    missed = (gaps["until"] - gaps["time"]).groupby(gaps["device"]).sum().reindex(devices, fill_value=0.0)
    return (max(end - reader.since, 0) - missed).rename("watched_s").rename_axis("device")


def totals(reader: HistoryReader) -> pd.DataFrame:
    ports = _reduced((_in_seconds(each, reader) for each in reader.frames("roll_ups")), _combined).set_index(_PLACE)
    ports["mean_load"] = ports.pop("load_s") / ports.pop("load_known_s")
    ports = ports.rename(columns={"ber": "worst_ber", "effective_ber": "worst_effective_ber"})

    stored = _reduced(reader.frames("events"), _counted)
    counts = stored[stored["port"] != ""].groupby([*_PLACE, "kind"])["count"].sum().unstack("kind")
    ports = ports.join(counts.reindex(columns=list(KINDS)), how="outer")
    ports = ports.fillna(dict.fromkeys([*KINDS, *_SECONDS], 0.0))
    ports["unwatched"] = (_end(reader) - reader.since - ports["watched_s"]).clip(lower=0)
    ports = ports.rename_axis(columns=None).reset_index()
    lost = ports["device"].isin([name for name in ports["device"].unique() if reader.has_lost(name)])
    return ports.assign(damaged=lost | ((ports["unwatched"] > _ROUNDING_S) & reader.lacks_a_journal))


def gaps_between(watched: pd.DataFrame, devices: list[str], since: float, until: float) -> pd.DataFrame:
    """The stretches of that time which no row of `watched` covers, for each device."""
    ends = pd.DataFrame({"device": pd.Series(devices, dtype=str), "time": float(until), "until": float(until)})
    spans = _whole([watched[["device", "time", "until"]], ends]).sort_values(["device", "time"])
    reached = spans.groupby("device")["until"].cummax().groupby(spans["device"]).shift().fillna(since).clip(lower=since)
    gaps = pd.DataFrame({"device": spans["device"], "time": reached, "until": spans["time"].clip(upper=until)})
    return gaps[gaps["until"] > gaps["time"]]


def _end(reader: HistoryReader) -> float:
    return min(reader.until, reader.view.now)


def _devices(reader: HistoryReader, stored: pd.DataFrame) -> list[str]:
    if reader.devices is not None:
        return reader.devices
    return sorted({*stored["device"].unique(), *(each.name for each in reader.view.listings)})


def _in_seconds(roll_ups: pd.DataFrame, reader: HistoryReader) -> pd.DataFrame:
    """A roll-up that lies partly outside the period counts for the part within it."""
    within_s = roll_ups["until"].clip(upper=reader.until) - roll_ups["time"].clip(lower=reader.since)
    seconds = {f"{share}_s": roll_ups[share] * within_s for share in SHARES}
    load_known_s = seconds["watched_s"].where(roll_ups["load"].notna(), 0)
    return roll_ups.assign(**seconds, load_known_s=load_known_s, load_s=roll_ups["load"] * load_known_s)


def _combined(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.groupby(_PLACE, observed=True, sort=False).agg(_COMBINED).astype(np.float64).reset_index()


def _counted(events: pd.DataFrame) -> pd.DataFrame:
    return events.groupby([*_PLACE, "kind"], observed=True, sort=False).agg({"count": "sum"}).reset_index()


def _of_watching(reader: HistoryReader) -> pd.DataFrame:
    """A device has about one such record a day, so they need no limit."""
    return _whole(frame[frame["kind"].isin([WATCHED, "unwatched"])] for frame in reader.frames("events"))


def _reduced(frames: Iterable[pd.DataFrame], reduce: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """As they are read, so that memory goes by the number of ports and not by the length of the period."""
    parts: list[pd.DataFrame] = []
    for frame in frames:
        parts.append(reduce(frame))
        if sum(map(len, parts[1:])) > max(len(parts[0]), _MOST_UNREDUCED_ROWS):
            parts = [reduce(_whole(parts))]
    return reduce(_whole(parts))


def _held(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """For an answer that needs every record at once."""
    held, records = [], 0
    for frame in frames:
        held.append(frame)
        check_allowance(records := records + len(frame))
    return _whole(held)


def _whole(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One frame, with names as plain text."""
    texts = ("device", "port", "kind", "detail")
    plain = [frame.astype({name: str for name in texts if name in frame}) for frame in frames]
    return pd.concat([frame for frame in plain if len(frame)] or plain[:1], ignore_index=True)
