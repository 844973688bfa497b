import pytest

from collector.topology.graph import Topology
from tests.rig import Rig, two_tiers, warm

HOSTS = ("gpu0", "gpu1", "gpu2", "gpu3")


def kill(rig, *devices):
    rig.silent |= set(devices)
    for end, far in rig.peers.items():
        if end.device in devices:
            rig.set(str(far), oper_up=0, rx_bytes=0, tx_bytes=0)
            rig.bump(str(far), link_downs=1)


def test_a_dead_switch_is_one_alert_with_its_neighbours_affected():
    rig = warm()
    kill(rig, "leaf0")
    assert rig.run(200).seen == ["device_down leaf0"]
    assert len(rig.only.affected) == 8 and rig.only.hosts == ("gpu0", "gpu1", "gpu2", "gpu3")
    rig.heal()
    assert rig.run(60).only.state == "firing"
    assert rig.run(60).only.state == "resolved"


def test_the_load_that_a_dead_spine_pushes_onto_the_other_is_its_symptom():
    rig = warm(extra={"rtt_us": 2.0})
    kill(rig, "spine0")
    for port in (13, 14):
        rig.set(f"leaf0 swp{port}", rtt_us=200.0)
        rig.load(f"leaf0 swp{port}", 0.99, marked=0.3)
    assert rig.run(400).seen == ["device_down spine0"]


def test_a_rack_of_hosts_that_reboots_is_one_alert():
    rig = warm(topology=two_tiers(rack="r1"))
    kill(rig, "gpu0", "gpu1", "gpu2", "gpu3")
    rig.run(200).silent = set()
    for end in rig.peers:
        if end.device.startswith("gpu"):
            rig.set(str(end), oper_up=0)
    rig.run(40).heal()
    assert rig.run(300).seen == ["device_down gpu0"]
    assert "rack r1" in rig.only.summary and rig.only.state == "resolved"


def test_silence_that_turns_out_to_be_death_is_one_incident():
    rig = warm()
    rig.silent = {"leaf0"}
    silent = rig.run(60).only
    kill(rig, "leaf0")
    assert rig.run(60).seen == ["device_silent leaf0", "device_down leaf0"]
    assert rig.last.incident_id == silent.id


def one_rail(rack):
    topology = two_tiers(rack)
    return Topology(topology.devices, [link for link in topology.links if link.a.port != "mlx5_1"])


@pytest.mark.parametrize("interval", [2, 10, 600])
@pytest.mark.parametrize("rack", [None, "r1"])
def test_a_leaf_and_the_hosts_behind_it_that_lose_power_are_one_alert_until_all_are_back(rack, interval):
    rig, step_s = warm(topology=one_rail(rack), interval=interval), max(100, 5 * interval)
    rig.silent = set(HOSTS)
    kill(rig.run(interval), "leaf0", *HOSTS)
    assert (rig.run(step_s).seen, len(rig.only.faulty)) == (["device_down leaf0"], 5)
    rig.heal()
    kill(rig, *HOSTS)
    rig.run(step_s).heal()
    assert (rig.run(step_s).seen, rig.only.state) == (["device_down leaf0"], "resolved")


def test_a_host_that_fell_silent_long_before_its_leaf_died_keeps_its_own_alert():
    rig = warm(topology=one_rail(None))
    rig.silent = {"gpu0"}
    kill(rig.run(120), "leaf0")
    assert [each.state for each in rig.run(60).alerts.values()] == ["firing", "firing"]


def test_hosts_whose_links_return_before_their_agents_keep_their_alert_as_a_warning():
    rig = warm(topology=two_tiers(rack="r1"))
    kill(rig, *HOSTS)
    rig.run(100).heal()
    rig.silent = set(HOSTS)
    assert (rig.run(400).seen, rig.only.severity) == (["device_down gpu0"], "warning")
    rig.heal()
    assert (rig.run(110).seen, rig.only.state) == (["device_down gpu0"], "resolved")


def test_an_agent_that_never_returns_becomes_a_silence():
    rig = warm(interval=30)
    kill(rig, "gpu0")
    rig.run(150).heal()
    rig.silent = {"gpu0"}
    assert rig.run(1080).seen == ["device_down gpu0", "device_silent gpu0"]


def test_hosts_that_fall_silent_a_second_apart_raise_no_link_down():
    rig = warm(topology=two_tiers(rack="r1"), interval=1)
    for host in HOSTS:
        kill(rig.run(1), host)
    assert rig.run(45).seen == ["device_down gpu0"]


def test_a_host_that_stops_its_adapters_before_its_agent_raises_no_link_down():
    rig = warm()
    for nic in (0, 1):
        rig.both(f"gpu1 mlx5_{nic}", oper_up=0)
    kill(rig.run(40), "gpu1")
    assert rig.run(60).seen == ["device_down gpu1"]


def test_with_no_topology_a_silent_switch_explains_the_ports_that_went_down_with_it():
    rig = warm(plan=False)
    kill(rig, "leaf0")
    assert (rig.run(100).seen, len(rig.only.affected)) == (["device_down leaf0"], 8)


def test_hosts_with_no_agent_that_reboot_together_are_one_alert():
    rig = Rig()
    rig.silent = set(HOSTS)
    kill(rig.run(100), *HOSTS)
    assert rig.run(100).seen == ["device_down gpu0"]


def test_hosts_with_no_agent_are_one_alert_though_slow_switches_see_them_go_a_sample_apart():
    rig = Rig(topology=two_tiers(rack="r1"), interval=300)
    rig.silent = set(HOSTS)
    kill(rig.run(3000), "gpu0", "gpu1")
    kill(rig.run(300), "gpu2", "gpu3")
    assert (rig.run(1500).seen, len(rig.only.faulty)) == (["device_down gpu0"], 4)


@pytest.mark.parametrize(("links_down", "is_dead"), [(4, False), (7, True)])
def test_a_silent_switch_is_dead_only_if_most_of_its_eight_links_are_down(links_down, is_dead):
    rig = warm()
    rig.silent = {"leaf0"}
    far_ends = [far for end, far in rig.peers.items() if end.device == "leaf0"]
    for far in far_ends[:links_down]:
        rig.set(str(far), oper_up=0)
    assert ("device_down leaf0" in rig.run(100).seen) == is_dead


@pytest.mark.parametrize(("apart_s", "alerts"), [(90, 1), (240, 2)])
def test_hosts_of_a_rack_that_go_down_minutes_apart_are_separate_faults(apart_s, alerts):
    rig = Rig(topology=two_tiers(rack="r1"), interval=30).run(120)
    kill(rig, "gpu0")
    kill(rig.run(apart_s), "gpu1")
    assert [each.state for each in rig.run(180).alerts.values()].count("firing") == alerts
