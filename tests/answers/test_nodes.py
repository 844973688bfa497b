import pytest

from collector.cli.main import main
from collector.model.repairs import Repair
from collector.store.repairs import repair_event
from tests.harness import Collector
from tests.toy_fabric import BAD, HEALTHY, ToyFabric, toy_fabric
from tests.webhook import Webhook

pytestmark = pytest.mark.slow


def status(fabric, node):
    return fabric.get("check", node=node)["status"]


def test_a_node_without_an_agent_is_watched_through_its_switch(tmp_path):
    with Collector(tmp_path) as collector:
        fabric = ToyFabric(collector)
        fabric.silent = {"gpu01"}
        fabric.play(100)
        assert status(fabric, "gpu01") == "healthy"
        fabric.silent.add("leaf1")
        fabric.play(60)
        assert status(fabric, "gpu01") == "unknown"


def test_only_hosts_within_the_cap_are_unhealthy(tmp_path):
    with toy_fabric(tmp_path, {"drain": {"always_allowed": 1}}) as fabric:
        for port in (("leaf1", "swp1"), ("gpu08", "eth0"), ("leaf1", "up1")):
            fabric.set(*port, BAD)
            fabric.play(60)
        fabric.silent.add("gpu03")
        fabric.play(60)
        expected = {"gpu01": "unhealthy", "gpu08": "unknown", "gpu02": "healthy", "gpu03": "unknown", "x": "unknown"}
        assert {node: status(fabric, node) for node in expected} == expected
        assert "capped" in fabric.get("check", node="gpu08")["reason"]


def test_the_root_of_a_storm_is_unhealthy_and_its_victims_are_not(tmp_path):
    with Collector(tmp_path) as collector:
        simulation = collector.simulate()
        simulation.inject("stuck_nic", "gpu003")
        collector.play(simulation, 90)
        (storm,) = collector.alerts()
        statuses = {host: collector.http.get(f"/api/v1/check?node={host}").json()["status"] for host in storm["hosts"]}
        assert statuses.pop("gpu003") == "unhealthy"
        assert set(statuses.values()) == {"healthy"}


@pytest.mark.parametrize(
    ("end", "values", "reason"),
    [
        (("gpu01", "eth0"), {"oper_up": 0}, "gpu01 eth0 is down."),
        (("leaf1", "swp1"), {"oper_up": 0}, "leaf1 swp1 is down."),
        (("leaf1", "swp1"), {"admin_up": 0}, "leaf1 swp1 is disabled."),
    ],
)
def test_a_node_is_not_healthy_from_the_first_sample_of_a_link_that_is_out(tmp_path, end, values, reason):
    with toy_fabric(tmp_path) as fabric:
        fabric.set(*end, values)
        fabric.play(10)
        answer = fabric.get("check", node="gpu01")
        assert (answer["status"], answer["reason"], answer["verified"]) == ("unknown", reason, False)


def test_a_node_whose_agent_gives_no_value_is_not_healthy(tmp_path):
    with Collector(tmp_path) as collector:
        fabric = ToyFabric(collector)
        fabric.silent = {"leaf1"}
        fabric.set("gpu01", "eth0", dict.fromkeys(HEALTHY))
        fabric.play(20)
        assert (status(fabric, "gpu01"), status(fabric, "gpu02")) == ("unknown", "healthy")


def test_what_the_config_ignores_is_never_called_well(tmp_path):
    with toy_fabric(tmp_path, {"ignore": [{"device": "gpu01"}, {"device": "leaf1", "port": "swp2"}]}) as fabric:
        reasons = [fabric.get("check", node=node)["reason"] for node in ("gpu01", "gpu02")]
        assert reasons == ["The config ignores gpu01.", "The config ignores gpu02 eth0."]
        assert [status(fabric, node) for node in ("gpu01", "gpu02", "gpu03")] == ["unknown", "unknown", "healthy"]
        ports, devices = fabric.get("ports")["ports"], fabric.get("devices")["devices"]
    assert {(each["device"], each["port"]) for each in ports if each["health"] != "ok"} == {
        *(("gpu01", "eth0"), ("leaf1", "swp1"), ("gpu02", "eth0"), ("leaf1", "swp2"))
    }
    assert [each["name"] for each in devices if each["health"] != "ok"] == ["gpu01"]


def verified(fabric, node):
    """The exit code of `check --verified`."""
    return main(["check", node, "--verified", "--http", fabric.collector.url, "--timeout", "30"])


def test_a_node_is_verified_only_a_soak_after_the_last_alert_on_its_cables(tmp_path, capsys):
    with toy_fabric(tmp_path, {"repairs": {"soak_s": 100}}) as fabric:
        fabric.set("leaf1", "swp1", {"oper_up": 0})
        fabric.play(50)
        assert (verified(fabric, "gpu01"), verified(fabric, "gpu02"), verified(fabric, "nobody")) == (1, 0, 3)
        fabric.set("leaf1", "swp1", {})
        fabric.play(90)
        assert (status(fabric, "gpu01"), verified(fabric, "GPU01.cluster.example")) == ("healthy", 3)
        assert "healthy, but not verified: The link_down alert" in capsys.readouterr().out
        fabric.play(100)
        assert verified(fabric, "gpu01") == 0


@pytest.mark.parametrize(
    ("statuses", "code"),
    [(["soaking"], 3), (["reopened"], 3), (["verified", "soaking"], 3), (["reopened", "verified"], 0)],
)
def test_a_node_is_verified_by_the_last_repair_of_each_cable_at_either_end(tmp_path, statuses, code):
    with toy_fabric(tmp_path) as fabric:
        now, ledger = fabric.collector.clock.now, fabric.collector.service.fabric_side.ledger
        repairs = [
            Repair(str(turn), "leaf1", "swp1", "cleaned", now - 10 + turn, "gpu01", "eth0", status=status)
            for turn, status in enumerate(statuses)
        ]
        fabric.collector.run(ledger.commit(map(repair_event, repairs)))
        assert (status(fabric, "gpu01"), verified(fabric, "gpu01"), verified(fabric, "gpu02")) == ("healthy", code, 0)


def test_a_collector_that_knows_nothing_of_soaks_verifies_no_node():
    with Webhook(200, b'{"node": "gpu01", "status": "healthy", "reason": "", "alerts": []}') as old:
        assert [main(["check", "gpu01", "--http", old.url, *flag]) for flag in ([], ["--verified"])] == [3, 3]
