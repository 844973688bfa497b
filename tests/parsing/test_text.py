"""Names, terminal text and spreadsheet formulas."""

import re

import pytest

from collector.model.errors import InputError
from collector.parsing.formulas import ADD_GUARD, REMOVE_GUARD, inert
from collector.parsing.names import checked_label, checked_name, cleaned_label, is_label
from collector.parsing.terminal import printable, without_escapes, without_prompts


@pytest.mark.parametrize("text", ["leaf\x1b[2J", "leaf\n1", "x" * 129, "\0\0SN 42\xad "])
def test_a_bad_name_is_refused_from_people_and_cleaned_from_hardware(text):
    for check in (checked_label, checked_name):
        with pytest.raises(InputError, match=r"rack .* must be printable and 128 characters at most"):
            check(text, "rack")
    assert cleaned_label(text)
    assert is_label(cleaned_label(text))


def test_a_label_may_be_empty_and_a_name_may_not():
    assert checked_label("", "rack") == ""
    with pytest.raises(InputError, match="port is empty"):
        checked_name(" ", "port")


def test_a_copied_terminal_leaves_only_the_output_on_its_own_lines():
    copied = "\x1b]0;ops@gpu1\x07\x1b[1;32mops@gpu1\x1b[0m:~$ cat links\n\x1b=\x1b(Bleaf1,\x1b[38:5:9mswp1\n$\n"
    assert without_prompts(without_escapes(copied)) == "\nleaf1,swp1\n\n"


def test_printed_text_cannot_steer_the_terminal():
    assert printable("é\x1b[2J\r\nnext") == "é\\x1b[2J\\r\nnext"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"])
def test_a_formula_is_written_as_text(text):
    assert inert(text)[0] == re.sub(*ADD_GUARD, text)[0] == "'"


@pytest.mark.parametrize("text", ["=1", "'=1", "''-x", "'plain", "a;=b", ""])
def test_a_recordings_guard_comes_off_again(text):
    assert re.sub(*REMOVE_GUARD, re.sub(*ADD_GUARD, text)) == text
