import pytest

from tests.job_output import JobOutput, gist, judge

ALL = (0, 1, 2, 3)


def on(hosts, odd, usual):
    return lambda host: odd if host in hosts else usual


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ({"adapters": lambda host: ()}, ("yes", "sockets", "n1")),
        ({"adapters": on(["n3"], (), ALL)}, ("yes", "sockets", "n3")),
        ({"adapters": on(["n3"], (0, 1, 3), ALL)}, ("yes", "fewer_adapters", "n3")),
        ({"adapters": on(["n3", "n4"], (0, 1), ALL)}, ("unknown", "fewer_adapters", "n3")),
        ({"adapters": on(["n3"], (*ALL, 4), ALL)}, ("unknown", "none", None)),
        ({"adapters": on(["n3"], (4, 5, 6, 7), ALL)}, ("unknown", "none", None)),
        ({"route": on(["n2"], "IBext_v8/0", "IBext_v8/0/GDRDMA")}, ("yes", "no_gpudirect", "n2")),
        ({"route": lambda host: "IB/0(1)"}, ("unknown", "no_gpudirect", "n1")),
        ({"route": lambda host: "AWS Libfabric/0(1)/GDRDMA/Shared"}, ("unknown", "none", None)),
    ],
)
def test_what_nccl_passes_over_in_silence_is_noticed(setup, expected):
    assert gist(judge(JobOutput().start(**setup))) == expected


def test_the_adapter_that_a_host_lacks_is_named():
    assert judge(JobOutput().start(on(["n3"], (0, 1, 3), ALL)))["suspects"][0]["port"] == "mlx5_2"


def test_sockets_mean_nothing_on_one_host_or_before_a_plugin_loads():
    assert gist(judge(JobOutput(["n1"]).start(lambda host: ()))) == ("unknown", "none", None)
    job = JobOutput().info(0, "NET/IB : No device found.").info(0, "NET/Socket : Using [0]eth0:10.0.0.1<0>").start()
    assert gist(judge(job)) == ("unknown", "none", None)


def test_a_failure_elsewhere_is_the_answer_and_the_sockets_are_a_note():
    answer = judge(JobOutput().start(lambda host: ()).raises(3, "KeyError: 'x'"))
    assert answer["verdict"] == "no" and "TCP sockets" in answer["notes"][0]
