import numpy as np
import pytest

from collector.engine.analysis.load_change import mean_between
from tests.rig import Rig


def test_means_are_by_time_and_a_missing_counter_has_none():
    rig = Rig(interval=10, without=("pfc_rx_pause_us_p3", "pfc_tx_pause_us_p3", "pfc_rx_frames_p3", "pfc_tx_frames_p3"))
    changed_at = rig.run(70).now
    for load in (1.0, 0.5, 0.9, 0.4):
        rig.load("leaf0 swp1", load)
        rig.run(10)
    scene = rig.engine.diagnoser.stage.scene(rig.now)
    row = scene.fabric.row("leaf0", "swp1")
    assert mean_between(scene, "tx_utilization", row, -np.inf, changed_at) == pytest.approx(0.4, abs=0.003)
    assert mean_between(scene, "tx_utilization", row, changed_at, np.inf) == pytest.approx(0.7, abs=0.003)
    assert np.isnan(mean_between(scene, "pausing", row, -np.inf, np.inf))
