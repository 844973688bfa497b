import gc
from pathlib import Path

import pytest

from collector.engine.detectors.registry import DETECTORS, KINDS
from collector.engine.fabric.scene import Scene
from tests.rig import warm


def test_each_has_a_test_file():
    assert {path.stem for path in Path(__file__).parent.glob("test_*.py")} >= {f"test_{kind}" for kind in KINDS}


def test_each_says_what_it_implies():
    assert [each.name for each in DETECTORS if not hasattr(each, "implies")] == []


def test_one_that_throws_in_either_stage_costs_only_itself(monkeypatch):
    rig = warm()
    detectors = rig.engine.diagnoser.detectors
    monkeypatch.setattr(detectors["overheating"], "watch", lambda samples: 1 / 0)
    monkeypatch.setattr(detectors["pause_storm"], "diagnose", lambda scene: 1 / 0)
    rig.ber("leaf0 swp1", 1e-4)
    alerts = [alert for _ in range(3) for alert in rig.engine.step(rig.reports(), rig.now)]
    assert [alert.kind for alert in alerts] == ["bad_link"]
    assert (rig.engine.ports.failures, rig.engine.diagnoser.stage.failures) == ({"overheating": 3}, {"pause_storm": 3})


@pytest.mark.slow
def test_a_diagnosis_is_freed_without_the_garbage_collector():
    rig = warm()
    rig.storm("gpu1 mlx5_0")
    rig.both("leaf1 swp11", oper_up=0)
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is Scene for each in gc.get_objects())
        rig.run(400)
        assert sum(type(each) is Scene for each in gc.get_objects()) - before < 10
    finally:
        gc.enable()
