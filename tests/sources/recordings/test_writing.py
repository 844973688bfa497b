import csv
import errno
import os
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from collector.model.catalogue import CATALOGUE, Domain, Fec, Medium, Role
from collector.model.errors import InputError
from collector.model.samples import Column, Declaration, Endpoint, Make, Port, Report
from collector.sources.recordings import writer
from collector.sources.recordings.rolling import RollingRecorder
from collector.sources.recordings.writer import RecordingWriter
from collector.sources.saved.steps import read_steps
from tests.sources.recordings.support import T0, cells, samples

LEAF = Declaration(
    "leaf1",
    (Port("swp1", Endpoint("gpu1", "mlx5_0"), "SN1", '=to "gpu1", rail 0', Domain.SCALE_OUT), Port("swp2")),
    (Column("fec"), Column("rx_bytes", 64), Column("link_downs", 8, True), Column("rx_power_dbm")),
    fabric="east",
    boot_id="b1",
    role=Role.LEAF,
    rack="r1",
)
FITTED = Port("swp1", module_serial="SN2").with_make(Make("ACME CORP.", "0042", "1.10"))
REPAIRED = replace(LEAF, ports=(FITTED, Port("swp2")), boot_id="b2")
HOST = Declaration("NA", (Port("mlx5_0"),), (Column("cnp_sent"),))


def varied_reports():
    full = {"fec": Fec.RS544, "rx_bytes": 2**63 + 5, "link_downs": 255, "rx_power_dbm": -1.25}
    leaf = [
        Report.from_values(declaration, T0 + 10.125 * at, [full, {"fec": Fec.NONE, "link_downs": at}])
        for at, declaration in enumerate([LEAF, LEAF, LEAF, REPAIRED, REPAIRED])
    ]
    leaf[1].read_times = leaf[1].time - np.array([[0.0], [0.5]])
    leaf[2].read_times = leaf[2].time - np.array([[0, 0.25, 0, 0.25], [0, 0, 0.5, 0]])
    leaf[4].present[1] = False
    return [*leaf, replace(Report.from_values(HOST, T0 + 500, [{"cnp_sent": 0}]), clock_offset=-499.0)]


def busy_report(at, names=("rx_bytes", "tx_bytes")):
    declaration = Declaration("a", tuple(Port(f"p{port}") for port in range(32)), tuple(map(Column, names)))
    return Report(declaration, T0 + at, np.random.default_rng(at).integers(0, 2**63, (32, len(names)), np.uint64))


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
@pytest.mark.parametrize("buffered_cells", [1, 10_000])
def test_a_recording_holds_all_that_a_stream_does(tmp_path, monkeypatch, suffix, buffered_cells):
    monkeypatch.setattr(writer, "BUFFERED_CELLS", buffered_cells)
    path, reports = tmp_path / f"r{suffix}", varied_reports()
    with RecordingWriter(path, list(CATALOGUE)) as recording:
        recording.write(reports)
    steps = list(read_steps([path]))
    assert samples(steps) == dict(cells(reports))
    declared = [replace(report.declaration, interval_s=10) for step in steps for report in step.reports]
    assert set(declared) == {LEAF, HOST, REPAIRED}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_recording_keeps_codes_aliases_sources_and_long_intervals(tmp_path, suffix):
    ports = (Port("1/1/1", aliases=("1", "cage 1's left")), Port("1/1/2"), Port("1/2/1"))
    columns = tuple(map(Column, ("fec", "medium", "link_downs", "ber_window_s")))
    own = Declaration("leaf1", ports, columns, 600, aliases=("0x00000000000000a1", "old name"))
    swept = replace(own, aliases=(), source="sweep")
    first = {"fec": Fec.RS272, "medium": Medium.ACTIVE_COPPER, "ber_window_s": 7200.5}
    reports = [
        Report.from_values(declaration, T0 + 600 * at, [first, {"fec": Fec.RS271}, {"link_downs": downs}])
        for at in range(3)
        for declaration, downs in ((own, 1), (swept, 9))
    ]
    with RecordingWriter(tmp_path / f"r{suffix}", list(CATALOGUE)) as recording:
        recording.write(reports)
    read = [report for step in read_steps([tmp_path / f"r{suffix}"]) for report in step.reports]
    assert [report.declaration for report in read] == [own, swept] * 3
    assert list(cells(read)) == list(cells(reports))


def test_text_in_csv_is_no_formula(tmp_path):
    with RecordingWriter(tmp_path / "r.csv", ["fec"]) as recording:
        recording.write(varied_reports()[:1])
    row = next(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert (row["fec"], row["description"]) == ("rs544", "'" + LEAF.ports[0].description)


def test_parquet_carries_its_format_version(tmp_path):
    RecordingWriter(tmp_path / "r.parquet", ["fec"]).close()
    assert pq.read_metadata(tmp_path / "r.parquet").metadata[b"fabricwatch.recording.version"] == b"1"


def test_an_unknown_suffix_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match=r"must end in \.parquet"):
        RecordingWriter(tmp_path / "r.txt", ["fec"])
    assert not list(tmp_path.iterdir())


def test_the_recorder_stays_under_its_cap_and_keeps_the_latest(tmp_path):
    recorder, reports = RollingRecorder(tmp_path, 200_000), [busy_report(at) for at in range(400)]
    (tmp_path / "notes.txt").write_text("mine")
    for report in reports:
        recorder.write([report])
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 200_000
    recorder.close()
    kept = samples(read_steps([tmp_path]))
    count = len(kept) // 64
    assert 30 < count < 400
    assert kept == dict(cells(reports[-count:]))
    assert (tmp_path / "notes.txt").exists()


def test_the_recorder_follows_a_change_of_columns(tmp_path):
    reports = [busy_report(at, ("rx_bytes",) if at < 60 else ("cnp_sent", "tx_bytes")) for at in range(90)]
    recorder = RollingRecorder(tmp_path, 1 << 20)
    recorder.write(reports)
    recorder.close()
    assert samples(read_steps([tmp_path])) == dict(cells(reports))


def test_a_crash_leaves_only_whole_segments(tmp_path):
    crashed = RollingRecorder(tmp_path, 1 << 20)
    crashed.write(busy_report(at) for at in range(0, 500, 2))
    assert list(tmp_path.glob("*.partial"))
    assert list(read_steps([tmp_path]))[-1].now >= T0 + 200
    recorder = RollingRecorder(tmp_path, 1 << 20)
    recorder.write([busy_report(600)])
    recorder.close()
    assert not list(tmp_path.glob("*.partial"))
    times = [step.now - T0 for step in read_steps([tmp_path])]
    assert (times[0], times[-1]) == (0, 600)


def test_the_recorder_carries_on_after_a_full_disk(tmp_path, monkeypatch):
    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    recorder = RollingRecorder(tmp_path, 1 << 20)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", no_room)
        recorder.write([busy_report(0), busy_report(400)])
    assert not list(tmp_path.iterdir())
    recorder.write([busy_report(410)])
    recorder.close()
    assert [step.now - T0 for step in read_steps([tmp_path])] == [410]
