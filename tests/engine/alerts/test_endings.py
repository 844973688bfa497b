"""How an alert ends, and what it says then."""

from dataclasses import replace

import pytest

from collector.engine import Engine
from collector.model.samples import Port
from tests.engine.test_restart import Site
from tests.rig import Rig, at, two_tiers, warm

pytestmark = pytest.mark.slow

NIC = at("gpu1 mlx5_0")


def rename(rig, end, *names):
    del rig.rates[end]
    for name in names:
        new = end._replace(port=name)
        rig._healthy[new] = rig._healthy[end]
        rig.rates[new], rig.ports[new] = dict(rig._healthy[end]), Port(name)


def without(topology, unwanted):
    links = [link for link in topology.links if not (unwanted(link.a) or unwanted(link.b))]
    names = {end.device for link in links for end in (link.a, link.b)}
    return replace(topology, links=links, devices={name: topology.devices[name] for name in sorted(names)})


def noisy(**options):
    rig = warm(**options)
    rig.ber(str(NIC), 1e-4)
    return rig.run(60)


def fall_mute(rig, end):
    rig.rates[end] = {}


@pytest.mark.parametrize("plan", [False, True])
@pytest.mark.parametrize("names", [["ibp24s0"], ["mlx5_0s0", "mlx5_0s1"]])
def test_an_alert_ends_when_its_port_is_renamed_or_broken_out(plan, names):
    rig = noisy(plan=plan)
    rename(rig, NIC, *names)
    assert rig.run(400).only.resolution.endswith(
        f"renamed or broken out: the device reports {', '.join(names)} instead."
    )


@pytest.mark.parametrize(("plan", "resolution"), [(False, "leaf0 no longer has a port swp2."), (True, None)])
def test_a_port_that_vanishes_is_gone_unless_the_plan_expects_it(plan, resolution):
    rig = warm(plan=plan)
    rig.ber("leaf0 swp2", 1e-4)
    rename(rig.run(60), at("leaf0 swp2"))
    assert (rig.run(400).only.resolution, rig.only.stale) == (resolution, plan)


def test_the_alert_of_a_planned_nic_that_vanishes_gives_way_to_one_for_its_adapter():
    rig = noisy()
    rename(rig, NIC)
    assert rig.run(400).seen == ["bad_link gpu1 mlx5_0", "adapter_missing gpu1 mlx5_0"]
    assert [(each.state, each.superseded_by) for each in rig.alerts.values()] == [
        ("resolved", rig.last.id),
        ("firing", None),
    ]


def test_a_port_that_stops_giving_values_is_stale_even_after_its_source_drops_it():
    rig = noisy(plan=False, without=["oper_up", "admin_up"])
    fall_mute(rig, NIC)
    rename(rig.run(400), NIC)
    assert rig.run(400).seen == ["bad_link gpu1 mlx5_0", "adapter_missing gpu1"]
    assert [(each.state, each.stale) for each in rig.alerts.values()] == [("firing", True), ("firing", False)]


@pytest.mark.parametrize(("beside_it_s", "state"), [(0, "resolved"), (700, "firing")])
def test_a_new_port_takes_the_place_of_a_mute_one_only_if_it_came_at_that_time(beside_it_s, state):
    rig = noisy(plan=False, without=["oper_up", "admin_up"])
    rates = rig.rates[NIC]
    rename(rig, NIC, "ibp24s0")
    rig.rates[NIC] = rates
    fall_mute(rig.run(beside_it_s), NIC)
    assert rig.run(700).only.state == state


@pytest.mark.parametrize("was_up", [False, True])
def test_a_dead_link_that_is_taken_out_of_the_plan_ends(was_up):
    rig = warm() if was_up else Rig()
    rig.both(str(NIC), oper_up=0)
    rig.run(100).engine.set_topology(without(rig.topology, NIC.__eq__))
    assert rig.run(100).only.resolution == "gpu1 mlx5_0 was taken out of the plan."


