from dataclasses import replace

import pytest

from collector.engine import Engine
from collector.engine.alerts.harm import unfit_hosts
from collector.engine.detectors.subnet_manager import Settings
from collector.topology.graph import Topology
from tests.facts import blind, with_facts
from tests.rig import Rig, two_tiers, warm

pytestmark = pytest.mark.slow

INFINIBAND = {"subnet_active": 1, "infiniband": 1}
GUID = "0x00000000000000a1"


def rail(number):
    return [f"gpu{host} mlx5_{number}" for host in range(4)]


def tell(rig, ports, **settings):
    for port in ports:
        rig.facts.set(port, **settings)
    return rig


def managed(lids=(1, 1), **options):
    rig = with_facts(Rig(extra=INFINIBAND, interval=30, **options))
    for number, lid in enumerate(lids):
        tell(rig, rail(number), sm_lid=lid)
    return rig.run(90)


def two_subnets():
    """Each rail is a leaf of its own."""
    whole = two_tiers()
    devices = {name: each for name, each in whole.devices.items() if "spine" not in name}
    return Topology(devices, [link for link in whole.links if link.b.device in devices])


def unfit(rig):
    scene = rig.engine.diagnoser.stage.scene(rig.now)
    return sorted(host for alert in rig.alerts.values() for host in unfit_hosts(scene, alert))


def test_links_that_no_subnet_manager_makes_active_are_one_alert_that_blames_no_cable():
    rig = warm(extra={"subnet_active": 1})
    for port in ("gpu0 mlx5_0", "gpu2 mlx5_1", "leaf0 swp11"):
        rig.both(port, subnet_active=0)
    assert rig.run(60).seen == []
    alert = rig.run(100).only
    assert (alert.state, alert.cause, len(alert.faulty)) == ("firing", "not_initialised", 3)
    assert "subnet manager" in alert.action and "reseat" not in alert.action and "service" in alert.undo
    assert (rig.seen, alert.severity, unfit(rig)) == (["subnet_manager gpu0 mlx5_0"], "critical", ["gpu0", "gpu2"])
    assert alert.drain["hosts"] == ["gpu0", "gpu2"]
    rig.heal()
    assert rig.run(80).only.state == "resolved"


@pytest.mark.slow
def test_it_carries_on_the_incident_and_the_drain_of_a_stored_link_down_for_want_of_a_manager():
    rig = warm(extra={"subnet_active": 1})
    for port in ("gpu0 mlx5_0", "gpu2 mlx5_1"):
        rig.both(port, subnet_active=0)
    stored, rig.alerts = replace(rig.run(160).only, kind="link_down", cause="no_subnet_manager"), {}
    rig.detectors["subnet_manager"] = Settings(training_s=200)
    rig.engine = Engine(rig.detectors, rig.topology)
    rig.engine.diagnoser.restore([stored], {}, None, rig.now)
    old, new = rig.run(300).alerts.values()
    assert (old.superseded_by, new.incident_id, new.drain["hosts"]) == (new.id, stored.id, ["gpu0", "gpu2"])


@pytest.mark.parametrize("plan", [True, False])
def test_a_dead_master_is_one_warning_that_drains_nobody_until_a_link_bounces(plan):
    rig = tell(managed(plan=plan), ["gpu1 mlx5_0", "gpu3 mlx5_1"], sm_state="silent")
    assert rig.run(120).seen == []
    alert = rig.run(60).only
    assert (alert.cause, alert.severity, unfit(rig)) == ("none", "warning", [])
    assert "at LID 1 gives no answer" in alert.summary
    rig.both("gpu2 mlx5_0", subnet_active=0)
    alert = rig.run(120).only
    assert (alert.cause, alert.severity, unfit(rig)) == ("none", "critical", ["gpu2"])
    rig.heal()
    assert tell(rig, ["gpu1 mlx5_0", "gpu3 mlx5_1"], sm_state="master").run(150).only.state == "resolved"


