"""Recordings of a packet-level simulator that others wrote."""

import json

import pytest

from collector.engine import Engine
from collector.sources.recordings.replay import replay
from collector.sources.saved.steps import read_steps
from collector.topology.load import load_topology
from tests.support import SHARED

CASES = """healthy-ring healthy-all-to-all-1 healthy-all-to-all-2 healthy-pfc-only healthy-brief-incast straggler
    slow-receiver stuck-receiver incast ecmp-collision ecn-off corruption pfc-off-nic pfc-off-switch-port"""


@pytest.mark.slow
@pytest.mark.shared
@pytest.mark.parametrize("case", CASES.split())
def test_each_fault_is_one_alert_in_time_and_nothing_else_fires(case):
    folder = SHARED / "cases" / "traffic" / case
    alerts = replay(read_steps([folder / "samples.csv.gz"]), Engine(topology=load_topology([folder / "links.csv"])))
    for alert, fault in zip(alerts, json.loads((folder / "truth.json").read_text()), strict=True):
        assert alert.kind in fault["kinds"] and [alert.device, alert.port] in fault["places"]
        assert fault["cause"] in (None, alert.cause) and alert.state == "firing"
        assert 0 < alert.detected_at - fault["onset"] <= fault["within_s"]
