from dataclasses import replace

import pytest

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
