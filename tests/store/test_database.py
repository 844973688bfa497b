"""A copy of a folder whose database is open is what `kill -9` leaves."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from collector.store.database import Database

MIGRATIONS = ["CREATE TABLE rows (text); CREATE INDEX by_text ON rows (text)", "CREATE TABLE more (x)"]


def write(database, count):
    with database.writing() as db:
        db.executemany("INSERT INTO rows VALUES (hex(randomblob(300)))", [()] * count)


def checkpoint(database, mode="TRUNCATE"):
    with database.reading() as db:
        db.execute(f"PRAGMA wal_checkpoint({mode})")


def back_up(database, path):
    with database.reading() as db, closing(sqlite3.connect(path)) as copy:
        db.backup(copy)


def rows_in(folder):
    with closing(Database(folder / "x.db", MIGRATIONS)) as database, database.reading() as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return db.execute("SELECT count(*) FROM rows").fetchone()[0]


@pytest.mark.parametrize(("copied_by", "is_far_behind"), [("sqlite", True), ("sqlite", False), ("cp", True)])
def test_a_copy_put_beside_the_log_of_a_killed_run_opens_as_it_was_copied(tmp_path, copied_by, is_far_behind):
    (data := tmp_path / "data").mkdir()
    with closing(Database(data / "x.db", MIGRATIONS)) as database:
        checkpoint(database)
        write(database, 10)
        if copied_by == "sqlite":
            back_up(database, tmp_path / "copy")
        else:
            checkpoint(database)
            shutil.copy(data / "x.db", tmp_path / "copy")
        write(database, 500)
        if is_far_behind:
            checkpoint(database)
        write(database, 5)
        killed = shutil.copytree(data, tmp_path / "killed")
    shutil.copy(tmp_path / "copy", killed / "x.db")
    assert rows_in(killed) == 10
    assert (killed / "replaced-1-x.db-wal").stat().st_size


@pytest.mark.parametrize("seed", range(3))
def test_a_database_keeps_its_own_log_wherever_it_is_killed(tmp_path, seed):
    chance, rows = random.Random(seed), 0
    (data := tmp_path / "data").mkdir()
    if seed:  # it began as a backup of an older format
        with closing(Database(tmp_path / "first.db", MIGRATIONS[:1])) as first:
            back_up(first, data / "x.db")
    with closing(Database(data / "x.db", MIGRATIONS)) as database:
        for step in range(25):
            assert rows_in(shutil.copytree(data, tmp_path / str(step))) == rows
            write(database, added := chance.choice([0, 1, 50]))
            rows += added
            if chance.random() < 0.3:
                checkpoint(database, chance.choice(["PASSIVE", "RESTART", "TRUNCATE"]))
    assert not list(tmp_path.rglob("replaced-*"))
