"""Pages that silences and new receivers must not lose, with `serve` as a user runs it."""

from dataclasses import replace

import pytest

from tests.daemon.fleet import Fleet, config_paging, pages, reporting
from tests.daemon.processes import plain_device
from tests.daemon.served import Served
from tests.support import eventually
from tests.webhook import Webhook

pytestmark = pytest.mark.slow

RACK = [replace(plain_device(f"gpu{number:03}", interval_s=1), rack="r3") for number in range(9, 13)]


def silence(served, **matchers):
    served.http.post("/api/v1/silences", json=matchers | {"duration": "1h"}).raise_for_status()


def test_a_rack_that_stops_pages_though_its_first_host_is_silenced(tmp_path):
    with (
        Webhook() as hook,
        Served(tmp_path, config_paging(hook) | {"data_dir": "data"}) as served,
        Fleet(RACK, served.grpc_address) as fleet,
    ):
        eventually(lambda: reporting(served) == fleet.names and fleet.agents.clients["gpu012"].sequence > 4)
        silence(served, device="gpu009")
        fleet.stopped = fleet.names
        eventually(lambda: ("firing", "device_silent") in [page[:2] for page in pages(hook)])
        [alert] = eventually(lambda: [each for each in served.alerts(state="firing") if len(each["faulty"]) == 4])
        assert alert["silenced_by"] == []
        silence(served, rack="r3")
        eventually(lambda: pages(hook)[-1][0] == "silenced")


def test_a_new_receiver_hears_what_is_firing_and_both_hear_its_end_under_a_silence(tmp_path):
    with (
        Webhook() as old,
        Webhook() as new,
        Served(tmp_path, config_paging(old) | {"data_dir": "data"}) as served,
        Fleet(RACK, served.grpc_address) as fleet,
    ):
        fleet.faulty = {"gpu010"}
        eventually(lambda: pages(old))
        served.reload(config_paging(old, new) | {"data_dir": "data"})
        eventually(lambda: pages(new))
        silence(served, device="gpu010")
        fleet.faulty = set()
        expected = [(event, "bad_link", "gpu010") for event in ("firing", "silenced", "resolved")]
        eventually(lambda: pages(old) == pages(new) == expected)
