"""What an alert tells the person who goes to repair it."""

import re
from dataclasses import replace

import pytest

from collector.answers.nodes import check_node
from collector.engine.alerts.drain import DrainSettings, advise
from collector.engine.alerts.drain_cap import DrainCap
from collector.engine.alerts.remedy import in_turn, terms_of
from collector.engine.detectors.registry import KINDS
from collector.model.repairs import Repair
from collector.model.samples import Port
from tests.engine.alerts.test_lifecycle import restart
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
    diagnoser = rig.engine.diagnoser
    fitness = check_node(diagnoser.stage.scene(rig.now), [alert], diagnoser.drain_cap, "gpu1").status
    expected = ("warning", None, "healthy") if is_outside else ("critical", "drain_host", "unhealthy")
    assert (alert.severity, alert.drain and alert.drain["advice"], fitness) == expected


def switch_off(rig, device):
    rig.silent.add(device)
    for end in [end for end in rig.peers if end.device == device]:
        rig.both(str(end), oper_up=0)


FAULTS = {
    "bad uplink": lambda rig: rig.ber("leaf0 swp11", 1e-4),
    "bad host link": lambda rig: rig.ber("leaf0 swp1", 1e-4),
    "degrading host link": lambda rig: rig.ber("leaf0 swp1", 1e-6),
    "flapping uplink": lambda rig: rig.both("leaf0 swp11", link_downs=0.1),
    "flapping host link": lambda rig: rig.both("leaf0 swp1", link_downs=0.1),
    "dead uplink": lambda rig: rig.both("leaf0 swp11", oper_up=0),
    "dead host link": lambda rig: rig.both("leaf0 swp1", oper_up=0),
    "dead host": lambda rig: switch_off(rig, "gpu1"),
    "dead leaf": lambda rig: switch_off(rig, "leaf0"),
    "stuck NIC": lambda rig: rig.storm("gpu1 mlx5_0"),
    "slow NIC": lambda rig: rig.storm("gpu1 mlx5_0", 0.6),
}


def assert_one_instruction(alert, is_seen):
    drain = alert.drain or {}
    advice, told = drain.get("advice"), f"{drain.get('headline')}. {drain.get('reason')}"
    drains = advice == "drain_host"
    assert is_seen or not drain.get("safe")
    assert bool(drain.get("hosts")) == drains
    assert drains or not re.search(r"\b[Dd]rain (gpu|the host)|Draining lets", f"{alert.action} {alert.cost} {told}")
    assert drains or "to the scheduler." not in alert.undo
    if alert.action.startswith("Shut") and drain and is_seen:
        assert drain["safe"] and told.startswith("Shut the port now") and alert.cost.startswith("Shutting")
    if "Shut" in told or "Shutting" in alert.cost:
        assert alert.action.startswith("Shut")
    if told.startswith("Do not"):
        assert alert.action.startswith("Wait") and "Jobs go on" not in alert.cost
    if alert.action.startswith("Wait"):
        assert advice == "keep"


@pytest.mark.parametrize("fault", FAULTS)
def test_an_alert_gives_one_instruction_whatever_its_kind_and_advice(fault):
    rig = warm()
    FAULTS[fault](rig)
    diagnoser = rig.run(100).engine.diagnoser
    assert_one_instruction(rig.only, True)
    ((own, place),) = diagnoser.alerts.placed()
    alerts = [own, *(replace(own, kind=kind, cause=None, action="Mend it.") for kind in KINDS if own.port)]
    for settings in (DrainSettings(), DrainSettings(always_allowed=0), DrainSettings(min_capacity=1)):
        for is_seen in (True, False):
            scene = diagnoser.stage.scene(rig.now + (0 if is_seen else 100))
            for alert in alerts:
                advised = replace(alert, drain=advise(scene, [(alert, place)], settings, DrainCap()).get(alert.id))
                assert_one_instruction(in_turn(replace(advised, **terms_of(advised)._asdict())), is_seen)


def test_an_action_stops_saying_wait_when_the_link_can_be_taken_out():
    rig = warm()
    rig.engine.diagnoser.drain = DrainSettings(min_capacity=1)
    rig.ber("leaf0 swp11", 1e-4)
    assert rig.run(100).only.action.startswith("Wait until the drain advice allows it. Then: Reseat")
    rig.engine.diagnoser.drain = DrainSettings()
    assert rig.run(20).only.action.startswith("Reseat")


def test_a_stored_action_says_wait_once_and_only_while_it_must():
    rig = warm()
    rig.engine.diagnoser.drain = strict = DrainSettings(min_capacity=1)
    rig.ber("leaf0 swp11", 1e-4)
    waiting = rig.run(100).only.action
    restart(rig)
    rig.engine.diagnoser.drain = strict
    assert [each.action for each in map(in_turn, rig.engine.diagnoser.alerts.firing)] == [waiting]
    rig.engine.diagnoser.drain = DrainSettings()
    assert rig.run(40).only.action.startswith("Reseat")


def test_a_repaired_link_is_left_to_soak_however_that_is_worded_and_over_a_restart():
    rig = warm()
    rig.ber("leaf0 swp11", 1e-4)
    rig.run(100).heal()
    assert not rig.run(30).only.left_to_soak
    rig.engine.diagnoser.set_repairs([Repair("1", "leaf0", "swp11", "cleaned", rig.now, "spine0", "swp1")])
    alert = rig.run(20).only
    assert terms_of(replace(alert, action="Leave it be.")).cost == "Nothing: the work is done."
    assert "left_to_soak" not in alert.to_json(with_series=True)
    restart(rig)
    assert [each.left_to_soak for each in rig.engine.diagnoser.alerts.firing] == [True]
