"""History as it stood at one moment, so that a query counts each record once while saving and sealing go on."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np

from collector.model.history import TABLES, Kind, Records, joined
from collector.store.history.days import SealedDay
from collector.store.history.directory import PortListing
from collector.store.history.recorder import Recorder


class View(NamedTuple):
    now: float
    directory: Path
    listings: list[PortListing]  # of the devices that were asked for
    unsaved: dict[str, Records]
    journal: sqlite3.Connection | None  # within a transaction
    sealed: list[SealedDay]


def in_memory(
    recorder: Recorder, devices: list[str] | None, now: float
) -> tuple[list[PortListing], dict[str, Records]]:
    """The wait for a device's next sample counts as watched, until that sample is late."""
    entries, watching = recorder.directory.entries, recorder.watching
    listings = [entries[name].listing for name in (entries if devices is None else devices) if name in entries]
    numbers = np.array([each.number for each in listings], np.int32)
    events, roll_ups = recorder.open_events(), recorder.roll_ups.open(numbers)
    for records, extends in ((events, events["kind"] == Kind.WATCHED), (roll_ups, True)):
        device = records["device"]
        waits = extends & (watching.late_at[device] >= now) & (records["until"] == watching.until[device])
        records["until"][waits] = np.maximum(records["until"][waits], now)
    still_open = {"events": [events], "roll_ups": [roll_ups], "traffic": [recorder.traffic.open(numbers)]}
    unsaved = {
        table: joined(dtype, recorder.ended[table] + still_open.get(table, [])) for table, dtype in TABLES.items()
    }
    return listings, {table: records[np.isin(records["device"], numbers)] for table, records in unsaved.items()}
