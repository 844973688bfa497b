import json

import pytest

from tests.job_output import JobOutput, gist, judge

XID = "NVRM: Xid (PCI:0000:9b:00): 79, pid=7001, GPU has fallen off the bus."
SXID = "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up"
FIRMWARE = "mlx5_core 0000:4f:00.0: poll_health:971:(pid 0): device's health compromised - reached miss count"
OOM = "Out of memory: Killed process 7001 (python) total-vm:99kB"
LINK = "mlx5_core 0000:4f:00.0 ens1: Link down"
RETRIES, TIMEOUTS = (lambda job: job.wait(30).unanswered(5)), (lambda job: job.wait(600).timeouts())
FORMATS = {
    "syslog": lambda job, text: {"kern.log": f"{job.clock('%b %e %H:%M:%S')} n3.lab.example kernel: {text}\n"},
    "dmesg -T": lambda job, text: {"logs/n3/dmesg": f"[{job.clock('%a %b %e %H:%M:%S %Y')}] {text}\n"},
    "pdsh": lambda job, text: {"all": f"n3: {job.clock('%Y-%m-%dT%H:%M:%S')},000000+00:00 {text}\n"},
    "journal": lambda job, text: {
        "j": json.dumps({"MESSAGE": text, "_HOSTNAME": "n3", "__REALTIME_TIMESTAMP": f"{job.now * 1e6:.0f}"})
    },
    "dmesg": lambda job, text: {"n3-dmesg.txt": f"[86400.123456] {text}\n"},
}


def outcome(text, ending, layout="syslog", before_s=0):
    job = JobOutput().start()
    kernel = FORMATS[layout](job.wait(-before_s), text)
    return gist(judge(ending(job.wait(before_s)).files() | kernel))


@pytest.mark.parametrize("layout", FORMATS)
def test_a_gpu_that_fell_off_the_bus_explains_the_retries_towards_its_host(layout):
    assert outcome(XID, RETRIES, layout) == ("no", "gpu", "n3")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OOM, ("no", "memory", "n3")),
        (FIRMWARE, ("yes", "adapter_fault", "n3")),
        (LINK, ("yes", "link_down", "n3")),
        (SXID, ("yes", "nvlink", "n3")),
        ("NVRM: Xid (PCI:0000:9b:00): 45, pid=7001, Ch 00000008", ("unknown", "timeout", None)),
    ],
)
def test_a_kernels_line_explains_timeouts_only_if_it_is_of_their_time(text, expected):
    assert outcome(text, TIMEOUTS) == expected
    for before_s in (7200, -7200):
        assert outcome(text, TIMEOUTS, before_s=before_s) == ("unknown", "timeout", None)


def test_an_old_xid_does_not_clear_the_network():
    assert outcome(XID, RETRIES, before_s=3 * 86_400) == ("yes", "no_answer", "n3")


def test_a_line_without_a_date_counts_only_where_the_job_points_at_its_host():
    assert outcome(XID, TIMEOUTS, "dmesg") == ("unknown", "gpu", "n3")
    assert outcome(XID, lambda job: job.timeouts(but=[5]), "dmesg") == ("no", "gpu", "n3")
    assert outcome(XID, lambda job: job.unanswered(0), "dmesg") == ("yes", "no_answer", "n1")
    assert outcome(LINK, TIMEOUTS, "dmesg") == ("unknown", "timeout", None)


def test_a_host_that_had_no_part_in_the_job_and_a_job_that_did_not_fail_are_left_alone():
    job = JobOutput().start()
    kernel = FORMATS["syslog"](job, XID)
    assert gist(judge(job.files() | kernel)) == ("unknown", "none", None)
    elsewhere = {"kern.log": kernel["kern.log"].replace("n3", "n9")}
    assert gist(judge(TIMEOUTS(job).files() | elsewhere)) == ("unknown", "timeout", None)


def test_the_switches_errors_after_a_gpus_and_a_sigkill_after_no_memory_are_symptoms():
    job = JobOutput().start()
    kernel = FORMATS["syslog"](job, XID)["kern.log"] + FORMATS["syslog"](job.wait(12), SXID)["kern.log"]
    assert gist(judge(TIMEOUTS(job).files() | {"kern.log": kernel})) == ("no", "gpu", "n3")
    killed = "api.py:869] failed (exitcode: -9) local_rank: 1 (pid: 7001) of binary: python"
    assert outcome(OOM, lambda job: job.say(5, killed, torch=False)) == ("no", "memory", "n3")
