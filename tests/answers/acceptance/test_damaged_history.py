import shutil

import pytest

from collector.model.history import DAY_S
from collector.store.history.sealing import seal
from tests.answers.acceptance.new_site import Site
from tests.harness import Clock
from tests.job_site import impact
from tests.support import fabricwatch

pytestmark = pytest.mark.slow

MIDNIGHT = 20_800 * DAY_S
PERIOD = {"since": MIDNIGHT - 480, "max_flaps": 0}


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    """gpu1 dropped once in the ten minutes before midnight, and nothing happened in the hour after it."""
    site = Site(folder := tmp_path_factory.mktemp("site"))
    site.clock = Clock(MIDNIGHT - 600)
    with site.running():
        site.play(5)
        site.counts["gpu1"]["link_downs"] += 1
        site.play(65)
        files = site.collector.service.fabric_side.history.files
        day = files.due_for_sealing(site.clock.now)
        seal(files.directory, day.day, day.serial)
        assert site.verdicts(**PERIOD) == {"gpu1": "fail", "gpu2": "pass", "gpu3": "pass"}
        assert impact(site.collector, nodes="gpu2", since=PERIOD["since"])["network_at_fault"] == "no"
    return folder, site.clock.now


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("name", "spoil"), [("*/events-*", cut), ("*/roll_ups-*", cut), ("*/events-*", lambda path: path.unlink())]
)
def test_damage_to_even_a_small_part_of_a_period_makes_it_unknown(sealed, tmp_path, name, spoil):
    shutil.copytree(sealed[0], tmp_path, dirs_exist_ok=True)
    spoil(next((tmp_path / "data/history").glob(name)))
    site = Site(tmp_path)
    site.clock = Clock(sealed[1])
    with site.running():
        site.play(2)
        cables = site.cables(**PERIOD).values()
        assert {(each["verdict"], "is damaged" in each["reason"]) for each in cables} == {("unknown", True)}
        assert set(site.verdicts(since=MIDNIGHT + 60).values()) == {"pass"}
        assert impact(site.collector, nodes="gpu2", since=MIDNIGHT - 20)["network_at_fault"] == "unknown"
        strict = fabricwatch("report", "--strict", "--since", str(PERIOD["since"]), "--http", site.collector.url)
        assert strict.returncode == 3
