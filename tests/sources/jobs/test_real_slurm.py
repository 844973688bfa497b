import pytest

from tests.harness import Clock, Collector
from tests.slurm import needs_slurm, running_slurm
from tests.support import eventually

pytestmark = needs_slurm
LATER = 2**32  # Slurm keeps the real time, and no job may end after the collector's now


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with running_slurm(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


def collector_of(slurm, tmp_path, **settings):
    settings = {"command": [str(slurm.bin / "squeue"), "--json"], "interval_s": 3600, **settings}
    return Collector(tmp_path, {"slurm": settings}, clock=Clock(LATER))


def find(collector, job_id):
    return collector.run(collector.service.fabric_side.jobs.find(job_id))


def nodes_of(collector, job_ids):
    return {job_id: sorted(find(collector, job_id).nodes) for job_id in job_ids}


def test_arrays_and_heterogeneous_jobs_are_the_same_to_squeue_and_to_sacct(slurm, tmp_path):
    array = slurm.submit("--array=0-2%2", "--cpus-per-task=6", "--exclude=gpu03")  # its last task waits
    mixed = slurm.submit("--nodelist=gpu03", ":", "--nodelist=gpu01")
    queue = ["squeue", "--noheader", "--states=RUNNING", "--format=%i %N"]
    eventually(lambda: len(slurm.run(*queue).splitlines()) == 4)
    expected = {job_id: [node] for job_id, node in map(str.split, slurm.run(*queue).splitlines())}
    assert set(expected) == {f"{array}_0", f"{array}_1", f"{mixed}+0", f"{mixed}+1"}
    expected |= {array: ["gpu01", "gpu02"], mixed: ["gpu01", "gpu03"]}

    with collector_of(slurm, tmp_path / "polled", sacct=[]) as collector:
        eventually(lambda: len(collector.http.get("/api/v1/jobs").json()["jobs"]) == 4)
        assert nodes_of(collector, expected) == expected
        assert find(collector, f"{array}_2") is None
        slurm.cancel_all()
        collector.run(collector.service.fabric_side.jobs.poll_slurm())
        polled = {job_id: find(collector, job_id) for job_id in expected}
        assert all(job.started_at <= job.ended_at < LATER for job in polled.values())

    with collector_of(slurm, tmp_path / "late", command=[], sacct=[str(slurm.bin / "sacct")]) as collector:
        eventually(lambda: all(find(collector, job_id).ended_at for job_id in expected))
        assert nodes_of(collector, expected) == expected
        for job_id, job in polled.items():
            accounted = find(collector, job_id)
            assert (accounted.started_at, accounted.ended_at) == (job.started_at, job.ended_at), job_id


def test_a_job_that_ran_between_two_polls_is_found_by_the_sacct_beside_squeue(slurm, tmp_path):
    with collector_of(slurm, tmp_path) as collector:
        eventually(lambda: "slurm" in collector.service.runtime.health.problems)
        job_id = slurm.submit("--nodelist=gpu[01-02]", "--job-name=a|b\n9|9|root|1|2|gpu03|c", script="exit 1")
        held = slurm.submit("--hold")
        eventually(lambda: find(collector, job_id).ended_at)
        job = find(collector, job_id)
        assert (job.name, job.user, job.nodes) == ("a|b", "root", ("gpu01", "gpu02"))
        assert collector.http.get("/api/v1/impact", params={"job": job_id}).status_code == 200
        for unknown in (held, "999", "0", "--allusers", f"{job_id},{job_id}"):
            assert collector.http.get("/api/v1/impact", params={"job": unknown}).status_code == 404, unknown


def test_a_slurm_without_accounting_knows_no_finished_job(slurm, tmp_path):
    (tmp_path / "slurm.conf").write_text("ClusterName=test\nSlurmctldHost=localhost\n")
    sacct = [*slurm.inside, f"SLURM_CONF={tmp_path}/slurm.conf", "sacct"]
    with collector_of(slurm, tmp_path, command=[], sacct=sacct) as collector:
        assert collector.http.get("/api/v1/impact?job=1").status_code == 404
