from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.parsing.tables import column_key, find_header, parse_number


@pytest.mark.parametrize("title", ["Peer Device", " peer-device ", "PeerDevice", "PEER_DEVICE"])
def test_a_column_name_may_be_spelled_as_words(title):
    assert column_key(title) == column_key("peer_device")


def test_a_bin_range_is_not_a_two_digit_bin():
    assert column_key("fec_bin_1_5") != column_key("fec_bin_15")


@pytest.mark.parametrize("separator", ",;\t|")
def test_the_header_is_found_below_a_title_that_names_a_column(separator):
    lines = ["device,export", "", separator.join(["time", "device"]), separator.join(["1", "a"])]
    header = find_header(lines, lambda names: len({"time", "device"} & set(names)))
    assert (header.line, header.separator, header.names) == (3, separator, ["time", "device"])


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("12,5", "12.5"),
        ("0,125", "0.125"),
        ("1,234.5", "1234.5"),
        ("1.234,5", "1234.5"),
        ("1.234.567", "1234567"),
        ("1\xa0234,5", "1234.5"),
        ("\N{MINUS SIGN}2.5E-3", "-0.0025"),
        ("9223372036854775813", "9223372036854775813"),
    ],
)
def test_numbers_are_read_exactly_in_any_spelling(text, number):
    assert parse_number(text) == Decimal(number)


def test_a_number_that_reads_two_ways_is_refused():
    with pytest.raises(InputError, match=r"ambiguous: write 1234 or 1\.234"):
        parse_number("1,234")


@given(st.text("0123456789.,e+- '\xa0\u0663", max_size=12) | st.text())
def test_any_text_is_a_number_or_an_input_error(text):
    with suppress(InputError):
        number = parse_number(text)
        assert number is None or number.is_finite()