def test_a_link_that_left_the_plan_while_the_collector_was_stopped_ends_and_stays_ended():
    site = Site()
    site.rig.both(str(NIC), oper_up=0)
    site.run(60).collector.checkpoint()
    site.collector._new_engine = lambda: Engine(topology=without(site.rig.topology, NIC.__eq__))
    site.restart().run(100).collector.checkpoint()
    (alert,) = site.restart().run(100).collector.alerts
    assert alert.resolution == "gpu1 mlx5_0 was taken out of the plan."


@pytest.mark.parametrize("has_agent", [False, True])
def test_a_dead_device_that_is_taken_out_of_the_plan_ends(has_agent):
    rig = Rig()
    rig.silent = set() if has_agent else {"gpu1"}
    rig.run(100).silent = {"gpu1"}
    for leaf in ("leaf0", "leaf1"):
        rig.set(f"{leaf} swp2", oper_up=0)
    rig.run(100).engine.set_topology(without(rig.topology, lambda end: end.device == "gpu1"))
    assert (rig.run(200).seen, rig.only.resolution) == (["device_down gpu1"], "gpu1 was taken out of the plan.")


def test_a_link_that_is_shut_stops_being_critical_at_once_and_says_why_it_ended():
    rig = warm()
    rig.ber("leaf0 swp11", 2e-4, fec_uncorrectable_codewords=1)
    assert rig.run(60).only.severity == "critical"
    rig.both("leaf0 swp11", oper_up=0)
    rig.set("spine0 swp1", admin_up=0)
    assert (rig.run(10).only.severity, rig.only.drain["advice"]) == ("warning", "already_out")
    assert rig.run(500).only.resolution.startswith("An operator shut spine0 swp1.")


def test_recovery_a_graver_kind_and_retirement_each_give_their_reason():
    rig = warm()
    rig.ber(str(NIC), 1e-6)
    rig.run(100).ber(str(NIC), 1e-4)
    rig.run(60).heal()
    rig.run(320).silent = {"gpu2"}
    rig.run(60).engine.diagnoser.retire("gpu2", rig.now)
    assert [each.resolution for each in rig.run(10).alerts.values()] == [
        "The bad_link alert at gpu1 mlx5_0 took over.",
        "Samples showed no fault for 5 min.",
        "gpu2 was retired.",
    ]


def test_an_alert_follows_its_fault_while_that_lasts_and_ends_with_its_worst_numbers():
    site = Site(extra={"rtt_us": 2.0})
    for rtt_us in (100.0, 400.0, 60.0):
        site.rig.set(str(NIC), rtt_us=rtt_us)
        site.run(130).collector.checkpoint()
        assert [each.evidence["rtt_us"] for each in site.collector.alerts] == [rtt_us]
    site.restart().rig.heal()
    (alert,) = site.run(500).collector.alerts
    assert (alert.state, alert.evidence["rtt_us"]) == ("resolved", 400) and "400 µs" in alert.summary


def test_a_milder_return_does_not_erase_the_worst():
    rig = warm()
    for ber in (2e-4, 5e-5):
        rig.ber(str(NIC), ber)
        rig.run(60).heal()
        rig.run(350)
    assert (rig.only.state, rig.only.evidence["pre_fec_ber"]) == ("resolved", 2e-4)


def test_a_group_ends_with_its_greatest_extent():
    rig = warm(topology=two_tiers(rack="r1"))
    for dead in (["gpu0", "gpu1", "gpu2"], ["gpu0"], []):
        rig.heal()
        rig.silent = set(dead)
        for end, far in rig.peers.items():
            if end.device in dead:
                rig.set(str(far), oper_up=0)
        rig.run(150)
    assert (rig.only.state, rig.only.evidence["devices"]) == ("resolved", 3)


def test_a_new_modules_light_is_not_told_as_the_old_ones_fault():
    rig = Rig()
    rig.redeclare("leaf0 swp1", module_serial="OLD123")
    rig.run(400).ber("leaf0 swp1", 1e-4, rx_power_dbm=-5.0, crc_errors=5)
    rig.run(120).heal()
    rig.redeclare("leaf0 swp1", module_serial="NEW456")
    rig.bump("leaf0 swp1", crc_errors=5)
    assert "receives only -5.0 dBm" in rig.run(900).only.summary
