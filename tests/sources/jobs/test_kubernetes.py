import shutil
import subprocess
import sys

import pytest
from pydantic import ValidationError

from collector.sources.jobs import kubernetes as client
from collector.sources.jobs.settings import KubernetesSettings
from tests.harness import Clock, Collector
from tests.kubernetes import needs_kubernetes, running_kubernetes
from tests.support import ROOT

pytestmark = pytest.mark.slow

START = 1_700_000_000
TRAIN = ("Job", "train", "uid-1")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    with running_kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        cluster.token = cluster.install("monitoring", node_condition=False)
        yield cluster


@pytest.fixture
def cluster(installed):
    yield installed
    installed.empty()


@pytest.fixture
def config(cluster, tmp_path):
    return {"kubernetes": {"kubeconfig": cluster.kubeconfig(tmp_path / "kubeconfig", cluster.token)}}


def poll(collector):
    collector.run(collector.service.fabric_side.jobs.poll_kubernetes())
    return collector.http.get("/readyz").json()["problems"].get("kubernetes")


def running(collector):
    return {each["id"]: each["nodes"] for each in collector.http.get("/api/v1/jobs").json()["jobs"]}


def found(collector, job_id):
    job = collector.run(collector.service.fabric_side.jobs.find(job_id))
    return sorted(job.nodes), job.started_at - START, job.ended_at and job.ended_at - START


@needs_kubernetes
def test_the_owners_of_pods_that_use_the_fabric_are_jobs(cluster, config, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_PAGE", 2)
    cluster.start_pod("train-0", "gpu001", START, TRAIN)
    cluster.start_pod("train-1", "gpu002", START + 5, TRAIN)
    cluster.start_pod("notebook", "gpu003", START, limits={"rdma/hca": 1})
    for node, revision in (("gpu004", "5d8f"), ("gpu005", "77c9")):
        owner = ("ReplicaSet", f"serve-{revision}", revision)
        cluster.start_pod(f"serve-{revision}-x", node, START, owner, {"pod-template-hash": revision})
    cluster.start_pod("big-a-0", "gpu006", START, ("Job", "big-a", "2"), {"jobset.sigs.k8s.io/jobset-name": "big"})
    cluster.start_pod("exporter-x", "gpu001", START, ("DaemonSet", "exporter", "3"))
    cluster.start_pod("static-gpu001", "gpu001", START, ("Node", "gpu001", "4"))
    cluster.start_pod("dns", "gpu001", START, limits={"cpu": 1, "nvidia.com/gpu": 0})
    cluster.start_pod("waiting", None, START)
    with Collector(tmp_path, config) as collector:
        assert poll(collector) is None
        assert running(collector) == {
            "default/job/train": ["gpu001", "gpu002"],
            "default/pod/notebook": ["gpu003"],
            "default/deployment/serve": ["gpu004", "gpu005"],
            "default/jobset/big": ["gpu006"],
        }
        assert found(collector, "default/pod/train-1") == (["gpu002"], 5, None)
        assert collector.http.get("/api/v1/impact", params={"job": "default/job/train"}).status_code == 200


@needs_kubernetes
def test_a_job_remembers_its_lost_pods_across_a_restart_and_its_namesake_does_not(cluster, config, tmp_path):
    clock = Clock(START + 100)
    cluster.start_pod("train-0", "gpu001", START, TRAIN)
    cluster.start_pod("train-1", "gpu002", START + 5, TRAIN)
    with Collector(tmp_path, config, clock=clock) as collector:
        poll(collector)
    cluster.delete_pod("train-0")
    cluster.start_pod("train-2", "gpu003", START + 50, TRAIN)
    with Collector(tmp_path, config, clock=clock) as collector:
        poll(collector)
        nodes = ["gpu001", "gpu002", "gpu003"]
        assert running(collector) == {"default/job/train": nodes[1:]}
        assert found(collector, "default/job/train") == (nodes, 0, None)

        cluster.fail_pod("train-1", START + 70)
        cluster.delete_pod("train-2")
        for clock.now in (START + 200, START + 300):
            poll(collector)
            assert (running(collector), found(collector, "default/job/train")) == ({}, (nodes, 0, 200))
        assert found(collector, "default/pod/train-1") == (["gpu002"], 5, 70)

        cluster.start_pod("train-9", "gpu009", START + 250, ("Job", "train", "uid-2"))
        poll(collector)
        assert found(collector, "default/job/train") == (["gpu009"], 250, None)


@needs_kubernetes
def test_a_refused_poll_keeps_the_jobs_and_no_list_ends_anothers(cluster, config, tmp_path):
    cluster.start_pod("train-0", "gpu001", START, TRAIN)
    with Collector(tmp_path, config) as collector:
        poll(collector)

        def put(*ids):
            return collector.http.put("/api/v1/jobs", json={"jobs": [{"id": each, "nodes": "a"} for each in ids]})

        assert (put("mine").status_code, put("default/job/train").status_code) == (204, 409)
        cluster.kubeconfig(tmp_path / "kubeconfig", "expired")
        assert "HTTP 401" in poll(collector)
        assert set(running(collector)) == {"mine", "default/job/train"}
        cluster.kubeconfig(tmp_path / "kubeconfig", cluster.token)
        cluster.delete_pod("train-0")
        assert (poll(collector), set(running(collector))) == (None, {"mine"})


@needs_kubernetes
def test_in_a_pod_the_named_account_is_used(cluster, tmp_path, monkeypatch):
    (account := tmp_path / "account").mkdir()
    (account / "token").write_text(cluster.token)
    (account / "namespace").write_text("monitoring")
    shutil.copy(cluster.folder / "ca.crt", account)
    cluster.start_pod("train-0", "gpu001", START, TRAIN)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with Collector(tmp_path, {"kubernetes": {"service_account": account}}) as collector:
        assert "for a collector in a pod" in poll(collector)
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        assert (poll(collector), list(running(collector))) == (None, ["default/job/train"])


@needs_kubernetes
@pytest.mark.parametrize("text", [None, "", "users: [{token: s3cret", "clusters: []\ncontexts: []"])
def test_a_bad_kubeconfig_is_named_and_no_other_is_tried(cluster, config, tmp_path, monkeypatch, text):
    monkeypatch.setenv("KUBECONFIG", str(config["kubernetes"]["kubeconfig"]))
    if text is not None:
        (tmp_path / "bad").write_text(text)
    with Collector(tmp_path, {"kubernetes": {"kubeconfig": tmp_path / "bad"}}) as collector:
        problem = poll(collector)
    assert problem.startswith(str(tmp_path / "bad")) and "s3cret" not in problem


def test_switched_off_the_client_is_not_even_loaded(tmp_path):
    program = f"""
import sys
from tests.harness import Collector
with Collector({str(tmp_path)!r}) as collector:
    collector.advance(1)
assert "lightkube" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, timeout=120)


@pytest.mark.parametrize(
    "settings", [{"node_condition": True}, {"context": "a"}, {"kubeconfig": "a", "service_account": "b"}]
)
def test_settings_that_name_no_single_account_are_refused(settings):
    with pytest.raises(ValidationError, match="kubeconfig"):
        KubernetesSettings(**settings)
