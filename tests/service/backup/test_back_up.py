import zipfile

import pytest

from collector.model.errors import InputError
from collector.service.backup import back_up as module
from collector.service.backup.back_up import back_up
from collector.service.backup.restore import restore
from collector.store.history.history import History
from tests.store.history.test_files import MIDNIGHT, assert_same
from tests.store.test_formats import DAMAGE


def before(monkeypatch, owner, name, meanwhile):
    """Once, ahead of that step of the backup."""
    step = getattr(owner, name)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, name, step)
        meanwhile()
        return step(*arguments, **options)

    monkeypatch.setattr(owner, name, interrupted)


def answers_after_restore(rig, tmp_path):
    restore(tmp_path / "backup.zip", tmp_path / "new")
    rig.history.close()
    rig.history = History(tmp_path / "new" / "history", lambda: rig.now)
    assert rig.history.files.problem() is None
    return rig.answers()


@pytest.mark.slow
@pytest.mark.parametrize("step", ["snapshots", "sealed_days", "write_copy", "check_copy"])
def test_a_day_that_is_sealed_during_a_backup_is_in_it_once(rig, tmp_path, monkeypatch, step):
    expected = rig.answers()
    before(monkeypatch, module, step, rig.seal)
    back_up(tmp_path / "data", tmp_path / "backup.zip")
    assert rig.history.files.sealed()
    assert_same(answers_after_restore(rig, tmp_path), expected)


@pytest.mark.parametrize(("step", "files"), [("_copy_day", 0), ("_add", 3)])
def test_a_day_that_expires_during_a_backup_is_in_it_whole_or_not_at_all(rig, tmp_path, monkeypatch, step, files):
    rig.seal()
    before(monkeypatch, module._Copier, step, lambda: rig.history.files.trim(MIDNIGHT + 1, 1 << 30))
    manifest, warnings = back_up(tmp_path / "data", tmp_path / "backup.zip")
    assert not rig.history.files.sealed() and not warnings
    assert sum(name.endswith(".parquet") for name in manifest.files) == files


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_refused_and_the_last_backup_stays(data, backup, damage):
    good, path = backup.read_bytes(), data / "alerts.db"
    whole = path.read_bytes()
    if (spoilt := DAMAGE[damage](whole, path)) == whole:  # this store has no silence
        spoilt = whole.replace(b'"started_at"', b'"starved_at"')
    path.write_bytes(spoilt)
    with pytest.raises(InputError, match=f"{path} cannot be read"):
        back_up(data, backup)
    assert backup.read_bytes() == good and sorted(each.name for each in backup.parent.iterdir()) == [
        backup.name,
        "data",
    ]


def test_a_damaged_or_missing_file_of_history_is_named(data, tmp_path):
    events, roll_ups, _traffic = sorted(data.glob("history/*/*.parquet"))
    events.write_bytes(events.read_bytes()[:-100])
    roll_ups.unlink()
    assert back_up(data, tmp_path / "backup.zip").warnings == [
        f"{roll_ups} is missing, so the backup lacks it too",
        f"{events} is damaged, and is in the backup as it is",
    ]


def test_a_backup_that_is_kept_in_the_data_directory_is_not_put_in_the_next(data):
    back_up(data, data / "monday.zip")
    back_up(data, data / "tuesday.zip")
    with zipfile.ZipFile(data / "monday.zip") as monday, zipfile.ZipFile(data / "tuesday.zip") as tuesday:
        assert monday.namelist() == tuesday.namelist()


def test_a_file_that_is_no_backup_is_not_overwritten_and_a_wrong_directory_is_refused(data, tmp_path):
    with pytest.raises(InputError, match="is not a backup"):
        back_up(data, data / "alerts.db")
    with pytest.raises(InputError, match="holds no collector's data"):
        back_up(tmp_path / "typo", tmp_path / "backup.zip")
    assert [each.name for each in tmp_path.iterdir()] == ["data"]
