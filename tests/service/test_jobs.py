import json

import pytest

from collector.sources.jobs import sacct
from collector.sources.jobs.settings import SlurmSettings
from collector.store.events import Event
from tests.harness import Collector
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def squeue(tmp_path):
    """Sets the ids of the running jobs, and returns the settings that read them."""

    def show(*ids):
        jobs = [{"job_id": each, "job_state": "RUNNING", "nodes": "gpu001", "start_time": 100} for each in ids]
        (tmp_path / "next.json").write_text(json.dumps({"jobs": jobs}))
        (tmp_path / "next.json").replace(tmp_path / "squeue.json")
        return {"command": ["cat", str(tmp_path / "squeue.json")]}

    return show


def running(collector):
    return {each["id"] for each in collector.http.get("/api/v1/jobs").json()["jobs"]}


def put(collector, *ids):
    return collector.http.put("/api/v1/jobs", json={"jobs": [{"id": each, "nodes": "a"} for each in ids]}).status_code


def poll(collector):
    collector.run(collector.service.fabric_side.jobs.poll_slurm())


def test_each_list_ends_only_its_own_jobs_also_after_a_restart(tmp_path, squeue):
    with Collector(tmp_path, {"slurm": squeue(7, 8)}) as collector:
        eventually(lambda: running(collector) == {"7", "8"})
        assert (put(collector, "ray-1", "ray-2"), put(collector, "9")) == (204, 409)
        assert running(collector) == {"7", "8", "ray-1", "ray-2"}
    with Collector(tmp_path, {"slurm": squeue(8)}) as collector:
        poll(collector)
        put(collector, "ray-2")
        assert running(collector) == {"8", "ray-2"}


def test_the_jobs_of_a_scheduler_that_has_left_the_config_end(tmp_path, squeue):
    with Collector(tmp_path, {"slurm": squeue(7)}) as collector:
        poll(collector)
        assert put(collector, "ray-1") == 204
    with Collector(tmp_path) as collector:
        eventually(lambda: running(collector) == {"ray-1"})


@pytest.mark.parametrize("with_slurm", [False, True])
def test_a_job_stored_without_its_source_belongs_to_the_one_source_that_there_was(tmp_path, squeue, with_slurm):
    released = {"id": "7", "name": "a", "user": "b", "nodes": ["gpu001"], "started_at": 100, "ended_at": None}
    with Collector(tmp_path, {"slurm": squeue() if with_slurm else {}}) as collector:
        eventually(lambda: not with_slurm or "slurm" in collector.service.runtime.health.problems)
        collector.run(collector.service.fabric_side.ledger.commit([Event("job", "7", released)]))
        put(collector)
        assert running(collector) == ({"7"} if with_slurm else set())
        if with_slurm:
            poll(collector)
        assert collector.run(collector.service.fabric_side.jobs.find("7")).ended_at == collector.clock()


def test_a_finished_job_that_stays_listed_is_written_once(tmp_path, squeue):
    settings = squeue()
    job = {"job_id": 7, "job_state": "FAILED", "nodes": "gpu001", "start_time": 100, "end_time": 200}
    (tmp_path / "squeue.json").write_text(json.dumps({"jobs": [job]}))
    with Collector(tmp_path, {"slurm": settings}) as collector:
        poll(collector)
        writes = []
        collector.service.fabric_side.ledger.listeners.append(lambda: writes.append(1))
        poll(collector)
        assert not writes and collector.run(collector.service.fabric_side.jobs.find("7")).ended_at == 200


@pytest.mark.parametrize(
    ("script", "message"), [("echo slurmdbd is down >&2; exit 1", "slurmdbd is down"), ("exec sleep 30", "no answer")]
)
def test_a_failing_sacct_is_not_taken_for_no_such_job(tmp_path, squeue, monkeypatch, script, message):
    if "sleep" in script:
        monkeypatch.setattr(sacct, "_TIMEOUT_S", 0.2)
    with Collector(tmp_path, {"slurm": squeue(7) | {"sacct": ["sh", "-c", script]}}) as collector:
        eventually(lambda: running(collector))
        squeue()
        poll(collector)
        reply = collector.http.get("/api/v1/impact?job=8")
        assert reply.status_code == 503 and message in reply.json()["detail"]
        assert collector.http.get("/api/v1/impact?job=7").status_code == 200


def test_by_default_sacct_is_used_only_where_it_knows_the_same_cluster(tmp_path):
    (tmp_path / "sacct").touch(mode=0o755)
    squeue = str(tmp_path / "squeue")
    assert SlurmSettings(command=[squeue, "--json"]).sacct_command == (str(tmp_path / "sacct"),)
    for command in ([squeue, "--json", "--clusters=b"], ["ssh", "head", squeue], [str(tmp_path / "x/squeue")]):
        assert SlurmSettings(command=command).sacct_command == ()
