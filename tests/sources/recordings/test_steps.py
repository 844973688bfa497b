"""Order, merging, intervals, clocks and recorded spans."""

import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from collector.sources.recordings import conversion, files, reader, spill
from tests.sources.recordings.support import T0, samples, steps_of


def recording(times_of_devices, name="crc_errors"):
    rows = (f"{T0 + time},{device},swp1,1\n" for device, times in times_of_devices.items() for time in times)
    return f"time,device,port,{name}\n" + "".join(rows)


def declarations(steps, device):
    return [report.declaration for step in steps for report in step.reports if report.declaration.device == device]


def unrecorded(steps):
    return [(step.now - T0, step.unrecorded) for step in steps if step.unrecorded]


@pytest.fixture
def tiny_buffers(monkeypatch):
    monkeypatch.setattr(files, "_CSV_BLOCK_BYTES", 256)
    monkeypatch.setattr(conversion, "BATCH_CELLS", 64)
    monkeypatch.setattr(reader, "WINDOW_CELLS", 64)
    monkeypatch.setattr(spill, "_BLOCK_ROWS", 3)


NAMES = ("crc_errors", "rx_bytes", "link_downs")
KEYS = st.tuples(st.integers(0, 60), st.sampled_from("abc"), st.sampled_from("pq"), st.sampled_from(NAMES))


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(KEYS, st.integers(0, 2**64 - 1), min_size=20, max_size=120), st.integers())
def test_every_sample_arrives_once_and_in_order_however_rows_are_spread(tmp_path, tiny_buffers, truth, seed):
    rows = [
        f"{time},{device},{port}," + ",".join(str(value) if each == name else "" for each in NAMES)
        for (time, device, port, name), value in truth.items()
    ]
    rows += rows[::4]
    random.Random(seed).shuffle(rows)
    steps = steps_of(tmp_path, *("\n".join([f"time,device,port,{','.join(NAMES)}", *rows[at::2]]) for at in (0, 1)))
    assert samples(steps) == truth
    before = -1
    for step in steps:
        times = [key[0] for key in samples([step])]
        assert before < min(times) <= max(times) == step.now
        assert len({report.declaration.device for report in step.reports}) == len(step.reports)
        before = step.now


def test_devices_that_sample_out_of_step_share_steps(tmp_path):
    times = {f"d{device}": [at + device / 5 for at in range(0, 600, 10)] for device in range(50)}
    assert 60 <= len(steps_of(tmp_path, recording(times))) <= 70


def test_two_files_of_one_device_merge_and_do_not_halve_its_interval(tmp_path):
    steps = steps_of(tmp_path, recording({"a": range(0, 300, 10)}), recording({"a": range(5, 300, 10)}, "oper_up"))
    assert len(steps) == 30
    (report,) = steps[0].reports
    assert report.declaration.interval_s == 10
    assert (report.time, report.read_times.tolist()) == (T0 + 5, [[T0 + 5, T0]])


def test_each_device_declares_its_own_interval_and_columns(tmp_path):
    lossy = [at for at in range(0, 900, 30) if at % 150]
    steps = steps_of(tmp_path, recording({"a": range(0, 900, 5)}), recording({"b": lossy}, "oper_up"))
    found = [declarations(steps, device)[0] for device in "ab"]
    assert [(each.interval_s, [column.name for column in each.columns]) for each in found] == [
        (5, ["crc_errors"]),
        (30, ["oper_up"]),
    ]


def test_a_declaration_is_new_only_when_a_label_changes(tmp_path):
    serials = ["A", "", "A", "B", "none"]
    rows = "".join(f"{T0 + 10 * at},a,1,{serial}\n" for at, serial in enumerate(serials))
    found = declarations(steps_of(tmp_path, "time,device,oper_up,module_serial\n" + rows), "a")
    assert [each.ports[0].module_serial for each in found] == ["A", "A", "A", "B", ""]
    assert found[0] is found[1] is found[2]


def test_rows_that_disagree_are_warned_of(tmp_path, caplog):
    steps_of(tmp_path, f"time,device,crc_errors\n{T0},a,1\n{T0},a,2\n")
    assert "two values of crc_errors" in caplog.text


@pytest.mark.parametrize("shift", [3600, -3600, 200])
def test_a_shifted_clock_is_named_and_corrected(tmp_path, caplog, shift):
    usual = range(0, 600, 10)
    steps = steps_of(tmp_path, recording({"a": usual, "b": usual, "late": [at + shift for at in usual]}))
    assert f"late is {abs(shift)} s {'ahead' if shift > 0 else 'behind'}" in caplog.text
    assert [len(step.reports) for step in steps] == [3] * 60
    report = next(report for report in steps[0].reports if report.declaration.device == "late")
    assert (report.time, report.clock_offset) == (T0 + shift, -shift)


def test_a_device_that_joins_late_or_was_recorded_another_day_keeps_its_clock(tmp_path, caplog):
    usual = range(0, 600, 10)
    together = recording({"a": usual, "b": usual, "c": usual[30:]})
    steps = steps_of(tmp_path, together, recording({"d": [at + 86_800 for at in usual]}))
    assert {report.clock_offset for step in steps for report in step.reports} == {0}
    assert not caplog.text


def test_a_device_is_excused_when_its_file_ends(tmp_path):
    steps = steps_of(tmp_path, recording({"a": range(0, 110, 10)}), recording({"b": range(0, 600, 10)}))
    assert unrecorded(steps) == [(110, ["a"])]


def test_a_device_that_stops_in_a_file_that_carries_on_is_not_excused(tmp_path):
    lossy = [at for at in range(0, 600, 10) if at != 110]
    assert unrecorded(steps_of(tmp_path, recording({"a": range(0, 110, 10), "b": lossy}))) == [(120, ["b"])]


def test_a_device_that_is_missing_from_the_next_segment_is_not_excused(tmp_path):
    first, second = dict.fromkeys("abc", range(0, 300, 10)), dict.fromkeys("ab", range(300, 600, 10))
    assert unrecorded(steps_of(tmp_path, recording(first), recording(second))) == []


def test_everyone_is_excused_after_the_recorder_was_away(tmp_path):
    times = [*range(0, 100, 10), *range(500, 600, 10)]
    assert unrecorded(steps_of(tmp_path, recording({"a": times, "b": times}))) == [(500, ["a", "b"])]
