import gzip
import io
import json
import socket
import time

import pytest

from collector.cli import client, job_log
from collector.cli.main import main
from tests.job_output import JobOutput, gist
from tests.job_site import cluster


@pytest.fixture
def run(capsys, monkeypatch):
    """Nothing listens at its default address, and its times are in UTC."""
    with socket.socket() as unused, monkeypatch.context() as patch:
        unused.bind(("127.0.0.1", 0))
        for module in (client, job_log):
            patch.setattr(module, "DEFAULT_HTTP", f"127.0.0.1:{unused.getsockname()[1]}")
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield lambda *words: (main(["job", *map(str, words)]), *capsys.readouterr())
    time.tzset()


def test_folders_gzipped_files_and_standard_input_are_judged_together_without_a_collector(run, tmp_path, monkeypatch):
    files = JobOutput().start().port_error(5).unanswered(5).files("a file for each rank")
    piped = files.pop("5.log").replace("port error", "port error \a")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
    (tmp_path / "ranks").mkdir()
    for name, text in files.items():
        (tmp_path / "ranks" / name).write_bytes(gzip.compress(text.encode()))
    code, text, _ = run("--log", tmp_path, "-")
    assert code == 0 and text.startswith("Network at fault: yes. Rank 5 on n3 mlx5_1 saw its port go down.")
    assert "standard input:7: " in text and "port error \\x07" in text and "Read 8 files" in text
    assert text.splitlines()[-1].startswith("This answer is from the log alone: no collector answers at 127.0.0.1:")


def test_what_is_missing_or_is_no_log_is_refused_with_the_cause(run, tmp_path):
    (tmp_path / "notes.txt").write_text("Buy cables.\n")
    (tmp_path / "empty").mkdir()
    for name, cause in [("gone", "no such file"), ("notes.txt", "is not a job's log"), ("empty", "holds no file")]:
        code, text, error = run("--log", tmp_path / name)
        assert (code, text) == (2, "") and cause in error


@pytest.mark.slow
def test_a_collector_is_asked_about_the_logs_hosts_and_time(run, tmp_path):
    with cluster(tmp_path / "data") as site:
        job = JobOutput(["gpu0", "gpu1"], gpus=1, now=site.now - 60).start()
        site.drop_twice("gpu1 mlx5_0", timeouts=28)
        job.now = site.now - 9
        (tmp_path / "job.out").write_text(job.unanswered(1).text())
        answer = json.loads(run("--log", tmp_path / "job.out", "--json", "--http", site.collector.url)[1])
        assert gist(answer) == ("yes", "no_answer", "gpu1") and answer["collector"]["network_at_fault"] == "yes"
        assert "The cable from its mlx5_0 to leaf0 swp2 dropped 61 s before." in answer["reason"]
