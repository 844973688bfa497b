import pytest

from tests.job_output import judge


def run(hosts, bandwidth, largest=1 << 30, root="  -1", wrong=0):
    lines = [f"#  Rank {at:2} Group  0 Pid 41 on {host:>9} device  0 [0x1b] H100" for at, host in enumerate(hosts)]
    for size, figure in ((1024, 0.05), (largest, bandwidth)):
        half = f"  9197.5  {figure / 2:.2f}  {figure:.2f}  {wrong}"
        lines.append(f"  {size:11} {size // 4:11}   float   sum{root}{half}{half}")
    return "".join(f"[1,0]<stdout>:{line}\n" for line in [*lines, "# Avg bus bandwidth    : 1.5"])


@pytest.mark.parametrize(
    ("runs", "verdict", "suspects"),
    [
        ({"ab": 370, "cd": 180, "ac": 175, "bd": 365}, "yes", "c"),
        ({"ab": 370, "ac": 170, "bc": 180, "cd": 175}, "yes", "c"),  # most runs are slow
        ({"ab": 370, "cd": 180, "ef": 365}, "yes", "cd"),
        ({"abcd": 370, "efgh": 90, "abef": 360, "cdgi": 95}, "yes", "g"),
        ({"ab": 370, "ac": 170, "bc": 180, "ad": 100, "bd": 100}, "yes", "cd"),
        ({"ab": 370, "cd": 368, "ac": 170}, "unknown", ""),
        ({"ab": 370, "cd": 340, "ac": 355}, "unknown", ""),
        ({"a": 480, "ab": 370, "abcd": 190}, "unknown", ""),  # none is like another
    ],
)
@pytest.mark.parametrize("is_one_file", [True, False])
def test_the_host_that_the_slow_runs_share_is_named(runs, verdict, suspects, is_one_file):
    files = {hosts: run(hosts, bandwidth, root="  -1" * is_one_file) for hosts, bandwidth in runs.items()}
    answer = judge("".join(files.values()) if is_one_file else files)
    assert (answer["verdict"], "".join(each["device"] for each in answer["suspects"])) == (verdict, suspects)


def test_a_run_that_stopped_at_a_smaller_size_is_not_slow():
    answer = judge({"1": run("ab", 370), "2": run("cd", 40, largest=1 << 22)})
    assert answer["suspects"] == [] and "370.00 GB/s of bus bandwidth at 1 GiB" in answer["reason"]


def test_wrong_values_are_not_passed_over():
    assert judge(run("ab", 370, wrong=3))["cause"] == "wrong_values"
