"""Files, columns and cells."""

import gzip
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.sources.recordings import files
from collector.sources.recordings.naming import Naming
from collector.sources.saved.steps import read_steps
from tests.sources.recordings.support import T0, samples, steps_of

CLEAN = f"time,device,port,crc_errors,rx_power_dbm\n{T0},leaf1,swp1,7,-1.5\n{T0 + 10},leaf1,swp1,1234,\n"
EXPECTED = {
    (T0, "leaf1", "swp1", "crc_errors"): 7,
    (T0, "leaf1", "swp1", "rx_power_dbm"): -1.5,
    (T0 + 10, "leaf1", "swp1", "crc_errors"): 1234,
}


def one_value(tmp_path, name, text, **options):
    steps = steps_of(tmp_path, f'time,device,{name}\n{T0},a,"{text}"\n', **options)
    return samples(steps).get((T0, "a", "1", name))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("-1.5", "-1,5").replace("1234", "1.234"),
        "sep=\t\n" + CLEAN.replace(",", "\t"),
        "Port export\n\nby,me\n" + CLEAN,
        CLEAN.replace("\n", "\n\n   \n,,,,\n# a remark\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
        CLEAN.replace("time,device,port,crc_errors,rx_power_dbm", "Time,DEVICE,Port ,CRC Errors,Rx Power (dBm)"),
        CLEAN.replace("1234,", '"1,234",N/A'),
        CLEAN.replace("1234,", "1234.0,nan"),
        CLEAN.replace(f"{T0 + 10},leaf1,swp1", f"{T0 + 10},LEAF1,Swp1"),
        CLEAN + CLEAN,
        CLEAN.rstrip(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert samples(steps_of(tmp_path, content)) == EXPECTED


@pytest.mark.parametrize("blank", ["", "N/A"])
def test_counters_past_2_to_the_63_stay_exact_beside_empty_cells(tmp_path, blank):
    rows = [f"{T0 + 10 * at},a,{cell}" for at, cell in enumerate([2**63 + 5, blank, 2**63 + 15])]
    assert list(samples(steps_of(tmp_path, "\n".join(["time,device,rx_bytes", *rows]))).values()) == [
        2**63 + 5,
        2**63 + 15,
    ]


def test_parquet_from_pandas_is_read_with_its_own_types(tmp_path):
    frame = pd.DataFrame(
        {
            "time": pd.to_datetime([T0, T0 + 10], unit="s", utc=True).tz_convert("Asia/Kolkata"),
            "device": pd.Categorical(["a", "a"]),
            "port": [3, 3],
            "oper_up": [True, False],
            "crc_errors": [5.0, float("nan")],
            "rx_bytes": pd.array([None, 2**63 + 5], "UInt64"),
            "fec": ["RS544", "none"],
        }
    )
    frame.to_parquet(tmp_path / "r.parquet")
    assert samples(read_steps([tmp_path / "r.parquet"])) == {
        (T0, "a", "3", "oper_up"): 1,
        (T0, "a", "3", "crc_errors"): 5,
        (T0, "a", "3", "fec"): 544,
        (T0 + 10, "a", "3", "oper_up"): 0,
        (T0 + 10, "a", "3", "rx_bytes"): 2**63 + 5,
        (T0 + 10, "a", "3", "fec"): 0,
    }


def test_a_later_parquet_format_is_refused(tmp_path):
    table = pa.table({"time": [T0], "device": ["a"], "oper_up": [1]}, metadata={"fabricwatch.recording.version": "2"})
    pq.write_table(table, tmp_path / "r.parquet")
    with pytest.raises(InputError, match="format '2' needs a later"):
        list(read_steps([tmp_path / "r.parquet"]))


def test_unknown_columns_are_named_once_over_all_files(tmp_path, caplog):
    text = f"time,device,oper_up,colour\n{T0},a,1,red\n"
    steps_of(tmp_path, text, text)
    assert caplog.messages == ["ignoring unknown columns: 'colour'"]


def test_counters_that_a_spreadsheet_rounded_are_warned_of(tmp_path, caplog):
    assert one_value(tmp_path, "rx_bytes", "1.23457E+11") == 123457000000
    assert "lost digits" in caplog.text


def test_map_and_value_give_one_column_two_meanings(tmp_path):
    text = f",Host,state\n{T0},a,Shut\n{T0 + 10},a,up\n{T0 + 20},a,broken\n{T0 + 30},a,\n"
    naming = Naming(
        ["#1=time", "host=device", "state=oper_up", "state=admin_up"],
        ["oper_up:up=1", "oper_up:*=0", "admin_up:shut=0", "admin_up:*=1"],
    )
    found = samples(steps_of(tmp_path, text, naming=naming))
    states = [tuple(found.get((T0 + at, "a", "1", name)) for name in ("admin_up", "oper_up")) for at in (0, 10, 20, 30)]
    assert states == [(0, 0), (1, 1), (1, 0), (None, None)]


def test_any_other_text_covers_numbers_only_when_the_rules_are_about_numbers(tmp_path):
    assert one_value(tmp_path, "oper_up", "1", naming=Naming([], ["oper_up:up=1", "oper_up:*=0"])) == 1
    assert one_value(tmp_path, "oper_up", "7", naming=Naming([], ["oper_up:1=1", "oper_up:*=0"])) == 0


@pytest.mark.parametrize(
    ("maps", "values", "message"),
    [
        (["x"], [], "THEIRS=OURS"),
        (["x=crc_error"], [], "did you mean crc_errors"),
        ([], ["oper_up=1"], "OURS:TEXT=NUMBER"),
        ([], ["device:a=1"], "not a counter, gauge or state"),
        ([], ["oper_up:up=high"], "'high' is not a value of oper_up"),
        (["crc_errors=rx_bytes", "rx_power_dbm=rx_bytes"], [], "both 'crc_errors' and 'rx_power_dbm'"),
    ],
)
def test_a_bad_rule_is_explained(tmp_path, maps, values, message):
    with pytest.raises(InputError, match=message):
        steps_of(tmp_path, CLEAN, naming=Naming(maps, values))


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-09-21T14:13:20Z",
        "2026-09-21t14:13:20z",
        "2026-09-21 19:43:20.000+05:30",
        "2026-09-21 16:13:20 UTC+2",
        "2026-09-21 14:13:20",
        "2026/09/21 14:13:20",
        "21.09.2026 14:13:20",
        "21/09/2026 14:13:20",
        "9/21/2026 2:13:20 PM",
        "21 Sep 2026 14:13:20",
        "1790000000,0",
    ],
)
def test_times_are_read_in_any_spelling_that_has_one_meaning(tmp_path, stamp):
    assert steps_of(tmp_path, f"time;device;oper_up\n{stamp};a;1\n")[0].now == T0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("01/02/2026 10:00:00,a,p,1,1", "'time'.*day or the month"),
        ("2026-01-02 10:00:00 CST,a,p,1,1", "zone"),
        ("10:00:00,a,p,1,1", "four-digit year"),
        (f"{T0}000,a,p,1,1", "milliseconds"),
        (f"{T0}000000000,a,p,1,1", "nanoseconds"),
        (",a,p,1,1", "needs a time"),
        (f"{T0},,p,1,1", "'device'.*empty"),
        (f"{T0},a,{'p' * 200},1,1", "128 characters"),
        (f"{T0},a,p,many,1", "'crc_errors'.*'many' is not a number"),
        (f"{T0},a,p,-1,1", "not a counter"),
        (f"{T0},a,p,{2**64},1", "not a counter"),
        (f"{T0},a,p,12.000,1", "ambiguous"),
        (f"{T0},a,p,1,inf", "out of range"),
        (f"{T0},a,p", "3 cells where there should be 5"),
    ],
)
def test_a_bad_row_is_named_with_its_file_and_cause(tmp_path, row, message):
    with pytest.raises(InputError, match=rf"0\.csv, row 7\b.*{message}"):
        steps_of(tmp_path, f"A title\n{CLEAN}\n  \n{row}\n")


