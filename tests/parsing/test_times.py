import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.parsing.times import parse_moment


@pytest.mark.parametrize(
    "text",
    ["1h", " 60M", "0h30m1800s", "3600", "1970-01-01T01:00:00Z", "1970-01-01 01:00", "1970-01-01T03:00:00 02:00"],
)
def test_a_time_may_be_spelt_many_ways(text):
    assert parse_moment(text, now=7200) == 3600


@given(st.text("0123456789-:T Z+.hd", max_size=30) | st.datetimes().map(str) | st.text())
def test_any_text_gives_a_time_or_a_message(text):
    try:
        assert parse_moment(text, now=7200) >= 0
    except InputError as error:
        assert "is not a time" in str(error)
