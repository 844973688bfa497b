from itertools import cycle

import pytest

from tests.job_output import COMPLETIONS, LAUNCHERS, JobOutput, gist, judge

HOSTS = ("dgx-a-07", "dgx-a-08", "dgx-b-01", "dgx-b-02")
FAULTY, ITS_HOST = 5, HOSTS[2]
LAYOUTS = ("one file", "a file for each rank", "joined", "shuffled")
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB"
STORIES = {
    "a port goes down": (
        lambda job: job.port_error(FAULTY).wait(30).unanswered(FAULTY).completion(FAULTY, 7).completion(0, 2, 5),
        ("yes", "port_down", ITS_HOST),
    ),
    "a link goes silent, and those who abort go unanswered in their turn": (
        lambda job: job.unanswered(FAULTY).completion(FAULTY, 7).wait(33).unanswered(0).completion(6, 0),
        ("yes", "no_answer", ITS_HOST),
    ),
    "a link goes silent, and a bystander's handler raises": (
        lambda job: job.unanswered(FAULTY).raises(1, "AttributeError: 'NoneType' object has no attribute 'save'"),
        ("yes", "no_answer", ITS_HOST),
    ),
    "a link goes silent, and the rest time out": (
        lambda job: job.unanswered(FAULTY).wait(570).timeouts([0, 2, 4, 6]),
        ("yes", "no_answer", ITS_HOST),
    ),
    "an exception, and then retries towards its host": (
        lambda job: job.raises(FAULTY, "KeyError: 'label'").wait(30).unanswered(FAULTY),
        ("no", "exception", ITS_HOST),
    ),
    "an assertion, and then closed connections": (
        lambda job: job.raises(FAULTY, "AssertionError").warn(1, f"Connection closed by remote peer {ITS_HOST}.lab<9>"),
        ("no", "exception", ITS_HOST),
    ),
    "no memory, and then timeouts": (
        lambda job: job.raises(FAULTY, OOM).wait(600).timeouts(but=[FAULTY]),
        ("no", "memory", ITS_HOST),
    ),
    "CUDA cannot start without the fabric manager": (
        lambda job: job.raises(FAULTY, "RuntimeError: CUDA error: system not yet initialized"),
        ("yes", "nvlink", ITS_HOST),
    ),
    "a GPU's memory fails": (
        lambda job: job.raises(FAULTY, "RuntimeError: CUDA error: uncorrectable ECC error").wait(30).unanswered(FAULTY),
        ("no", "gpu", ITS_HOST),
    ),
    "too little locked memory": (
        lambda job: (
            job.warn(FAULTY, "Call to ibv_reg_mr failed with error Cannot allocate memory")
            .raises(FAULTY, "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:317")
            .raises(0, "RuntimeError: Connection reset by peer")
        ),
        ("yes", "memlock", ITS_HOST),
    ),
    "a port's error long ago, and then no memory": (
        lambda job: job.port_error(0).train(7200).raises(FAULTY, OOM).wait(600).timeouts(but=[FAULTY]),
        ("no", "memory", ITS_HOST),
    ),
    "an exception that was caught long ago, and then a silent link": (
        lambda job: job.raises(0, "OSError: image file is truncated").train(7200).unanswered(FAULTY),
        ("yes", "no_answer", ITS_HOST),
    ),
    "an exception that was caught long ago, and then timeouts": (
        lambda job: job.raises(0, "OSError: image file is truncated").train(7200).wait(600).timeouts(),
        ("unknown", "timeout", None),
    ),
    "a rank that timed out leaves its peers without an answer": (
        lambda job: job.wait(600).timeouts([FAULTY]).wait(90).unanswered(FAULTY),
        ("unknown", "timeout", None),
    ),
    "one rank never times out": (lambda job: job.wait(600).timeouts(but=[FAULTY]), ("unknown", "timeout", ITS_HOST)),
    "one rank is in another collective": (
        lambda job: job.wait(600).timeouts(but=[FAULTY]).timeouts([FAULTY], operation="BROADCAST"),
        ("no", "mismatched_collectives", ITS_HOST),
    ),
    "one rank reduces another size": (
        lambda job: job.wait(600).timeouts(but=[FAULTY]).timeouts([FAULTY], elements=1),
        ("no", "mismatched_collectives", ITS_HOST),
    ),
    "two groups are in different collectives": (
        lambda job: job.timeouts(range(4), group=1).timeouts(range(4, 8), operation="BROADCAST", group=2, first=4),
        ("unknown", "timeout", None),
    ),
    "a pipeline sends and receives": (
        lambda job: job.timeouts(range(4), operation="SEND").timeouts(range(4, 8), operation="RECV"),
        ("unknown", "timeout", None),
    ),
    "only flushes": (lambda job: job.completion(0, 2, 5).completion(2, 0, 5), ("unknown", "aftermath", None)),
    "a peer refuses": (lambda job: job.completion(1, FAULTY, 10), ("unknown", "peer_left", ITS_HOST)),
    "ACS": (
        lambda job: job.completion(FAULTY, 1, 4).wait(30).unanswered(FAULTY),
        ("yes", "local_protection", ITS_HOST),
    ),
    "nothing fails": (lambda job: job.train(), ("unknown", "none", None)),
}


