"""Programs written against the released Python names still run."""

import asyncio
import re
import subprocess
import sys

import pytest

from collector.engine import Engine
from sim_agents.live import LiveFabric
from sim_agents.simulation import Simulation
from tests.harness import Collector
from tests.support import ROOT, eventually


def test_the_package_runs_as_a_program():
    command = [sys.executable, "-m", "collector", "--version"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert re.fullmatch(r"fabricwatch \d\S*\n", printed)


def test_the_example_in_the_simulators_manual_runs():
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/simulator.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["reports"] and names["fault"].truth
    assert names["fault"] not in names["simulation"].faults


def test_the_engine_finds_a_simulated_fault():
    simulation = Simulation("small", "moe", seed=1, nuisances=False)
    engine = Engine(detectors=None, topology=simulation.topology, drain=None, source="")
    simulation.inject("stuck_nic", "gpu007", "mlx5_2", after_s=30)
    changed = []
    for _ in range(10):
        changed += engine.step(reports=simulation.step(), now=simulation.now)
    [alert] = engine.finish()
    assert (alert.kind, alert.device, alert.port, alert.cause) == ("pause_storm", "gpu007", "mlx5_2", "stuck_receiver")
    assert {each.id for each in changed} == {alert.id} == {alert.to_json()["id"]}


@pytest.mark.anyio
async def test_a_live_fabric_streams_to_a_collector(tmp_path):
    with Collector(tmp_path) as collector:
        simulation, seen = collector.simulate(), []

        def reporting():
            collector.feed()
            return re.findall(r'^fabricwatch_device_ports\{device="(\w+)"', collector.http.get("/metrics").text, re.M)

        async def sleep(seconds):
            if seen:
                await asyncio.to_thread(eventually, reporting)
            collector.clock.now += seconds

        live = LiveFabric(
            simulation,
            [collector.grpc_address],
            None,
            streamed=["leaf01"],
            on_report=seen.append,
            clock=collector.clock,
            sleep=sleep,
        )
        await live.run(duration_s=20)
        assert reporting() == ["leaf01"]
    assert live.simulation is simulation and list(live.clients) == ["leaf01"]
    assert len(seen) == 2 * len(simulation.topology.devices)