def test_an_agent_that_can_no_longer_ask_does_not_end_the_alert():
    rig = tell(managed(), ["gpu1 mlx5_0"], sm_state="silent").run(180)
    facts = rig.facts.by_device["gpu1"]
    kept = {key: text for key, text in facts.settings.items() if key[1] != "sm_state"}
    rig.facts.by_device["gpu1"] = replace(facts, settings=kept)
    assert rig.run(300).only.state == "firing"


def test_the_alert_is_placed_at_the_manager_where_the_fabric_has_it():
    topology = two_tiers()
    topology.devices["spine1"] = replace(topology.devices["spine1"], aliases=(GUID,))
    rig = tell(managed(topology=topology), ["gpu1 mlx5_0"], sm_state="silent", sm_guid=GUID).run(180)
    assert rig.seen == ["subnet_manager spine1"] and "on spine1" in rig.only.summary


def test_a_standby_that_takes_over_is_one_failover_however_slowly_hosts_learn_of_it():
    rig = tell(managed(), ["gpu1 mlx5_0"], sm_state="silent").run(60)
    tell(rig, rail(0), sm_lid=3, sm_state="master").run(60)
    alert = tell(rig, rail(1), sm_lid=3).run(120).only
    assert (alert.cause, alert.severity, unfit(rig)) == ("failover", "warning", [])
    assert "from the manager at LID 1 to that at LID 3" in alert.summary
    assert rig.run(600).only.state == "resolved"


def test_a_host_that_was_away_during_a_failover_does_not_raise_it_again():
    rig = managed(lids=(1, 1), plan=False, detectors={"device_silent": {"enabled": False}})
    rig.silent.add("gpu1")
    rig.run(600).silent.clear()
    assert tell(rig, ["gpu1 mlx5_0"], sm_lid=3).run(90).seen == []


def test_ports_of_one_subnet_that_go_on_naming_different_masters_have_several():
    alert = managed(lids=(1, 7)).run(120).only
    assert alert.cause == "several_masters" and "1, 7" in alert.summary


@pytest.mark.parametrize("options", [{"topology": two_subnets()}, {"plan": False}], ids=["cabled", "no cables"])
def test_separate_subnets_each_have_their_own_master_and_their_own_alert(options):
    rig = managed(lids=(1, 7), **options)
    assert rig.run(180).seen == []
    tell(rig, rail(0) + rail(1), sm_state="silent")
    assert sorted(rig.run(180).seen) == ["subnet_manager gpu0 mlx5_0", "subnet_manager gpu0 mlx5_1"]


def test_a_subnet_with_no_active_port_has_no_manager_though_the_other_has_one():
    rig = managed(topology=two_subnets())
    for port in rail(1):
        rig.both(port, subnet_active=0)
    assert (rig.run(120).only.cause, len(rig.only.faulty)) == ("none", 4)


def test_a_port_that_waits_after_each_flap_is_only_flapping():
    rig = managed()
    rig.both("gpu1 mlx5_0", subnet_active=0, link_downs=1 / 30)
    assert [each.kind for each in rig.run(300).alerts.values()] == ["link_flapping"]


def test_coverage_names_a_subnet_whose_manager_nobody_asks():
    rig = tell(managed(topology=two_subnets()), ["leaf0 swp1"], sm_state="master").run(30)
    assert list(blind(rig, "subnet_manager").values()) == [["leaf1"]]


@pytest.mark.parametrize(
    ("others", "odd", "alerts"),
    [("full", "limited", 1), ("full", "limited at index 0", 1), ("limited at index 0", "full", 0)],
)
def test_a_limited_member_of_its_partition_is_misconfigured(others, odd, alerts):
    rig = tell(managed(), rail(0) + rail(1), pkey_membership=others, link_layer="infiniband")
    tell(rig, ["gpu2 mlx5_1"], pkey_membership=odd).run(180)
    assert [(each.kind, each.cause, each.device) for each in rig.alerts.values()] == [
        ("misconfigured", "pkey", "gpu2")
    ] * alerts
