import re
from dataclasses import replace

import numpy as np
import pytest

from collector.answers.nodes import check_node
from collector.engine import Engine
from collector.engine.alerts.drain import DrainSettings
from collector.engine.detectors.misconfigured import Settings
from collector.model.catalogue import Role
from collector.model.device_settings import SETTINGS
from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Port, Report
from collector.topology.graph import Device, Link, Topology
from tests.facts import blind, warm_with_facts, with_facts
from tests.rig import START, Rig, at, warm
from tests.setting_fleet import NEW, OLD, USUAL


def sixteen_hosts():
    links = [Link(at(f"gpu{n} mlx5_{nic}"), at(f"leaf{nic} swp{n}"), 400) for n in range(16) for nic in (0, 1)]
    names = {end.device for link in links for end in (link.a, link.b)}
    return Topology({name: Device(name, Role.HOST if name[0] == "g" else Role.LEAF) for name in sorted(names)}, links)


def with_mtus(mtus, **options):
    rig = warm_with_facts(**options)
    for place, mtu in mtus.items():
        rig.facts.set(place, mtu=mtu)
    return rig.run(150)


def test_a_small_mtu_says_what_was_found_what_the_others_have_and_what_mends_it():
    rig = with_mtus({"gpu2 mlx5_1": 1500})
    alert = rig.only
    assert (rig.seen, alert.cause, alert.severity) == (["misconfigured gpu2 mlx5_1"], "mtu", "warning")
    assert alert.summary == (
        "gpu2 mlx5_1 has MTU 1500, while like hosts have 9000."
        " It began about when the MTU of gpu2 mlx5_1 changed from 9000 to 1500."
    )
    assert "on gpu2 run `ip link set dev eth1 mtu 9000`" in alert.action
    assert (alert.evidence["found"], alert.evidence["expected"]) == (1500, 9000)
    rig.facts.set("gpu2 mlx5_1", mtu=9000)
    assert rig.run(200).only.resolved_at


def test_many_hosts_with_one_wrong_mtu_are_one_alert_until_the_last_is_mended():
    wrong = [f"gpu{n} mlx5_{nic}" for n in (3, 7, 8) for nic in (0, 1)]
    rig = with_mtus(dict.fromkeys(wrong, 1500), topology=sixteen_hosts())
    assert sorted(f"{each.device} {each.port}" for each in rig.only.faulty) == wrong
    for place in wrong[:-1]:
        rig.facts.set(place, mtu=9000)
    assert rig.run(400).only.resolved_at is None
    rig.facts.set(wrong[-1], mtu=9000)
    assert rig.run(200).only.resolved_at


@pytest.mark.parametrize(
    "mtus",
    [
        pytest.param({}, id="switches allow more"),
        pytest.param({"gpu2 mlx5_1": 4200}, id="the same RoCE packets"),
        pytest.param({f"gpu{n} mlx5_1": 1500 for n in range(4)}, id="a storage adapter on each host"),
        pytest.param({"gpu0 mlx5_1": 1500, "gpu1 mlx5_1": 1500}, id="no majority"),
        pytest.param({f"gpu{n} mlx5_{int(n > 0)}": 1500 for n in range(4)}, id="numbered differently"),
        pytest.param({f"gpu{n} mlx5_1": 1500 for n in range(3)}, id="one host has more, and its switch passes it"),
        pytest.param({"leaf0 swp11": 9100}, id="switches count headers differently"),
    ],
)
def test_what_may_differ_raises_nothing(mtus):
    assert with_mtus(mtus).seen == []


@pytest.mark.parametrize(("port", "seen"), [("Loopback0", []), ("Vlan20", []), ("swp9", ["misconfigured leaf0 swp9"])])
def test_a_switch_port_with_no_known_cable_is_compared_only_with_those_named_like_it(port, seen):
    ports = [*(f"swp{number}" for number in range(1, 9)), port]
    facts = DeviceFacts({(name, "mtu"): "1500" if name == port else "9216" for name in ports})
    declaration = Declaration("leaf0", tuple(map(Port, ports)), (Column("rx_bytes"),), 30, role=Role.LEAF)
    engine, alerts = Engine(), []
    for now in np.arange(START, START + 600, 30):
        alerts += engine.step([Report(declaration, now, np.full((9, 1), now, np.uint64), facts=facts)], now)
    assert sorted({f"{each.kind} {each.device} {each.port}" for each in alerts}) == seen


def test_a_host_of_another_generation_is_not_compared():
    rig = warm_with_facts(detectors={"speed_mismatch": {"enabled": False}})
    for nic in (0, 1):
        rig.both(f"gpu2 mlx5_{nic}", speed_gbps=200)
        rig.facts.set(f"gpu2 mlx5_{nic}", mtu=1500)
    assert rig.run(150).seen == []
    for nic in (0, 1):
        rig.both(f"gpu2 mlx5_{nic}", speed_gbps=400)
    assert rig.run(150).seen == ["misconfigured gpu2 mlx5_0"]


