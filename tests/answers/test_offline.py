"""One simulated fault, played into a collector and replayed from a recording, gets the same answers from both."""

import json
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.papers import written
from collector.answers.impact.answer import in_brief
from collector.answers.offline import impact_throughout, replayed
from collector.answers.report import CableReport
from collector.cli.main import main
from collector.engine import Engine
from collector.sources.recordings.writer import RecordingWriter
from collector.sources.saved.steps import read_steps
from tests.harness import Collector

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("both")
    with Collector(folder / "data") as collector, ExitStack() as stack:
        simulation, path = collector.simulate(interval_s=20), folder / "run.parquet"
        with RecordingWriter(path, simulation.column_names) as writer:
            for step in range(20):
                if step == 6:
                    simulation.inject("link_flapping", "gpu003", "mlx5_0")
                reports = simulation.step()
                writer.write(reports)
                collector.feed(reports, simulation.now)
        _, view = stack.enter_context(replayed(read_steps([path]), Engine()))
        yield SimpleNamespace(http=collector.http, view=view, path=path, since=str(simulation.start + 60))


@pytest.mark.parametrize(("nodes", "verdict"), [("gpu003,gpu004", "yes"), ("gpu001", "no"), ("nobody", "unknown")])
def test_a_job_gets_the_same_answer(both, nodes, verdict):
    offline = impact_throughout(both.view, nodes.split(","))
    live = both.http.get("/api/v1/impact", params={"nodes": nodes, "since": offline["since"]}).json()
    assert in_brief(offline) == in_brief(live)
    assert (offline["network_at_fault"], offline["reason"]) == (verdict, live["reason"])


def test_the_report_has_the_same_verdicts_and_the_same_document(both):
    report = CableReport(both.view, Criteria(), both.since, None)
    live = both.http.get("/api/v1/report", params={"since": both.since}).json()

    def verdicts(cables):
        return {(each["device"], each["port"]): (each["verdict"], each["reason"]) for each in cables}

    assert verdicts(report.cables()) == verdicts(live["cables"])
    assert report.counts["fail"] == 1 and report.counts["pass"] > 1
    document = both.http.get("/api/v1/report", params={"since": both.since, "format": "html"}).text
    assert "".join(written(report, "html")[0]) == document


def test_analyze_adds_the_job_to_its_json_and_its_text(both, capsys):
    assert main(["analyze", str(both.path), "--nodes", "gpu[003-004]", "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert [alert["kind"] for alert in answer["alerts"]][-1] == "link_flapping"
    assert (answer["job"]["verdict"], answer["job"]["slowdown"]) == ("yes", None)
    first = answer["job"]["suspects"][0]
    assert (first["device"], first["port"]) == ("gpu003", "mlx5_0")
    assert main(["analyze", str(both.path), "--nodes", "gpu[003-004]"]) == 0
    section = capsys.readouterr().out.partition("Network at fault: yes.")[2]
    assert "Nodes gpu[003-004], from" in section and first["reason"] in section


@pytest.mark.parametrize("nodes", ["", "gpu[3-"])
def test_a_bad_host_list_is_refused(both, capsys, nodes):
    assert main(["analyze", str(both.path), "--nodes", nodes]) == 2
    assert capsys.readouterr().out == ""


def test_plain_analyze_keeps_no_history(both):
    script = "import sys; from collector.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, "analyze", both.path], text=True).split()
    assert "collector.engine" in loaded
    assert not {"collector.answers.offline", "collector.store.history.history"} & set(loaded)


@pytest.mark.parametrize(("late_s", "drops_at", "verdict"), [(40, None, "no"), (40, 10, "yes"), (300, None, "unknown")])
def test_only_the_wait_for_a_first_sample_is_excused_and_it_hides_no_harm(tmp_path, capsys, late_s, drops_at, verdict):
    rows = ["time,device,port,oper_up,crc_errors,link_downs,ack_timeouts,tx_bytes,speed_gbps"]
    for device, times in (("gpu1", range(0, 601, 10)), ("gpu2", range(late_s, 601, 60))):
        for time in times:
            drops = int(device == "gpu1" and drops_at is not None and time >= drops_at)
            rows.append(f"{1_800_000_000 + time},{device},eth0,1,0,{drops},0,{time * 10**10},400")
    (tmp_path / "run.csv").write_text("\n".join(rows))
    assert main(["analyze", str(tmp_path / "run.csv"), "--nodes", "gpu[1-2]", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["job"]["verdict"] == verdict
