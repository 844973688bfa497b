import shutil

import pytest

from collector.service.backup.back_up import back_up
from tests.store.history.recorded import Recorded
from tests.store.history.test_files import across_midnight
from tests.store.test_formats import restored


@pytest.fixture
def rig(tmp_path):
    """Its history, in `data`, has a day that is due for sealing."""
    (tmp_path / "data").mkdir()
    rig = across_midnight(lambda **options: Recorded(restored("format-2", tmp_path / "data"), **options))
    rig.history.save(everything=True)
    yield rig
    rig.history.close()


@pytest.fixture
def data(rig, tmp_path):
    """A stopped collector's directory, with both databases, a sealed day and a recording."""
    rig.seal()
    rig.history.close()
    (recording := tmp_path / "data" / "recording").mkdir()
    shutil.copy(next(rig.directory.glob("*/events*")), recording / "segment-0000000001.parquet")
    return tmp_path / "data"


@pytest.fixture
def backup(data, tmp_path):
    back_up(data, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"
