import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.rig import HEALTHY, Rig, at, warm


@pytest.mark.parametrize("without", [(), ("ecn_marked_packets",)])
def test_incast_is_placed_at_the_full_egress_and_the_receiver_is_innocent(without):
    rig = warm(without=without)
    rig.load("leaf0 swp2", 0.98, marked=0.4)
    for port in (1, 3, 11):
        rig.pause(f"leaf0 swp{port}", 0.4)
    assert rig.run(100).seen == []
    assert rig.run(100).seen == ["congestion leaf0 swp2"]
    assert rig.only.cause == "incast" and "not at fault" in rig.only.summary and at("gpu0 mlx5_0") in rig.only.affected
    rig.heal()
    assert rig.run(200).only.state == "firing"
    assert rig.run(100).only.state == "resolved"


def test_full_uplinks_on_several_leaves_are_one_oversubscribed_spine():
    rig = warm()
    for leaf in (0, 1):
        for port in range(11, 15):
            rig.load(f"leaf{leaf} swp{port}", 0.97, marked=0.2)
        rig.run(30)
    assert rig.run(200).seen == ["congestion leaf0 swp11"]
    assert (rig.only.cause, rig.only.evidence["full_ports"]) == ("oversubscription", 8)


def test_a_full_link_with_no_queue_is_only_busy():
    rig = warm()
    rig.load("leaf0 swp2", 0.99)
    rig.load("gpu0 mlx5_0", 0.99)
    assert rig.run(300).seen == []


@pytest.mark.parametrize(("busy_samples", "alerts"), [(7, ["congestion leaf0 swp2"]), (4, [])])
def test_short_samples_of_a_job_that_computes_between_bursts_are_judged_by_their_average(busy_samples, alerts):
    rig = Rig(interval=2, detectors={"congestion": {"lasting_s": 30}})
    for step in range(48):
        busy = step % 8 < busy_samples
        rig.load("leaf0 swp2", 0.98 * busy, marked=0.3)
        rig.pause("leaf0 swp1", 0.3 * busy)
        rig.run(2)
    assert rig.seen == alerts


@pytest.mark.parametrize(("fourth_load", "hot_spots"), [(0, 0), (0.03, 0), (0.1, 3)])
def test_an_all_to_all_that_queues_toward_every_host_in_use_is_no_hot_spot(fourth_load, hot_spots):
    rig = warm(interval=60)
    for port in (1, 2, 3):
        rig.pause(f"leaf0 swp{port}", 0.3)
        rig.load(f"leaf0 swp{port}", 0.78, marked=0.1)
    rig.load("leaf0 swp4", fourth_load)
    assert len(rig.run(300).seen) == hot_spots


@pytest.mark.parametrize(("marked", "alerts"), [(0.03, []), (0.08, ["congestion leaf0 swp2"])])
def test_a_few_marks_on_a_full_link_are_no_queue(marked, alerts):
    rig = Rig(interval=60).run(120)
    rig.load("leaf0 swp2", 0.98, marked=marked)
    assert rig.run(240).seen == alerts


@pytest.mark.parametrize(("receivers", "alerts"), [(6, 6), (12, 1)])
def test_incast_at_many_receivers_at_once_is_one_traffic_pattern(receivers, alerts):
    links = [Link(at(f"gpu{host} mlx5_0"), at(f"leaf0 swp{host}"), 400) for host in range(receivers)]
    devices = {link.a.device: Device(link.a.device, Role.HOST) for link in links}
    rig = Rig(interval=60, topology=Topology(devices | {"leaf0": Device("leaf0", Role.LEAF)}, links)).run(120)
    for link in links:
        rig.load(str(link.b), 0.98, marked=0.4)
    assert len(rig.run(240).seen) == alerts


def test_a_fault_of_a_host_link_does_not_hide_full_uplinks():
    rig = warm()
    rig.both("leaf0 swp1", oper_up=0)
    for port in range(11, 15):
        rig.load(f"leaf0 swp{port}", 0.97, marked=0.2)
    assert [each.split()[0] for each in rig.run(200).seen] == ["link_down", "congestion"]


def infiniband_without_cables():
    counters = ("ecn_marked_packets", *(name for name in HEALTHY if name.startswith("pfc_")))
    return warm(plan=False, without=counters, extra={"xmit_wait_ticks": 0})


@pytest.mark.parametrize(("waiting", "seen"), [(0.6, ["congestion leaf0 swp2"]), (0, [])])
def test_with_no_cables_on_record_a_full_infiniband_port_is_what_others_wait_for(waiting, seen):
    rig = infiniband_without_cables()
    rig.load("leaf0 swp2", 0.98)
    rig.pause("leaf0 swp11", waiting)
    assert rig.run(200).seen == seen


def set_pace(rig, pace):
    for host in range(4):
        rig.load(f"gpu{host} mlx5_0", 0.4 * pace)
        rig.load(f"leaf0 swp{host + 1}", 0.4 * pace)


@pytest.mark.parametrize(
    ("pace", "marked", "without", "is_hot_spot"),
    [
        (0.8, 0.01, (), True),
        (0.8, 0, ("ecn_marked_packets",), True),
        (0.95, 0.01, (), False),  # the job has hardly slowed
        (0.8, 0.002, (), False),  # no queue
    ],
)
def test_a_slight_queue_is_an_incast_if_the_hosts_slowed_when_the_port_filled(pace, marked, without, is_hot_spot):
    rig = Rig(interval=60, without=without).run(180)
    set_pace(rig, pace)
    rig.load("leaf0 swp2", 0.99, marked=marked)
    assert rig.run(240).seen == ["congestion leaf0 swp2"] * is_hot_spot


def test_with_no_topology_the_other_ports_of_the_switch_give_the_pace():
    rig = Rig(interval=60, plan=False).run(180)
    for port in (1, 3, 4, 11, 12, 13, 14):
        rig.load(f"leaf0 swp{port}", 0.3)
    rig.load("leaf0 swp2", 0.99, marked=0.02)
    assert rig.run(240).seen == ["congestion leaf0 swp2"]


@pytest.mark.slow
def test_an_incast_that_lasts_does_not_become_usual():
    rig = Rig(interval=60).run(180)
    set_pace(rig, 0.7)
    rig.load("leaf0 swp2", 0.93, marked=0.02)
    assert (rig.run(2400).only.cause, rig.only.state) == ("incast", "firing")


@pytest.mark.parametrize(
    ("before_s", "others", "load", "is_hot_spot"),
    [(0, 0.5, 0.82, False), (180, 0.5, 0.82, True), (0, 0.8, 0.82, True), (0, 0.5, 0.99, True)],
)
def test_the_busiest_trunk_is_a_hot_spot_only_if_it_filled_or_never_lets_up_or_the_others_are_as_full(
    before_s, others, load, is_hot_spot
):
    rig = Rig(interval=60).run(before_s)
    rig.pause("spine0 swp3", 0.1)
    for port in ("spine0 swp2", "spine1 swp1", "spine1 swp2"):
        rig.load(port, others)
    rig.load("spine0 swp1", load, marked=0.15)
    assert rig.run(300).seen == ["congestion spine0 swp1"] * is_hot_spot


def test_a_trunk_that_fills_with_the_traffic_of_an_incast_is_part_of_it():
    rig = Rig(interval=60).run(180)
    for port in ("leaf0 swp2", "spine0 swp1"):
        rig.load(port, 0.98, marked=0.2)
    assert rig.run(240).seen == ["congestion leaf0 swp2"]
