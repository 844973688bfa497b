from dataclasses import replace

import pytest

from collector.model.catalogue import Role
from collector.topology.graph import Device, Link, Topology
from tests.fleets import FLEETS
from tests.harness import Collector
from tests.rig import LINE_BYTES, Rig, at, two_tiers, warm, with_links

SLOW = {"speed_gbps": 200, "rx_bytes": LINE_BYTES / 10, "tx_bytes": LINE_BYTES / 10}


def test_a_link_slower_than_its_plan_is_one_alert_until_it_has_held_its_speed():
    rig = Rig()
    rig.both("leaf0 swp11", **SLOW)
    assert rig.run(60).seen == ["speed_mismatch leaf0 swp11"]
    assert rig.only.evidence == {"speed_gbps": 200, "expected_gbps": 400}
    rig.heal()
    assert rig.run(40).only.state == "firing"
    assert rig.run(60).only.state == "resolved"


@pytest.mark.parametrize(("reconfigured", "alerts"), [(False, 1), (True, 0)])
def test_without_a_plan_its_own_past_counts_unless_an_operator_changed_it(reconfigured, alerts):
    rig = warm(plan=False, neighbors=True)
    rig.both("leaf0 swp11", admin_up=1 - reconfigured, oper_up=0)
    rig.run(10).both("leaf0 swp11", admin_up=1, oper_up=1, **SLOW)
    assert len(rig.run(60).seen) == alerts


def discovered(slow_end, speed):
    topology = two_tiers()
    links = [
        replace(link, discovered=True, speed_gbps=speed if at(slow_end) in (link.a, link.b) else 400)
        for link in topology.links
    ]
    return replace(topology, links=links)


@pytest.mark.parametrize("port", ["leaf0 swp11", "gpu1 mlx5_0"])
def test_a_link_that_was_slow_when_it_was_discovered_is_judged_by_its_like_links(port):
    rig = Rig(topology=discovered(port, 200))
    rig.both(port, **SLOW)
    assert rig.run(60).seen == [f"speed_mismatch {port}"]
    assert rig.only.evidence["expected_gbps"] == 400


def test_a_written_plan_may_want_one_link_slower():
    rig = Rig(topology=with_links(discovered("leaf0 swp11", 200), discovered=False))
    rig.both("leaf0 swp11", **SLOW)
    assert rig.run(60).seen == []


def test_a_host_whose_links_are_all_slower_is_another_kind_of_host():
    rig = Rig(plan=False, neighbors=True)
    for nic in (0, 1):
        rig.both(f"gpu1 mlx5_{nic}", **SLOW | {"speed_gbps": 100})
    assert rig.run(60).seen == []


@pytest.mark.parametrize(("lanes", "speed", "alerts"), [(1, 100, 1), (None, 100, 1), (4, 100, 0), (2, 200, 0)])
def test_one_infiniband_lane_among_four_needs_no_topology(lanes, speed, alerts):
    rig = Rig(plan=False, extra={"infiniband": 1} | ({"lanes": 4} if lanes else {}))
    rig.set("leaf0 swp1", **SLOW | {"speed_gbps": speed, "lanes": lanes})
    assert len(rig.run(60).seen) == alerts


@pytest.mark.parametrize("interval", [1, 600])
def test_a_slow_link_is_found_at_any_cadence(interval):
    rig = Rig(interval=interval)
    rig.both("leaf0 swp11", **SLOW)
    assert rig.run(max(15, 3 * interval)).seen == ["speed_mismatch leaf0 swp11"]


def fleet(hosts, leaves=None, name="mlx5_{adapter}"):
    """With no plan. The switches are silent unless `leaves` is given, and then the cables are known."""
    speeds = {
        Link(
            at(f"gpu{host} " + name.format(host=host, adapter=adapter)),
            at(f"leaf{adapter % (leaves or 1)} swp{host * 16 + adapter}"),
        ): speed
        for host, adapters in enumerate(hosts)
        for adapter, speed in enumerate(adapters)
    }
    names = {end.device for link in speeds for end in (link.a, link.b)}
    devices = {each: Device(each, Role.HOST if each[0] == "g" else Role.LEAF) for each in names}
    extra = {"infiniband": 1, "rx_bytes": 1e9, "tx_bytes": 1e9}
    rig = Rig(topology=Topology(devices, list(speeds)), plan=False, neighbors=bool(leaves), extra=extra)
    for link, speed in speeds.items():
        rig.both(str(link.a), speed_gbps=speed)
    rig.silent = set() if leaves else {"leaf0"}
    return rig


@pytest.mark.parametrize("leaves", [None, 1, 16], ids=["hosts alone", "one leaf", "a leaf a rail"])
@pytest.mark.parametrize("case", FLEETS)
def test_an_adapter_is_compared_with_the_same_adapter_of_like_hosts(case, leaves):
    hosts, slow = FLEETS[case]
    rig = fleet(hosts, leaves).run(40)
    assert sorted(rig.seen) == [f"speed_mismatch gpu{host} mlx5_{adapter}" for host, adapter in slow]


def test_the_switches_alone_show_a_slow_adapter():
    rig = fleet(FLEETS["as slow as storage"][0], leaves=16)
    rig.silent = {f"gpu{host}" for host in range(4)}
    alert = rig.run(40).only
    assert {alert.port, alert.peer_port} == {"mlx5_2", "swp50"}
    assert alert.evidence == {"speed_gbps": 100, "expected_gbps": 400}


@pytest.mark.parametrize(("case", "seen"), [("one slow adapter", ["gpu3 ens3f1"]), ("two generations", [])])
def test_adapters_that_each_host_names_differently_are_compared_along_their_rail(case, seen):
    rig = fleet(FLEETS[case][0], leaves=16, name="ens{host}f{adapter}")
    assert rig.run(40).seen == [f"speed_mismatch {each}" for each in seen]


def test_an_adapter_with_one_lane_needs_no_other_host():
    rig = Rig(plan=False, extra={"infiniband": 1, "lanes": 4})
    rig.silent = {"gpu1", "gpu2", "gpu3"}
    rig.set("gpu0 mlx5_1", **SLOW | {"speed_gbps": 100, "lanes": 1})
    assert rig.run(40).seen == ["speed_mismatch gpu0 mlx5_1"]


@pytest.mark.parametrize(
    ("case", "failed"), [("one slow adapter", [("gpu3", "mlx5_1")]), ("storage on every host", [])]
)
def test_only_the_slow_adapter_fails_the_report(tmp_path, case, failed):
    rig = fleet(FLEETS[case][0])
    with Collector(tmp_path) as collector:
        rig.now = collector.clock.now
        for _ in range(12):
            collector.feed(rig.reports(), rig.now)
        cables = collector.http.get("/api/v1/report", params={"since": "2m"}).json()["cables"]
    assert [(each["device"], each["port"]) for each in cables if each["verdict"] != "pass"] == failed