@pytest.mark.parametrize(
    ("port", "far", "mtu"), [("leaf0 swp2", "gpu1 mlx5_0", 9000), ("spine0 swp1", "leaf0 swp11", 9216)]
)
def test_a_switch_that_does_not_pass_what_its_far_end_sends_is_blamed(port, far, mtu):
    rig = with_mtus({port: 1500})
    assert rig.seen == [f"misconfigured {port}"]
    assert rig.only.summary.startswith(f"{port} has MTU 1500, while its far end, {far}, has {mtu}.")


def test_the_one_host_that_sends_more_than_the_switches_pass_is_blamed_and_not_its_switch():
    small = [f"gpu{n} mlx5_1" for n in range(3)] + [f"leaf1 swp{n}" for n in range(1, 5)]
    assert with_mtus(dict.fromkeys(small, 1500)).seen == ["misconfigured gpu3 mlx5_1"]


def test_a_moments_difference_raises_nothing():
    rig = warm_with_facts()
    rig.facts.set("gpu2 mlx5_1", mtu=1500)
    rig.run(60).facts.set("gpu2 mlx5_1", mtu=9000)
    assert rig.run(200).seen == []


def test_settings_that_stop_coming_resolve_nothing():
    rig = with_mtus({"gpu2 mlx5_1": 1500})
    rig.facts.by_device.clear()
    assert rig.run(900).only.resolved_at is None


def test_a_device_with_no_settings_or_nothing_to_compare_them_with_is_blind():
    assert len(blind(warm(), "misconfigured")["settings"]) == 8
    rig = warm_with_facts()
    assert rig.engine.coverage().blind_devices("misconfigured") == 0
    for host in ("gpu0", "gpu1", "gpu2"):
        del rig.facts.by_device[host]
    assert list(blind(rig.run(10), "misconfigured").values())[:2] == [["gpu0", "gpu1", "gpu2"], ["gpu3"]]


def test_a_name_cannot_add_to_the_command():
    rig = warm_with_facts()
    rig.facts.set("gpu2 mlx5_1", mtu=1500, netdev="a;reboot")
    assert "ip link set dev 'a;reboot' mtu 9000" in rig.run(150).only.action


def test_settings_survive_a_new_declaration_and_a_second_source():
    rig = warm_with_facts()
    rig.facts.set("gpu2 mlx5_1", mtu=1500)
    rig.redeclare("gpu2 mlx5_0", description="new")
    own = rig.reports

    def with_a_sweep():
        reports = own()
        return reports + [
            replace(each, declaration=replace(each.declaration, source="sweep", interval_s=30), facts=None)
            for each in reports
        ]

    rig.reports = with_a_sweep
    assert rig.run(150).seen == ["misconfigured gpu2 mlx5_1"]


def with_firmware(**options):
    rig = with_facts(Rig(**options))
    for end in rig.peers:
        if end.device.startswith("gpu"):
            rig.facts.set(str(end), firmware=USUAL)
    return rig.run(2 * rig.interval)


def flash(rig, host, version):
    for nic in (0, 1):
        rig.facts.set(f"{host} mlx5_{nic}", firmware=version)
    return rig


def firing_causes(rig):
    return sorted(alert.cause for alert in rig.alerts.values() if alert.resolved_at is None)


def test_two_wrong_settings_of_one_port_are_two_alerts_that_resolve_and_return_apart():
    rig = with_firmware(interval=30)
    rig.facts.set("gpu2 mlx5_1", mtu=1500, firmware=OLD)
    assert firing_causes(rig.run(150)) == ["firmware", "mtu"]
    rig.facts.set("gpu2 mlx5_1", mtu=9000)
    assert firing_causes(rig.run(180)) == ["firmware"]
    rig.facts.set("gpu2 mlx5_1", mtu=1500, firmware=USUAL)
    assert firing_causes(rig.run(180)) == ["mtu"]
    assert {(alert.evidence["setting"], alert.cause) for alert in rig.alerts.values()} == {
        ("mtu", "mtu"),
        ("firmware", "firmware"),
    }


def test_an_upgrade_raises_nothing_until_it_has_stopped_one_host_short():
    rig = with_firmware(interval=60, detectors={"misconfigured": {"upgrade_s": 400}})
    for host in ("gpu0", "gpu1", "gpu2"):
        assert flash(rig, host, NEW).run(300).seen == []
    assert rig.run(300).seen == ["misconfigured gpu3 mlx5_0"]
    assert flash(rig, "gpu3", NEW).run(300).only.resolved_at


