from tests.rig import Rig, warm


def pause_without_marks(rig):
    for end in rig.peers:
        if end.device == "leaf0":
            rig.set(str(end), ecn_marked_packets=0)
    for port in (1, 2, 3):
        rig.pause(f"leaf0 swp{port}", 0.2)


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
    assert rig.run(100).seen == ["ecn_ineffective gpu1 mlx5_0"]
