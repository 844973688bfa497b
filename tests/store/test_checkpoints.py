"""What ports.db carries from one process to the next, in each of its formats."""

import sqlite3
from contextlib import closing

import pytest

from collector.engine import Engine
from collector.model.samples import Column, Declaration, Port, Report
from collector.model.updates import COUNTED
from collector.store.checkpoints import CheckpointStore
from tests.store.test_formats import WRITTEN_AT, restored

LEAF = Declaration("leaf01", (Port("swp1"),), tuple(map(Column, ("oper_up", "link_downs", "rtt_us"))), 10)


def report(time, link_downs, rtt_us):
    return Report.from_values(LEAF, time, [{"oper_up": 1, "link_downs": link_downs, "rtt_us": rtt_us}])


def test_format_3_has_the_counters_of_events_and_the_running_streaks(tmp_path):
    """It was written with 7 drops counted, and 50 s into a slow round trip."""
    engine = Engine()
    with closing(CheckpointStore(restored("ports-format-3", tmp_path))) as store:
        for checkpoint in store.load():
            engine.restore(checkpoint)
    [update] = engine.ports.step([report(WRITTEN_AT + 10, 11, 500)], WRITTEN_AT + 10)
    assert (update.tally.kinds.tolist(), update.tally.counts.tolist()) == ([COUNTED.index("flap")], [4])
    assert [each.since for each in update.findings if each.detector == "latency"] == [WRITTEN_AT - 50]


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_an_earlier_format_becomes_3_with_every_value(tmp_path, folder):
    with closing(sqlite3.connect(restored(folder, tmp_path) / "ports.db")) as db:
        written = dict(db.execute("SELECT device, learned FROM baselines"))
    with closing(CheckpointStore(tmp_path)) as store:
        assert {each.declaration.device: each.values.tobytes() for each in store.load()} == written != {}
    with closing(sqlite3.connect(tmp_path / "ports.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