def test_only_a_setting_that_slows_jobs_fails_check_and_only_within_the_cap():
    rig = with_firmware(interval=30, topology=sixteen_hosts())
    diagnoser = rig.engine.diagnoser
    diagnoser.drain = DrainSettings(always_allowed=1)
    flash(rig, "gpu1", OLD)
    for host in ("gpu2", "gpu3"):
        rig.facts.set(f"{host} mlx5_0", mtu=1500)
    assert firing_causes(rig.run(150)) == ["firmware", "mtu"]
    asked = diagnoser.stage.scene(rig.now), diagnoser.alerts.firing, diagnoser.drain_cap
    assert [check_node(*asked, f"gpu{n}").status for n in range(4)] == ["healthy", "healthy", "unhealthy", "unknown"]


@pytest.mark.slow
def test_a_setting_that_is_only_no_longer_read_does_not_resolve_its_alert():
    for unread in ("gpu2 mlx5_1", "leaf1 swp3"):
        rig = with_facts(Rig(interval=30))
        rig.facts.set("gpu2 mlx5_1", fec_mode="baser")
        rig.facts.set("leaf1 swp3", fec_mode="rs")
        assert rig.run(210).only.cause == "fec"
        device, port = at(unread)
        known = rig.facts.by_device[device]
        kept = {key: text for key, text in known.settings.items() if key != (port, "fec_mode")}
        rig.facts.by_device[device] = replace(known, settings=kept)
        assert rig.run(300).only.state == "firing"


def test_a_reload_brings_and_ends_an_expectation():
    rig = with_firmware(interval=30)
    expecting = {"misconfigured": Settings(expect=[{"role": "host", "settings": {"mtu": 4200}}])}
    rig.engine.diagnoser.stage.retune(expecting, ())
    assert rig.run(150).only.summary.startswith("gpu0 mlx5_0 has MTU 9000, while the config expects 4200.")
    assert len(rig.only.faulty) == 8
    rig.engine.diagnoser.stage.retune({}, ())
    assert rig.run(210).only.resolved_at


@pytest.mark.parametrize(("port", "is_named"), [("gpu1 mlx5_0", True), ("leaf0 swp2", True), ("gpu2 mlx5_0", False)])
def test_any_alert_names_a_change_that_came_just_before_it_on_its_host_or_cable(port, is_named):
    rig = with_firmware(interval=30).run(120)
    rig.redeclare("gpu1 mlx5_0", description="as after a reboot")
    flash(rig, "gpu1", NEW).run(150).ber(port, 1e-4)
    said = f"It began 2 min after the firmware of gpu1( mlx5_0)? changed from {USUAL} to {NEW}.$"
    assert rig.run(120).only.kind == "bad_link"
    assert bool(re.search(said, rig.only.summary)) == is_named


def test_coverage_names_an_unread_setting_with_the_privilege_that_it_needs(monkeypatch):
    spec = SETTINGS["firmware"]
    monkeypatch.setitem(SETTINGS, "firmware", spec._replace(read_with=spec.read_with._replace(privilege="a wizard")))
    rig = with_facts(Rig())
    flash(rig, "gpu0", USUAL).run(20)
    assert blind(rig, "misconfigured")["a reading of firmware, which needs a wizard"] == ["gpu1", "gpu2", "gpu3"]


def test_settings_are_compared_again_only_after_a_change():
    rig = with_firmware()

    def verdicts():
        return (
            rig.run(20).engine.diagnoser.detectors["misconfigured"].verdicts(rig.engine.diagnoser.stage.scene(rig.now))
        )

    before = verdicts()
    rig.facts.log("gpu1 mlx5_0", rig.now, "adapter_started")
    assert verdicts() is before
    rig.facts.set("gpu1 mlx5_0", mtu=1500)
    assert verdicts().mistakes


@pytest.mark.parametrize(
    ("port", "wrong", "kinds"),
    [
        ("leaf0 swp2", {"mtu": 1500}, ["misconfigured"]),
        ("leaf0 swp3", {"mtu": 1500}, ["misconfigured", "retransmissions"]),
        ("gpu1 mlx5_0", {"firmware": OLD}, ["misconfigured", "retransmissions"]),
    ],
)
def test_a_setting_that_loses_packets_explains_the_retransmissions_on_its_own_cable(port, wrong, kinds):
    rig = with_firmware(interval=30, extra={"ack_timeouts": 0, "packet_seq_errors": 0})
    rig.facts.set(port, **wrong)
    rig.set("gpu1 mlx5_0", ack_timeouts=5)
    assert [each.split()[0] for each in rig.run(300).seen] == kinds
