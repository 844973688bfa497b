import json

import pytest

from collector.model.errors import InputError
from collector.sources.recordings.writer import RecordingWriter
from collector.sources.saved.steps import read_steps
from tests.facts import with_facts
from tests.rig import HEALTHY, START, Rig
from tests.support import fabricwatch

ODD_TEXT = '=1+1;=cmd|"x", <b>é'


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fabric.csv", "fabric.parquet"])
def test_facts_read_back_as_written_and_analyze_finds_their_faults(tmp_path, name):
    rig, path, written = with_facts(Rig(neighbors=True)), tmp_path / name, []
    for sample in range(20):
        if sample == 5:
            rig.facts.set("gpu2 mlx5_1", mtu=1500)
            rig.facts.log("gpu1 mlx5_0", rig.now, text=ODD_TEXT)
        written += rig.reports()
    with RecordingWriter(path, [*HEALTHY, "ecn_marked_packets"]) as writer:
        writer.write(written)

    def facts_of(reports):
        return {(each.declaration.device, each.time): each.facts for each in reports}

    read = [report for step in read_steps([path]) for report in step.reports]
    assert facts_of(read) == facts_of(written)
    assert len({id(each.declaration) for each in read}) == 8
    assert name.endswith("parquet") or b";=" not in path.read_bytes()
    alerts = json.loads(fabricwatch("analyze", path, "--json").stdout)["alerts"]
    assert [(each["kind"], each["cause"], each["device"]) for each in alerts] == [
        ("adapter_fault", "firmware", "gpu1"),
        ("misconfigured", "mtu", "gpu2"),
    ]
    assert alerts[0]["evidence"]["line"] == ODD_TEXT


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("mtu", "jumbo"),
        ("log_events", "[1]"),
        ("log_events", '"[{""id"":""a"",""time"":-1,""kind"":""k"",""text"":""""}]"'),
    ],
)
def test_a_bad_cell_is_named(tmp_path, column, cell):
    (path := tmp_path / "a.csv").write_text(f"time,device,port,oper_up,{column}\n{START},gpu0,mlx5_0,1,{cell}\n")
    with pytest.raises(InputError, match=f"row 2, column '{column}'"):
        list(read_steps([path]))
