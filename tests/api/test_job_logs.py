import pytest

from collector.api.security import MAX_BODY_BYTES
from tests.harness import Collector
from tests.job_output import JobOutput, gist
from tests.job_site import cluster

pytestmark = pytest.mark.slow


def post(collector, text, headers=None, **more):
    body = {"logs": [{"name": "job.out", "text": text}], "time_zone": "UTC"} | more
    return collector.http.post("/api/v1/impact/log", json=body, headers=headers)


def test_what_the_collector_saw_settles_a_timeout_only_if_it_came_before_the_stall(tmp_path):
    with cluster(tmp_path) as site:

        def ask(at, story, **more):
            job = JobOutput(["gpu0", "gpu1"], gpus=1, now=at - 700).start().wait(640)
            return post(site.collector, story(job).text(), **more).json()

        site.play(120)
        dropped_at = site.now
        site.drop_twice("gpu1 mlx5_0")
        site.play(560)
        answer = ask(dropped_at + 610, JobOutput.timeouts)
        assert (*gist(answer), answer["suspects"][0]["port"]) == ("yes", "timeout", "gpu1", "mlx5_0")
        assert "dropped twice" in answer["reason"]
        assert gist(ask(dropped_at + 480, JobOutput.timeouts)) == ("unknown", "timeout", "gpu1")
        assert gist(ask(dropped_at - 60, JobOutput.timeouts)) == ("unknown", "timeout", None)
        answer = ask(dropped_at + 60, lambda job: job.raises(0, "KeyError: 'x'").unanswered(0))
        assert gist(answer) == ("no", "exception", "gpu0") and answer["collector"]["network_at_fault"] == "yes"
        answer = ask(dropped_at + 610, JobOutput.timeouts, time_zone="America/Lima")
        assert answer["collector"] is None and "check the time zone" in answer["notes"][-1]


def test_the_read_token_is_enough_and_bad_bodies_are_refused_with_the_cause(tmp_path):
    (tmp_path / "token").write_text("a-read-token-of-some-length")
    text, token = JobOutput().port_error(1).text(), {"Authorization": "Bearer a-read-token-of-some-length"}
    with Collector(tmp_path, {"http": {"read_token_file": str(tmp_path / "token")}}) as collector:
        assert gist(post(collector, text, token).json()) == ("yes", "port_down", "n1")
        for reply, status, cause in [
            (post(collector, text, {"Authorization": "Bearer other"}), 401, "read token"),
            (post(collector, text, token | {"Origin": "http://elsewhere.example"}), 403, "cross-site"),
            (post(collector, "Buy cables.", token), 400, "job.out is not a job's log"),
            (post(collector, text, token, time_zone="Mars"), 422, "time_zone"),
            (post(collector, "x" * MAX_BODY_BYTES, token), 413, "8 MiB"),
        ]:
            assert reply.status_code == status and cause in reply.text
