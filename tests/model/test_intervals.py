import math

import numpy as np
import pytest

from collector.model.intervals import LiveInterval, RecordedIntervals


def followed(*gaps):
    interval = LiveInterval()
    for gap in gaps:
        interval.note([gap])
    return interval.seconds


def test_a_first_sample_and_a_repeat_give_no_interval():
    assert math.isnan(followed(math.inf, 0.0))


def test_jitter_and_missed_samples_leave_the_interval_as_it_is():
    assert followed(30, 31.5, 28.4, 60, 30.2, 90, 29) == 30


def test_a_slower_pace_counts_after_two_gaps_and_a_faster_one_once_it_is_usual():
    assert followed(*[30] * 9, 300, 300) == 300
    assert followed(*[300] * 9, 30, 30) == 300
    assert followed(*[300] * 9, *[30] * 5) == 30


def test_a_recorded_device_without_a_gap_gets_the_interval_of_the_others():
    intervals = RecordedIntervals(2)
    intervals.note(np.zeros(5, int), np.array([14.5, 15.5, 15, 15, 3600]))
    assert intervals.seconds().tolist() == pytest.approx([15, 15])
