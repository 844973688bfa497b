import numpy as np

from collector.engine.fabric.graph import Fabric
from collector.engine.fabric.watched import WatchedTime
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import Declaration, Port


def watched(times, start, end):
    fabric = Fabric()
    coverage, device = (
        WatchedTime(fabric, DEFAULT_SILENCE),
        fabric.declare(Declaration("leaf", (Port("swp1"),), ())).index,
    )
    for time in times:
        coverage.record(np.array([device]), np.array([float(time)]))
        fabric.time[device] = time
    return coverage.watched_s(start, end)[device]


def test_the_watch_runs_from_the_first_sample_until_the_next_is_late():
    assert watched([], 0, 100) == 0
    assert watched(range(100, 201, 10), 0, 205) == 105
    assert watched(range(100, 201, 10), 0, 500) == 100
    assert watched(range(100, 201, 10), 120, 150) == 30


def test_a_lost_sample_is_no_gap_but_an_outage_is():
    assert watched([0, 10, 30, 40], 0, 40) == 40
    assert watched([0, 10, 110, 120], 0, 120) == 20
    assert watched([0, 10, 110, 120], 50, 60) == 0


def test_time_before_forgotten_gaps_counts_as_unwatched():
    assert watched([burst * 100 + step for burst in range(30) for step in (0, 10)], 0, 2910) == 170
