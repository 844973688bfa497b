import pytest

from tests.store.history.recorded import Recorded


@pytest.fixture
def recorded(tmp_path):
    made = []

    def make(**options):
        made.append(Recorded(tmp_path, **options))
        return made[-1]

    yield make
    for each in made:
        each.history.close()
