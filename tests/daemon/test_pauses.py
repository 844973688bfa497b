"""A collector that is frozen, as by SIGSTOP, a swap storm or the migration of its machine."""

import signal
import time

import pytest

from tests.daemon.fleet import QUICK, Fleet, reporting
from tests.daemon.processes import plain_device
from tests.daemon.served import Served
from tests.support import eventually

pytestmark = pytest.mark.slow


def test_a_pause_calls_no_device_silent_but_the_one_that_stopped_during_it(tmp_path):
    devices = [plain_device(f"gpu{number}", interval_s=1) for number in range(12)]
    with (
        Served(tmp_path, {"detectors": QUICK, "data_dir": "data"}) as served,
        Fleet([plain_device("slow", interval_s=60), *devices], served.grpc_address) as fleet,
    ):
        eventually(lambda: reporting(served) == fleet.names and fleet.agents.clients["gpu7"].sequence > 4)
        served.process.send_signal(signal.SIGSTOP)
        fleet.stopped = {"gpu7"}
        time.sleep(QUICK["device_silent"]["at_least_s"] + 2)  # the pause itself
        served.process.send_signal(signal.SIGCONT)
        [alert] = eventually(served.alerts)
        assert (alert["kind"], alert["device"], alert["affected"]) == ("device_silent", "gpu7", [])
        assert "paused" in served.problems()["intake"]
