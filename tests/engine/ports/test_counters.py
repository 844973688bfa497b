from collections import Counter
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.engine.ports.counters import CounterBank
from collector.engine.ports.layout import Layout
from collector.model.samples import Column

START = 1_800_000_000


def rises(readings, column=("fec_corrected_bits",), times=None, tally=None):
    """None where the rise is not known. A reading of None was not reported."""
    bank = CounterBank(Layout((Column(*column),)), Counter() if tally is None else tally)
    slots, found = bank.add(1), []
    for reading, time in zip(readings, times or range(0, 10 * len(readings), 10), strict=True):
        values, present = np.array([[reading or 0]], np.uint64), np.array([[reading is not None]])
        amount = bank.advance(slots, values, present, np.array([[START + time]], float), np.array([400.0])).amount[0, 0]
        found.append(None if np.isnan(amount) else amount)
    return found


@pytest.mark.parametrize(
    ("readings", "expected", "counted"),
    [
        ([0, 500], [None, 500], {}),
        ([2**63 + 5, 2**63 + 15], [None, 10], {}),
        ([9 * 10**12, 40, 90], [None, None, 50], {"reset": 1}),
        ([1_000_000, 0, 1_000_100], [None, None, 100], {"reset": 1, "bad_read": 1}),
        ([1_000_000, 0, 0, 1_000_100], [None, None, 0, 100], {"reset": 1, "bad_read": 1}),
        ([100, 10**18, 130], [None, None, 30], {"impossible_rise": 1, "bad_read": 1}),
        ([100, 10**18, 10**18 + 7], [None, None, 7], {"impossible_rise": 1}),
        ([100, None, 130], [None, None, 30], {}),
    ],
)
def test_rises_through_resets_bad_reads_and_gaps(readings, expected, counted):
    tally = Counter()
    assert rises(readings, tally=tally) == expected
    assert +tally == counted


def test_a_narrow_counter_wraps_but_a_clear_is_no_wrap():
    assert rises([2**32 - 10, 5], ("crc_errors", 32)) == [None, 15]
    assert rises([136, 0], ("crc_errors", 32)) == [None, None]


def test_a_counter_that_sticks_has_no_known_rise():
    assert rises([65_000, 65_535, 65_535], ("crc_errors", 16, True)) == [None, None, None]


def test_repeated_and_late_readings_are_left_out():
    assert rises([10, 20, 20, 15, 30], times=[0, 10, 10, 5, 20]) == [None, 10, None, None, 10]


steps = st.lists(st.integers(0, 10**9), min_size=1, max_size=20)


@given(st.integers(0, 2**64 - 10**11), steps)
def test_any_rising_counter_gives_its_steps_exactly(start, steps):
    assert rises(list(accumulate([start, *steps])), ("fec_corrected_bits", 64))[1:] == steps


@given(st.integers(0, 2**32 - 1), steps)
def test_wrapping_loses_nothing(start, steps):
    assert rises([total % 2**32 for total in accumulate([start, *steps])], ("fec_corrected_bits", 32))[1:] == steps


@given(st.integers(1, 2**60), steps, st.data())
def test_one_stray_zero_never_changes_the_total(start, steps, data):
    readings = list(accumulate([start, *steps, 1]))
    readings[data.draw(st.integers(1, len(steps)))] = 0
    assert sum(filter(None, rises(readings, ("fec_corrected_bits", 64)))) == sum(steps) + 1


@given(st.lists(st.none() | st.integers(0, 2**64 - 1), min_size=1, max_size=12))
def test_no_readings_give_a_rise_that_the_line_could_not_carry(readings):
    assert all(0 <= rise <= 425e9 * 1.25 * 125 for rise in rises(readings) if rise is not None)
