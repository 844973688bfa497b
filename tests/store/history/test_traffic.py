import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from collector.model.history import DAY_S
from collector.store.history.history import History
from tests.rig import START

HERE, MIDNIGHT = Path(__file__).parent, (START // DAY_S + 1) * DAY_S


def sent(history, since, until):
    """By gpu0, in whole tens of Gb/s."""
    gbps = history.traffic(since, until, ["gpu0"]).tx_gbps[0]
    return [None if np.isnan(each) else round(each, -1) for each in gbps.tolist()]


def slowing(rig):
    rig.run(120).load("gpu0 mlx5_1", 0.1)
    rig.set("gpu0 mlx5_1", pfc_rx_pause_us_p3=4e4)
    return rig.run(120)


def test_a_host_has_its_rate_and_its_wait_for_each_minute(recorded):
    rig = slowing(recorded(start=START - 1, interval=30))
    minutes = rig.history.traffic(START, rig.now, ["gpu0", "stranger"])
    assert (minutes.start, sent(rig.history, START, rig.now)) == (START, [320, 320, 200, 200])
    assert minutes.waiting[0].tolist() == pytest.approx([0, 0, 0.04, 0.04])
    assert list(minutes.waiting_ports.values()) == ["mlx5_1"] and np.isnan(minutes.tx_gbps[1]).all()


@pytest.mark.parametrize("killed", [False, True])
def test_a_restart_keeps_the_open_hour_and_its_gap_is_no_zero(recorded, killed):
    rig = slowing(recorded(start=START - 1, interval=30))
    rig.history.save()
    rig.restart(killed)
    rig.now += 120
    assert sent(rig.run(120).history, START, rig.now) == [320, 320, 200, 200, None, None, 200, 200]


@pytest.mark.slow
def test_a_sealed_day_gives_the_same_minutes_and_its_damage_shows(recorded):
    rig = slowing(recorded(start=MIDNIGHT - 181, interval=30))
    period, rig.now = (MIDNIGHT - 180, rig.now), rig.now + 4000
    rig.seal()
    (path,) = rig.directory.glob("*/traffic-*")
    assert sent(rig.history, *period) == [320, 320, 200, 200]
    path.write_bytes(path.read_bytes()[:-9])
    assert rig.history.traffic(*period, ["gpu0"]).damaged == {"gpu0"} and path.name in rig.history.files.problem()


@pytest.mark.parametrize(("sample", "minutes"), [("format-1", []), ("format-2-traffic", [320, 320, 200, 200])])
def test_stored_formats_open_with_what_they_have(tmp_path, sample, minutes):
    shutil.copytree(HERE / sample, tmp_path / "history")
    with closing(History(tmp_path / "history", lambda: MIDNIGHT + 9000)) as history:
        history.files.check_files()
        assert [each for each in sent(history, START, MIDNIGHT + 9000) if each] == minutes
        assert history.files.problem() is None
