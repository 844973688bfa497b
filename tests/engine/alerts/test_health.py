"""The API, the metrics and the map agree on health, and on which places have a fault."""

from functools import partial

import pytest

from collector.engine.analysis.fault import Account, Fault
from collector.engine.detectors import registry
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.tuning import Tuning
from tests.api.metrics.scraping import by_port, samples
from tests.harness import Collector
from tests.rig import two_tiers, warm
from tests.toy_fabric import toy_fabric

WORDS = {-1: "unknown", 0: "ok", 1: "warning", 2: "critical"}


def get(collector, route, **query):
    return collector.http.get(f"/api/v1/{route}", params=query).raise_for_status().json()


def agreed_health(collector):
    """Of ports and of devices, once every view is seen to give the same."""
    ports = {(each["device"], each["port"]): each["health"] for each in get(collector, "ports", limit=10_000)["ports"]}
    devices = {each["name"]: each["health"] for each in get(collector, "devices")["devices"]}
    assert {port: WORDS[value] for port, value in by_port(collector, "health").items()} == ports
    assert {each.labels["device"]: WORDS[each.value] for each in samples(collector, "device_health")} == devices
    assert {tile["label"]: tile["health"] for tile in get(collector, "map")["tiles"]} == devices
    return ports, devices


@pytest.fixture
def suffer(tmp_path):
    with Collector(tmp_path) as collector:

        def suffer(fault, *place):
            simulation = collector.simulate(workload="moe")
            collector.play(simulation, 120)
            simulation.inject(fault, *place)
            collector.play(simulation, 300)
            [alert] = collector.alerts(state="firing")
            return collector, alert, simulation

        yield suffer


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["stuck_nic", "silent_agent", "link_down", "deadlock", "dead_switch", "hot_module"])
def test_every_view_agrees_and_none_calls_the_place_of_a_fault_well(suffer, fault):
    collector, alert, _ = suffer(fault)
    _, devices = agreed_health(collector)
    assert devices[alert["device"]] != "ok"


@pytest.mark.slow
def test_every_port_of_a_shared_component_is_unwell_at_both_ends(suffer):
    collector, alert, _ = suffer("shared_component")
    ports, _ = agreed_health(collector)
    ends = {(each[f"{end}device"], each[f"{end}port"]) for each in alert["faulty"] for end in ("", "peer_")}
    assert len(ends) == 2 * alert["evidence"]["links"] >= 4
    assert {port for port, health in ports.items() if health == alert["severity"]} == ends
    for device, _ in ends:
        assert [each["id"] for each in get(collector, "alerts", device=device, state="firing")["alerts"]] == [
            alert["id"]
        ]


@pytest.mark.slow
def test_every_host_of_a_hot_rack_is_unwell(suffer):
    collector, alert, _ = suffer("cooling_failure")
    _, devices = agreed_health(collector)
    warmed = {each["device"] for each in alert["affected"]}
    assert len(warmed) > 1 and {name for name, health in devices.items() if health != "ok"} == warmed


@pytest.mark.slow
def test_each_host_that_is_down_with_its_rack_has_the_alert_and_so_have_its_links(suffer):
    collector, alert, simulation = suffer("rack_reboot")
    ports, devices = agreed_health(collector)
    others = [each["device"] for each in alert["faulty"][1:]]
    assert others
    for host in others:
        link = next(link for link in simulation.topology.links if host in (link.a.device, link.b.device))
        assert devices[host] == ports[link.a] == ports[link.b] == "critical"
        assert [each["id"] for each in get(collector, "alerts", device=host)["alerts"]] == [alert["id"]]
        for end in (link.a, link.b):
            history = get(collector, "links/history", device=end.device, port=end.port)
            assert [each["id"] for each in history["alerts"]] == [alert["id"]]


def test_the_device_filter_ignores_case_and_domain_but_not_another_name(suffer):
    collector, alert, _ = suffer("dirty_connector", "leaf02", "swp9")
    for name, found in (("LEAF02", 1), ("leaf02.east.example", 1), (alert["peer_device"].upper(), 1), ("leaf0", 0)):
        assert len(get(collector, "alerts", device=name)["alerts"]) == found


def test_a_host_that_returns_before_its_rack_is_no_longer_at_fault():
    rig = warm(topology=two_tiers(rack="r1"))
    for host in ("gpu0", "gpu1"):
        rig.silent.add(host)
        for nic in (0, 1):
            rig.both(f"{host} mlx5_{nic}", oper_up=0)
    assert rig.run(90).only.drain["hosts"] == ["gpu0", "gpu1"]
    rig.silent.remove("gpu0")
    for nic in (0, 1):
        rig.both(f"gpu0 mlx5_{nic}", oper_up=1)
    alert = rig.run(60).only
    assert [(place.device, place.ongoing) for place in alert.faulty] == [("gpu0", False), ("gpu1", True)]
    assert alert.drain["hosts"] == ["gpu1"]


class LoudLink(Detector):
    """Written by the steps of docs/architecture.md."""

    name, settings_type = "loud_link", Tuning
    implies = CABLE_FAULT

    def diagnose(self, scene):
        for row in scene.where("speed_gbps", 800).tolist():
            yield Fault(row, scene.time, scene.time, False, partial(Account, "It is loud.", "Hush it.", {}))


def test_a_new_link_detector_gets_drain_advice_and_fails_its_cable(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "DETECTORS", (LoudLink, *registry.DETECTORS))
    with toy_fabric(tmp_path, {"detectors": {"speed_mismatch": {"enabled": False}}}) as fabric:
        fabric.set("gpu03", "eth0", {"speed_gbps": 800})
        fabric.play(30)
        [alert], [failed] = fabric.collector.alerts(), fabric.get("report", verdict="fail")["cables"]
    assert (alert["kind"], alert["drain"]["hosts"]) == ("loud_link", ["gpu03"])
    assert (failed["device"], failed["kind"]) == ("gpu03", "loud_link")
