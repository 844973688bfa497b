import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import Rig, at, warm


@pytest.mark.parametrize(("interval", "limit"), [(1, 30), (10, 30), (30, 90)])
def test_silence_takes_three_intervals_or_30_s(interval, limit):
    rig = warm(interval=interval)
    rig.silent = {"gpu1"}
    assert rig.run(limit).seen == []
    assert rig.run(interval).seen == ["device_silent gpu1"]
    rig.heal()
    assert rig.run(20).only.state == "firing"
    assert rig.run(60).only.state == "resolved"


def test_the_alerts_of_a_silent_device_stay_open_as_stale():
    rig = warm()
    rig.ber("gpu1 mlx5_0", 1e-4)
    bad_link = rig.run(40).only
    rig.silent = {"gpu1"}
    rig.run(1500)
    assert (rig.alerts[bad_link.id].state, rig.alerts[bad_link.id].stale) == ("firing", True)


def test_devices_that_stop_together_are_one_alert():
    rig = warm(detectors={"device_silent": {"together": 4}})
    rig.silent = {"gpu0", "gpu1"}
    rig.run(10).silent |= {"gpu2", "gpu3"}
    assert rig.run(100).seen == ["device_silent gpu0"]
    assert [each.device for each in rig.only.affected] == ["gpu1", "gpu2", "gpu3"]


def test_time_in_which_the_collector_was_not_looking_is_nobody_s_silence():
    rig = warm()
    rig.now += 3600
    rig.silent = {"gpu1"}
    assert rig.run(20).seen == []


@pytest.mark.parametrize(("hosts", "alerts"), [(2, 2), (3, 1)])
def test_several_hosts_of_one_switch_that_stop_together_are_one_alert_while_they_return(hosts, alerts):
    rig = warm()
    rig.silent = {f"gpu{host}" for host in range(hosts)}
    rig.run(60).silent.remove("gpu0")
    assert len(rig.run(100).seen) == alerts


@pytest.mark.parametrize(("hosts", "alerts"), [(9, 9), (10, 1)])
def test_hosts_of_different_racks_that_stop_together_are_one_alert_only_if_they_are_many(hosts, alerts):
    devices = {f"gpu{host}": Device(f"gpu{host}", Role.HOST, f"r{host}") for host in range(hosts)}
    links = [Link(at(f"{name} eth0"), at(f"leaf0 swp{port}"), 400) for port, name in enumerate(devices)]
    rig = Rig(topology=Topology(devices | {"leaf0": Device("leaf0", Role.LEAF)}, links)).run(40)
    rig.silent = set(devices)
    assert len(rig.run(60).seen) == alerts