def outcome(story, launcher, version, layout):
    job = JobOutput(HOSTS, version, launcher).start()
    return gist(judge(STORIES[story][0](job).files(layout)))


@pytest.mark.parametrize(("story", "launcher"), list(zip(STORIES, cycle(LAUNCHERS))))
def test_the_first_failure_is_told_from_its_bystanders(story, launcher):
    assert outcome(story, launcher, "2.26", "one file") == STORIES[story][1]


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES)
def test_the_answer_is_the_same_for_every_launcher_version_and_order_of_lines(story):
    versions = cycle(COMPLETIONS)
    ways = [(launcher, next(versions), layout) for launcher in LAUNCHERS for layout in LAYOUTS]
    assert {way: found for way in ways if (found := outcome(story, *way)) != STORIES[story][1]} == {}


def failing(*lines):
    job = JobOutput().start()
    job.lines += [(0, line) for line in lines]
    return job


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("srun: error: n3: task 2: Out Of Memory", ("no", "memory")),
        ("srun: error: n3: task 2: Segmentation fault (core dumped)", ("no", "crash")),
        ("mpirun noticed that rank 5 with PID 0 on node n3 exited on signal 11", ("no", "crash")),
        ("mpirun noticed that rank 5 with PID 0 on node n3 exited on signal 9 (Killed).", ("unknown", "killed")),
        ("srun: error: Node failure on n3", ("unknown", "node_failure")),
        ("[rank5]: OSError: [Errno 116] Stale file handle", ("unknown", "storage")),
        ("[rank5]: RuntimeError: CUDA error: an illegal memory access was encountered", ("no", "cuda_error")),
        ("[rank5]: RuntimeError: CUDA error: uncorrectable NVLink error detected", ("yes", "nvlink")),
    ],
)
def test_retries_towards_a_host_that_failed_by_itself_are_not_the_cause(line, expected):
    assert gist(judge(failing(line).wait(30).unanswered(5))) == (*expected, "n3")


@pytest.mark.parametrize(
    "lines",
    [
        ["[rank5]: Exception ignored in: <function Pool.__del__>", "[rank5]: AttributeError: no attribute 'close'"],
        ["[rank5]: WARNING: no fused kernels, as ImportError: no module named apex"],
        ["[rank5]:     raise ValueError", "[rank5]: torch.distributed.DistStoreError: wait timeout"],
    ],
)
def test_what_only_looks_like_an_exception_does_not_clear_the_network(lines):
    assert gist(judge(failing(*lines).unanswered(5))) == ("yes", "no_answer", "n3")


@pytest.mark.parametrize(
    ("why", "expected"), [("PREEMPTION", ("no", "preempted")), ("TIME LIMIT", ("unknown", "cancelled"))]
)
def test_errors_after_the_scheduler_stopped_the_job_are_not_its_cause(why, expected):
    stop = f"slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-05-04T10:01:00 DUE TO {why} ***"
    assert gist(judge(failing(stop, "srun: error: n2: task 1: Killed").wait(30).unanswered(5))) == (*expected, None)


def test_a_traceback_counts_though_buffered_steps_and_its_peers_errors_are_printed_around_it():
    job = JobOutput(version="2.18").start().unanswered(5).raises(5, "ValueError: bad batch").train(0)
    assert gist(judge(job)) == ("no", "exception", "n3")


def test_a_ports_error_that_the_job_outlived_is_a_note_and_no_verdict():
    answer = judge(JobOutput(version="2.18").start().port_error(5).train().wait(600).timeouts())
    assert gist(answer) == ("unknown", "timeout", None) and "n3 mlx5_1 saw its port go down, but" in answer["notes"][0]


def test_a_job_on_one_host_did_not_die_of_a_port():
    answer = judge(JobOutput(["n1"]).start().port_error(1).wait(600).timeouts())
    assert answer["verdict"] == "unknown" and "on one host" in answer["reason"]


def test_two_failures_that_nothing_puts_in_order_give_no_verdict():
    job = JobOutput(version="2.18").start().port_error(2).raises(5, OOM)
    answer = judge(job.files("a file for each rank"))
    assert answer["verdict"] == "unknown" and {each["device"] for each in answer["suspects"]} == {"n2", "n3"}


def test_the_suspect_has_its_rank_its_adapter_and_the_lines_that_prove_it():
    job = JobOutput(version="2.29").start().unanswered(5).completion(5, 7)
    first = judge(job)["suspects"][0]
    assert (first["device"], first["port"], first["rank"]) == ("n3", "mlx5_1", 5)
    lines = job.text().splitlines()
    assert [lines[each["line"] - 1] for each in first["lines"]] == [each["text"] for each in first["lines"]]
    assert len(first["lines"]) == 3 and all("Got completion" in each["text"] for each in first["lines"])


