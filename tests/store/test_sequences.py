import shutil

import pytest

from collector.store.sequences import NAME, Sequences

NOW = 1_800_000_000.0


def used(directory, now, count=3, above=0):
    sequences = Sequences(directory, lambda: now)
    return [sequences.take(above) for _ in range(count)]


@pytest.mark.parametrize("wrong", [0.0, NOW - 86_400, NOW, NOW + 365 * 86_400, 1e11])
def test_sequences_rise_without_alerts_db_whatever_the_clock_says(tmp_path, wrong):
    sequences = used(tmp_path, NOW, 25_000) + used(tmp_path, wrong) + used(tmp_path, NOW + 60)
    assert sequences == sorted(set(sequences)) and sequences[-1] < 2**53


@pytest.mark.parametrize("content", [b"", b"[]", b'{"reserved": "x"}', b'{"reserved": 99999999999999999999}'])
def test_with_a_damaged_file_and_a_wrong_clock_they_rise_above_those_in_alerts_db(tmp_path, content):
    before = used(tmp_path, NOW)
    (tmp_path / NAME).write_bytes(content)
    assert before[-1] < used(tmp_path, 0.0, above=before[-1])[0] < 2**53


def test_two_starts_from_copies_of_one_directory_differ_though_the_clock_is_stuck(tmp_path):
    (first := tmp_path / "first").mkdir()
    used(first, NOW)
    assert set(used(shutil.copytree(first, tmp_path / "second"), 0.0)).isdisjoint(used(first, 0.0))


def test_a_file_that_cannot_be_written_stops_no_page(tmp_path):
    first, second, third = used(tmp_path / "missing", NOW)
    assert first < second < third