def test_rows_are_counted_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_CSV_BLOCK_BYTES", 512)
    rows = "".join(f"{T0 + at},a,1\n# remark\n\n" for at in range(300))
    with pytest.raises(InputError, match="row 902,"):
        steps_of(tmp_path, f"time,device,oper_up\n{rows}{T0},a,2\n{rows}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("when,device,oper_up\n1,a,1\n", "no time column among 'when'.*--map"),
        ("time,device,colour\n1,a,red\n", "no column is a counter"),
        ("time,device,oper_up\n46286.5,a,1\n46286.5001,a,1\n", "spreadsheet's day numbers"),
        (f"time,device,oper_up\n{T0},a,im-up\n", "--value oper_up:TEXT=NUMBER"),
        (f"time,device,pre_fec_ber\n{T0},a,-8\n", "out of range"),
        (f"time,device,oper_up,counter_widths\n{T0},a,1,link_downs:99:wrap\n", "COUNTER:BITS"),
        ("time,device,port,oper_up\n" + "".join(f"1,a,p{at},1\n" for at in range(2049)), "limit of 2,048 ports"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        (b"PAR1 and no more", "cannot be read"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"0\.csv.*{message}"):
        steps_of(tmp_path, content)


def test_a_header_alone_gives_no_steps_and_a_warning(tmp_path, caplog):
    assert steps_of(tmp_path, "time,device,oper_up") == []
    assert "has no rows" in caplog.text


CELLS = st.sampled_from(["", "1", "0", "2.5", "-3", "1e999", "a", '"', "none", str(T0), "2026-13-01 1:00", "#"])


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(CELLS | st.text(max_size=4), min_size=5, max_size=5).map(",".join), max_size=4), st.binary())
def test_any_file_gives_steps_or_an_input_error(tmp_path, rows, junk):
    text = "\n".join(["time,device,rx_bytes,fec,role", *rows]).encode()
    for content in (text, text + junk, junk):
        with suppress(InputError):
            times = [step.now for step in steps_of(tmp_path, content)]
            assert times == sorted(times)
