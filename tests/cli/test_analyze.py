import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest

from collector.cli.main import main
from collector.model.alert import unix_seconds
from tests.sources.recordings.support import T0
from tests.support import FABRICWATCH, SHARED, fabricwatch

pytestmark = pytest.mark.slow

SERIES = SHARED / "data/timeseries"
USUAL = range(0, 900, 10)


def flags(flag, *values):
    return [word for value in values for word in (flag, value)]


COUNTERS = flags(
    "--map",
    *("#1=time", "Producer=device", "interface-name=port"),
    *("carrier-transitions=link_transitions", "crc-errors=crc_errors"),
)
STATES = flags("--map", "state=oper_up", "state=admin_up") + flags(
    "--value", "oper_up:im-state-up=1", "oper_up:*=0", "admin_up:im-state-admin-down=0", "admin_up:*=1"
)


@pytest.fixture
def analyze(capsys):
    def run(*arguments):
        assert main(["analyze", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["alerts"]

    return run


def record(path, times_of_devices, bad=None):
    """Healthy ports, but for that of `bad` from 300 s on."""
    rows = (
        f"{T0 + time},{device},swp1,1,400,{2e-4 if device == bad and time >= 300 else 1e-9}\n"
        for device, times in times_of_devices.items()
        for time in times
    )
    path.write_text("time,device,port,oper_up,speed_gbps,pre_fec_ber\n" + "".join(rows))
    return path


def places(alerts):
    return [(alert["kind"], alert["device"], alert["port"], alert["state"]) for alert in alerts]


def test_the_configs_overrides_and_ignored_ports_apply(tmp_path, analyze):
    path, config = record(tmp_path / "r.csv", {"a": USUAL}, bad="a"), tmp_path / "config.yaml"
    config.write_text("detectors: {bad_link: {overrides: [{device: a, severity: critical}]}}")
    assert [each["severity"] for each in analyze(path, "--config", config) if each["kind"] == "bad_link"] == [
        "critical"
    ]
    config.write_text("ignore: [{port: swp*}]")
    assert analyze(path, "--config", config) == []


def test_a_bad_link_is_named_with_its_peer_and_still_fires_at_the_end(tmp_path, analyze):
    (tmp_path / "links.csv").write_text("device,port,peer_device,peer_port\na,swp1,b,swp1\n")
    path = record(tmp_path / "r.csv", {"a": USUAL, "b": USUAL}, bad="a")
    alerts = [alert for alert in analyze(path, "--topology", tmp_path / "links.csv") if not alert["superseded_by"]]
    assert places(alerts) == [("bad_link", "a", "swp1", "firing")]
    assert alerts[0]["peer_device"] == "b"


def test_a_device_that_stops_in_the_middle_of_a_file_is_silent(tmp_path, analyze):
    path = record(tmp_path / "r.csv", {"a": USUAL, "b": USUAL, "c": USUAL[:40]})
    assert places(analyze(path)) == [("device_silent", "c", None, "firing")]


def test_files_that_start_and_end_at_different_times_raise_nothing(tmp_path, analyze):
    parts = [{"a": USUAL}, {"b": USUAL[:20]}, {"b": USUAL[50:70]}, {"c": USUAL[40:]}]
    assert analyze(*(record(tmp_path / f"{number}.csv", part) for number, part in enumerate(parts))) == []


def test_a_clock_an_hour_ahead_silences_no_one(tmp_path, analyze):
    assert analyze(record(tmp_path / "r.csv", {"a": USUAL, "b": USUAL, "c": [at + 3600 for at in USUAL]})) == []


def test_a_pause_of_the_recorder_silences_no_one(tmp_path, analyze):
    times = {f"d{phase}": [at + phase for at in USUAL if not 300 <= at < 600] for phase in range(10)}
    assert analyze(record(tmp_path / "r.csv", times)) == []


def test_the_table_says_where_and_what_to_do(tmp_path):
    done = fabricwatch("analyze", record(tmp_path / "r.csv", {"a": USUAL}, bad="a"))
    assert (done.returncode, done.stderr) == (0, "")
    assert all(part in done.stdout for part in ("bad_link", "a swp1", "Action: ", "1 still firing"))


def test_a_terminal_gets_a_progress_bar_beside_clean_json(tmp_path):
    ours, theirs = pty.openpty()
    command = [*FABRICWATCH, "analyze", record(tmp_path / "r.csv", {"a": USUAL}), "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal says that its other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert json.load(process.stdout)["alerts"] == []
    os.close(ours)
    assert b"Analysing" in shown


def test_a_bad_file_exits_2_with_a_message_and_no_output(tmp_path):
    (tmp_path / "r.csv").write_text(f"time,device,crc_errors\n{T0},a,lots\n")
    done = fabricwatch("analyze", tmp_path / "r.csv", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"fabricwatch: {tmp_path}/r.csv, row 2, column 'crc_errors': 'lots' is not a number\n"


@pytest.mark.shared
def test_the_optical_testbeds_episodes_are_one_fault(analyze):
    path = SERIES / "optical-soft-failure.csv.gz"
    alerts = analyze(path, *flags("--map", "Timestamp=time", "ID=device", "BER=pre_fec_ber"))
    assert 1 <= len(alerts) <= 2
    assert {(alert["device"], alert["state"]) for alert in alerts} == {("SPO2/18/11", "resolved")}
    assert {alert["kind"] for alert in alerts} <= {"bad_link", "link_degrading"}
    spans = [(unix_seconds(alert["detected_at"]), unix_seconds(alert["resolved_at"])) for alert in alerts]
    assert 1624471835 <= spans[0][0] <= 1624471896
    labelled = pd.read_csv(path).query("Failure == 1 and Timestamp > 1624471896")["Timestamp"].unique()
    assert all(any(start <= time <= end for start, end in spans) for time in labelled)


@pytest.mark.shared
@pytest.mark.parametrize("folder", ["cisco-leaf7-2019", "cisco-both-ends-2020-02-02", "cisco-fabric-2020-02-02"])
def test_old_crc_totals_of_real_routers_raise_nothing(analyze, folder):
    assert analyze(*(SERIES / folder).glob("*generic-counters.csv.gz"), *COUNTERS) == []


@pytest.mark.shared
def test_a_shut_link_is_down_only_to_the_end_that_cannot_know(tmp_path, analyze):
    folder, port = SERIES / "cisco-both-ends-2020-02-02", "HundredGigE0/0/0/13"
    leaf, spine = (
        [folder / f"{device}.{table}.csv.gz" for table in ("generic-counters", "interface-brief")]
        for device in ("leaf4", "spine3")
    )
    alerts = analyze(*spine, *COUNTERS, *STATES)
    assert places(alerts) == [("link_down", "spine3", port, "firing")]
    assert 0 <= unix_seconds(alerts[0]["detected_at"]) - 1580681226 <= 60
    (tmp_path / "links.csv").write_text(f"device,port,peer_device,peer_port\nleaf4,{port},spine3,{port}\n")
    assert analyze(*leaf, *spine, *COUNTERS, *STATES, "--topology", tmp_path / "links.csv") == []


@pytest.mark.shared
def test_the_scored_cases_pass():
    cases = sorted(truth.parent for truth in (SHARED / "cases").glob("*/truth.json"))
    command = [sys.executable, SHARED / "cases/score.py", "--command", shlex.join(FABRICWATCH), *cases]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert cases
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("ber_afterwards", "state"), [(2e-4, "firing"), (1e-9, "resolved")])
def test_an_alert_is_listed_with_its_worst_severity(tmp_path, analyze, capsys, ber_afterwards, state):
    rows = (
        f"{T0 + time},leaf1,swp1,1,400,{1e-9 if time < 100 else 2e-4 if time < 1200 else ber_afterwards},"
        f"{100 * min(max(time - 100, 0), 300)}\n"
        for time in range(0, 2000, 10)
    )
    (path := tmp_path / "r.csv").write_text(
        "time,device,port,oper_up,speed_gbps,pre_fec_ber,crc_errors\n" + "".join(rows)
    )
    assert [(alert["state"], alert["severity"]) for alert in analyze(path)] == [(state, "critical")]
    assert main(["analyze", str(path)]) == 0
    assert "critical" in capsys.readouterr().out
