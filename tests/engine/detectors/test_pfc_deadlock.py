from tests.rig import warm

CYCLE = ["leaf0 swp13", "spine0 swp1", "leaf1 swp11", "spine1 swp3"]


def test_a_ring_of_stalled_links_is_one_alert_that_gives_the_cycle():
    rig = warm()
    for port in CYCLE:
        rig.pause(port, 1.0)
    for port in ("leaf0 swp1", "leaf1 swp2", "spine0 swp2"):  # they queue behind it
        rig.pause(port, 1.0)
    assert rig.run(30).seen == ["pfc_deadlock leaf0 swp13"]
    assert [f"{each['device']} {each['port']}" for each in rig.only.evidence["cycle"]] == CYCLE
    rig.heal()
    assert rig.run(150).only.state == "firing"
    assert rig.run(100).only.state == "resolved"


def test_a_stall_that_leads_on_to_a_stuck_host_is_a_storm_whatever_loops_it_has():
    rig = warm()
    for port in (*CYCLE, "gpu0 mlx5_0"):
        rig.pause(port, 1.0)
    assert rig.run(100).seen == ["pause_storm gpu0 mlx5_0"]
