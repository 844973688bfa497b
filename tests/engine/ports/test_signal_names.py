import re
from pathlib import Path

import numpy as np
import pytest

from collector import engine
from collector.engine.detectors.registry import DETECTORS
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch
from collector.engine.ports.state import PortState
from collector.model.updates import SIGNALS

USES = {
    "read": lambda samples, name: samples[name],
    "write": lambda samples, name: samples.__setitem__(name, np.ones(2)),
    "fill all": lambda samples, name: samples.fill(name, slice(0, 2), np.ones(2)),
    "fill some": lambda samples, name: samples.fill(name, slice(0, 1), np.ones(1)),
    "in": lambda samples, name: name in samples,
}


@pytest.fixture
def samples():
    return Batch(PortState(), np.arange(2), np.zeros(2), np.ones(2), np.ones(2))


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", ["pre_fec_berr", "rx_bytes", "rx_power_dbm_lane0"])
def test_a_name_that_is_no_signal_raises(samples, use, name):
    with pytest.raises(KeyError, match=f"{name}' is not a signal"):
        USES[use](samples, name)


@pytest.mark.parametrize("name", ["paused", "module_temp_high_c", "crc_errors", "flaps"])
def test_a_signal_is_unknown_until_a_port_reports_it(samples, name):
    assert name not in samples
    assert np.isnan(samples[name]).all()
    samples.fill(name, slice(1, 2), np.array([3.0]))
    assert name in samples
    np.testing.assert_array_equal(samples[name], [np.nan, 3])


def test_names_in_branches_that_seldom_run_are_declared_too(samples):
    source = "".join(path.read_text() for path in Path(engine.__file__).parent.rglob("*.py"))
    names = re.findall(r'samples\["(\w+)"\]', source) + re.findall(r'"(\w+)" (?:not )?in samples(?!\.)', source)
    assert len(set(names)) > 30
    assert not any(name in samples for name in names)


def test_the_fabric_stage_asks_only_for_signals_of_the_summary():
    source = "".join(path.read_text() for path in Path(engine.__file__).parent.parent.rglob("*.py"))
    names = set(re.findall(r'scene\.(?:last|read|value|where|average|where_average)\(\s*"(\w+)"', source))
    assert len(names) > 20
    for detector in DETECTORS:
        names |= {*detector.watches, *detector.peer_watches, *(detector.scans or ())}
    assert names <= set(SIGNALS)


@pytest.mark.parametrize("use", [Scene.last, lambda scene, name: scene.value(name, NONE)])
def test_a_scene_refuses_a_name_that_is_no_signal(use):
    with pytest.raises(KeyError, match="oper_upp"):
        use(engine.Engine().diagnoser.stage.scene(0), "oper_upp")
