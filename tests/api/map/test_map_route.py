from dataclasses import replace

import pytest

from tests.harness import Collector

pytestmark = pytest.mark.slow


@pytest.fixture
def collector(tmp_path):
    with Collector(tmp_path) as collector:
        yield collector


def drawn(collector, **query):
    return collector.http.get("/api/v1/map", params=query).raise_for_status().json()


def unwell(fabric_map):
    return {tile["label"]: tile["health"] for tile in fabric_map["tiles"] if tile["health"] != "ok"}


def test_a_new_collector_has_an_empty_map(collector):
    assert drawn(collector)["tiles"] == []


def test_a_bad_link_colours_its_cable_and_a_silent_device_is_unknown(collector):
    simulation = collector.simulate()
    collector.play(simulation, 60)
    assert unwell(drawn(collector)) == {}
    simulation.inject("link_down", "gpu002", "mlx5_0")
    simulation.inject("silent_agent", "spine02")
    collector.play(simulation, 90)
    [alert], fabric_map = collector.alerts(kind="link_down"), drawn(collector)
    assert unwell(fabric_map) == {"gpu002": "critical", "leaf01": "critical", "spine02": "unknown"}
    [edge] = [edge for edge in fabric_map["edges"] if "health" in edge]
    assert {fabric_map["tiles"][end]["label"] for end in edge["tiles"]} == {"gpu002", "leaf01"}
    assert edge["alert_id"] == alert["id"]


def test_a_storm_is_traced_from_its_root_also_after_it_has_ended(collector):
    simulation = collector.simulate(workload="moe")
    collector.play(simulation, 60)
    simulation.inject("stuck_nic", "gpu003", "mlx5_1", for_s=60)
    collector.play(simulation, 50)
    [alert], fabric_map = collector.alerts(), drawn(collector)
    [storm], labels = fabric_map["storms"], [tile["label"] for tile in fabric_map["tiles"]]
    assert unwell(fabric_map) == {labels[storm["root"]]: "critical"} == {"gpu003": "critical"}
    assert storm["steps"][0] == {"hops": 1, "tier": "leaf", "devices": 1, "names": [alert["peer_device"]]}
    assert {labels[tile] for tile in storm["victims"]} == {each["device"] for each in alert["affected"]} - {"gpu003"}
    assert sorted(victim for _, victim in storm["arrows"]) == storm["victims"]

    collector.play(simulation, 400)
    assert drawn(collector)["storms"] == []
    assert drawn(collector, alert=alert["id"])["storms"][0]["root"] == storm["root"]


def test_bad_parameters_are_refused(collector):
    assert collector.http.get("/api/v1/map?group=rack:1").status_code == 422
    assert collector.http.get("/api/v1/map?alert=none").status_code == 404


def test_a_deadlock_colours_its_whole_cycle(collector):
    simulation = collector.simulate(workload="moe")
    simulation.inject("deadlock", after_s=60)
    collector.play(simulation, 120)
    [alert], fabric_map = collector.alerts(), drawn(collector)
    cycle = [each["device"] for each in alert["evidence"]["cycle"]]
    assert unwell(fabric_map) == dict.fromkeys(cycle, "critical")
    assert sum("health" in edge for edge in fabric_map["edges"]) == len(cycle) == 4
    assert fabric_map["storms"][0]["origin"] == "cycle"


def test_with_no_cables_on_record_a_root_is_only_a_suspect(collector):
    def without_neighbors(report):
        ports = tuple(port._replace(neighbor=None) for port in report.declaration.ports)
        return replace(report, declaration=replace(report.declaration, ports=ports))

    simulation = collector.simulate(workload="moe")
    simulation.inject("stuck_nic", after_s=60)
    for _ in range(12):
        collector.feed([without_neighbors(report) for report in simulation.step()], simulation.now)
    [storm] = drawn(collector)["storms"]
    assert (storm["origin"], storm["arrows"]) == ("suspect", [])
    assert {step["hops"] for step in storm["steps"]} == {None}


def test_past_the_limit_of_traced_storms_a_root_is_still_a_root(collector, monkeypatch):
    monkeypatch.setattr("collector.api.map.snapshot.MOST_TRACED", 1)
    simulation = collector.simulate(workload="moe")
    for host in ("gpu001", "gpu007"):
        simulation.inject("stuck_nic", host, "mlx5_1", after_s=60)
    collector.play(simulation, 120)
    fabric_map = drawn(collector)
    assert {fabric_map["tiles"][storm["root"]]["label"] for storm in fabric_map["storms"]} == {"gpu001", "gpu007"}
    assert [(storm["traced"], bool(storm["victims"])) for storm in fabric_map["storms"]] == [
        (True, True),
        (False, False),
    ]
