import pytest

from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.harness import Collector


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        simulation = collector.simulate()
        simulation.inject("dirty_connector", device="leaf01", port="swp2")
        collector.play(simulation, 120)
        yield collector


def get(collector, path, **params):
    reply = collector.http.get(f"/api/v1/{path}", params=params)
    assert reply.status_code == 200, reply.text
    return reply.json()


def report_of(collector, device, *ports):
    declaration = Declaration(device, ports, (Column("oper_up"),))
    return Report.from_values(declaration, collector.clock.now, [{"oper_up": 1}] * len(ports))


def test_a_faulty_cable_shows_at_both_its_ports(collector):
    ports = get(collector, "ports", limit=10_000)["ports"]
    unwell = {(port["device"], port["port"]): port for port in ports if port["health"] in ("warning", "critical")}
    port = unwell["leaf01", "swp2"]
    assert set(unwell) == {("leaf01", "swp2"), (port["peer_device"], port["peer_port"])}
    assert port["signals"]["pre_fec_ber"] > 3e-5


def test_ports_come_in_natural_order(collector):
    names = [port["port"] for port in get(collector, "ports", device="LEAF01", limit=11)["ports"]]
    assert names == [f"swp{number}" for number in range(1, 12)]


def test_ports_are_found_by_words_and_by_serial(collector):
    (port,) = get(collector, "ports", q="Leaf02  swp3")["ports"]
    assert (port["device"], port["port"]) == ("leaf02", "swp3")
    assert get(collector, "ports", q=port["module_serial"].lower())["ports"] == [port]
    assert get(collector, "ports", q="no such thing")["ports"] == []
    assert collector.http.get("/api/v1/ports?device=nobody").status_code == 404


def test_pages_of_links_add_up_to_the_topology(collector):
    page = get(collector, "links", limit=7)
    links = page["links"]
    while page["next"]:
        page = get(collector, "links", limit=7, cursor=page["next"])
        links += page["links"]
    topology = get(collector, "topology")
    assert links == topology["links"]
    assert len(links) == 64
    assert len(get(collector, "links", device="gpu001")["links"]) == 4
    assert topology["devices"] == get(collector, "devices")["devices"]
    assert [each["role"] for each in topology["devices"]] == ["host"] * 8 + ["leaf"] * 4 + ["spine"] * 2


def test_history_is_the_same_from_either_end(collector):
    history = get(collector, "links/history", device="leaf01", port="swp2")
    (alert,) = history["alerts"]
    assert get(collector, "links/history", device=alert["peer_device"], port=alert["peer_port"]) == history
    assert get(collector, "links/history", device="leaf01", port="swp3") == {"alerts": [], "repairs": []}
    assert collector.http.get("/api/v1/links/history?device=leaf01&port=none").status_code == 404


def test_history_notes_a_replaced_module(tmp_path):
    with Collector(tmp_path) as collector:
        for serial in ("OLD", "NEW"):
            collector.advance(10)
            collector.feed([report_of(collector, "leaf", Port("swp1", Endpoint("gpu", "eth0"), serial))])
        (repair,) = get(collector, "links/history", device="gpu", port="eth0")["repairs"]
        assert (repair["device"], repair["removed"], repair["fitted"]) == ("leaf", "OLD", "NEW")


def test_a_silent_device_shows_no_old_signals_and_can_be_retired(tmp_path):
    with Collector(tmp_path) as collector:
        collector.feed([report_of(collector, "row1/leaf 1", Port("swp1"))])
        for _ in range(6):
            collector.advance(10)
        (port,) = get(collector, "ports")["ports"]
        assert (port["health"], port["signals"]) == ("unknown", {})
        assert [alert["kind"] for alert in collector.alerts(state="firing")] == ["device_silent"]
        assert collector.http.delete("/api/v1/devices/row1/leaf 1").status_code == 204
        collector.advance(10)
        assert collector.alerts(state="firing") == get(collector, "devices")["devices"] == []
        assert collector.http.delete("/api/v1/devices/row1/leaf 1").status_code == 404


def test_an_empty_collector_has_an_empty_inventory(tmp_path):
    with Collector(tmp_path) as collector:
        assert get(collector, "topology") == {"devices": [], "links": []}
        assert get(collector, "ports") == {"ports": []}
