import json
import os
import shutil
import sqlite3
import stat
import time
import zipfile
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from collector.model.errors import InputError
from collector.service.backup.archive import MANIFEST
from collector.service.backup.back_up import back_up
from collector.service.backup.restore import restore
from collector.store.data_directory import locked
from collector.store.sequences import NAME, Sequences
from tests.harness import Clock, Collector
from tests.store.test_formats import WRITTEN_AT

pytestmark = pytest.mark.slow


def contents(folder):
    """Without what was set aside, the lock and the reserved sequences."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(("replaced", "lock", NAME))}


def members(backup):
    with zipfile.ZipFile(backup) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != MANIFEST}


def move_on(data):
    """As a later run that was killed leaves it."""
    (later := data / "history" / "2031-01-01.9").mkdir()
    for path in (later / "events-1-of-1.parquet", data / "recording" / "segment-0000000002.partial"):
        path.write_bytes(b"later")
    for name in ("alerts.db", "alerts.db-wal", "alerts.db-shm", "history/journal.db-wal", "clock.json"):
        (data / name).write_bytes(b"later")
    return contents(data)


def rewritten(backup, files, /, **manifest):
    files = members(backup) | files
    sizes = {str(getattr(name, "filename", name)): len(content) for name, content in files.items()}
    with zipfile.ZipFile(backup, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
        archive.writestr(MANIFEST, json.dumps({"version": 1, "created_at": 1.0, "files": sizes} | manifest))


def newer_database(backup):
    (path := backup.with_name("newer.db")).write_bytes(members(backup)["ports.db"])
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    rewritten(backup, {"ports.db": path.read_bytes()})


def link(backup):
    member = zipfile.ZipInfo("history/link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    rewritten(backup, {member: b".."})


def flipped(backup):
    whole = bytearray(backup.read_bytes())
    whole[whole.index(b"PAR1") + 20] ^= 1
    backup.write_bytes(whole)


BAD_ARCHIVES = {
    "cut": (lambda backup: backup.write_bytes(backup.read_bytes()[:-40]), "cut short"),
    "empty": (lambda backup: backup.write_bytes(b""), "not a Fabricwatch backup"),
    "foreign": (lambda backup: zipfile.ZipFile(backup, "w").close(), "not a Fabricwatch backup"),
    "a flipped bit": (flipped, "does not match its checksum"),
    "newer": (lambda backup: rewritten(backup, {}, version=2), "newer release"),
    "a newer database": (newer_database, r"ports\.db in .* newer release"),
    "a damaged database": (lambda backup: rewritten(backup, {"alerts.db": b"?" * 8192}), r"alerts\.db in .* cannot"),
    "a missing file": (lambda backup: rewritten(backup, {}, files={"alerts.db": 1}), "manifest lists"),
    "a path that climbs": (lambda backup: rewritten(backup, {"history/../../../out": b""}), "no file of a data"),
    "an absolute path": (lambda backup: rewritten(backup, {f"{backup.parent}/out": b""}), "no file of a data"),
    "a link": (link, "no file of a data"),
}


@pytest.mark.parametrize("kind", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_and_changes_nothing(data, backup, kind):
    spoil, message = BAD_ARCHIVES[kind]
    spoil(backup)
    before = move_on(data)
    with pytest.raises(InputError, match=message):
        restore(backup, data)
    assert contents(data) == before and not list(data.glob("re[sp]*")) and not list(backup.parent.rglob("out"))


def test_nothing_later_stays_beside_what_is_restored_and_nothing_is_lost(data, backup):
    before = move_on(data)
    (data / "notes.txt").write_bytes(b"mine")
    [aside] = restore(backup, data).set_aside
    assert contents(data) == members(backup) | {"notes.txt": b"mine"}
    assert contents(aside) == before
    assert restore(backup, data).set_aside != [aside] and contents(aside) == before


class Killed(BaseException):
    pass


def test_a_restore_that_is_killed_at_any_step_is_either_not_begun_or_finished_by_the_next_start(data, backup, tmp_path):
    before, outcomes = move_on(data), set()
    for steps in count():
        copy, left = shutil.copytree(data, tmp_path / f"copy{steps}"), iter(range(steps))

        def dying(step, left=left):
            def step_or_die(*arguments, **options):
                if next(left, None) is None:
                    raise Killed
                return step(*arguments, **options)

            return step_or_die

        with pytest.MonkeyPatch.context() as patch:
            for name in ("rename", "replace", "unlink"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            try:
                restore(backup, copy)
                break
            except Killed:
                pass
        with locked(copy, "in use"):
            outcomes.add(is_finished := contents(copy) != before)
        if is_finished:
            assert contents(copy) == members(backup)
            assert [contents(each) for each in copy.glob("replaced-*")] == [before]
    assert outcomes == {False, True} and steps > 15


def test_the_daemon_finishes_a_restore_that_was_cut_short(data, backup, monkeypatch):
    move_on(data)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Path, "rename", lambda *_: (_ for _ in ()).throw(Killed()))
        restore(backup, data)
    with pytest.raises(InputError, match="was cut short"):
        back_up(data, backup)
    with Collector(data, clock=Clock(WRITTEN_AT)) as collector:
        assert collector.alerts(device="leaf01")


def test_history_on_another_disk_stays_there(data, backup):
    if not os.access("/dev/shm", os.W_OK) or Path("/dev/shm").stat().st_dev == data.stat().st_dev:
        pytest.skip("needs a second file system")
    with TemporaryDirectory(dir="/dev/shm") as disk:
        (data / "history").symlink_to(elsewhere := Path(shutil.move(data / "history", disk)))
        assert back_up(data, backup).manifest.files.keys() > {"history/journal.db", "alerts.db"}
        before = contents(elsewhere)
        _, aside = restore(backup, data).set_aside
        assert contents(aside) == before and (data / "history").is_symlink()
        assert (elsewhere / "journal.db").read_bytes() == members(backup)["history/journal.db"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_what_root_restores_belongs_to_the_owner_of_the_directory(backup, tmp_path):
    (data := tmp_path / "service").mkdir()
    os.chown(data, 10001, 10002)
    restore(backup, data)
    restore(backup, data)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in data.rglob("*")} == {(10001, 10002)}


@pytest.mark.parametrize("clock_is", ["right", "behind"])
@pytest.mark.parametrize("into", ["data", "another machine"])
def test_sequences_rise_past_those_that_were_used_after_the_backup(data, tmp_path, monkeypatch, into, clock_is):
    now = time.time()
    Sequences(data, lambda: now - 60).take(0)
    back_up(data, tmp_path / "backup.zip")
    used = Sequences(data, lambda: now + 86_400).take(0)
    monkeypatch.setattr(time, "time", lambda: now + 2 * 86_400 if clock_is == "right" else 1000.0)
    restore(tmp_path / "backup.zip", tmp_path / into)
    assert used < Sequences(tmp_path / into, lambda: 1000.0).take(0) < 2**53


def test_a_backup_of_format_1_is_restored_with_its_alerts_and_its_reserved_sequences(tmp_path):
    restore(Path(__file__).parent / "format-1" / "backup.zip", tmp_path)
    assert Sequences(tmp_path, lambda: 0.0).take(0) > 1_800_000_000_000_000
    with Collector(tmp_path, clock=Clock(WRITTEN_AT)) as collector:
        assert [each["id"] for each in collector.alerts(device="leaf01")] == ["84ef3cd8ae9e0c9f"]
