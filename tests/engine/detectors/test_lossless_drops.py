from tests.rig import PAUSE_TIME, warm


def test_discards_on_a_port_that_runs_pfc_are_critical():
    rig = warm()
    rig.set("leaf0 swp1", rx_discards=3)
    assert rig.run(50).seen == ["lossless_drops leaf0 swp1"]
    assert rig.only.severity == "critical"
    rig.heal()
    assert rig.run(600).only.state == "resolved"


def test_discards_all_over_a_switch_are_one_alert():
    rig = warm()
    for port in range(1, 5):
        rig.set(f"leaf0 swp{port}", rx_discards=3)
    assert rig.run(100).seen == ["lossless_drops leaf0"]


def test_discards_of_a_lossy_priority_or_without_pfc_are_no_fault():
    for options in (
        {"extra": {"rx_discards_p0": 0}},
        {"without": (*PAUSE_TIME, "pfc_rx_frames_p3", "pfc_tx_frames_p3")},
    ):
        rig = warm(**options)
        rig.set("leaf0 swp1", rx_discards=30, rx_discards_p0=30)
        assert rig.run(100).seen == []
