import pytest

from tests.rig import Rig, warm


def pause_without_marks(rig, share=0.2):
    for end in rig.peers:
        if end.device == "leaf0":
            rig.set(str(end), ecn_marked_packets=0)
    for port in (1, 2, 3):
        rig.pause(f"leaf0 swp{port}", share)


def test_a_switch_that_pauses_without_marking_where_its_like_mark_is_one_alert():
    rig = warm()
    pause_without_marks(rig)
    rig.load("leaf0 swp4", 0.98, marked=0)
    assert rig.run(300).seen == ["ecn_ineffective leaf0"]


def test_a_fabric_with_no_ecn_by_design_is_left_alone():
    rig = Rig()
    pause_without_marks(rig)
    for end in rig.peers:
        rig.set(str(end), ecn_marked_packets=0)
    assert rig.run(300).seen == []


def test_a_nic_that_ignores_cnps_is_named():
    rig = warm(extra={"cnp_handled": 100, "cnp_ignored": 0})
    rig.set("gpu1 mlx5_0", cnp_handled=0, cnp_ignored=100)
    assert rig.run(50).seen == []
    assert rig.run(20).seen == ["ecn_ineffective gpu1 mlx5_0"]
    rig.heal()
    assert rig.run(200).only.state == "firing"
    assert rig.run(100).only.state == "resolved"


@pytest.mark.parametrize(("ignored", "alerts"), [(5, []), (20, ["ecn_ineffective gpu1 mlx5_0"])])
def test_a_nic_may_ignore_a_few_cnps_in_a_hundred(ignored, alerts):
    rig = Rig(interval=60, extra={"cnp_handled": 100, "cnp_ignored": 0}).run(120)
    rig.set("gpu1 mlx5_0", cnp_handled=100 - ignored, cnp_ignored=ignored)
    assert rig.run(240).seen == alerts


@pytest.mark.parametrize(("share", "alerts"), [(0.025, []), (0.04, ["ecn_ineffective leaf0"])])
def test_slight_pauses_need_no_marks(share, alerts):
    rig = Rig(interval=60, without=("pfc_rx_frames_p3", "pfc_tx_frames_p3")).run(120)
    pause_without_marks(rig, share)
    assert rig.run(240).seen == alerts


def test_a_pause_share_too_slight_to_be_traced_is_refused():
    Rig(detectors={"ecn_ineffective": {"pause_share": 0.025}})
    with pytest.raises(ValueError, match="pause_share"):
        Rig(detectors={"ecn_ineffective": {"pause_share": 0.01}})


@pytest.mark.parametrize(("hours", "alerts"), [(12, ["ecn_ineffective leaf0"]), (36, [])])
def test_a_fabric_that_has_not_marked_for_over_a_day_runs_without_ecn_by_design(hours, alerts):
    rig = Rig(interval=60).run(180)
    for end in rig.peers:
        rig.set(str(end), ecn_marked_packets=0)
    rig.run(60).now += hours * 3600
    pause_without_marks(rig.run(120))
    assert rig.run(240).seen == alerts


@pytest.mark.parametrize(("marked", "alerts"), [(0.2, []), (0.001, ["ecn_ineffective leaf0 swp4"])])
def test_a_full_port_need_not_mark_while_another_queue_explains_the_pauses(marked, alerts):
    rig = Rig(interval=60, detectors={"congestion": {"enabled": False}}).run(120)
    pause_without_marks(rig, 0.1)
    rig.load("leaf0 swp4", 0.9, marked=0)
    rig.load("leaf0 swp11", 0.6, marked=marked)
    assert rig.run(240).seen == alerts
