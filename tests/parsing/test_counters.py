import pytest

from collector.parsing.counters import parse_counter


@pytest.mark.parametrize("count", [0, 12, 2**53 + 1, 2**64 - 1])
def test_a_counter_keeps_every_digit(count):
    assert [parse_counter(each) for each in (count, str(count), f" {count}.0\n")] == [count] * 3


def test_a_float_counts_only_while_it_is_exact():
    assert [parse_counter(each) for each in (12.0, 12.5, 2.0**53, float("nan"))] == [12, None, None, None]


@pytest.mark.parametrize("value", [None, True, -1, -1.0, 2**64, str(2**64), "", "N/A", "-1", "1e3", "²", "9" * 5000])
def test_what_is_no_counter_is_not_reported(value):
    assert parse_counter(value) is None
