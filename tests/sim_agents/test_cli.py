import pandas as pd
import pytest
import yaml

from collector.cli.main import main
from sim_agents.faults import FAULTS


@pytest.mark.parametrize("name", ["run.csv.gz", "run.parquet"])
def test_a_recording_holds_the_scenario_and_matches_its_topology(tmp_path, capsys, name):
    scenario, recording, cables = tmp_path / "s.yaml", tmp_path / name, tmp_path / "links.csv"
    scenario.write_text("fabric: rail-512\nfaults: [{fault: link_down, device: gpu002, port: mlx5_1, at_s: 20}]")
    flags = f"--scenario {scenario} --fabric small --duration 50 --record {recording} --write-topology {cables}"
    assert main(["sim", *flags.split()]) == 0
    assert "at 20 s: link_down at gpu002 mlx5_1" in capsys.readouterr().err
    rows = (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(recording)
    assert rows.query("device == 'gpu002' and port == 'mlx5_1'").oper_up.tolist() == [1, 1, 0, 0, 0]
    links = pd.read_csv(cables)
    assert len(links) == 64
    assert set(zip(links.device, links.port, strict=True)) < set(zip(rows.device, rows.port, strict=True))


def test_every_fault_is_listed(capsys):
    assert main(["sim", "--list-faults"]) == 0
    assert set(FAULTS) <= set(capsys.readouterr().out.split())


def test_gnmi_mode_prints_the_config_for_its_switches(capsys):
    assert main(["sim", "--fabric", "small", "--gnmi", "127.0.0.1:0", "--duration", "1"]) == 0
    targets = yaml.safe_load(capsys.readouterr().out)["gnmi"]["targets"]
    assert [target["role"] for target in targets] == ["leaf"] * 4 + ["spine"] * 2


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "say where the counters go"),
        ("--record r.csv --collector 127.0.0.1:1", "cannot go with"),
        ("--record r.txt", "must end in"),
        ("--record r.csv --scenario nowhere", "examples: congestion"),
        ("--record r.csv --interval nan", "interval_s"),
    ],
)
def test_bad_usage_exits_2_with_the_reason(flags, reason, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["sim", *flags.split()]) == 2
    assert reason in capsys.readouterr().err
