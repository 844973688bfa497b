"""Sealed days, expiry, and what happens when the disk or a file fails."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from collector.model.history import DAY_S
from collector.store.history import recorder, sealing
from collector.store.history.history import History
from tests.rig import START
from tests.store.history.recorded import PORT

MIDNIGHT = START // DAY_S * DAY_S + DAY_S
SAMPLE = Path(__file__).parent / "format-1"


def across_midnight(recorded):
    """A drop and a new module before midnight, and errors after it."""
    rig = recorded(start=MIDNIGHT - 3600, interval=600)
    rig.redeclare(PORT, module_serial="OLD1")
    rig.run(1800).bump(PORT, link_downs=1)
    rig.redeclare(PORT, module_serial="NEW2")
    rig.run(2400).bump(PORT, crc_errors=9)
    return rig.run(3600)


def assert_same(answers, others):
    for one, other in zip(answers, others, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(one), pd.DataFrame(other))


def test_sealing_and_a_restart_change_no_answer(recorded, monkeypatch):
    monkeypatch.setattr(sealing, "_PORTS_PER_PART", 10)
    rig = across_midnight(recorded)
    before = rig.answers()
    rig.history.save()
    day = rig.history.files.due_for_sealing(rig.now)
    sealing.seal(rig.directory, day.day, day.serial)
    assert_same(before, rig.answers())  # while the journal still has that day
    rig.seal()
    rig.restart()
    assert_same(before, rig.answers())
    assert len(list(day.path.glob("roll_ups-*"))) == 4


def test_a_sealed_day_opens_in_plain_pandas(recorded):
    rig = across_midnight(recorded)
    rig.seal()
    events = pd.read_parquet(next(rig.directory.glob("2027-01-15.*/events-*")))
    assert events[events["kind"] == "flap"][["device", "port", "count"]].values.tolist() == [["leaf0", "swp1", 1]]


def test_the_first_format_opens_whole(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "history")
    since, until = MIDNIGHT - 3000, MIDNIGHT + 4200
    with closing(History(tmp_path / "history", lambda: until)) as history:
        assert history.events(since, until)[["device", "port", "kind", "count", "detail"]].values.tolist() == [
            ["leaf0", "swp1", "flap", 1, ""],
            ["leaf0", "swp1", "module", 1, "OLD1 -> NEW2"],
            ["leaf0", "swp1", "errors", 9, ""],
        ]
        totals = history.totals(since, until)
        assert len(totals) == 32 and (totals["watched_s"] == 7200).all()
        assert totals["worst_ber"].tolist() == pytest.approx([1e-9] * 32, rel=0.01)
        assert history.files.problem() is None


@pytest.mark.parametrize("limits", [(MIDNIGHT + 1, 1 << 30), (0, None)], ids=["retention", "cap"])
def test_the_oldest_day_goes_and_its_time_is_unwatched(recorded, limits):
    rig = across_midnight(recorded)
    rig.seal()
    files = rig.history.files
    files.trim(MIDNIGHT - 1, 1 << 30)
    assert len(rig.events("flap")) == 1
    files.trim(limits[0], limits[1] or files._journal.used_bytes())
    assert rig.events("flap") == [] and len(rig.events("errors")) == 1
    assert rig.events("unwatched", "leaf0") == [(0, 3000, 3000)]
    assert files.problem() is None


def test_a_cap_that_one_day_passes_stops_the_saving_and_says_so(recorded):
    rig = recorded().run(30)
    rig.history.files.trim(0, 1000)
    rig.history.save()
    assert "history.max_mb" in rig.history.files.problem()
    rig.restart(killed=True)
    assert rig.history.watched_s(START, rig.now, ["leaf0"]).tolist() == [0]


def test_a_full_disk_loses_nothing_that_memory_can_hold(recorded):
    rig = across_midnight(recorded).run(20_000)
    writer = rig.history.files._journal.database._writer
    writer.execute("PRAGMA max_page_count = 1")
    before = rig.answers()
    rig.history.save()
    assert "disk is full" in rig.history.files.problem()
    assert_same(before, rig.answers())
    writer.execute("PRAGMA max_page_count = 100000")
    rig.history.save()
    assert rig.history.files.problem() is None
    rig.restart()
    assert_same(before, rig.answers())


def test_a_disk_that_stays_full_costs_detail_but_no_count(recorded, monkeypatch):
    monkeypatch.setattr(recorder, "_MOST_UNSAVED_BYTES", 200)
    rig = recorded(interval=600).run(1800)
    rig.history.files.trim(0, 1000)
    for _ in range(20):
        rig.bump(PORT, link_downs=1)
        rig.run(600).history.save()
    drops = rig.events("flap")
    assert len(drops) < 10 and sum(count for *_, count in drops) == 20


def newer(path):
    pq.write_table(pq.read_table(path).replace_schema_metadata({"fabricwatch.history.version": "2"}), path)


@pytest.mark.parametrize("spoil", [lambda path: path.write_bytes(path.read_bytes()[:300]), Path.unlink, newer])
def test_a_day_that_cannot_be_read_is_unwatched_and_named(recorded, spoil):
    rig = across_midnight(recorded)
    rig.seal()
    spoil(next(rig.directory.glob("*/events-*")))
    assert rig.events("unwatched", "leaf0") == [(0, 3000, 3000)]
    assert len(rig.events("errors")) == 1
    assert "2027-01-15" in rig.history.files.problem()


def test_a_damaged_row_takes_its_devices_watching_with_it(recorded):
    rig = recorded(interval=600).run(1800)
    rig.bump(PORT, link_downs=1)
    rig.run(1800).history.save()
    with closing(sqlite3.connect(rig.directory / "journal.db")) as db, db:
        db.execute("UPDATE ended SET records = x'00' WHERE tabled = 'events'")
    assert rig.history.watched_s(START, rig.now, ["leaf0", "leaf1"]).tolist() == [0, 3000]
    assert "damaged" in rig.history.files.problem()


def test_a_damaged_journal_is_set_aside_and_the_sealed_days_stay(recorded):
    rig = across_midnight(recorded)
    rig.seal()
    rig.history.close()
    (rig.directory / "journal.db").write_bytes(b"not a database" * 100)
    rig.restart()
    rig.run(1800).restart()
    assert len(rig.events("flap")) == 1
    assert rig.events("unwatched", "leaf0")[1:] == [(3000, 8400, 5400)]
    assert "damaged-journal.db" in rig.history.files.problem()


def test_the_journal_of_a_newer_release_is_left_as_it_is(recorded):
    rig = recorded().run(30)
    rig.history.close()
    with closing(sqlite3.connect(path := rig.directory / "journal.db")) as db:
        db.execute("PRAGMA user_version = 99")
    stored = path.read_bytes()
    rig.restart()
    rig.run(30).history.save()
    assert "newer release" in rig.history.files.problem()
    assert path.read_bytes() == stored


def test_a_departed_device_keeps_its_past_when_another_gets_its_number(recorded):
    rig = across_midnight(recorded)
    rig.silent.add("leaf0")
    rig.now += 3 * DAY_S
    rig.run(1200).seal()
    rig.history.forget_departed()
    assert "leaf0" not in rig.history._recorder.directory.entries
    rig.take([replace(each, declaration=replace(each.declaration, device="new")) for each in rig.reports()[:1]])
    rig.restart()
    assert len(rig.events("flap")) == len(rig.events("errors")) == 1
    assert rig.history.watched_s(rig.start, rig.now, ["leaf0", "new"]).tolist() == [7200, 0]


@pytest.mark.parametrize("spoil", [lambda path: path.write_bytes(path.read_bytes()[:-9]), Path.unlink])
def test_a_file_that_is_cut_short_or_missing_is_found_without_a_query(recorded, spoil):
    rig = across_midnight(recorded)
    rig.seal()
    rig.history.files.check_files()
    assert rig.history.files.problem() is None
    spoil(next(rig.directory.glob("*/roll_ups-*")))
    rig.history.files.check_files()
    assert "2027-01-15" in rig.history.files.problem()
