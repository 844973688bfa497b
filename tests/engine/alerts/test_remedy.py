"""What an alert tells the person who goes to repair it."""

from dataclasses import replace

import pytest

from collector.api.views.nodes import check_node
from collector.engine.alerts.remedy import terms_of
from collector.engine.detectors.registry import KINDS
from collector.model.samples import Port
from tests.rig import Rig, at, two_tiers, warm


def test_an_alert_has_the_rack_and_the_module_of_both_ends():
    topology = two_tiers(rack="r1")
    topology.devices["leaf0"] = replace(topology.devices["leaf0"], rack="r9")
    rig = Rig(topology=topology)
    rig.redeclare("leaf0 swp2", module_serial="IN-LEAF")
    rig.redeclare("gpu1 mlx5_0", module_serial="IN-HOST")
    rig.ber("leaf0 swp2", 1e-4)
    alert = rig.run(60).only
    assert (alert.rack, alert.module_serial, alert.peer_rack, alert.peer_module_serial) == (
        "r9",
        "IN-LEAF",
        "r1",
        "IN-HOST",
    )
    assert (alert.faulty[0].rack, alert.faulty[0].peer_rack) == ("r9", "r1")


@pytest.mark.parametrize(
    ("harm", "cost", "undo"),
    [
        (lambda rig: rig.ber("leaf0 swp11", 1e-4), "share 75% of the capacity", "enable the port"),
        (lambda rig: rig.ber("leaf0 swp1", 1e-4), "Draining lets the running job finish", "to the scheduler"),
        (lambda rig: rig.ber("leaf0 swp1", 1e-6), "end the job on that host", "enable the port"),
        (lambda rig: rig.both("leaf0 swp11", oper_up=0), "carries no traffic", "enable the port"),
        (lambda rig: rig.storm("gpu1 mlx5_0"), "The jobs that it stalls recover", "to the scheduler"),
        (lambda rig: rig.silent.add("gpu1"), "only telemetry", "Restore"),
    ],
)
def test_the_cost_and_the_way_back_follow_the_advice(harm, cost, undo):
    rig = warm()
    harm(rig)
    assert cost in rig.run(100).only.cost and undo in rig.only.undo


def test_every_kind_has_a_cost_and_a_way_back_even_without_advice():
    rig = warm()
    rig.silent = {"gpu1"}
    alert = rig.run(60).only
    assert all(all(terms_of(replace(alert, kind=kind))) for kind in KINDS)


@pytest.mark.parametrize(
    ("name", "speed", "plan", "is_outside"),
    [
        ("eth7", 10, False, True),
        ("eno1", None, False, True),
        ("eth7", 100, True, True),
        ("eth7", 100, False, False),
        ("eno12399np0", 400, True, False),
    ],
)
def test_a_port_outside_the_fabric_is_a_warning_and_drains_nothing(name, speed, plan, is_outside):
    rig, end = Rig(plan=plan), at(f"gpu1 {name}")
    rig.rates[end], rig.ports[end] = {"oper_up": 1} | ({"speed_gbps": speed} if speed else {}), Port(name)
    rig.run(100).set(str(end), oper_up=0)
    alert = rig.run(60).only
    fitness = check_node(rig.engine.diagnoser.stage.scene(rig.now), [alert], "gpu1")[0]
    expected = ("warning", None, "healthy") if is_outside else ("critical", "drain_host", "unhealthy")
    assert (alert.severity, alert.drain and alert.drain["advice"], fitness) == expected
