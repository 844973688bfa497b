"""The journal's records as DataFrames, with names in place of numbers."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from collector.model.history import BY_MINUTE, DAY_S, LEVELS, SHARES, TABLES, Kind, Records
from collector.store.history.directory import PortListing
from collector.store.history.journal import record_bytes

WATCHED = "watched"
LOST = "lost"  # in a sealed day, the kind of a row that stands for a device whose records the journal had lost
# The journal's tables from which each kind of frame is made.
SOURCES = {"events": ("events", "modules", "notes"), "roll_ups": ("roll_ups",), "traffic": ("traffic",)}
_WORDS = {
    Kind.PAUSED: ("pause", "paused by its peer"),
    Kind.PAUSING: ("pause", "pausing its peer"),
    Kind.ABSENT: ("unwatched", "its device gave no value for it"),
}
_KINDS, _DETAILS = np.array([_WORDS.get(kind, (kind.name.lower(), "")) for kind in Kind], object).T


class PortNames:
    def __init__(self, listings: Iterable[PortListing]) -> None:
        known = list(listings)
        self._position = np.zeros(max((each.number for each in known), default=0) + 1, np.intp)
        self._position[[each.number for each in known]] = np.arange(len(known))
        self._devices = pd.Index([each.name for each in known], dtype=str)
        # Each device's ports follow an empty name, which stands for the whole device.
        self._first_port = np.cumsum([1, *(len(each.ports) + 1 for each in known)])
        ports = pd.Categorical(["", *chain.from_iterable((*each.ports, "") for each in known)])
        self._port_codes, self._ports = ports.codes, ports.categories

    def frame(self, table: str, records: dict[str, Records]) -> pd.DataFrame:
        if table == "roll_ups":
            return self._placed(records[table], **{name: records[table][name] for name in (*SHARES, *LEVELS)})
        if table == "traffic":
            hours = records[table]
            series = {name: pd.Series(list(hours[name].astype(np.float32)), dtype=object) for name in BY_MINUTE}
            return self._placed(hours, **series)
        events, modules, notes = records["events"], records["modules"], records["notes"]
        kinds = events["kind"]
        frames = [self._placed(events, kind=_KINDS[kinds], count=events["count"], detail=_DETAILS[kinds])]
        if len(modules):
            serials = [f"{removed} -> {fitted}" for removed, fitted in modules[["removed", "fitted"]].tolist()]
            frames.append(self._placed(modules, kind="module", count=1.0, detail=serials))
        if len(notes):
            frames.append(self._placed(notes, kind=notes["kind"].tolist(), count=1.0, detail=notes["detail"].tolist()))
        return pd.concat(frames, ignore_index=True) if frames[1:] else frames[0]

    def _placed(self, records: Records, **columns: object) -> pd.DataFrame:
        devices = self._position[records["device"]]
        ports = self._port_codes[self._first_port[devices] + records["port"]]
        return pd.DataFrame(
            {
                "device": pd.Categorical.from_codes(devices, self._devices),
                "port": pd.Categorical.from_codes(ports, self._ports),
                "time": records["time"],
                "until": records["until"],
                **columns,
            }
        )


class WantedRows(NamedTuple):
    """Which of a day's rows in the journal are wanted."""

    day: int
    after_serial: int
    up_to_serial: int = 2**62
    since: float = -np.inf
    until: float = np.inf


def read_journal(
    db: sqlite3.Connection, table: str, wanted: WantedRows, devices: Sequence[int], on_damage: Callable[[int], None]
) -> Records:
    """`on_damage` is told of each device that has an unreadable row."""
    sql = (
        "SELECT device, time, until, records FROM ended WHERE day = ? AND serial > ? AND serial <= ?"
        " AND until >= ? AND time <= ? AND tabled = ? AND device IN (SELECT value FROM json_each(?))"
    )
    keys, parts = [], []
    # Events are few, and each can fail a cable, so none is passed over on the word of a time that has no checksum.
    asked = wanted if table in ("roll_ups", "traffic") else wanted._replace(since=-np.inf, until=np.inf)
    for device, time, until, blob in db.execute(sql, (*asked, table, str(list(devices)))):
        try:
            part, key = record_bytes(table, blob), (device, float(time), float(until))
        except (zlib.error, ValueError, TypeError):
            part = b""
        if part:
            keys.append(key)
            parts.append(part)
        else:
            on_damage(device)
    found = np.frombuffer(bytearray().join(parts), TABLES[table])
    if not parts:
        return found
    # A row's keys must be those of its records.
    sizes = np.array([len(part) for part in parts]) // found.itemsize
    starts = sizes.cumsum() - sizes
    times, untils = np.minimum.reduceat(found["time"], starts), np.maximum.reduceat(found["until"], starts)
    is_whole = (np.array(keys) == np.column_stack([found["device"][starts], times, untils])).all(axis=1)
    for row in np.flatnonzero(~is_whole).tolist():
        on_damage(keys[row][0])
    return found if is_whole.all() else found.compress(is_whole.repeat(sizes))


def with_lost_rows(events: pd.DataFrame, devices: list[str], day: int) -> pd.DataFrame:
    times = {"time": float(day * DAY_S), "until": float((day + 1) * DAY_S)}
    lost = pd.DataFrame({"device": devices, "port": "", **times, "kind": LOST, "count": 0.0, "detail": ""})
    places = {name: events[name].dtype for name in ("device", "port")}
    return pd.concat([events, lost.astype(places)], ignore_index=True)


def without_watching(tables: dict[str, Records], devices: Iterable[int]) -> dict[str, Records]:
    """A device that has lost records must not seem to have been watched, and quiet. Its other events stay."""
    kept, damaged = dict(tables), list(devices)
    if damaged:
        events, roll_ups = tables["events"], tables["roll_ups"]
        kept["events"] = events.compress((events["kind"] != Kind.WATCHED) | ~np.isin(events["device"], damaged))
        kept["roll_ups"] = roll_ups.compress(~np.isin(roll_ups["device"], damaged))
    return kept
