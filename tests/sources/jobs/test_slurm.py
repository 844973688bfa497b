import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.sources.jobs import poller
from collector.sources.jobs.slurm import parse_jobs
from tests.harness import Collector
from tests.support import SHARED, eventually
from tests.webhook import Webhook


def wrapped(number):
    return {"set": True, "infinite": False, "number": number}


def job(state="RUNNING", **fields):
    usual = {"job_id": 7, "name": "train", "user_name": "ml", "nodes": "gpu[01-02]", "start_time": 100, "end_time": 900}
    return usual | {"job_state": state} | fields


def listing(*jobs, errors=()):
    return json.dumps({"meta": {}, "errors": errors, "jobs": jobs}).encode()


def test_old_and_new_shapes_mean_the_same():
    new = job(["RUNNING"], start_time=wrapped(100), end_time={"set": False, "infinite": True, "number": 0})
    expected = [Job("7", "train", "ml", ("gpu01", "gpu02"), 100)]
    assert parse_jobs(listing(job()), 500) == parse_jobs(listing(new), 500) == expected


def test_pending_jobs_are_left_out_and_finished_ones_have_an_end():
    jobs = [job("PENDING"), job("CANCELLED", nodes=""), job(["FAILED", "COMPLETING"], end_time=wrapped(300))]
    assert [each.ended_at for each in parse_jobs(listing(*jobs), 500)] == [300]


def test_a_job_name_that_is_not_utf8_spoils_nothing():
    assert parse_jobs(listing(job()).replace(b"train", b"caf\xe9"), 500)[0].name == "caf\ufffd"


def test_an_error_from_slurm_is_not_an_empty_list():
    with pytest.raises(InputError, match="Unable to contact"):
        parse_jobs(listing(errors=[{"error": "Unable to contact slurm controller"}]), 500)


def test_many_large_jobs_are_refused():
    with pytest.raises(InputError, match="limit"):
        parse_jobs(listing(*[job(nodes="a[1-300]b[1-300]")] * 1000), 500)


@pytest.mark.shared
def test_a_real_listing_is_read():
    (running,) = parse_jobs((SHARED / "data/slurm/squeue.json").read_bytes(), 1_685_000_000)
    assert (running.id, running.nodes, running.ended_at) == ("26515966", ("cs75",), None)


_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["set", "number"]), inner),
    max_leaves=4,
)


@given(st.binary() | st.dictionaries(st.sampled_from(list(job())), _VALUES).map(lambda odd: listing(job() | odd)))
def test_any_input_gives_jobs_or_a_message(content):
    with suppress(InputError):
        assert all(each.nodes for each in parse_jobs(content, 500))


def poll(collector):
    collector.run(collector.service.fabric_side.jobs.poll_slurm())
    return collector.http.get("/readyz").json()["problems"].get("slurm")


def running(collector):
    return [each["id"] for each in collector.http.get("/api/v1/jobs").json()["jobs"]]


def test_a_command_feeds_the_jobs_and_its_failure_keeps_them(tmp_path):
    (saved := tmp_path / "squeue.json").write_bytes(listing(job()))
    with Collector(tmp_path, {"slurm": {"command": ["cat", str(saved)]}}) as collector:
        assert eventually(lambda: running(collector)) == ["7"]
        assert collector.http.put("/api/v1/jobs", json={"jobs": [{"id": 7, "nodes": "a"}]}).status_code == 409
        saved.unlink()
        assert "exited with 1" in poll(collector)
        assert running(collector) == ["7"]
        saved.write_bytes(listing())
        assert (poll(collector), running(collector)) == (None, [])


def test_a_command_that_hangs_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(poller, "_TIMEOUT_S", 0.2)
    with Collector(tmp_path, {"slurm": {"command": ["sleep", "30"]}}) as collector:
        assert "no job list within" in poll(collector)


def test_slurmrestd_gets_the_latest_token(tmp_path):
    (token := tmp_path / "token").write_text("SLURM_JWT=first\n")
    with (
        Webhook(reply=listing(job())) as server,
        Collector(tmp_path, {"slurm": {"url": server.url, "token_file": token}}) as collector,
    ):
        assert eventually(lambda: running(collector)) == ["7"]
        token.write_text("second")
        server.status = 401
        assert poll(collector) == "slurmrestd answered HTTP 401"
        assert [each["X-SLURM-USER-TOKEN"] for each in server.headers] == ["first", "second"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [wrapped, int])
def test_array_tasks_and_parts_of_a_job_are_found_by_the_ids_that_squeue_shows(tmp_path, number):
    def numbered(nodes, **numbers):
        return job(nodes=nodes, job_id=numbers.pop("job_id"), **{key: number(each) for key, each in numbers.items()})

    (saved := tmp_path / "squeue.json").write_bytes(
        listing(
            numbered("a[1-2]", job_id=41, array_job_id=40, array_task_id=0, het_job_id=0, het_job_offset=0),
            numbered("c1", job_id=51, het_job_id=50, het_job_offset=1),
            numbered("b1", job_id=50, het_job_id=50, het_job_offset=0),
            numbered("d1", job_id=60, array_job_id=0, array_task_id=0xFFFF_FFFE),
        )
    )
    expected = {"40_0": ["a1", "a2"], "41": ["a1", "a2"], "50": ["b1", "c1"], "50%2B0": ["b1"], "60": ["d1"]}
    expected |= {"50%2B1": ["c1"], "50+1": ["c1"], "51": ["c1"]}
    with Collector(tmp_path, {"slurm": {"command": ["cat", str(saved)]}}) as collector:
        assert eventually(lambda: running(collector)) == ["41", "51", "50", "60"]
        for stage in ("running", "ended"):
            nodes = {each: collector.http.get(f"/api/v1/impact?job={each}").json()["unwatched"] for each in expected}
            assert nodes == expected, stage
            saved.write_bytes(listing())
            poll(collector)
        assert collector.http.get("/api/v1/impact?job=40_1").status_code == 404


def test_a_heterogeneous_job_runs_until_its_last_part_ends():
    first = job("COMPLETED", job_id=50, het_job_id=50, het_job_offset=0, end_time=200)
    second = {"job_id": 51, "het_job_id": 50, "het_job_offset": 1, "end_time": 300}
    assert parse_jobs(listing(first, job(**second)), 500)[0].ended_at is None
    assert parse_jobs(listing(first, job("FAILED", **second)), 500)[0].ended_at == 300
