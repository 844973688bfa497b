import pytest

from tests.facts import warm_with_facts

HOST_PORTS = [f"gpu{n} mlx5_{nic}" for n in range(4) for nic in (0, 1)]


def firing(rig):
    return sorted((each.kind, each.severity) for each in rig.alerts.values() if each.state == "firing")


@pytest.mark.parametrize(
    ("dropping", "alerts"),
    [
        ("leaf0 swp2", [("misconfigured", "critical")]),
        ("leaf0 swp3", [("lossless_drops", "critical"), ("misconfigured", "warning")]),
    ],
)
def test_a_port_without_pfc_is_one_critical_alert_while_its_cable_drops(dropping, alerts):
    rig = warm_with_facts(interval=30, extra={"lossless_discards": 0})
    for port in HOST_PORTS:
        rig.facts.set(port, pfc="off" if port == "gpu1 mlx5_0" else "3")
    rig.set(dropping, lossless_discards=50)
    assert firing(rig.run(300)) == alerts


@pytest.mark.slow
@pytest.mark.parametrize(("far_mode", "kind"), [("rs", "misconfigured"), ("baser", "link_down")])
def test_a_link_that_unlike_fec_modes_keep_down_is_not_blamed_on_its_cable(far_mode, kind):
    rig = warm_with_facts(interval=30)
    rig.facts.set("gpu1 mlx5_0", fec_mode="baser")
    rig.facts.set("leaf0 swp2", fec_mode=far_mode)
    rig.both("leaf0 swp2", oper_up=0)
    assert firing(rig.run(300)) == [(kind, "critical")]


@pytest.mark.slow
def test_a_switch_that_marks_the_wrong_dscp_is_not_also_said_to_mark_nothing():
    rig = warm_with_facts(interval=30)
    for n in range(4):
        rig.facts.set(f"gpu{n} mlx5_0", traffic_class="106")
        rig.facts.set(f"leaf0 swp{n + 1}", ecn_dscps="3,4")
    for end in rig.peers:
        if end.device == "leaf0":
            rig.set(str(end), ecn_marked_packets=0)
    for port in (1, 2, 3):
        rig.pause(f"leaf0 swp{port}", 0.2)
    rig.load("leaf0 swp4", 0.98, marked=0)
    assert firing(rig.run(600)) == [("misconfigured", "warning")]
