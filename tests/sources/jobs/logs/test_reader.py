import gzip
import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from collector.model.errors import InputError
from collector.sources.jobs.logs import files, scan
from collector.sources.jobs.logs.files import LogFile
from collector.sources.jobs.logs.reader import read_job_log
from collector.sources.jobs.logs.rules import LineKind
from collector.sources.jobs.logs.stamps import stamp_in, unix_time
from tests.job_output import START, JobOutput, gist, judge

TEXT = JobOutput(launcher="srun").start().unanswered(5).completion(5, 7).text()
ANSWER = ("yes", "no_answer", "n3")


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("NCCL WARN", "\x1b[31mNCCL\x1b[0m WARN")
        .replace("completion", "\x1b[1mcompletion\x1b[0m")
        .encode(),
        b"\0" * 9000 + b"caf\xe9\n" + TEXT.encode().rstrip(),
        gzip.compress(TEXT[:999].encode()) + gzip.compress(TEXT[999:].encode()),
    ],
    ids=["windows", "utf-16", "colours", "holes", "gzipped twice over"],
)
def test_a_log_reads_the_same_however_it_was_saved(saved):
    assert gist(judge(saved)) == ANSWER
    assert judge(saved)["reason"] == judge(TEXT)["reason"]


def test_a_cut_gzip_file_counts_as_far_as_it_goes_and_says_so():
    answer = judge(gzip.compress(TEXT.encode())[:-12])
    assert gist(answer) == ANSWER and "cut short" in answer["notes"][0]


@pytest.mark.slow
def test_a_log_that_is_cut_anywhere_never_clears_the_network_or_names_a_stranger():
    known = {None, *(f"n{number}" for number in range(1, 5)), *(f"10.0.0.{number}" for number in range(1, 5))}
    for end in random.Random(1).sample(range(200, len(TEXT)), 150):
        verdict, cause, suspect = gist(judge(TEXT[:end]))
        assert verdict != "no" and cause in ("none", "no_answer") and suspect in known, end


def test_processes_that_print_into_the_middle_of_each_others_lines_are_told_apart():
    job = JobOutput(version="2.20").start()
    glued = "n1:7000:90 [0] NCCL INFO Using network IB" + JobOutput(version="2.20").port_error(5).text().strip()
    assert gist(judge(f"{job.text()}{glued}step 9\n")) == ("yes", "port_down", "n3")
    assert gist(judge(f"{job.text()}[rank0]: 40%|####[rank5]: KeyError: 'x'\n")) == ("no", "exception", "n3")


@pytest.mark.parametrize("filler", ["\r 10%|# |", "1", "a.", " ", "Error", ":1", "[PG 1"])
def test_a_failure_is_found_at_the_end_of_a_line_that_is_longer_than_a_piece(filler, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 8192)
    text = (
        filler * (30_000 // len(filler)) + " n3:7:9 [1] a.cc:7 NCCL WARN NET/IB : Got async event : port error"
    ).encode()
    log = read_job_log([LogFile("log", [text[at : at + 5000] for at in range(0, len(text), 5000)])], UTC, START)
    assert [(line.host, line.number) for line in log.of(LineKind.PORT_DOWN)] == [("n3", 1)]


def test_in_a_flood_of_one_kind_of_line_only_repeats_are_skipped(monkeypatch):
    monkeypatch.setattr(scan, "FLOOD_LINES", 5)
    monkeypatch.setattr(scan, "MOST_LINES", 60)
    job = JobOutput().start()
    for _ in range(40):
        job.warn(0, "Connection closed by remote peer n2<9>")
    late = (
        JobOutput().warn(0, "Connection closed by remote peer n4<9>").warn(7, "Connection closed by remote peer n2<9>")
    )
    for module in (files, scan):
        monkeypatch.setattr(module, "PIECE_BYTES", 2)  # each chunk is a block
    log = read_job_log([LogFile("log", [job.text().encode()] * 3 + [late.text().encode()])], UTC, START)
    assert [(line.host, line.peer) for line in log.of(LineKind.CLOSED)] == [("n1", "n2"), ("n1", "n4"), ("n4", "n2")]
    assert not log.has_skipped


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "is empty"), (bytes(range(256)) * 9, "is not a log"), (b"time,device,port\n1,a,b\n", "is not a job's log")],
)
def test_a_file_that_is_no_log_is_called_so_alone_or_among_logs(content, words):
    with pytest.raises(InputError, match=f"odd {words}"):
        judge({"odd": content})
    answer = judge({"odd": content, "job.out": TEXT})
    assert gist(answer) == ANSWER and answer["notes"][0].startswith(f"odd {words}")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[2026-01-02 03:04:05] n1:1:2 [0]", "2026-01-02T02:04:05"),
        ("2026-01-02T03:04:05.999Z [rank1]:", "2026-01-02T03:04:05"),
        ("[rank1]:[E102 03:04:05.903881913 ProcessGroupNCCL.cpp:616]", "2026-01-02T02:04:05"),
        ("E1231 23:04:05.412000 45521 api.py:869]", "2025-12-31T22:04:05"),
        ("Jan  2 03:04:05 n1 kernel:", "2026-01-02T02:04:05"),
        ("[Tue Jan  2 03:04:05 2024] NVRM:", "2024-01-02T02:04:05"),
    ],
)
def test_a_time_without_a_zone_or_a_year_takes_the_given_zone_and_the_latest_past_year(line, expected):
    time = unix_time(stamp_in(line), ZoneInfo("Europe/Berlin"), None, START)
    assert datetime.fromtimestamp(time, UTC).isoformat()[:19] == expected
