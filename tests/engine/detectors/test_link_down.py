import pytest

from collector.topology.graph import Link, Topology
from tests.rig import Rig, at, two_tiers, warm


def cut(rig, *ports):
    for port in ports:
        rig.both(port, oper_up=0)
    return rig


def test_a_dead_link_is_one_alert_that_resolves_once_the_link_holds():
    rig = warm()
    rig.both("leaf0 swp11", oper_up=0)
    assert rig.run(20).seen == []
    assert rig.run(20).seen == ["link_down leaf0 swp11"]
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
    assert "line card" not in rig.only.action


def test_a_host_whose_links_all_lead_to_one_switch_may_be_the_victim_of_a_line_card():
    links = [
        Link(at(f"gpu{host} mlx5_{nic}"), at(f"leaf0 swp{2 * host + nic}"), 400) for host in (0, 1) for nic in (0, 1)
    ]
    devices = {name: device for name, device in two_tiers().devices.items() if name in ("gpu0", "gpu1", "leaf0")}
    rig = cut(warm(topology=Topology(devices, links)), "gpu0 mlx5_0", "gpu0 mlx5_1")
    assert rig.run(100).seen == ["link_down gpu0 mlx5_0"]
    assert "They all lead to leaf0, so check its line card too." in rig.only.action


LINE_CARD = ("spine0 swp1", "spine0 swp2", "spine0 swp3")


@pytest.mark.slow
@pytest.mark.parametrize("interval", [1, 10, 600])
@pytest.mark.parametrize("plan", [False, True])
def test_a_line_card_is_one_alert_until_its_last_link_is_back(plan, interval):
    rig, step_s = warm(plan=plan, interval=interval), max(70, 3 * interval)
    assert cut(rig, *LINE_CARD).run(step_s).seen == ["link_down spine0 swp1"]
    assert "line card" in rig.only.action
    rig.both(LINE_CARD[0], oper_up=1)
    assert rig.run(step_s).only.state == "firing"
    rig.heal()
    assert rig.run(step_s).only.state == "resolved"
    assert rig.only.summary.startswith("3 links of spine0 went down together: swp1, swp2, swp3.")


@pytest.mark.parametrize(("apart_s", "alerts"), [(40, 1), (50, 3)])
def test_links_of_one_switch_that_fail_apart_are_separate_faults(apart_s, alerts):
    rig = warm()
    for port in LINE_CARD:
        cut(rig, port).run(apart_s)
    assert [each.state for each in rig.alerts.values()].count("firing") == alerts


@pytest.mark.parametrize(("serials", "alerts"), [(["X1", "X2"], 2), (["X1", "X1"], 1), (["N/A", "N/A"], 2)])
def test_two_links_are_one_fault_only_if_they_share_a_module(serials, alerts):
    rig, ports = Rig(), ("leaf0 swp1", "leaf0 swp3")
    for port, serial in zip(ports, serials, strict=True):
        rig.redeclare(port, module_serial=serial)
    assert len(cut(rig.run(100), *ports).run(60).seen) == alerts


def test_both_ends_of_a_cable_are_one_alert_with_no_topology():
    rig = cut(warm(plan=False), "leaf0 swp2").run(60)
    assert (rig.seen, rig.only.affected) == (["link_down gpu1 mlx5_0"], (at("leaf0 swp2"),))


def test_ports_of_two_hosts_are_not_one_cable():
    rig = warm(plan=False)
    for host in ("gpu0", "gpu1"):
        rig.set(f"{host} mlx5_0", oper_up=0)
    assert len(rig.run(60).seen) == 2


def test_neighbours_that_know_each_other_by_aliases_have_one_cable_each():
    rig = Rig(plan=False)
    for end, far in rig.peers.items():
        rig.redeclare(str(end), neighbor=far._replace(port=far.port.replace("swp", "etp")))
    rig.run(100).redeclare("leaf0 swp12", neighbor=None)
    alert = cut(rig, "leaf0 swp12").run(60).only
    assert (alert.device, alert.port, alert.peer_device, alert.peer_port) == ("leaf0", "swp12", "spine0", "swp2")


@pytest.mark.parametrize(("others_gbps", "severity"), [(50, "critical"), (100, "warning")])
def test_a_slow_port_of_a_host_is_outside_the_fabric_only_beside_far_faster_ones(others_gbps, severity):
    rig = Rig(plan=False, extra={"speed_gbps": others_gbps, "rx_bytes": 1e9, "tx_bytes": 1e9})
    for host in range(4):  # on one host alone, it would be a `speed_mismatch`
        rig.set(f"gpu{host} mlx5_0", speed_gbps=25)
    rig.run(100).set("gpu1 mlx5_0", oper_up=0)
    assert rig.run(60).only.severity == severity


def test_an_end_that_still_reads_down_after_the_other_was_enabled_and_came_up_gets_time_to_catch_up():
    rig = cut(warm(interval=60), "leaf0 swp11")
    rig.set("spine0 swp1", admin_up=0)
    rig.run(300).set("spine0 swp1", admin_up=1, oper_up=1)
    assert rig.run(600).seen == []
    assert rig.run(180).seen == ["link_down leaf0 swp11"]
