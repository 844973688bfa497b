from tests.rig import Rig, warm


def test_a_dead_link_is_one_alert_that_resolves_once_the_link_holds():
    rig = warm()
    rig.both("leaf0 swp11", oper_up=0)
    assert rig.run(40).seen == ["link_down leaf0 swp11"]
    rig.heal()
    assert rig.run(30).only.state == "firing"
    assert rig.run(60).only.state == "resolved"


def test_a_link_shut_at_either_end_is_quiet_and_has_a_minute_to_train():
    rig = warm()
    rig.both("leaf0 swp11", oper_up=0)
    rig.set("spine0 swp1", admin_up=0)
    assert rig.run(200).seen == []
    rig.set("spine0 swp1", admin_up=1)
    assert rig.run(50).seen == []
    assert len(rig.run(30).seen) == 1


def test_shutting_a_dead_link_resolves_its_alert():
    rig = warm()
    rig.both("leaf0 swp11", oper_up=0)
    rig.run(60).set("spine0 swp1", admin_up=0)
    assert rig.run(100).only.state == "resolved"


def test_a_port_that_was_never_up_alerts_only_if_it_is_in_the_plan():
    for plan, alerts in ((False, 0), (True, 1)):
        rig = Rig(plan=plan)
        rig.both("leaf0 swp11", oper_up=0)
        assert len(rig.run(200).seen) == alerts


def test_a_state_that_is_sent_once_stays_true():
    rig = warm()
    rig.both("leaf0 swp11", oper_up=0)
    rig.run(10)
    for rates in rig.rates.values():
        del rates["oper_up"]
    assert rig.run(100).seen == ["link_down leaf0 swp11"]


def test_a_live_device_that_loses_all_its_links_is_one_alert():
    rig = warm()
    for port in range(1, 5):
        rig.both(f"spine0 swp{port}", oper_up=0)
    assert rig.run(100).seen == ["link_down spine0 swp1"]
    assert "All 4 links" in rig.only.summary
