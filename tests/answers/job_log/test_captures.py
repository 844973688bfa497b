import json

import pytest

from tests.job_output import gist, judge
from tests.support import SHARED

pytestmark = pytest.mark.shared


@pytest.mark.parametrize(
    ("name", "verdict", "devices", "words"),
    [
        ("nccl-port-error.log", "yes", ["node48"], "port go down"),
        ("nccl-adapter-fatal.log", "yes", ["node57"], "adapter"),
        ("nccl-retry-and-flush.log", "yes", ["node2", "10.46.70.22"], "node2 mlx5_10"),
        ("nccl-plugin-ipv6.log", "yes", ["worker-0", "10.216.210.236"], "retries"),
        ("nccl-2.30-both-ends.log", "yes", ["node2", "node4"], "exited without a word"),
        ("nccl-2.30-healthy-start.log", "unknown", [], "no failure"),
        ("nccl-status4-one-line.log", "yes", [None], "status 4"),
        ("nccl-socket-fallback.log", "yes", ["node1"], "sockets"),
        ("nccl-no-gpudirect.log", "unknown", ["node1"], "without GPUDirect"),
        ("nccl-ras-ok-but-timeout.log", "unknown", [], "Rank 118 timed out on operation 2398459 after 30 min"),
        ("nccl-ras-incomplete.txt", "unknown", ["172.16.64.213"], "Rank 21"),
        ("nccl-ras-dead.txt", "unknown", ["172.16.64.213"], "Rank 21"),
        ("nccl-ras-mismatch.txt", "unknown", [], "no failure"),
        ("nccl-ras-unresponsive.json", "unknown", ["172.16.64.245"], "Rank 1 "),
        ("torch-watchdog-only.log", "unknown", [], "3 ranks timed out on operation 808"),
        ("torchrun-one-host.log", "unknown", [], "Rank 7 raised"),
        ("nccl-tests-a100-one-node.log", "unknown", [], "235.26 GB/s of bus bandwidth at 8 GiB"),
        ("nccl-tests-h100-two-nodes.log", "unknown", [], "437.79 GB/s of bus bandwidth at 2 GiB"),
    ],
)
def test_published_logs_give_their_known_answers(name, verdict, devices, words):
    answer = judge((SHARED / "data/logs" / name).read_bytes())
    assert (answer["verdict"], [each["device"] for each in answer["suspects"]]) == (verdict, devices)
    assert words in answer["reason"]


def test_incidents_give_their_known_answers():
    cases = {path.parent: json.loads(path.read_text()) for path in SHARED.glob("incidents/*/expect.json")}
    cases = {folder: case for folder, case in cases.items() if "--log" in case["run"]}
    assert cases
    for folder, case in cases.items():
        verdict, _, suspect = gist(judge({name: (folder / name).read_bytes() for name in case["run"][2:]}))
        assert verdict in case["verdict"] and suspect == case.get("suspect", suspect), folder.name