def test_two_ends_that_blame_each_other_are_both_named_by_their_gids_alone():
    answer = judge(JobOutput(version="2.29").completion(1, 2).completion(2, 1))
    assert [(each["device"], each["port"]) for each in answer["suspects"]] == [("n1", "mlx5_1"), ("n2", "mlx5_0")]
    assert "cannot tell a link from" in answer["reason"]


def test_paths_with_no_end_in_common_blame_no_one_host():
    job = JobOutput([f"n{number}" for number in range(6)]).start().completion(1, 3).completion(5, 7).completion(9, 11)
    assert "on 3 paths, all on mlx5_1, and no one host is common" in judge(job)["reason"]


@pytest.mark.parametrize(
    "report",
    [
        "DEAD\n  Process 7001 on node 10.0.0.3 managing GPU 1\n\n  The missing rank: 5\n",
        '{"missing_ranks": [{\n "rank": 5,\n "host": "10.0.0.3",\n "status": {\n "unresponsive": true}}]}',
    ],
)
def test_a_process_that_ras_has_lost_is_a_suspect_and_no_proof(report):
    answer = judge(JobOutput().start().files() | {"ras": report})
    assert (*gist(answer), answer["suspects"][0]["rank"]) == ("unknown", "unresponsive", "n3", 5)


def test_without_nccl_debug_the_common_peer_is_found_in_what_pytorch_quotes():
    quoted = "Last error:\nNET/IB: Got completion from peer 10.0.0.{}<{}> with status=12 opcode=0 len=0\n"
    text = "".join(quoted.format(peer, port) for port, peer in enumerate((4, 3, 3, 3)))
    assert gist(judge(text)) == ("yes", "no_answer", "10.0.0.3")


def test_an_exception_that_was_outlived_once_still_ends_the_job_the_second_time():
    job = JobOutput().start().raises(5, "KeyError: 'x'").train(7200).raises(5, "KeyError: 'x'").wait(600).timeouts()
    assert gist(judge(job)) == ("no", "exception", "n3")


def test_a_traceback_at_start_up_is_harmless_if_its_process_is_among_the_first_to_get_no_answer():
    job = JobOutput().start()
    for rank in (1, 3, 7):
        job.raises(rank, "ImportError: no fused kernels")
    assert gist(judge(job.unanswered(5))) == ("yes", "no_answer", "n3")


def test_with_only_warnings_to_go_by_a_late_traceback_of_a_silent_rank_is_still_the_first_failure():
    answer = judge(JobOutput(version="2.18").unanswered(5).raises(5, "KeyError: 'x'"))
    assert (answer["verdict"], answer["suspects"][0]["rank"]) == ("no", 5)


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        ("TypeError: f() got an unexpected keyword argument 'timeout'", ("no", "exception", "n3")),
        ("RuntimeError: DataLoader worker (pid(s) 12) exited unexpectedly", ("no", "exception", "n3")),
        ("loader.shards.Missing: no shard 7", ("no", "exception", "n3")),
        ("requests.exceptions.ConnectionError: no token server", ("unknown", "gave_up", "n3")),
        ("KeyboardInterrupt", ("unknown", "cancelled", None)),
    ],
)
def test_whatever_ended_the_process_that_went_silent_keeps_its_link_from_blame(raised, expected):
    assert gist(judge(JobOutput().start().raises(5, raised).wait(30).unanswered(5))) == expected


def test_an_exit_before_the_retries_towards_its_host_leaves_the_verdict_open():
    job = failing("2026-05-04 10:01:00 srun: error: n3: task 2: Exited with exit code 1").wait(30).unanswered(5)
    assert gist(judge(job)) == ("unknown", "no_answer", "n3")


def test_a_loggers_name_is_no_exception():
    assert gist(judge(JobOutput().start().say(5, "loader.Shards: ready").unanswered(5))) == ("yes", "no_answer", "n3")


def test_errors_after_which_the_job_trained_on_do_not_hide_the_failure_that_ended_it():
    job = JobOutput().start().raises(5, "ConnectionError: no metrics server").train().raises(5, "KeyError: 'x'")
    assert gist(judge(job)) == ("no", "exception", "n3")
    job = JobOutput().start().raises(0, OOM).wait(30).unanswered(0).start().train(7200).wait(30).unanswered(5)
    assert gist(judge(job)) == ("yes", "no_answer", "n3")


def test_a_port_that_came_back_with_no_error_after_it_is_no_failure():
    job = JobOutput().start().port_error(5).warn(5, "NET/IB : mlx5_1:1 Got async event : port active")
    assert gist(judge(job)) == ("unknown", "none", None)
