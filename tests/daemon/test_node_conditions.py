import pytest

from collector.daemon.node_conditions import VERIFIED_FOR_S, NodeConditions
from collector.sources.jobs.kubernetes import CONDITION
from tests.kubernetes import needs_kubernetes, running_kubernetes
from tests.support import eventually
from tests.toy_fabric import BAD, toy_fabric

pytestmark = needs_kubernetes
READY = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
FULL_NAME = "gpu01.cluster.example"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with running_kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.tokens = {"writer": cluster.install("writer", True), "reader": cluster.install("reader", False)}
        yield cluster


@pytest.fixture
def cluster(installed):
    for name in (FULL_NAME, "gpu02", "gpu03", "login"):
        installed.call("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": {"conditions": [READY]}})
    yield installed
    installed.empty()


def config(cluster, tmp_path, account="writer", **settings):
    kubeconfig = cluster.kubeconfig(tmp_path / "kubeconfig", cluster.tokens[account])
    kubernetes = {"kubeconfig": kubeconfig, "node_condition": True, "interval_s": 3600, **settings}
    return {"kubernetes": kubernetes, "repairs": {"soak_s": 200}, "drain": {"always_allowed": 1}}


def shown(cluster):
    statuses = {}
    for node in cluster.call("GET", "/api/v1/nodes")["items"]:
        conditions = {each["type"]: each for each in node["status"]["conditions"]}
        assert READY.items() <= conditions["Ready"].items()
        if CONDITION in conditions:
            statuses[node["metadata"]["name"]] = conditions[CONDITION]["status"]
    return statuses


def updater(fabric, cluster):
    service = fabric.collector.service
    conditions = NodeConditions(service.runtime, service.fabric_side)

    def after(seconds):
        fabric.play(seconds)
        fabric.collector.run(conditions.update())
        return shown(cluster)

    return after


def problem(fabric):
    return fabric.collector.http.get("/readyz").json()["problems"].get("node_condition")


def test_it_is_set_on_advice_and_cleared_only_on_evidence_across_a_restart(cluster, tmp_path):
    settings = config(cluster, tmp_path)
    with toy_fabric(tmp_path, settings) as fabric:
        after = updater(fabric, cluster)
        assert after(20) == {}
        fabric.set("leaf1", "swp1", BAD)
        assert after(50) == {FULL_NAME: "True"}
        fabric.set("leaf1", "swp1", {})
        assert after(340) == {FULL_NAME: "True"}
        assert fabric.get("check", node="gpu01")["status"] == "healthy"
    with toy_fabric(tmp_path, settings, clock=fabric.collector.clock) as fabric:
        after = updater(fabric, cluster)
        fabric.silent = {"gpu01"}
        assert after(200) == after(VERIFIED_FOR_S) == {FULL_NAME: "True"}
        fabric.silent = set()
        assert after(100) == {FULL_NAME: "True"}
        assert after(VERIFIED_FOR_S) == {FULL_NAME: "False"}
        assert problem(fabric) is None


def test_a_node_that_soaks_gives_its_place_to_a_broken_one_and_equals_keep_theirs(cluster, tmp_path):
    with toy_fabric(tmp_path, config(cluster, tmp_path)) as fabric:
        after = updater(fabric, cluster)
        fabric.set("leaf1", "swp2", BAD)
        assert after(50) == {"gpu02": "True"}
        fabric.set("leaf1", "swp2", {})
        assert after(340) == {"gpu02": "True"}
        fabric.set("leaf1", "swp3", BAD)
        assert after(50) == {"gpu02": "False", "gpu03": "True"}
        fabric.set("leaf1", "swp1", BAD)
        assert after(150) == {"gpu02": "False", "gpu03": "True"}
        assert "still in service: gpu01" in fabric.get("check", node="gpu01")["reason"]
        fabric.set("leaf1", "swp2", {"oper_up": 0})
        assert after(50) == {"gpu02": "True", "gpu03": "False"}
        assert problem(fabric) is None


def test_a_node_that_has_the_condition_counts_after_the_store_is_lost(cluster, tmp_path):
    settings = config(cluster, tmp_path)
    with toy_fabric(tmp_path / "lost", settings) as fabric:
        fabric.set("leaf1", "swp2", BAD)
        assert updater(fabric, cluster)(50) == {"gpu02": "True"}
    with toy_fabric(tmp_path / "new", settings) as fabric:
        after = updater(fabric, cluster)
        fabric.set("leaf1", "swp3", BAD)
        assert after(50) == {"gpu02": "True"}
        assert after(20) == {"gpu02": "False", "gpu03": "True"}


def test_only_the_active_diagnoser_writes_and_it_does_so_unasked(cluster, tmp_path):
    with toy_fabric(tmp_path, config(cluster, tmp_path)) as fabric:
        fabric.set("leaf1", "swp2", BAD)
        fabric.play(50)
        fabric.collector.run(fabric.collector.service.fabric_side.ledger.stand_by)
        assert updater(fabric, cluster)(0) == {}
    with toy_fabric(tmp_path, config(cluster, tmp_path, interval_s=1), clock=fabric.collector.clock):
        eventually(lambda: shown(cluster) == {"gpu02": "True"})


def test_the_role_without_the_condition_cannot_touch_nodes_and_the_collector_says_so(cluster, tmp_path):
    with toy_fabric(tmp_path, config(cluster, tmp_path, "reader")) as fabric:
        fabric.set("leaf1", "swp2", BAD)
        assert updater(fabric, cluster)(50) == {}
        assert "HTTP 403" in problem(fabric)
